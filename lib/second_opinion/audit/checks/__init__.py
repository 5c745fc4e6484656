"""The checks for leakage and shortcuts, shared by the papers and by user studies.

To add a check, define its class in a new module and list it in `CHECKS`.
"""

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.border import Border
from second_opinion.audit.checks.case import Case
from second_opinion.audit.checks.duplicates import Duplicates
from second_opinion.audit.checks.edge_reliance import EdgeReliance
from second_opinion.audit.checks.external_drop import ExternalDrop
from second_opinion.audit.checks.group_leakage import GroupLeakage
from second_opinion.audit.checks.leaking_column import LeakingColumn
from second_opinion.audit.checks.metadata import Metadata
from second_opinion.audit.checks.overlap import CopyOverlap, PatientOverlap
from second_opinion.audit.checks.pipeline_leak import PipelineLeak
from second_opinion.audit.checks.row_order import RowOrder
from second_opinion.audit.checks.shift import Shift
from second_opinion.audit.checks.source_confound import SourceConfound
from second_opinion.audit.checks.synthetic_samples import SyntheticSamples

# In report order: leakage comes before the shortcuts, because it can cause them.
CHECKS: tuple[Check, ...] = (
    Duplicates(),
    CopyOverlap(),
    PatientOverlap(),
    GroupLeakage(),
    SyntheticSamples(),
    LeakingColumn(),
    PipelineLeak(),
    SourceConfound(),
    Shift(),
    Metadata(),
    Border(),
    RowOrder(),
    EdgeReliance(),
    ExternalDrop(),
)

__all__ = [
    "CHECKS", "CLEAR", "FOUND", "NOT_CHECKED", "SUSPECTED", "Border", "Case", "Check", "CopyOverlap", "Duplicates",
    "EdgeReliance", "ExternalDrop", "GroupLeakage", "LeakingColumn", "Metadata", "PatientOverlap", "PipelineLeak",
    "Result", "RowOrder", "Shift", "SourceConfound", "SyntheticSamples",
]  # fmt: skip
