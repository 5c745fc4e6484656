"""The subset of cohen-cxr that is an external test set for a model trained on radiography."""

from dataclasses import dataclass

import numpy as np

from second_opinion.datasets.cohort import Cohort
from second_opinion.datasets.dataset import Dataset

# The patient ids that the reduced copy omits, mostly because they have a matching radiograph in radiography.
_OMITTED_PATIENT_RANGES = (
    "2 4 6 11-24 32-39 41-59 63-65 67-86 88 90 93 95-99 109 112-118 132 137-148 150-169 173-185 187-196 199-203 205 "
    "211 215 227 229 232 234 239 240 243 245 259 263 269 288 290 293 301 330 336 337 341-349 350b 350c 351-353 355 "
    "357-359 360a 402 409 417 446-448 459 465"
)


def get_omitted_patients() -> set[str]:
    """Return the `patientid` values of cohen-cxr that an external test excludes."""
    patients: set[str] = set()
    for item in _OMITTED_PATIENT_RANGES.split():
        first, _, last = item.partition("-")
        patients.update(map(str, range(int(first), int(last) + 1)) if last else [first])
    return patients


@dataclass(frozen=True)
class CohenWithoutOverlap(Cohort):
    """A cohort of cohen-cxr, which is a source of radiography, without the patients that are in both.

    The publisher's full download and the reduced copy give the same patients.
    """

    dataset: str = "cohen-cxr"

    def select_rows(self, data: Dataset) -> np.ndarray:
        """Return the shuffled positions of the remaining radiographs in `data.index`."""
        rows = super().select_rows(data)
        return rows[~data.index["group"].isin(get_omitted_patients()).to_numpy()[rows]]
