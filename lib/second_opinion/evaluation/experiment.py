"""The result of an experiment: its predictions, its scores with intervals, and its hyperparameter search."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.errors import UserError
from second_opinion.evaluation.recorder import Recorder
from second_opinion.evaluation.search import SwarmSearchCV
from second_opinion.evaluation.space import decode_point
from second_opinion.evaluation.steps import fit_estimator, predict_samples
from second_opinion.runtime import progress
from second_opinion.stats import comparison, metrics
from second_opinion.stats.comparison import Comparison
from second_opinion.stats.metrics import Estimate
from second_opinion.storage.records import Record, measure_drift


@dataclass(repr=False)
class Tuning:
    """An unfitted search, and the record of its trials."""

    search: SwarmSearchCV
    record: Record

    @property
    def trials(self) -> pd.DataFrame:
        """One row per trial, as `SwarmSearchCV.trials_`."""
        return self.record.tables["trials"]

    @property
    def best(self) -> dict[str, Any]:
        """The parameters that the search selected."""
        # Under --check the record may be outdated, and have another number of dimensions.
        point = [*self.record.details["best_point"], *[0.0] * len(self.search.space)]
        return decode_point(self.search.space, point[: len(self.search.space)])

    @property
    def score(self) -> float:
        """The best validation score. As a maximum over trials, it is biased upward."""
        return float(self.record.details["best_score"])


@dataclass(repr=False)
class Experiment:
    """One model on one cohort under one protocol: the result that `Study.run` returns.

    Attributes
    ----------
    name, model, protocol : str
        As in `results.csv`.
    cohort : Cohort or View
        Its samples.
    record : Record
        Holds its predictions.
    estimator : estimator, optional
        The unfitted pipeline with the selected parameters. `fitted` returns a fitted copy.
    tuning : Tuning, optional
        The search that selected them.
    splitter : Published, optional
        The protocol object.
    positive : str, optional
        The positive class. By default it is inferred from the class names.
    seed : int, default=0
        The seed of its cohort draw, split, search and initial weights.
    definition : tuple
        The estimator and `final` that `Study.run` was given.
    study : Study, optional
        Loads its samples. `Study.add` sets it.
    previous : Experiment, optional
        The result that this one replaced in its study, after a parameter was changed.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from second_opinion.evaluation import Published, Study
    >>> study, cohort = Study("trees", "demo"), Cohort("mexico", columns=("age", "pneumonia", "obesity"))
    >>> result = study.run("people", DecisionTreeClassifier(max_depth=4), cohort, Published())
    >>> int(result.fitted().get_depth())
    4
    >>> errors = result.errors()
    >>> len(errors) == round(200 * (1 - result.accuracy.value)), result.inputs(errors).shape[1]
    (True, 3)
    >>> study.vary(result, max_depth=1).compare(result).difference.value < 0
    True
    """

    name: str
    model: str
    protocol: str
    cohort: Cohort | View
    record: Record
    estimator: Any = None
    tuning: Tuning | None = None
    splitter: Any = None
    positive: str | None = None
    seed: int = 0
    definition: tuple[Any, dict[str, Any] | None] = (None, None)
    study: Recorder | None = field(default=None, kw_only=True, compare=False)
    previous: "Experiment | None" = field(default=None, kw_only=True, compare=False)
    _scores: dict[tuple[str | None, str], dict[str, Estimate]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.model} on {self.name}, {self.protocol}: accuracy {self.accuracy}>"

    @property
    def cohort_counts(self) -> dict[str, Any]:
        """The dataset's `copy`, and the counts per class in the `whole` dataset and in the `used` samples."""
        return dict(self.record.metadata["provenance"]["cohorts"][self.cohort.dataset])

    @property
    def dataset(self) -> str:
        """The dataset's name, with the prefix "generated-" for generated data."""
        return ("generated-" if self.cohort_counts["copy"] == "generated" else "") + self.cohort.dataset

    @cached_property
    def runs(self) -> list[str]:
        """The names of the splits."""
        return list(self.record.tables["predictions"]["run"].unique())

    @property
    def main_run(self) -> str | None:
        """The split of the first test size. None if it is the only split, or has repeated runs."""
        return None if len(self.runs) == 1 or len(self.main_runs) > 1 else self.runs[0]

    @cached_property
    def main_runs(self) -> list[str]:
        """The splits that are scored by default: every run of the first test size. Other sizes overlap it."""
        if match := re.fullmatch(r"(.+ |)run \d+", self.runs[0]):
            return [run for run in self.runs if run.startswith(f"{match[1]}run ")]
        return self.runs[:1]

    @property
    def classes(self) -> list[str]:
        """The names of the classes."""
        return metrics.get_classes(self.record.tables["predictions"])

    def predictions(self, run: str | None = None, split: str = "test") -> pd.DataFrame:
        """Select per-sample predictions.

        Parameters
        ----------
        run : str, optional
            The name of one split. By default the first test size, with its repeated runs pooled.
        split : {"test", "train", "all"}, default="test"

        Returns
        -------
        DataFrame
            In the columns of `predictions.csv.gz`.
        """
        if run is not None and run not in self.runs:
            raise KeyError(f"run must be one of {', '.join(self.runs)} for {self.name}; got run={run!r}.")
        return self._select_predictions(self.main_runs if run is None else [run], split)

    def _select_predictions(self, runs: list[str], split: str = "test") -> pd.DataFrame:
        rows = self.record.tables["predictions"]
        return rows[rows["run"].isin(runs) & ((rows["split"] == split) | (split == "all"))]

    def scores(self, run: str | None = None, split: str = "test", auc: bool = True) -> dict[str, Estimate]:
        """Estimate every score.

        Parameters
        ----------
        run : str, optional
            The name of one split. By default the first test size, with its repeated runs pooled.
        split : {"test", "train", "all"}, default="test"
        auc : bool, default=True
            Whether to include the AUCs, which take longest.

        Returns
        -------
        dict of str to Estimate
        """
        run = None if self.main_runs == [run] else run
        if ("auc" if auc else "accuracy") not in self._scores.get((run, split), {}):
            self._scores[run, split] = metrics.estimate_scores(self.predictions(run, split), auc, self.positive)
        return self._scores[run, split]

    def score(self, metric: str = "accuracy", run: str | None = None, split: str = "test") -> Estimate:
        """Estimate one score.

        Parameters
        ----------
        metric : str, default="accuracy"
            A name from `scores`, or "mean_squared_error".
        run : str, optional
            The name of one split. By default the first test size, with its repeated runs pooled.
        split : {"test", "train", "all"}, default="test"

        Returns
        -------
        Estimate
        """
        if metric == "mean_squared_error":
            return metrics.estimate_mean_squared_error(self.predictions(run, split))
        scores = self.scores(run, split, "auc" in metric)
        if metric not in scores:
            raise KeyError(f"metric must be one of {', '.join(scores)}; got metric={metric!r}.")
        return scores[metric]

    @property
    def accuracy(self) -> Estimate:
        """Held-out accuracy on the main split."""
        return self.score()

    def confusion(self, run: str | None = None, split: str = "test") -> pd.DataFrame:
        """Count the predictions of each class for the samples of each class.

        Parameters
        ----------
        run : str, optional
            The name of one split. By default the first test size, with its repeated runs pooled.
        split : {"test", "train", "all"}, default="test"

        Returns
        -------
        DataFrame
            One row per true class, and one column per predicted class.
        """
        rows = self.predictions(run, split)
        counts = pd.crosstab(rows["label"], rows["predicted"]).reindex(self.classes, columns=self.classes, fill_value=0)
        return self._attach_source(counts)

    def _attach_source(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the record's key in `table.attrs`, so that an exhibit of the table links to the record."""
        table.attrs["sources"] = {self.record.metadata.get("key")}
        return table

    @property
    def trials(self) -> pd.DataFrame:
        """The search's trials in order, with their settings and validation scores. It is empty if there was none."""
        return self.tuning.trials.copy() if self.tuning else pd.DataFrame()

    def fitted(self, run: str | None = None) -> Any:
        """Return the pipeline that made one split's predictions.

        A record holds no model, so the pipeline is refitted unless it is in this process's cache.
        That needs the data. A message is logged if its predictions differ from the record's.

        Parameters
        ----------
        run : str, optional
            The name of one split. By default the first.

        Returns
        -------
        estimator
            A copy, fitted on that split's training samples. Modifying it affects no result.
        """
        if self.estimator is None or self.splitter is None:
            raise UserError(f"{self.name} has no estimator. Call fitted on the result that trained the model.")
        run = run or self.runs[0]
        self.predictions(run)  # validates `run` before loading the data
        samples = self._require_study().load_samples(self.cohort)
        is_test = self.splitter.test_sets(samples.index)[run]
        with threadpool_limits(1), progress.redirect_native_stderr():
            model = fit_estimator(self.estimator, samples, is_test)
            predictions = predict_samples(model, Samples(samples.X[is_test], samples.index[is_test]), run, "test")
        drift = measure_drift(self.record, predictions)
        if mismatch_count := len(predictions) - drift["shared"] + drift["changed"]:
            progress.log_progress(
                f"{mismatch_count} of this fit's {len(predictions)} held-out predictions differ from the record's."
            )
        return model

    def errors(self, run: str | None = None) -> pd.DataFrame:
        """List the misclassified test samples, in descending order of confidence.

        Parameters
        ----------
        run : str, optional
            The name of one split. By default, those behind `accuracy`.

        Returns
        -------
        DataFrame
            In the columns of `predictions.csv.gz`, with `margin`: how far the predicted class's score
            exceeds the true one's. `inputs` gives their images or rows.
        """
        rows = self.predictions(run)
        errors = rows[rows["label"] != rows["predicted"]].reset_index(drop=True)
        margins = [row[f"score_{row['predicted']}"] - row[f"score_{row['label']}"] for row in errors.to_dict("records")]
        errors = errors.assign(margin=np.array(margins, float))
        return errors.sort_values("margin", ascending=False, kind="stable", ignore_index=True)

    def inputs(self, rows: pd.DataFrame) -> np.ndarray:
        """Load the inputs of some predictions. That needs the data.

        Parameters
        ----------
        rows : DataFrame
            From `errors` or `predictions`.

        Returns
        -------
        ndarray
            An image, or a row of the cohort's columns, for each of `rows`.
        """
        dataset = self._require_study().load_dataset(self.cohort.dataset)
        indices = pd.Index(dataset.index["sample"].astype(str)).get_indexer(rows["sample"])
        if missing_count := (indices < 0).sum():
            raise UserError(f"rows has {missing_count} samples that are not in this copy of {self.cohort.dataset}.")
        if not len(indices):
            return self.cohort.read_rows(dataset, np.zeros(1, int))[:0]
        return self.cohort.read_rows(dataset, indices)

    def compare(self, other: "Experiment | None", metric: str = "accuracy", run: str | None = None) -> Comparison:
        """Compare this result with another, sample by sample.

        The interval is paired, so it is narrower than their separate ones suggest. It covers the choice
        of test samples, and not the seed.

        Parameters
        ----------
        other : Experiment
            It must have held out the same samples. Of repeated runs, those that both have are pooled.
            Of several test sizes, the first that both have is used.
        metric : str, default="accuracy"
            A name from `scores`.
        run : str, optional
            One of `runs`, to compare on that split alone.

        Returns
        -------
        Comparison
            Its `difference` is this result minus `other`.
        """
        if other is None:
            raise UserError("other must be an Experiment; got None. `previous` is None until a result is replaced.")
        rows, other_rows = (result._select_predictions(result.runs) for result in (self, other))
        shared_runs = list(comparison.match_shared_splits(rows, other_rows))
        # Test sets of different sizes overlap, so only one size is used.
        runs = [name for name in shared_runs if name in self.main_runs] or shared_runs[:1]
        if run is not None:
            if run not in shared_runs:
                raise UserError(f"run must be one of the splits that both results have, {shared_runs}; got {run!r}.")
            runs = [run]
        return comparison.compare_predictions(rows[rows["run"].isin(runs)], other_rows, metric, self.positive)

    def _require_study(self) -> Recorder:
        if self.study is None:
            raise UserError(f"{self.name} has study=None, so its samples cannot be loaded. Pass it to `Study.add`.")
        return self.study

    def get_learning_curves(self, network: str) -> pd.DataFrame:
        """Return the learning curves of a network that kept its epochs.

        Parameters
        ----------
        network : str
            The name of its step in the pipeline.

        Returns
        -------
        DataFrame
            The training and held-out loss and accuracy, by `run` and `epoch`.
        """
        table = self.record.tables["epochs"]
        return self._attach_source(table[table["network"] == network])

    def get_layers(self, network: str) -> list[dict[str, Any]]:
        """List a network's layers, for diagrams.

        Parameters
        ----------
        network : str
            The name of its step in the pipeline.

        Returns
        -------
        list of dict
            Each layer's `name`, output `shape` and number of `weights`, and the layers that it comes `after`.
        """
        return list(self.record.details["layouts"][network])

    def make_result_rows(self, each_repeat: bool) -> list[dict[str, Any]]:
        """Make this experiment's rows of `results.csv`.

        Parameters
        ----------
        each_repeat : bool
            Whether repeated runs are listed one by one, as well as pooled.

        Returns
        -------
        list of dict
            With every column but `report`.
        """
        common_columns = {"dataset": self.dataset, "protocol": self.protocol, "model": self.model}
        runs: list[str | None] = [None] if self.main_run is None else []
        runs += self.runs if len(self.runs) > 1 and (each_repeat or self.runs != self.main_runs) else []
        return [
            {
                "experiment": f"{self.name} {run}" if run else self.name,
                **common_columns,
                "metric": metric,
                **vars(estimate),
                "seed": self.seed,
            }
            for run in runs
            for metric, estimate in self.scores(run).items()
        ]
