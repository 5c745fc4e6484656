"""`Study`, which runs a notebook's experiments and holds their results."""

from dataclasses import replace
from typing import Any, TypeVar

from sklearn.base import clone
from threadpoolctl import threadpool_limits

from second_opinion.datasets import get_positive_class
from second_opinion.datasets.cohort import Cohort, View
from second_opinion.errors import UserError
from second_opinion.evaluation import provenance
from second_opinion.evaluation.edits import log_searched_edits
from second_opinion.evaluation.experiment import Experiment, Tuning
from second_opinion.evaluation.protocols import Published
from second_opinion.evaluation.recorder import Recorder
from second_opinion.evaluation.sample_sources import SampleSource
from second_opinion.evaluation.search import SwarmSearchCV
from second_opinion.evaluation.seeding import seed_estimator
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.evaluation.space import make_axes
from second_opinion.evaluation.steps import evaluate_all_samples, evaluate_held_out, predict_held_out, run_search
from second_opinion.runtime import progress
from second_opinion.runtime.run_config import RunConfig
from second_opinion.storage.keys import UnkeyableError
from second_opinion.storage.keys.values import have_same_description
from second_opinion.storage.records import measure_drift

T = TypeVar("T")
_Definition = tuple[Any, dict[str, Any] | None]  # the `estimator` and `final` of `Study.run`


class Study(Recorder):
    """One notebook's experiments, under one profile and one seed.

    Parameters
    ----------
    name : str
        The notebook's name.
    profile : {"standard", "demo", "paper"}, default="standard"
        The demo runs on generated data.
    seed : int, default=0
        Assigned to every `random_state` that is None.
    config : RunConfig, optional
        The command's flags. By default they are read once from the environment.
    source : SampleSource, optional
        Loads the datasets. By default they are generated under the demo profile, and otherwise public.

    Attributes
    ----------
    experiments : dict of tuple to Experiment
        The current results, by experiment, protocol and model.
    positive : str or None
        The positive class. With None, it is inferred from the dataset.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> study, cohort = Study("example", "demo"), Cohort("mexico", columns=("age", "pneumonia", "obesity"))
    >>> result = study.run("people", LogisticRegression(), cohort, Published(test_sizes=(0.2,)))
    >>> result.accuracy.n, result.accuracy.low > 0.5
    (200, True)
    """

    def __init__(
        self,
        name: str,
        profile: str = "standard",
        seed: int = 0,
        config: RunConfig | None = None,
        source: SampleSource | None = None,
    ) -> None:
        super().__init__(name, profile, seed, config, source)
        self.positive: str | None = None
        self.experiments: dict[tuple[str, str, str], Experiment] = {}

    def choose(self, demo: T, standard: T, paper: T | None = None) -> T:
        """Choose a value by this study's profile.

        Parameters
        ----------
        demo, standard : object
            The value under each of those profiles.
        paper : object, optional
            By default, the standard one.

        Returns
        -------
        object
        """
        return {"demo": demo, "standard": standard, "paper": standard if paper is None else paper}[self.profile]

    def run(
        self,
        experiment: str,
        estimator: Any,
        cohort: Cohort | View,
        protocol: Published,
        model: str | None = None,
        final: dict[str, Any] | None = None,
        keep_training: bool = True,
    ) -> Experiment:
        """Score an estimator on each of the protocol's splits.

        A `SwarmSearchCV` first runs once, on samples that no split is scored on, and its best
        candidate is then refitted for each split. A message is logged for each searched parameter that has
        a non-default value in the pipeline, because the search overwrites that value.

        Parameters
        ----------
        experiment : str
            Names the records and the rows of `results.csv`.
        estimator : estimator
            A classifier, a pipeline or a `SwarmSearchCV`. It is cloned, and stays unfitted.
        cohort : Cohort or View
            The samples.
        protocol : Published
            Gives the splits.
        model : str, optional
            Distinguishes the models of one experiment. By default, the notebook's name.
        final : dict, optional
            Parameters of the scored fits, such as more epochs than a trial has.
        keep_training : bool, default=True
            Whether to record the training samples' predictions and the epoch curves as well.

        Returns
        -------
        Experiment
            If this study had a different result under the same names, that is its `previous`.
        """
        log_searched_edits(estimator, experiment)
        definition = clone(estimator), clone(final, safe=False)  # later changes must not affect the result
        return self._run_experiment(
            experiment, model or self.name, definition, cohort, protocol, protocol, keep_training, self.seed
        )

    def vary(self, result: Experiment, /, search: bool = False, **settings: Any) -> Experiment:
        """Score a result's pipeline again with some settings changed, ready for `Experiment.compare`.

        `result` is not modified. A variant that this study has already run is not run again.

        Parameters
        ----------
        result : Experiment
            From `run`.
        search : bool, default=False
            Whether to repeat its search over the parameters that are not in `settings`. Otherwise the
            tuned values are kept, and only the first test size and up to three runs are scored.
        **settings
            For the pipeline's `set_params`, such as `svm__C=1` or `scale="passthrough"`.

        Returns
        -------
        Experiment
            A new variant's `model` is the result's, followed by "_changed".
        """
        if result.splitter is None:
            raise UserError(f"result must come from Study.run; got {result.name}, which has no splits to repeat.")
        if search and result.tuning is None:
            raise UserError(f"search=True needs a result that was tuned; got {result.name}, which has no search.")
        protocol, final = result.splitter, None
        if search:
            estimator = clone(result.definition[0])
            final = _drop_overridden(result.definition[1] or {}, settings)
            space = _drop_overridden(estimator.space, settings)
            pipeline = clone(estimator.estimator).set_params(**settings)
            estimator = estimator.set_params(space=space, estimator=pipeline) if space else pipeline
        else:
            estimator = clone(result.estimator).set_params(**settings)
            protocol = replace(protocol, test_sizes=protocol.test_sizes[:1], runs=min(3, protocol.runs))
        definition, cohort, seed = (estimator, final), result.cohort, result.seed
        for existing in self.experiments.values():
            if (existing.cohort, existing.splitter, existing.seed) == (cohort, protocol, seed):
                existing_definition = existing.definition if search else (existing.estimator, None)
                if self._is_same_training(definition, existing_definition, seed):
                    return existing
        model = f"{result.model}_changed"
        return self._run_experiment(result.name, model, definition, cohort, protocol, protocol, False, seed)

    def _is_same_training(self, first: _Definition, second: _Definition, seed: int) -> bool:
        """Return whether two definitions are equal except for their `keep_epochs` parameters."""
        if type(first[0]) is not type(second[0]):
            return False
        normalized = []
        for estimator, final in (first, second):
            no_epochs = {name: False for name in estimator.get_params() if name.endswith("keep_epochs")}
            final = {name: value for name, value in (final or {}).items() if not name.endswith("keep_epochs")}
            normalized.append((seed_estimator(estimator, seed).set_params(**no_epochs), final))
        try:
            return have_same_description(*normalized)
        except (UnkeyableError, TypeError):  # equality is unknown, so the variant is computed
            return False

    def repeat(self, result: Experiment, seeds: int, runs: int = 3) -> PooledExperiment:
        """Run an experiment again under the next seeds, each with its own draw of samples, split and search.

        Parameters
        ----------
        result : Experiment
            From `run`, on a `Cohort`.
        seeds : int
            The total number of seeds, including that of `result`.
        runs : int, default=3
            The maximum number of repeated splits for each further seed, which uses only the first test size.

        Returns
        -------
        PooledExperiment
        """
        for names, existing in list(self.experiments.items()):  # an earlier call may have had more seeds
            if existing.name.startswith(f"{result.name}-seed-") and names[1:] == (result.protocol, result.model):
                self._remove_experiment(existing)
        experiments, model, definition = [result], result.model, result.definition
        for seed in range(result.seed + 1, result.seed + seeds):
            cohort, protocol = replace(result.cohort, seed=seed), replace(result.splitter, seed=seed)  # type: ignore[arg-type]
            scored = replace(protocol, test_sizes=protocol.test_sizes[:1], runs=min(runs, protocol.runs))
            name = f"{result.name}-seed-{seed}"
            experiments.append(self._run_experiment(name, model, definition, cohort, protocol, scored, False, seed))
        return PooledExperiment(experiments)

    def _run_experiment(
        self,
        name: str,
        model: str,
        definition: _Definition,
        cohort: Cohort | View,
        protocol: Published,
        scored_protocol: Published,
        keep_training: bool,
        seed: int,
    ) -> Experiment:
        """Search outside all test sets of `protocol`, and score the subset of them that `scored_protocol` has."""
        step_name = _make_step_name(name, protocol.name, model)
        estimator, tuning = seed_estimator(definition[0], seed), None
        if isinstance(estimator, SwarmSearchCV):
            if not estimator.space:
                raise UserError(f"The search space of {name} must have at least 1 axis; got an empty one.")
            estimator.set_params(space=make_axes(estimator.space))
            search_record = self.step(
                f"{step_name}.search", run_search, search=estimator, samples=cohort, protocol=protocol
            )
            tuning = Tuning(estimator, search_record)
            estimator = clone(estimator.estimator).set_params(**tuning.best)
        estimator = seed_estimator(estimator.set_params(**(definition[1] or {})), seed)
        function = evaluate_all_samples if keep_training else evaluate_held_out
        record = self.step(step_name, function, estimator=estimator, samples=cohort, protocol=scored_protocol)
        result = Experiment(name, model, protocol.name, cohort, record, estimator, tuning, scored_protocol)
        return self.add(replace(result, positive=self.positive, seed=seed, definition=definition))

    def add(self, experiment: Experiment) -> Experiment:
        """Register an experiment in `experiments`.

        If it replaces a result that has another key, that result becomes its `previous`, and a message is logged.

        Parameters
        ----------
        experiment : Experiment

        Returns
        -------
        Experiment
            `experiment`, with `study` and `positive` set.
        """
        names = experiment.name, experiment.protocol, experiment.model
        experiment.positive = experiment.positive or get_positive_class(experiment.cohort.dataset, experiment.classes)
        replaced = self.experiments.get(names)
        if replaced is not None and replaced.record.metadata.get("key") == experiment.record.metadata.get("key"):
            experiment.previous = replaced.previous
        elif replaced is not None:
            experiment.previous = replaced
            progress.log_progress(
                f"{experiment.model} on {experiment.name} has changed: accuracy was {replaced.accuracy}, and is now "
                f"{experiment.accuracy}. The old result is the new one's `.previous`."
            )
        experiment.study = self
        self.experiments[names] = experiment
        return experiment

    def _remove_experiment(self, experiment: Experiment) -> None:
        names = experiment.name, experiment.protocol, experiment.model
        del self.experiments[names]
        self.steps.pop(_make_step_name(*names), None)
        self.steps.pop(f"{_make_step_name(*names)}.search", None)

    def verify_record(self, experiment: Experiment) -> dict[str, Any]:
        """Fit an experiment's model again with its recorded settings, and compare the held-out predictions.

        No search is run. One split is fitted: the first of those behind `experiment.accuracy`.

        Parameters
        ----------
        experiment : Experiment

        Returns
        -------
        dict
            The result of `measure_drift`, with `cpu_seconds` and `same_data` (whether the digests are equal).
        """
        start_cpu_seconds, samples = provenance.get_cpu_seconds(), self.load_samples(experiment.cohort)
        test_sets = experiment.splitter.test_sets(samples.index)
        run = experiment.main_run or next(iter(test_sets))
        progress.log_progress(f"refitting {experiment.name}, {run}")
        with threadpool_limits(1):
            predictions = predict_held_out(experiment.estimator, samples.X, samples.index, (run, test_sets[run]))
        return measure_drift(experiment.record, predictions) | {
            "same_data": provenance.hash_cohort_samples(samples) == experiment.record.metadata["data"]["samples"],
            "cpu_seconds": provenance.get_cpu_seconds() - start_cpu_seconds,
        }


def _make_step_name(experiment_name: str, protocol_name: str, model: str) -> str:
    return f"{experiment_name}/{protocol_name}.{model}"


def _drop_overridden(parameters: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Drop each parameter that `overrides` sets, directly or by replacing its pipeline step."""
    return {
        name: value
        for name, value in parameters.items()
        if not any(name == override or name.startswith(f"{override}__") for override in overrides)
    }
