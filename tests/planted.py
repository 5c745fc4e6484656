"""Generators of data with one planted fault of a given size, and the result of the matching check.

`python tests/planted.py power` finds the smallest size at which each check has a power of 80%.
`python tests/planted.py clean` counts the false findings on irregular data that has no fault.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from second_opinion import audit_data, own
from second_opinion.audit import checks, occlusion
from second_opinion.datasets import COVID, NON_COVID, Cohort, Dataset, Samples
from second_opinion.evaluation import Published
from second_opinion.evaluation.steps import evaluate_held_out
from second_opinion.features import Flatten
from second_opinion.own.case import StudyCase
from second_opinion.own.study import suppress_warnings
from second_opinion.stats import metrics

ROW_COUNT, IMAGE_COUNT = 400, 160
COHORT, HALF_SPLIT = Cohort("generated", size=32), Published((0.5,))


def make_patients(rng, n=ROW_COUNT, prevalence=0.5, strength=0.5):
    """Generate one row for each patient. Four laboratory values are weakly associated with the label."""
    is_positive = rng.random(n) < prevalence
    table = pd.DataFrame(rng.normal(strength * is_positive[:, None], 1, (n, 4)).round(2)).add_prefix("lab")
    traits = {"age": rng.integers(18, 90, n), "sex": rng.choice(["f", "m"], n), "height": rng.integers(150, 200, n)}
    return table.assign(**traits, label=np.where(is_positive, "ill", "well"))


def make_visits(rng, counts, signature=0.0, **settings):
    """Generate `counts` rows for each patient. `signature` is the standard deviation between patients."""
    patients = make_patients(rng, len(counts), **settings)
    patients.iloc[:, :4] = 0.5 * (patients["label"] == "ill").to_numpy()[:, None] + rng.normal(
        0, signature, (len(counts), 4)
    )
    table = patients.loc[patients.index.repeat(counts)].assign(patient=lambda rows: rows.index)
    table.iloc[:, :4] = (table.iloc[:, :4] + rng.normal(size=(len(table), 4))).round(2)
    return table.sample(frac=1, random_state=rng, ignore_index=True)


def add_split(table, rng):
    return table.assign(split=np.where(rng.random(len(table)) < 0.25, "test", "train"))


def make_scans(rng, disease=True):
    """Generate noise images. A positive one has central stripes, which neither a thumbnail nor the border shows."""
    is_positive = rng.permutation(IMAGE_COUNT) % 2 == 0
    pixels = rng.normal(120, 20, (IMAGE_COUNT, 32, 32))
    pixels[is_positive, 12:20, 12:20] += 30 * disease * np.array([1, -1] * 4)
    index = pd.DataFrame(
        {"sample": np.arange(IMAGE_COUNT).astype(str), "label": np.where(is_positive, COVID, NON_COVID), "group": ""}
    )
    return Dataset(index, "generated", pixels=pixels.clip(0, 255).astype(np.uint8))


def sample_positives(data, rng, fraction):
    return (data.index["label"] == COVID).to_numpy() & (rng.random(IMAGE_COUNT) < fraction)


def run_check(check, data, **options):
    """Run one check, without the search for image copies, which has its own tests."""
    study = own.OwnStudy(replace(own.read(data, **options), grey_images=None), checks=[])
    with suppress_warnings():
        return check.run(StudyCase(study))


def plant_copied_rows(rng, count):
    table = make_patients(rng)
    return run_check(checks.Duplicates(), pd.concat([table, table.head(count)]))


def plant_copy_overlap(rng, count):
    table = add_split(make_patients(rng), rng)
    return run_check(
        checks.CopyOverlap(), pd.concat([table, table.query("split == 'train'").head(count).assign(split="test")])
    )


def plant_patient_overlap(rng, count):
    table = make_visits(rng, [4] * 100)
    table["split"] = np.where(table["patient"] < 25, "test", "train")
    table.loc[table.query("split == 'train'").index[:count], "split"] = "test"
    return run_check(checks.PatientOverlap(), table)


def plant_group_leakage(rng, signature):
    return run_check(
        checks.GroupLeakage(), make_visits(rng, [4] * 100, signature).drop(columns=["age", "sex", "height"])
    )


def plant_unnamed_patients(rng, repeat_patient_count):
    table = make_visits(rng, [2] * repeat_patient_count + [1] * (ROW_COUNT - 2 * repeat_patient_count))
    return run_check(
        checks.GroupLeakage(), table.assign(q7=1000 + 3 * rng.permutation(ROW_COUNT)[table.pop("patient")])
    )


def plant_oversampling(rng, fraction):
    table = make_patients(rng, prevalence=0.25).drop(columns="sex")
    target_count = round((table["label"] == "ill").sum() / (1 - fraction))
    X, y = SMOTE(sampling_strategy={"ill": target_count}, random_state=0).fit_resample(
        table.iloc[:, :-1], table["label"]
    )
    return run_check(checks.SyntheticSamples(), X.round(2).assign(label=y).sample(frac=1, random_state=rng))


def plant_leaking_column(rng, fraction):
    table = make_patients(rng)
    return run_check(
        checks.LeakingColumn(), table.assign(drug=(table["label"] == "ill") & (rng.random(ROW_COUNT) < fraction))
    )


def plant_source_confound(rng, strength):
    table = make_patients(rng)
    matches_label = rng.random(ROW_COUNT) < 0.5 + strength
    return run_check(
        checks.SourceConfound(), table.assign(site=np.where((table["label"] == "ill") == matches_label, "a", "b"))
    )


def plant_shift(rng, deviations):
    table = add_split(make_patients(rng), rng)
    return run_check(checks.Shift(), table.assign(lab0=table["lab0"] + deviations * (table["split"] == "test")))


def plant_row_order(rng, fraction):
    table, count = make_patients(rng), round(fraction * ROW_COUNT)
    return run_check(checks.RowOrder(), pd.concat([table[:count].sort_values("label"), table[count:]]))


def plant_file_width(rng, fraction):
    data = make_scans(rng)
    with tempfile.TemporaryDirectory() as directory:
        widths = rng.integers(8, 20, IMAGE_COUNT) + 15 * sample_positives(data, rng, fraction)
        for i, (label, width) in enumerate(zip(data.index["label"], widths, strict=True)):
            Path(directory, label).mkdir(exist_ok=True)
            Image.fromarray(data.pixels[i]).resize((int(width), 8)).save(Path(directory, label, f"{i}.png"))
        return run_check(checks.Metadata(), directory)


def plant_border_stamp(rng, fraction):
    data = make_scans(rng)
    data.pixels[sample_positives(data, rng, fraction), :2, :8] = 255
    return run_check(checks.Border(), data.pixels, label=data.index["label"])


def plant_external_drop(rng, lost_fraction):
    """In the external set, the laboratory values lose `lost_fraction` of their class difference."""
    return run_check(
        checks.ExternalDrop(), make_patients(rng, strength=1), external=make_patients(rng, strength=1 - lost_fraction)
    )


class LeakingPipelineCase(checks.Case):
    def __init__(self, rng, fraction):
        self.rng, self.share = rng, fraction
        self.study = own.OwnStudy(own.read(make_patients(rng)), checks=[])

    def run_with_shuffled_labels(self, draw):
        samples = self.study.cohort.load_samples(self.study.data)
        rows = np.r_[np.arange(ROW_COUNT), np.arange(round(self.share * ROW_COUNT))]
        index = samples.index.assign(label=self.rng.permutation(samples.y)).iloc[rows].reset_index(drop=True)
        outcome = evaluate_held_out(KNeighborsClassifier(1), Samples(samples.X[rows], index), HALF_SPLIT)
        return self.study.add_predictions("checks", "shuffled", self.study.protocol, outcome.tables["predictions"])


def plant_pipeline_leak(rng, fraction):
    return checks.PipelineLeak().run(LeakingPipelineCase(rng, fraction))


def plant_edge_reliance(rng, levels):
    data = make_scans(rng)
    data.pixels[sample_positives(data, rng, 1), :4] += np.uint8(levels)
    model = make_pipeline(Flatten(), LogisticRegression())
    outcome = occlusion.run_occlusion(model, COHORT.load_samples(data), HALF_SPLIT, per_class=8)
    edge_share = metrics.estimate_mean(outcome.tables["images"]["edge_share"], outcome.tables["images"])
    case = type("Occluded", (checks.Case,), {"occlusion": ({}, edge_share, occlusion.make_edge_mask(6).mean())})
    return checks.EdgeReliance().run(case())


# The sizes of each fault, in ascending order. Size 0 plants no fault.
FAULT_SIZES = {
    plant_copied_rows: (1,),
    plant_copy_overlap: (1,),
    plant_patient_overlap: (1,),
    plant_group_leakage: (1, 1.5, 2, 3),
    plant_unnamed_patients: (25, 40, 80),
    plant_oversampling: (0.1, 0.2, 0.4),
    plant_leaking_column: (0.1, 0.15, 0.25),
    plant_source_confound: (0.25, 0.3, 0.4),
    plant_shift: (1, 1.5, 2, 3),
    plant_row_order: (0.2, 0.3, 0.5),
    plant_file_width: (0.3, 0.4, 0.5, 0.7),
    plant_border_stamp: (0.3, 0.4, 0.5, 0.7),
    plant_external_drop: (0.2, 0.3, 0.4, 0.7),
    plant_pipeline_leak: (0.25, 0.5, 1),
    plant_edge_reliance: (10, 20, 40),
}


def make_missing_values(rng):
    table = make_patients(rng, 1000).drop(columns="height").assign(age=lambda rows: rows["age"] // 25)
    table.iloc[rng.random(1000) < 0.4, :4] = np.nan
    return table


def make_correlated_flags(rng):
    frailty = rng.normal(size=(1000, 1))
    flags = pd.DataFrame(frailty + rng.normal(size=(1000, 12)) > 1.2).astype(int).add_prefix("symptom")
    return flags.assign(age=rng.integers(18, 90, 1000), label=frailty[:, 0] + rng.normal(size=1000) > 1)


def make_postcodes(rng):
    """Generate a postcode that determines other columns, and a ward. Neither identifies a patient."""
    table, area = make_patients(rng), rng.integers(60, size=ROW_COUNT)
    by_area = {"q1": 1000 + 37 * area, "deprivation": rng.normal(size=60).round(2)[area], "rural": (area % 3 == 0)}
    return table.assign(**by_area, q2=rng.integers(12, size=ROW_COUNT))


CLEAN_TABLES = {
    "gaps": make_missing_values,
    "few flags": make_correlated_flags,
    "imbalance": lambda rng: make_patients(rng, 1000, prevalence=0.03),
    "30 patients": lambda rng: make_visits(rng, [5] * 30).drop(columns=["age", "sex", "height"]),
    "a strong biomarker": lambda rng: make_patients(rng).assign(
        marker=lambda t: rng.normal(3 * (t["label"] == "ill")).round(2)
    ),
    "postcodes and wards": make_postcodes,
    "a sound split of their own": lambda rng: add_split(make_patients(rng), rng),
}


def get_finding_statuses(kind, seed):
    return {finding["status"] for finding in audit_data(CLEAN_TABLES[kind](np.random.default_rng([seed, 1]))).findings}


if __name__ == "__main__":
    threadpool_limits(1)
    os.environ["SECOND_OPINION_PROGRESS"] = os.devnull
    for fault, sizes in FAULT_SIZES.items() if sys.argv[1] == "power" else ():
        rates = {}
        for size in (0, *sizes):
            rates[size] = sum(fault(np.random.default_rng(seed), size).is_finding for seed in range(20)) / 20
            if size and rates[size] >= 0.8:
                break
        print(f"{fault.__name__}: share of 20 seeds with a finding, by size: {rates}", flush=True)
    for kind in CLEAN_TABLES if sys.argv[1] == "clean" else ():
        statuses_by_seed = [get_finding_statuses(kind, seed) for seed in range(40)]
        print(
            kind,
            {status: sum(status in statuses for statuses in statuses_by_seed) for status in ("found", "suspected")},
            "of 40",
            flush=True,
        )
