"""Check whether any sample occurs more than once."""

from dataclasses import dataclass

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import Case, Copies
from second_opinion.audit.duplicates import group_duplicate_pairs
from second_opinion.readers.cells import format_count
from second_opinion.stats.percentages import format_percentage

_NO_DUPLICATES_MESSAGES = {
    "image": "No image is a copy of another. The search sees a single copy, even if it is mirrored, turned, sheared, "
    "shifted, zoomed, cropped or recompressed.",
    "row": "No more rows are equal than chance explains. A single copy would be seen for the {searched} of rows "
    "that are detailed enough to tell one person from another.",
    "file": "No file is listed twice. A copy under another name can be seen only in the images.",
}


@dataclass(frozen=True)
class Duplicates(Check):
    """Counts the samples that are copies of others.

    Parameters
    ----------
    min_detectable_fraction : float, default=0.5
        The minimum fraction of samples whose copy would be detected, for a clear result.
    max_listed_pairs : int, default=10
        The maximum number of pairs that the message names.
    """

    min_detectable_fraction: float = 0.5
    max_listed_pairs: int = 10

    kind = "duplicates"
    title = "Duplicates"

    def run(self, case: Case) -> Result:
        """Count the copies. The result flags the pairs."""
        copies = case.copies
        if copies is None:
            return self.result(NOT_CHECKED, "There are no samples to compare.", "Supply the data itself.")
        if len(copies.pairs):
            return self._report_duplicates(case, copies)
        if copies.noun == "file":
            return self.result(
                NOT_CHECKED, _NO_DUPLICATES_MESSAGES["file"], "Put the images where the list says that they are."
            )
        if copies.detectable_fraction < self.min_detectable_fraction:
            evidence = "Different people would often match on these columns, so an equal row need not be a copy."
            return self.result(NOT_CHECKED, evidence, "Look for repeated record numbers, or supply finer columns.")
        return self.result(
            CLEAR,
            _NO_DUPLICATES_MESSAGES[copies.noun].format(searched=format_percentage(copies.detectable_fraction, 0)),
        )

    def _report_duplicates(self, case: Case, copies: Copies) -> Result:
        pairs, components = copies.pairs, group_duplicate_pairs(copies.pairs)
        duplicate_count = len(components) - components.nunique()
        evidence = (
            f"{format_count(duplicate_count, copies.noun)} "
            f"{'is a duplicate' if duplicate_count == 1 else 'are duplicates'} of others"
        )
        evidence += f", out of {copies.sample_count:,}"
        if conflict_count := int((pairs["label"] != pairs["other_label"]).sum()):
            evidence += f", and in {format_count(conflict_count, 'pair')} the labels differ"
        evidence += "."
        listed_pairs = pairs[["sample", "other_sample"]].head(self.max_listed_pairs).to_numpy()
        if case.get_sample_name(listed_pairs[0, 0]):
            pair_names = "; ".join(" and ".join(map(case.get_sample_name, pair)) for pair in listed_pairs)
            evidence += f" {'They include' if len(pairs) > len(listed_pairs) else 'They are'} {pair_names}."
        remedy = "A copy on each side of a split is scored from memory. Split the originals, and copy only afterwards."
        if not copies.is_certain:
            remedy = f"Different people might match by chance, so look those rows up in the source. {remedy}"
        return self.result(FOUND if copies.is_certain else SUSPECTED, evidence, remedy, flagged=pairs)
