"""A user's study as the checks see it. Each piece of evidence is computed when a check first requests it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline

from second_opinion.audit import controls, occlusion
from second_opinion.audit.checks import FOUND, LeakingColumn
from second_opinion.audit.checks.case import IMAGES, LIST, TABLE
from second_opinion.datasets import Cohort, View
from second_opinion.evaluation import Experiment
from second_opinion.features import Flatten, Resize
from second_opinion.own.baselines import make_baselines
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN
from second_opinion.own.inspection import DataInspection
from second_opinion.own.predictions import UserPredictions
from second_opinion.own.splits import FOLD_COUNT, INTERNAL, RANDOM_FOLD, AssignedFolds
from second_opinion.own.study import HELD_OUT, OwnStudy, suppress_warnings
from second_opinion.own.user_model import ModelError, UserModel
from second_opinion.stats.metrics import Estimate

USER, USER_REFITTED = "user", "user_refitted"  # model names in results.csv
CHECK_SAMPLE_LIMIT = 5_000  # for a model that a check trains
CHECK_TREE_COUNT = 25
# With fewer groups and fewer samples than these, one fold is too small a test set, so all folds are scored.
MIN_SINGLE_FOLD_GROUPS, MIN_SINGLE_FOLD_SAMPLES = 1_000, 10_000
_SHORTCUT_VIEWS = {"metadata_only": controls.MetadataView, "row_order": controls.RowOrderView}


class StudyCase(DataInspection):
    """Supplies the checks with the headline's predictions and with control experiments.

    Attributes
    ----------
    user_submission : UserPredictions, UserModel or None
        It gives the headline, unless `study` has a method. With neither, the first baseline gives it.
    identifiers : bool
        Whether messages may name files.
    protocol : AssignedFolds
        The headline's protocol.
    grouped_protocol : AssignedFolds
        Keeps patients and duplicates together. It equals `protocol` unless there is a method or a user's split.
    has_scores : bool
        False if the headline's model outputs only classes, and so has no AUC.
    """

    def __init__(
        self, study: OwnStudy, user_submission: UserPredictions | UserModel | None = None, identifiers: bool = False
    ) -> None:
        super().__init__(study.data, study.duplicates)
        self.study, self.user_submission, self.identifiers = study, user_submission, identifiers
        self.has_method, self.has_scores = hasattr(study, "method"), True
        self._shortcuts: dict[str, list[Experiment]] = {}
        index = self.data.index
        group_count = index["group"].nunique() if index["group"].iloc[0] else len(index)
        is_small = group_count < MIN_SINGLE_FOLD_GROUPS and len(index) < MIN_SINGLE_FOLD_SAMPLES
        self._all_grouped_folds = replace(study.grouped_protocol, runs=FOLD_COUNT)
        self.grouped_protocol = self._all_grouped_folds if is_small else study.grouped_protocol
        if self.has_method:
            self.protocol = study.protocol
        else:
            self.protocol = (
                replace(study.protocol, runs=len(self.train_test_samples))
                if self.data.split_source
                else self.grouped_protocol
            )

    @property
    def baseline_name(self) -> str:
        """The name of the first baseline."""
        return next(iter(make_baselines(self.study.cohort)))

    @cached_property
    def baselines(self) -> dict[str, Experiment]:
        """The baselines, scored under the headline's protocol."""
        return {} if self.kind == LIST else self.study.run_baselines(self.protocol)

    @cached_property
    def headline(self) -> Experiment | None:
        """The experiment whose score is audited. None for a list of files without predictions."""
        submission, index = self.user_submission, self.data.index
        if self.has_method:
            return self.study.run_method()
        if submission is None:
            return next(iter(self.baselines.values()), None)
        if isinstance(submission, UserModel) and submission.needs_refit:
            return self.study.add_predictions(HELD_OUT, USER, self.protocol, self._refit_user_model(self.protocol))
        folds = index[TEST_FOLD_COLUMN] if self.data.split_source else index[INTERNAL].astype(int) - 1
        if isinstance(submission, UserModel):
            submission = self._predict_with_user_model(np.flatnonzero(folds >= 0))
        self.has_scores = submission.scores is not None
        runs = "run " + (folds.iloc[submission.rows] + 1).astype(str).array
        predictions = submission.to_record(index, runs).sort_values("run", kind="stable")
        return self.study.add_predictions(HELD_OUT, USER, replace(self.protocol, name=TEST_FOLD_COLUMN), predictions)

    @property
    def predictions(self) -> pd.DataFrame | None:
        """The headline's held-out predictions."""
        return self.headline.predictions() if self.headline else None

    def _predict_with_user_model(self, rows: np.ndarray, training_rows: np.ndarray | None = None) -> UserPredictions:
        assert isinstance(self.user_submission, UserModel)
        with suppress_warnings():
            return self.user_submission.predict(rows, training_rows)

    def _refit_user_model(self, protocol: AssignedFolds, limit: int | None = None) -> pd.DataFrame:
        """Return held-out predictions. `UserModel` takes row indices, since it reads the user's unencoded inputs."""
        rows, tables = (
            np.sort(self.study.make_cohort(protocol, limit or len(self.data.index)).select_rows(self.data)),
            [],
        )
        for run, is_test in protocol.test_sets(self.data.index.iloc[rows]).items():
            if is_test.any():
                predictions = self._predict_with_user_model(rows[is_test], rows[~is_test])
                self.has_scores = predictions.scores is not None
                tables.append(predictions.to_record(self.data.index, run))
        return pd.concat(tables, ignore_index=True)

    def _run_check_model(
        self, model: str, estimator: Any, protocol: AssignedFolds, view: Callable[[Cohort], View] | None = None
    ) -> Experiment:
        tree_counts = {name: CHECK_TREE_COUNT for name in estimator.get_params() if name.endswith("n_estimators")}
        cohort = self.study.make_cohort(protocol, CHECK_SAMPLE_LIMIT)
        estimator.set_params(**tree_counts)
        return self.study.run_in_memory("checks", model, view(cohort) if view else cohort, protocol, estimator)

    def run_shortcut_baseline(self, model: str) -> list[Experiment]:
        """Score a shortcut baseline on the grouped folds, and on the user's split if there is one."""
        available = {} if self.kind == LIST else controls.make_shortcut_baselines(self.study.cohort)
        if model not in available or (model == "metadata_only" and not self.data.files):
            return []
        if model not in self._shortcuts:
            protocols = [self._all_grouped_folds]
            if self.data.split_source and model != "row_order":  # a test set often comes last
                protocols.append(self.protocol)
            estimator, view = available[model][0], _SHORTCUT_VIEWS.get(model)
            self._shortcuts[model] = [self._run_check_model(model, estimator, protocol, view) for protocol in protocols]
        return self._shortcuts[model]

    @cached_property
    def random_and_grouped_predictions(self) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
        """Predictions on random and on grouped folds, of extra trees and of each model that can be refitted."""
        if self.kind == LIST:
            return {}
        trees: Any = ExtraTreesClassifier(class_weight="balanced")
        trees = make_pipeline(Resize(16), Flatten(), trees) if self.kind == IMAGES else trees
        protocols = AssignedFolds(fold_column=RANDOM_FOLD, runs=FOLD_COUNT), self._all_grouped_folds
        experiments = {"extra trees": [self._run_check_model("extra_trees", trees, protocol) for protocol in protocols]}
        if self.kind == TABLE:
            experiments[self.baseline_name.replace("_", " ")] = list(map(self._run_baseline, protocols))
        if self.has_method:
            experiments[self.study.method.name] = [
                self.study.run_method(replace(protocol, runs=1)) for protocol in protocols
            ]
        pairs = {name: (random.predictions(), grouped.predictions()) for name, (random, grouped) in experiments.items()}
        if not self.has_method and isinstance(self.user_submission, UserModel) and self.user_submission.can_refit:
            with suppress(ModelError):  # the other models still measure the difference
                random, grouped = (self._refit_user_model(protocol, CHECK_SAMPLE_LIMIT) for protocol in protocols)
                pairs["your model"] = random, grouped
        return pairs

    def _run_baseline(self, protocol: AssignedFolds) -> Experiment:
        if protocol == self.protocol and len(self.data.index) <= CHECK_SAMPLE_LIMIT:  # already scored
            return self.baselines[self.baseline_name]
        cohort = self.study.make_cohort(protocol, CHECK_SAMPLE_LIMIT)
        return self.study.run_in_memory("checks", self.baseline_name, cohort, protocol)

    def run_with_shuffled_labels(self, draw: int) -> Experiment | None:
        """Train a paper's method on shuffled labels. A clone of a user's model could never fail this test."""
        if not self.has_method or self.headline is None:
            return None
        return controls.run_with_shuffled_labels(self.study, self.headline, draw)

    @property
    def _prefitted_model(self) -> UserModel | None:
        """The user's model, if it is scored without refitting on the user's split."""
        model = self.user_submission
        return model if isinstance(model, UserModel) and not model.needs_refit and self.train_test_samples else None

    @property
    def is_training_set_unknown(self) -> bool:
        """Whether the user's fitted model has no training hashes and cannot be refitted."""
        model = self._prefitted_model
        return model is not None and not model.has_training_hashes and self.refitted_predictions is None

    @property
    def fitted_counts(self) -> dict[str, int]:
        """The number of training samples of each step of the user's fitted model that stores it."""
        return self._prefitted_model.count_fitted_samples() if self._prefitted_model else {}

    @cached_property
    def refitted_predictions(self) -> pd.DataFrame | None:
        """The held-out predictions of the user's fitted model, after refitting it on its training set alone."""
        if self._prefitted_model and self._prefitted_model.can_refit:
            with suppress(ModelError):  # for example, its fit needs a validation set
                return self._refit_user_model(self.protocol)
        return None

    @property
    def reference_predictions(self) -> list[pd.DataFrame]:
        """The baselines' held-out predictions, for comparison with a table's model whose training set is unknown."""
        leak = self.study.exclusion_results.get(LeakingColumn.__name__)  # the baselines lack a column that is found
        if self.kind != TABLE or not self.is_training_set_unknown or (leak and leak.status == FOUND):
            return []
        return [baseline.predictions() for baseline in self.baselines.values()]

    @cached_property
    def external_test(self) -> Experiment | None:
        """The headline's model on the external samples that have no internal duplicate."""
        index, rows = self.data.index, np.flatnonzero(self.data.index[EXTERNAL_COLUMN])
        if not len(rows) or self.headline is None or isinstance(self.user_submission, UserPredictions):
            return None
        if self.user_submission is None:
            predictions = self.study.predict_external_set(self.headline)
        else:
            is_training = index[INTERNAL] & (index[self.protocol.fold_column] != 0)
            training_rows = None if self.user_submission.is_fitted else np.flatnonzero(is_training)
            predictions = self._predict_with_user_model(rows, training_rows).to_record(index, "external")
        return self.study.add_predictions("external", self.headline.model, AssignedFolds(name="outside"), predictions)

    @property
    def external(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """The predictions of the headline's model on the internal test set and on the external set."""
        if self.headline is None or self.external_test is None:
            return None
        return self.headline.predictions(), self.external_test.predictions()

    @cached_property
    def occlusion(self) -> tuple[dict[str, np.ndarray], Estimate, float] | None:
        """The occlusion maps of a paper's method."""
        if not self.has_method or self.headline is None:
            return None
        return occlusion.compute_average_maps(self.study, self.headline, self.study.choose(demo=2, standard=8))

    def get_sample_name(self, sample: str) -> str:
        """Return a row's number, or an image's path if `identifiers` is set."""
        if self.data.image_names is not None and self.identifiers:
            return self.data.image_names[int((self.data.index["sample"] == sample).argmax())]
        if self.data.cells is None:
            return "" if self.data.image_names else f"image {sample}"
        role, _, number = sample.rpartition(" ")
        return f"{role} row {number}".strip()
