"""The protocols that show what it would take to reach a claim."""

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from second_opinion.audit.controls import RowNumberColumnView
from second_opinion.datasets import Cohort, make_table_dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import Published
from second_opinion.evaluation.claim_protocols import evaluate_augmented_before_split, evaluate_pooled_folds
from second_opinion.evaluation.steps import evaluate_held_out
from second_opinion.features import Augment, Flatten, MedianFilter
from support import make_samples


def compute_accuracy(outcome):
    rows = outcome.tables["predictions"]
    return (rows["label"] == rows["predicted"]).mean()


def test_pooled_folds_are_scikit_learns_cross_validated_predictions():
    rng = np.random.default_rng(0)
    samples = make_samples(rng.normal(size=(60, 3)), rng.choice(["a", "b", "c"], 60))
    rows = evaluate_pooled_folds(LogisticRegression(), samples, fold_count=4, seed=3).tables["predictions"].sort_index()
    folds = StratifiedKFold(4, shuffle=True, random_state=3)
    assert (
        rows["predicted"].tolist() == cross_val_predict(LogisticRegression(), samples.X, samples.y, cv=folds).tolist()
    )
    assert rows["fold"].value_counts().tolist() == [15] * 4


def test_augmenting_before_the_split_scores_noise_that_the_pipeline_itself_cannot():
    rng = np.random.default_rng(0)
    samples = make_samples(rng.integers(256, size=(120, 16, 16), dtype=np.uint8), ["a", "b"] * 60)
    augment = Augment(copies=2, rotation=1, scale=0)
    pipeline = make_pipeline(MedianFilter(), augment, Flatten(), KNeighborsClassifier(1))
    outcome = evaluate_augmented_before_split(pipeline, samples, Published())
    assert compute_accuracy(evaluate_held_out(pipeline, samples, Published((0.5,)))) < 0.7
    assert compute_accuracy(outcome) > 0.9
    rows = outcome.tables["predictions"]
    assert len(rows) == rows["sample"].nunique() == 72
    assert rows["group"].tolist() == rows["sample"].str.partition(" ")[0].tolist()


def test_a_pipeline_that_appends_no_copies_is_refused():
    samples = make_samples(np.arange(30.0)[:, None], ["a"] * 20 + ["b"] * 10)
    with pytest.raises(UserError, match="fit_resample"):
        evaluate_augmented_before_split(LogisticRegression(), samples, Published())
    with pytest.raises(UserError, match="whole copies"):
        evaluate_augmented_before_split(make_pipeline(RandomUnderSampler(), LogisticRegression()), samples, Published())


def test_the_row_number_gives_away_the_labels_of_a_sorted_table():
    table = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=200)})
    data, cohort = make_table_dataset(table, ["a"] * 100 + ["b"] * 100), Cohort("sorted")
    plain, with_id = (
        compute_accuracy(
            evaluate_held_out(DecisionTreeClassifier(random_state=0), view.load_samples(data), Published())
        )
        for view in (cohort, RowNumberColumnView(cohort))
    )
    assert plain < 0.7 < 0.95 < with_id
