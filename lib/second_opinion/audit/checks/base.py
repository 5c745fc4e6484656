"""The base class of the checks, and their result type."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

from second_opinion.audit.checks.case import IMAGES, LIST, TABLE, Case
from second_opinion.stats.metrics import Estimate

FOUND, SUSPECTED, CLEAR, NOT_CHECKED = "found", "suspected", "clear", "not checked"
STATUSES_BY_SEVERITY = (FOUND, SUSPECTED, NOT_CHECKED, CLEAR)


@dataclass(frozen=True)
class Result:
    """The outcome of one check.

    Attributes
    ----------
    kind : str
        The kind of fault, as in `findings.json`.
    title : str
        The heading in a report.
    status : {"found", "suspected", "clear", "not checked"}
    evidence : str
        What was measured, in sentences. A clear result states the smallest detectable fault.
    remedy : str
        How to fix the fault, how to confirm a suspicion, or which input the check lacks.
    estimates : dict of str to Estimate
        The measured quantities, by name.
    table : list of dict
        Rows whose values are strings or estimates.
    caption : str
        The caption of `table`.
    signed : tuple of str
        The columns of `table` that are differences.
    flagged : object
        The columns or samples that the check identified. Each check's `run` documents the type.
    """

    kind: str
    title: str
    status: str
    evidence: str
    remedy: str = ""
    estimates: dict[str, Estimate] = field(default_factory=dict)
    table: list[dict[str, Any]] = field(default_factory=list, repr=False)
    caption: str = field(default="", repr=False)
    signed: tuple[str, ...] = field(default=(), repr=False)
    flagged: Any = field(default=(), repr=False)

    @property
    def message(self) -> str:
        """The evidence, followed by the remedy."""
        return f"{self.evidence} {self.remedy}".strip()

    @property
    def is_finding(self) -> bool:
        """Whether a fault was found or is suspected."""
        return self.status in (FOUND, SUSPECTED)


_THRESHOLD_MAXIMA = {"z_threshold": math.inf, "min_effect_size": 1, "max_detection_limit": 1}


class Check:
    """A test for one fault. A subclass implements `run`, and is a dataclass if it has thresholds.

    Attributes
    ----------
    kind : str
        The kind of fault, as in `findings.json`. Several checks may share one.
    title : str
        The heading in a report.
    data_kinds : tuple of str
        The values of `Case.kind` that the check applies to.
    """

    kind: ClassVar[str]
    title: ClassVar[str]
    data_kinds: ClassVar[tuple[str, ...]] = (TABLE, IMAGES, LIST)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            maximum = _THRESHOLD_MAXIMA.get(name)
            if maximum is not None and not (isinstance(value, Real) and 0 <= float(value) <= maximum):
                raise ValueError(f"{name} must be a number from 0 to {maximum}; got {name}={value!r}.")
            if isinstance(value, float) and math.isnan(value):
                raise ValueError(f"{name} must not be NaN.")

    @property
    def name(self) -> str:
        """The key of its result, which is the class name."""
        return type(self).__name__

    def run(self, case: Case) -> Result:
        """Test a case for the fault.

        Parameters
        ----------
        case : Case
            The experiment under audit.

        Returns
        -------
        Result
            As built by `result`.
        """
        raise NotImplementedError

    def result(self, status: str, evidence: str, remedy: str = "", **fields: Any) -> Result:
        """Build a result with this check's `kind` and `title`.

        Parameters
        ----------
        status : {"found", "suspected", "clear", "not checked"}
            The outcome.
        evidence : str
            What was measured, in sentences.
        remedy : str, default=""
            How to fix the fault, how to confirm a suspicion, or which input the check lacks.
        **fields
            Further fields of `Result`.

        Returns
        -------
        Result
        """
        return Result(self.kind, self.title, status, evidence, remedy, **fields)
