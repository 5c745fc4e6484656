"""Check whether a patient, or a copy of a sample, is in both sets of the study's own split."""

from typing import ClassVar

import pandas as pd

from second_opinion.audit.checks.base import CLEAR, FOUND, NOT_CHECKED, SUSPECTED, Check, Result
from second_opinion.audit.checks.case import Case
from second_opinion.audit.duplicates import group_duplicate_pairs
from second_opinion.stats import metrics
from second_opinion.stats.percentages import format_percentage

NO_SPLIT_MESSAGES = (
    "The study's own split is not known.",
    "Name its column with split, or give its test set with test, or use train and test directories.",
)


def find_overlapping_samples(case: Case, unit_by_sample: pd.Series) -> pd.DataFrame:
    """Return `run`, `sample` and `crosses` for each test sample; `crosses` is whether its unit occurs in training.

    `unit_by_sample` maps a sample to its patient or its group of copies. A sample that it lacks never crosses.
    """
    tables = []
    for run, (train, test) in case.train_test_samples.items():
        training_units = unit_by_sample[unit_by_sample.index.isin(train)].unique()
        overlapping_samples = unit_by_sample.index[unit_by_sample.isin(training_units)]
        tables.append(
            pd.DataFrame({"run": run, "sample": test.array, "crosses": test.isin(overlapping_samples).to_numpy()})
        )
    return pd.concat(tables, ignore_index=True)


class _Overlap(Check):
    kind = "split_overlap"
    relation: ClassVar[str]
    remedy: ClassVar[str]

    def _report_overlap(self, case: Case, unit_by_sample: pd.Series, status: str = FOUND) -> Result:
        test_samples = find_overlapping_samples(case, unit_by_sample)
        overlap_count, overlap_fraction = int(test_samples["crosses"].sum()), test_samples["crosses"].mean()
        if not overlap_count:
            return self.result(
                CLEAR, f"None of the {len(test_samples):,} test samples has {self.relation} in training."
            )
        split_phrase = f" in {len(case.train_test_samples)} splits" if len(case.train_test_samples) > 1 else ""
        evidence = (
            f"Of the {len(test_samples):,} test samples{split_phrase}, {overlap_count:,} "
            f"({format_percentage(overlap_fraction)}) have {self.relation} in training."
        )
        if (rows := case.predictions) is None:
            return self.result(status, evidence, self.remedy, flagged=test_samples)
        remaining_rows = rows.merge(test_samples.loc[~test_samples["crosses"], ["run", "sample"]])
        estimates = {"with them": metrics.estimate_scores(rows, auc=False)[case.metric]}
        if remaining_rows.empty:
            evidence += f" The {case.metric_name} is {estimates['with them']}, and none is left to score without them."
        elif remaining_rows["label"].nunique() < rows["label"].nunique():
            correct_count = int((remaining_rows["label"] == remaining_rows["predicted"]).sum())
            evidence += (
                f" The {case.metric_name} is {estimates['with them']} on all {len(rows):,}. "
                f"The other {len(remaining_rows):,} do not cover every class, and the model classifies "
                f"{correct_count:,} of them correctly."
            )
        else:
            estimates["without them"] = metrics.estimate_scores(remaining_rows, auc=False)[case.metric]
            evidence += (
                f" The {case.metric_name} is {estimates['with them']} on all {len(rows):,}, "
                f"and {estimates['without them']} on the {len(remaining_rows):,} that have none."
            )
        return self.result(status, evidence, self.remedy, estimates=estimates, flagged=test_samples)


class PatientOverlap(_Overlap):
    """Counts the test samples whose patient is also in training, and scores the model without them."""

    title = "Patients across the split"
    relation = "a sample of the same patient"
    remedy = "A model can score these by recognising the patient. Split by patient, and train again."

    def run(self, case: Case) -> Result:
        """Count the overlap. The result flags the table of `find_overlapping_samples`."""
        if not case.train_test_samples:
            return self.result(NOT_CHECKED, *NO_SPLIT_MESSAGES)
        if case.patient_by_sample is None:
            evidence = "Nothing in the data tells patients apart."
            return self.result(NOT_CHECKED, evidence, "Supply each sample's patient, if anyone gave several.")
        return self._report_overlap(case, case.patient_by_sample)


class CopyOverlap(_Overlap):
    """Counts the test samples that have a copy in training, and scores the model without them."""

    title = "Duplicates across the split"
    relation = "a duplicate"
    remedy = "A model can score these from memory. Keep each sample and its copies on one side, and train again."

    def run(self, case: Case) -> Result:
        """Count the overlap. The result flags the table of `find_overlapping_samples`."""
        if not case.train_test_samples:
            return self.result(NOT_CHECKED, *NO_SPLIT_MESSAGES)
        copies = case.copies
        if copies is None or (copies.detectable_fraction < 0.5 and not len(copies.pairs)):
            return self.result(NOT_CHECKED, "Copies could not be recognised.", "The check for duplicates says why.")
        return self._report_overlap(
            case, group_duplicate_pairs(copies.pairs), FOUND if copies.is_certain else SUSPECTED
        )
