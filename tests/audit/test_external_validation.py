"""External validation excludes copies of training samples, and reports diagnostic scores."""

import cv2
import numpy as np
import pandas as pd
import pytest

from planted import make_scans
from second_opinion.audit import duplicates, external_validation
from second_opinion.audit.copies import SIDE
from second_opinion.datasets import COVID, NON_COVID, CohenWithoutOverlap, Cohort, Dataset, load
from second_opinion.readers.pixels import resize_image
from support import SHARED_DIRECTORY, make_samples


def test_duplicates_are_named_across_datasets():
    first, second = (make_scans(np.random.default_rng(seed)) for seed in (0, 1))
    second.pixels[7] = cv2.convertScaleAbs(first.pixels[3], alpha=0.8, beta=20)
    cohorts = {
        name: make_samples([resize_image(image, SIDE) for image in data.pixels[:20]], data.index["label"][:20])
        for name, data in {"a": first, "b": second}.items()
    }
    pairs = duplicates.find_duplicates(**cohorts).tables["pairs"]
    assert pairs[["dataset", "sample", "other_dataset", "other_sample", "exact"]].to_numpy().tolist() == [
        ["a", "3", "b", "7", False]
    ]


def test_an_external_image_is_linked_to_training_transitively():
    pair_rows = [("x", "1", "y", "1"), ("y", "1", "z", "5"), ("y", "2", "z", "1"), ("z", "5", "z", "6")]
    pairs = pd.DataFrame(pair_rows, columns=["dataset", "sample", "other_dataset", "other_sample"])
    assert duplicates.find_linked_samples(pairs, "z", "x") == {"5", "6"}
    data = make_scans(np.random.default_rng(0))
    data.index.loc[4:5, "group"] = "one patient"
    filtered = external_validation.FilteredCohort(Cohort("generated", size=32), ("5", "6")).load_samples(data)
    assert set(data.index["sample"]) - set(filtered.index["sample"]) == {"4", "5", "6"}
    assert np.array_equal(filtered.X, data.pixels[filtered.index["sample"].astype(int)])


def test_predictive_values_and_calibration_match_worked_values():
    predicted = [COVID] * 9 + [NON_COVID] + [COVID] * 2 + [NON_COVID] * 8  # sensitivity 0.9, specificity 0.8
    rows = make_samples(np.zeros(20), [COVID] * 10 + [NON_COVID] * 10).index.assign(predicted=predicted)
    rows[f"score_{COVID}"] = np.where(rows["predicted"] == COVID, 1.0, 0.0)
    rows[f"score_{NON_COVID}"] = 1 - rows[f"score_{COVID}"]
    ppv, npv = external_validation.estimate_predictive_values(rows, prevalence=0.1)
    assert (ppv.value, npv.value) == pytest.approx((0.09 / 0.27, 0.72 / 0.73))
    assert external_validation.compute_calibration_error(rows) == pytest.approx(3 / 20)
    perfect_ppv = external_validation.estimate_predictive_values(rows.assign(predicted=rows["label"]), prevalence=0.1)[
        0
    ]
    margin = 1 - 0.035**0.1  # of a rate of 10 in 10
    likelihood_ratio = np.sqrt(1 - margin**2) / margin  # the ratio r at which 1 = hypot(margin, r * margin)
    assert (perfect_ppv.low, perfect_ppv.high) == pytest.approx((likelihood_ratio / (likelihood_ratio + 9), 1))


@pytest.mark.real_data
def test_the_full_cohen_download_is_filtered_to_the_patients_of_the_reduced_copy():
    metadata = pd.read_csv(SHARED_DIRECTORY / "field/real/cohen-metadata.csv", dtype=str)
    metadata = metadata[(metadata["modality"] == "X-ray") & metadata["view"].str.startswith(("AP", "PA"))]
    index = metadata[~metadata["finding"].isin(["todo", "Unknown"])].rename(columns={"patientid": "group"})
    filtered = index.iloc[CohenWithoutOverlap().select_rows(Dataset(index, "publisher's files"))]
    assert len(index) == 698
    assert set(filtered["group"]) == set(load("cohen-cxr", SHARED_DIRECTORY / "data").index["group"])
