"""`OwnStudy`, which runs baselines and papers' methods on a user's data."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from threadpoolctl import threadpool_limits

from second_opinion.audit.checks import CHECKS, Check, LeakingColumn, Result, SyntheticSamples
from second_opinion.audit.checks.case import IMAGES, LIST
from second_opinion.datasets import Cohort, View
from second_opinion.errors import UserError
from second_opinion.evaluation import Experiment, Study
from second_opinion.evaluation.memory_recorder import MemoryRecorder
from second_opinion.evaluation.sample_sources import make_private_source
from second_opinion.evaluation.seeding import seed_estimator
from second_opinion.evaluation.steps import evaluate_held_out, fit_estimator, predict_samples
from second_opinion.own import methods
from second_opinion.own.baselines import make_baselines
from second_opinion.own.column_selection import ColumnSelector
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN, THUMBNAIL_SIZE, OwnData
from second_opinion.own.inspection import DataInspection, find_duplicates
from second_opinion.own.sample_subset import SampleSubset
from second_opinion.own.saved import Saved, hash_samples, infer_array_rendering
from second_opinion.own.splits import FOLD_COUNT, GROUPED_FOLD, INTERNAL, ORIGINAL, AssignedFolds, assign_folds
from second_opinion.runtime.run_config import RunConfig

HELD_OUT = "held-out"  # the main experiment's name in results.csv
MAX_METHOD_SAMPLES = {"table": 8_000, "images": 3_000}  # about the size of the papers' training sets
MAX_BASELINE_SAMPLES = {"table": 200_000, "images": 10_000}
MIN_SAMPLES_PER_CLASS = 10


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Suppress warnings, which can quote a patient's value, and use one thread, so that sums are reproducible."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        yield


class OwnStudy(Study):
    """A `Study` of a user's data. It finds duplicates, assigns folds, and excludes leaking columns and synthetic rows.

    A paper's method has a record in the store. The baselines' records stay in memory.

    Parameters
    ----------
    data : OwnData
        From `read`.
    profile : {"standard", "demo", "paper"}, default="standard"
        The size of a paper's method.
    seed : int, default=0
        Seeds the folds and the models.
    checks : sequence of Check, optional
        Among them, `LeakingColumn` and `SyntheticSamples` decide what is excluded.
    config : RunConfig, optional
        The command's flags. By default they are read once from the environment.

    Attributes
    ----------
    data : OwnData
        With the folds in its index.
    exclusion_results : dict of str to Result
        The results of those two checks, by name.
    cohort : SampleSubset
        All samples, with the input columns of the first split.
    grouped_protocol : AssignedFolds
        The first of the folds that keep patients and duplicates together.
    protocol : AssignedFolds
        The first of the user's splits if there is one, and otherwise `grouped_protocol`.
    """

    def __init__(
        self,
        data: OwnData,
        profile: str = "standard",
        seed: int = 0,
        checks: Sequence[Check] = CHECKS,
        config: RunConfig | None = None,
    ) -> None:
        self.duplicates = find_duplicates(data)
        self.data = data = replace(data, index=assign_folds(data, self.duplicates[0].pairs, seed))
        super().__init__("own_data", profile, seed, config, make_private_source(data))
        self._memory_recorder = MemoryRecorder(self.source)
        self.positive, self.kind = data.classes.positive, data.kind
        self.exclusion_results: dict[str, Result] = {}
        self._column_selector: ColumnSelector | None = None
        case = DataInspection(data, self.duplicates)
        with suppress_warnings():
            for check in (check for check in checks if self.kind in check.data_kinds):
                if isinstance(check, LeakingColumn):
                    self._column_selector = ColumnSelector(check, case.inspection, data.forced_features)
                    self.exclusion_results[check.name] = check.summarize_verdicts(self._column_selector.verdicts)
                elif isinstance(check, SyntheticSamples):
                    self.exclusion_results[check.name] = check.run(case)
        data.index[ORIGINAL] = self._mark_original_rows()
        self.grouped_protocol = AssignedFolds(name="grouped" if data.patient_source else "published")
        self.protocol = (
            AssignedFolds(fold_column=TEST_FOLD_COLUMN, name=TEST_FOLD_COLUMN)
            if data.split_source
            else self.grouped_protocol
        )
        coded = tuple(column.name for column in data.columns if column.is_nominal)
        size = THUMBNAIL_SIZE if self.kind == IMAGES else None
        self.cohort = SampleSubset("own", size=size, columns=self.select_columns(self.protocol), seed=seed, coded=coded)

    def _mark_original_rows(self) -> np.ndarray:
        """Mask the internal rows, without the synthetic ones unless a fold would then lack a class."""
        index = self.data.index
        is_original = index[INTERNAL].to_numpy(copy=True)
        synthetic = self.exclusion_results.get(SyntheticSamples.__name__)
        if synthetic is None or not len(synthetic.flagged):
            return is_original
        is_original[np.flatnonzero(is_original)[synthetic.flagged]] = False
        stratum_count = index[is_original].groupby(["label", GROUPED_FOLD]).ngroups
        is_complete = stratum_count == FOLD_COUNT * len(self.data.classes.names)
        return is_original if is_complete else index[INTERNAL].to_numpy()

    def select_columns(self, protocol: AssignedFolds, fold: int = 0) -> tuple[str, ...] | None:
        """Select the input columns of one split, from its training rows alone.

        Parameters
        ----------
        protocol : AssignedFolds
        fold : int, default=0
            The split's test fold.

        Returns
        -------
        tuple of str, or None
            None unless the data is a table.
        """
        if self._column_selector is None:
            return None if self.data.table is None else tuple(self.data.table)
        index = self.data.index
        return self._column_selector.select_columns((index[protocol.fold_column] == fold).to_numpy()[index[INTERNAL]])

    def make_cohort(self, protocol: AssignedFolds, limit: int | None = None) -> SampleSubset:
        """Select the samples for a protocol. The user's split keeps synthetic rows, as the user's study did.

        Parameters
        ----------
        protocol : AssignedFolds
        limit : int, optional
            The maximum number of training samples. By default, that of a baseline.

        Returns
        -------
        SampleSubset
        """
        return replace(
            self.cohort,
            mask_column=INTERNAL if protocol.fold_column == TEST_FOLD_COLUMN else ORIGINAL,
            limit=limit or MAX_BASELINE_SAMPLES.get(self.kind),
            fold_column=protocol.fold_column if protocol.runs == 1 else None,
            columns=self.select_columns(protocol),
        )

    def add_predictions(
        self,
        name: str,
        model: str,
        protocol: AssignedFolds,
        predictions: pd.DataFrame,
        cohort: Cohort | View | None = None,
        estimator: Any = None,
    ) -> Experiment:
        """Register predictions as an experiment, without writing them to the store.

        Parameters
        ----------
        name, model : str
            The names of the experiment and the model.
        protocol : AssignedFolds
        predictions : DataFrame
            In the columns of a record.
        cohort : Cohort or View, optional
            By default `self.cohort`.
        estimator : estimator, optional
            The unfitted pipeline of the first split.

        Returns
        -------
        Experiment
        """
        cohort = cohort or self.cohort
        record = self._memory_recorder.make_record(cohort, predictions)
        result = Experiment(name, model, protocol.name, cohort, record, estimator, splitter=protocol)
        return self.add(replace(result, positive=self.positive, seed=self.seed))

    def run_in_memory(
        self,
        name: str,
        model: str,
        cohort: Cohort | View,
        protocol: AssignedFolds,
        estimator: Any = None,
        excluded_columns: Collection[str] = (),
    ) -> Experiment:
        """Score an estimator with the step that `run` uses, without writing its record to the store.

        Parameters
        ----------
        name, model : str
            The names of the experiment and the model.
        cohort : Cohort or View
            For a `SampleSubset` of a table, each split selects its own columns.
        protocol : AssignedFolds
        estimator : estimator, optional
            By default, the baseline called `model`.
        excluded_columns : collection of str, optional
            Columns to exclude from every split, unless no other remains.

        Returns
        -------
        Experiment
        """

        def select_cohort(fold: int) -> Cohort | View:
            if isinstance(cohort, SampleSubset) and (columns := self.select_columns(protocol, fold)):
                remaining = tuple(column for column in columns if column not in excluded_columns)
                return replace(cohort, columns=remaining or columns)
            return cohort

        def make_estimator(fold_cohort: Cohort | View) -> Any:
            return seed_estimator(make_baselines(fold_cohort)[model] if estimator is None else estimator, self.seed)

        predictions = []
        for fold_cohort, folds in groupby(range(protocol.runs), select_cohort):
            nonempty_folds = set(self._memory_recorder.load_samples(fold_cohort).index[protocol.fold_column].unique())
            if selected_folds := tuple(fold for fold in folds if fold in nonempty_folds):
                with suppress_warnings(), sklearn.config_context(skip_parameter_validation=True):
                    outcome = self._memory_recorder.run_step(
                        evaluate_held_out,
                        estimator=make_estimator(fold_cohort),
                        samples=fold_cohort,
                        protocol=replace(protocol, selected_folds=selected_folds),
                    )
                predictions.append(outcome.tables["predictions"])
        rows = pd.concat(predictions).fillna(0)  # a class that a training set lacks has the score 0
        first_cohort = select_cohort(0)
        return self.add_predictions(name, model, protocol, rows, first_cohort, make_estimator(first_cohort))

    def run_baselines(self, protocol: AssignedFolds | None = None) -> dict[str, Experiment]:
        """Score the untuned baselines.

        Parameters
        ----------
        protocol : AssignedFolds, optional
            By default `self.protocol`.

        Returns
        -------
        dict of str to Experiment
            By model name, starting with the most flexible model.
        """
        protocol = protocol or self.protocol
        cohort = self.make_cohort(protocol)
        return {model: self.run_in_memory(HELD_OUT, model, cohort, protocol) for model in make_baselines(cohort)}

    def single_columns(self) -> pd.DataFrame:
        """Tabulate each column's score as the only input. A column whose leak is `found` is excluded from the models.

        Returns
        -------
        DataFrame
        """
        return pd.DataFrame(self.exclusion_results[LeakingColumn.__name__].table)

    def choose_method(self, name: str | None = None, samples: int | None = None, **parameters: int | None) -> None:
        """Select the paper's method that `run_method` runs.

        Parameters
        ----------
        name : str, optional
            The paper's name, such as "egso_hdlm". By default, the fastest method for this kind of data.
        samples : int, optional
            The maximum number of training samples.
        **parameters
            The method's parameters, such as `trials`.
        """
        if self.kind == LIST:
            raise UserError("method needs input columns or images, and the data has neither.")
        self.method = methods.load_method(name, self.kind, self.profile, **parameters)
        self._method_sample_limit = samples or MAX_METHOD_SAMPLES[self.kind]
        if self._method_sample_limit < (minimum := MIN_SAMPLES_PER_CLASS * len(self.data.classes.names)):
            raise UserError(f"samples must be at least {minimum}; got samples={samples}.")

    def run_method(self, protocol: AssignedFolds | None = None) -> Experiment:
        """Tune and score the selected method. Its search uses only training samples.

        Parameters
        ----------
        protocol : AssignedFolds, optional
            By default `self.protocol`.

        Returns
        -------
        Experiment
        """
        protocol = protocol or self.protocol
        cohort = replace(self.make_cohort(protocol, self._method_sample_limit), size=self.method.size)
        search, final = self.method.compose(cohort)
        return self.run(HELD_OUT, search, cohort, protocol, self.method.name, final, keep_training=False)

    def _fit_first_split(self, result: Experiment) -> tuple[Any, np.ndarray]:
        """Return the fitted pipeline of an experiment's first split, and its training inputs."""
        samples = result.cohort.load_samples(self.data)
        is_test = next(iter(result.splitter.test_sets(samples.index).values()))
        with suppress_warnings():
            return fit_estimator(result.estimator, samples, is_test), samples.X[~is_test]

    def predict_external_set(self, result: Experiment) -> pd.DataFrame:
        """Predict the external set with the pipeline of an experiment's first split.

        Parameters
        ----------
        result : Experiment

        Returns
        -------
        DataFrame
            In the columns of a record.
        """
        external = replace(
            self.cohort, size=result.cohort.size, columns=result.cohort.columns, mask_column=EXTERNAL_COLUMN
        )
        with suppress_warnings():
            return predict_samples(
                self._fit_first_split(result)[0], external.load_samples(self.data), "external", "test"
            )

    def save(self, result: Experiment, path: Path | str) -> None:
        """Save the fitted pipeline that was scored on an experiment's first split.

        Parameters
        ----------
        result : Experiment
            From `run_method` or `run_baselines`.
        path : Path or str
            The file to write. `Saved.load` reads it.
        """
        inputs, (pipeline, X) = list(result.cohort.columns or ()), self._fit_first_split(result)
        schema, hashes = self.data.schema.select_features(inputs), np.sort(hash_samples(X))
        if self.data.original_images is not None:
            schema = replace(schema, rendering=infer_array_rendering(self.data.original_images))
        Saved(pipeline, self.data.classes.spellings, inputs, result.cohort.size, schema, hashes).save(path)
