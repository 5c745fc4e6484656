"""Kapoor and Narayanan's eight kinds of leakage (doi:10.1016/j.patter.2023.100804), filled in from evidence."""

from collections.abc import Sequence

import pandas as pd

from second_opinion.audit import checks
from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, STATUSES_BY_SEVERITY, SUSPECTED
from second_opinion.papers.claims.arithmetic import ArithmeticFinding
from second_opinion.rendering.record_links import Source

_KIND_TITLES = {
    "test_set": "No test set",
    "preprocessing": "Pre-processing fitted on test data",
    "selection": "Features selected on test data",
    "duplicates": "Duplicates",
    "features": "Illegitimate features",
    "time": "Training on the future",
    "independence": "Training and test samples not independent",
    "sampling": "A test set unlike real use",
}
_SHUFFLED = "shuffled_labels"  # evidence on both "preprocessing" and "selection"
_DATASET_KINDS = ("duplicates", "features", "sampling")  # these affect every study that uses the dataset
_KIND_BY_CHECK: dict[type[checks.Check], str] = {
    checks.CopyOverlap: "duplicates",
    checks.PatientOverlap: "independence",
    checks.Metadata: "features",
    checks.Border: "features",
    checks.RowOrder: "features",
    checks.PipelineLeak: _SHUFFLED,
    checks.ExternalDrop: "sampling",
}


class LeakageChecklist:
    """Collects evidence on our rebuild, and derives the status of each kind of leakage in the paper."""

    def __init__(self) -> None:
        # kind -> (dataset, check name) -> (status, sentence)
        self._evidence: dict[str, dict[tuple[str, str], tuple[str, str]]] = {}
        self._record_sources: dict[tuple[str, str], Sequence[Source]] = {}  # by dataset and check name

    def add_evidence(self, kind: str, status: str, sentence: str, source: tuple[str, str] = ("", "")) -> None:
        """Add evidence on one kind of leakage. It replaces any from the same `source`: a dataset and a check."""
        self._evidence.setdefault(kind, {})[source] = status, sentence

    def add_check_result(
        self, check: checks.Check, result: checks.Result, dataset: str, title: str, sources: Sequence[Source] = ()
    ) -> None:
        """Add a check's result on the dataset called `title`, if the check concerns a kind of leakage."""
        kind = _KIND_BY_CHECK.get(type(check))
        if kind is None:
            return
        status, sentence = result.status, f"{title}: {result.evidence}"
        if isinstance(check, checks.RowOrder):
            status, sentence = CLEAR, f"{sentence} Our rebuild never sees that position."
        elif kind == "features" and status == FOUND:  # a shortcut exists, but the method may not use it
            status = SUSPECTED
        self.add_evidence(kind, status, sentence, (dataset, check.name))
        self._record_sources[dataset, check.name] = sources

    def list_sources(self) -> list[Source]:
        """List the sources of the numbers in the current evidence."""
        evidence_keys = (key for entries in self._evidence.values() for key in entries)
        return [source for key in evidence_keys for source in self._record_sources.get(key, ())]

    def remove_evidence(self, dataset: str) -> None:
        """Remove the evidence from every check on `dataset`."""
        for kind, entries in self._evidence.items():
            self._evidence[kind] = {source: entry for source, entry in entries.items() if source[0] != dataset}

    def _combine_evidence(self, kind: str, default_sentence: str) -> tuple[str, str]:
        """Return the worst status and the joined sentences for `kind`."""
        entries = [entry for _, entry in sorted(self._evidence.get(kind, {}).items())]
        statuses, sentences = zip(*entries or [(NOT_CHECKED, default_sentence)], strict=True)
        return min(statuses, key=STATUSES_BY_SEVERITY.index), " ".join(sentences)

    def tabulate_evidence(
        self, findings: Sequence[ArithmeticFinding], same_data: bool, selects: bool, omits_selection: bool = False
    ) -> pd.DataFrame:
        """Make a row for each kind of leakage.

        `same_data` is whether our dataset is known to be the paper's, `selects` whether our pipeline selects features,
        and `omits_selection` whether the paper reports a selection that our pipeline lacks.
        """
        rows = []
        for kind, title in _KIND_TITLES.items():
            if kind == "test_set" and any(finding.whole_dataset for finding in findings):
                rebuild_status, paper_status = CLEAR, NOT_CHECKED
                text = "The paper's counts cover the whole dataset. Ours are for held-out samples."
            elif kind == "test_set":
                rebuild_status, paper_status = CLEAR, CLEAR
                text = "The paper describes a held-out test set, and so do we."
            elif kind == "selection" and omits_selection:
                rebuild_status, paper_status = CLEAR, NOT_CHECKED
                text = "The paper says that it selects or reduces features. We have not built that step."
            elif kind == "selection" and not selects:
                rebuild_status, paper_status, text = CLEAR, CLEAR, "The method selects no features."
            elif kind in ("preprocessing", "selection"):
                rebuild_status, text = self._combine_evidence(_SHUFFLED, "We did not test that with shuffled labels.")
                paper_status = NOT_CHECKED
                text = f"Our copy does not say what it was fitted on. Ours is fitted on training samples alone. {text}"
            else:
                rebuild_status, text = self._combine_evidence(kind, "The data holds nothing to check this with.")
                paper_status = NOT_CHECKED
                if same_data and kind in _DATASET_KINDS:  # without the paper's split and model, FOUND is not provable
                    paper_status = SUSPECTED if rebuild_status == FOUND else rebuild_status
            rows.append((title, rebuild_status, paper_status, text))
        return pd.DataFrame(rows, columns=["Kind", "In our rebuild", "In the paper", "Evidence"])
