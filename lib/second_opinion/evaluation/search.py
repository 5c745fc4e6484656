"""Hyperparameter search by any of the optimizers."""

import warnings
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import joblib
import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import UNUSED

from second_opinion.evaluation.sharing import SharedSteps
from second_opinion.evaluation.space import Space, decode_point, make_axes
from second_opinion.evaluation.trials import FoldResult, Trials
from second_opinion.evaluation.validation import FixedFolds, ValidationFolds
from second_opinion.optimizers import Optimizer, RandomSearch
from second_opinion.runtime import progress


class SwarmSearchCV(BaseSearchCV):
    """Tune an estimator's settings with a swarm optimizer, on validation folds.

    It is one of scikit-learn's searches, and does what `GridSearchCV` does with the candidates that
    the optimizer proposes. Equal candidates are trained once, and so are the steps of a pipeline that
    a trial leaves unchanged.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    space : dict
        For each parameter's name, a `Real`, `Integer` or `Categorical`. As in `RandomizedSearchCV`, it may also be a
        list, a range or a SciPy distribution.
    optimizer : Optimizer, optional
        Any of `second_opinion.optimizers`. The default is random search.
    n_trials : int, default=30
        The exact number of candidates that the optimizer proposes, repeats included.
    cv : int, float, splitter or iterable, default=3
        A number of folds; a share, for one validation set of that size; or as for `GridSearchCV`.
        The first two are stratified for a classifier, and keep each of `fit`'s `groups` on one side.
    scoring : str, callable, list or dict, optional
        As for `GridSearchCV`. Of several metrics, the optimizer follows the one that `refit` names,
        or else the first.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all the data, as for `GridSearchCV`.
    random_state : int, optional
        Seeds the optimizer and the folds. None takes a `Study`'s seed, and is 0 elsewhere.
    error_score : float or "raise", default=nan
        What a candidate scores, on every fold, if it fails on any. NaN ranks last.
    n_jobs, verbose, pre_dispatch, return_train_score
        As for `GridSearchCV`. The results do not depend on `n_jobs`.

    Attributes
    ----------
    trials_ : DataFrame
        One row per trial, in order: its settings, `score`, the score on each fold, `status`
        ("trained", "repeat" or "failed"), `error` and `seconds`.
    cv_results_ : dict of ndarray
        One row per distinct candidate, in the order of a grid. Of equal scores, the first is best.
    best_params_, best_score_, best_index_, best_estimator_, scorer_, n_splits_, refit_time_
        As for `GridSearchCV`.
    best_point_ : ndarray
        The best candidate as a point of the cube that the optimizer moves in.
    splits_ : list of tuple of ndarray
        The training and validation rows of each fold.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from second_opinion.evaluation import Real, SwarmSearchCV
    >>> from second_opinion.optimizers import GWO
    >>> search = SwarmSearchCV(SVC(), {"C": Real(0.01, 100, log=True)}, GWO(4), n_trials=12)
    >>> len(search.fit(*load_iris(return_X_y=True)).trials_)
    12
    """

    cv: Any
    error_score: Any
    __metadata_request__fit: ClassVar[dict[str, str]] = {"groups": UNUSED, "journal": UNUSED}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = BaseSearchCV._parameter_constraints | {
        "space": [Mapping],
        "optimizer": [Optimizer, None],
        "n_trials": [Integral],
        "cv": ["cv_object", Real],
        "random_state": [Integral, None],
    }

    def __init__(
        self,
        estimator: Any,
        space: Space,
        optimizer: Optimizer | None = None,
        n_trials: int = 30,
        cv: Any = 3,
        scoring: Any = None,
        refit: Any = True,
        random_state: int | None = None,
        *,
        n_jobs: int | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.space = space
        self.optimizer = optimizer
        self.n_trials = n_trials
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, journal: dict[str, Any] | None = None, **params: Any
    ) -> Self:
        """Run the search.

        Parameters
        ----------
        X, y : array-like
            The samples and their targets.
        groups : array-like, optional
            Each sample's patient, or whatever else must stay on one side of every fold.
        journal : dict, optional
            Collects each finished trial. Given an interrupted search's, those trials are not run again.
        **params
            For the estimator, the scorer and the splitter, as for `GridSearchCV`.

        Returns
        -------
        self
        """
        self._validate_params()
        if groups is not None:
            params["groups"] = groups
        # While it runs, scikit-learn sees a splitter for `cv`, and raises each trial's error for `Trials` to judge.
        cv, error_score = self.cv, self.error_score
        self.cv, self.error_score = check_cv(self._make_splitter()), "raise"
        self._request = {"journal": {} if journal is None else journal, "error_score": error_score}
        try:
            super().fit(X, y, **params)
        finally:
            self.cv, self.error_score = cv, error_score
            self.__dict__.pop("_request", None)
        points = self.__dict__.pop("_points")
        if hasattr(self, "best_index_"):
            self.best_point_ = np.array(points[self.best_index_])
        return self

    def get_metadata_routing(self) -> Any:
        """Return the metadata routing, as `GridSearchCV` does. A number as `cv` asks for `groups`."""
        cv, self.cv = self.cv, self._make_splitter()
        try:
            return super().get_metadata_routing()
        finally:
            self.cv = cv

    def _make_splitter(self) -> Any:
        cv = 5 if self.cv is None else self.cv
        if not isinstance(cv, int | float | np.number):
            return cv
        if not (0 < cv < 1 or (isinstance(cv, Integral) and cv >= 2)):
            raise ValueError(f"cv must be at least 2 folds, or a fraction between 0 and 1; got cv={cv}.")
        return ValidationFolds(cv, is_classifier(self.estimator), self.random_state or 0)  # type: ignore[arg-type]

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        if unknown_names := sorted(set(self.space) - set(self.estimator.get_params())):
            raise ValueError(f"The estimator has no parameter called {', '.join(unknown_names)}.")
        request, folds, steps = self.__dict__.pop("_request"), FixedFolds(self.cv), SharedSteps()
        memory_param = (
            {"memory": steps} if isinstance(self.estimator, Pipeline) and self.estimator.memory is None else {}
        )
        results: dict[str, Any] = {}
        trials: Trials

        def cross_validate(candidates: list[dict[str, Any]]) -> list[list[FoldResult]]:
            nonlocal results
            results = evaluate_candidates([settings | memory_param for settings in candidates], cv=folds)
            new_folds = results["folds"][-len(candidates) * self.n_splits_ :]
            return [new_folds[start : start + self.n_splits_] for start in range(0, len(new_folds), self.n_splits_)]

        optimizer, bounds = self.optimizer or RandomSearch(), [(-1, 1)] * len(self.space)
        metric = self.refit if isinstance(self.refit, str) else None
        in_parallel = joblib.effective_n_jobs(self.n_jobs) > 1

        def evaluate_generation(points: np.ndarray) -> list[float]:
            values, failures = trials(points), trials.list_errors()
            if len(trials.proposed) == self.n_trials and len(failures) == len(trials.candidates):
                failures[0].add_note("Every trial of the search failed. This is the first one's error.")
                raise failures[0]
            return values

        try:
            with progress.make_progress_bar(f"{type(optimizer).__name__} trials", self.n_trials) as bar:
                trials = Trials(
                    make_axes(self.space),
                    cross_validate,
                    metric,
                    **request,
                    in_parallel=in_parallel,
                    on_trial=bar.update,
                )
                best = optimizer.minimize(
                    evaluate_generation, bounds, self.n_trials, self.random_state or 0, vectorized=True
                )
            if not results:  # all came from the journal, and scikit-learn needs one trial of its own
                cross_validate([decode_point(self.space, best.x.tolist())])
        finally:
            steps.clear_cache()
        if failures := trials.list_errors():
            warnings.warn(f"{len(failures)} candidates failed. `trials_` has their errors.", FitFailedWarning, 2)
        self.trials_, self.splits_ = trials.to_frame(), folds.splits
        self._fill_results(results, trials)

    def _format_results(self, candidates: Any, n_splits: int, out: list[FoldResult], more: Any = None) -> Any:
        """Hand each fold's result to `_run_search`. The last dictionary returned becomes `cv_results_`."""
        return {"folds": out}

    def _fill_results(self, results: dict[str, Any], trials: Trials) -> None:
        """Make `results` cover all the candidates, those that failed or came from the journal too."""
        candidates = trials.list_in_grid_order()
        self._points = [candidate.point for candidate in candidates]
        settings = [decode_point(self.space, point) for point in self._points]
        fold_results = [fold for candidate in candidates for fold in candidate.folds]
        results.clear()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of NaN scores, as warned above
            results |= super()._format_results(settings, self.n_splits_, fold_results)
