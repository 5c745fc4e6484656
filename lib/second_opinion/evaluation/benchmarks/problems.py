"""Tuning problems that are cheap enough to search thousands of times."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import check_scoring, r2_score
from sklearn.model_selection import KFold

from second_opinion.datasets.cohort import Samples
from second_opinion.evaluation.protocols import Published
from second_opinion.evaluation.space import (
    Categorical,
    Distribution,
    Integer,
    Space,
    decode_point,
    identify_candidate,
    make_axes,
)

GRID_STEPS = 40


class Problem(Protocol):
    """The interface of a hyperparameter tuning problem, for `tuning.compare_on_problem`.

    A point encodes one candidate, with a coordinate from -1 to 1 per hyperparameter. Higher scores are better.
    """

    def make_objective(self, seed: int) -> Callable[[np.ndarray], np.ndarray]:
        """Make one search's objective, from points of shape (n, d) to n validation scores. `seed` seeds any noise."""

    def evaluate_candidate(self, point: np.ndarray) -> float:
        """Return the validation score of a point, without simulated noise."""

    def find_best_score(self) -> float:
        """Return the highest known value of `evaluate_candidate`."""


class RealTrials:
    """A tuning problem that trains every candidate, for a search that tunes only its pipeline's last step.

    The earlier steps are fitted once per fold, on samples that are in no test set. Each point is rounded to a grid
    of `GRID_STEPS` steps per axis, and `scores` caches the mean validation score of each distinct candidate.
    """

    def __init__(self, search: Any, samples: Samples, protocol: Published) -> None:
        is_searched, groups = protocol.make_search_mask(samples.index), protocol.get_groups(samples.index)
        X, y, pipeline = samples.X[is_searched], samples.y[is_searched], search.estimator
        single_trial_search = clone(search).set_params(n_trials=1, refit=False)
        self.folds = []
        for train, valid in single_trial_search.fit(X, y, None if groups is None else groups[is_searched]).splits_:
            preprocessing = clone(pipeline[:-1])
            self.folds.append(
                (preprocessing.fit_transform(X[train], y[train]), y[train], preprocessing.transform(X[valid]), y[valid])
            )
        self.step, self.scorer = pipeline[-1], check_scoring(pipeline[-1], search.scoring)
        self.space = {name.partition("__")[2]: axis for name, axis in search.space.items()}
        self.scores: dict[str, float] = {}

    def make_objective(self, seed: int) -> Callable[[np.ndarray], np.ndarray]:
        """Make one search's objective. It is deterministic, so `seed` is unused."""
        return lambda points: np.array([self.evaluate_candidate(point) for point in points])

    def evaluate_candidate(self, point: np.ndarray) -> float:
        """Return one candidate's mean validation score, from the cache or by cross-validation."""
        point = np.round(point * GRID_STEPS / 2) * 2 / GRID_STEPS
        name = repr(identify_candidate(self.space, point.tolist()))
        if name not in self.scores:
            step = clone(self.step).set_params(**decode_point(self.space, point.tolist()))
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                scores = [self.scorer(step.fit(X, y), X_valid, y_valid) for X, y, X_valid, y_valid in self.folds]
            self.scores[name] = float(np.mean(scores))
        return self.scores[name]

    def find_best_score(self) -> float:
        """Return the highest score of the trials so far. At least one must have run."""
        return max(self.scores.values())


class Surrogate:
    """A Gaussian process fitted to real trials, as a surrogate for a model that is slow to train.

    It models log(`ceiling` - score), where `ceiling` is just above the best real score. Diverged trials therefore do
    not dominate the fit, and poor candidates are noisier than good ones. A simulated trial is the predictive mean
    plus Gaussian noise, whose standard deviation on that scale is `noise`.
    """

    def __init__(self, space: Space, points: np.ndarray, scores: np.ndarray) -> None:
        self.space, self.points, self.scores = make_axes(space), points, scores
        self.ceiling = scores.max() + max(scores.max() - np.median(scores), 1e-3)
        distances = np.log(self.ceiling - scores)
        smooth = kernels.ConstantKernel(1.0) * kernels.Matern(np.ones(len(space)), (0.15, 100), nu=2.5)
        self.process = GaussianProcessRegressor(smooth + kernels.WhiteKernel(0.1, (1e-4, 10)), normalize_y=True)
        self.process.fit(self._snap_points(points), distances)
        self.noise = float(np.sqrt(self.process.kernel_.k2.noise_level) * distances.std())

    def _snap_points(self, points: np.ndarray) -> np.ndarray:
        """Move each categorical coordinate to the centre of its choice's interval."""
        snapped = points.copy()
        for i, axis in enumerate(self.space.values()):
            if isinstance(axis, Categorical):
                k = len(axis.choices)
                snapped[:, i] = (np.minimum(((points[:, i] + 1) / 2 * k).astype(int), k - 1) + 0.5) / k * 2 - 1
        return snapped

    def predict_scores(self, points: np.ndarray, noise: np.ndarray | float = 0.0) -> np.ndarray:
        """Predict validation scores. `noise` is added on the logarithmic scale, where a positive value lowers them."""
        return np.asarray(self.ceiling - np.exp(self.process.predict(self._snap_points(points)) + noise))

    def make_objective(self, seed: int) -> Callable[[np.ndarray], np.ndarray]:
        """Make one search's noisy objective. As in a real search, a repeated point has the same score."""
        rng, noise_by_point = np.random.default_rng([seed, 1]), dict[bytes, float]()

        def score_points(points: np.ndarray) -> np.ndarray:
            noise = [
                noise_by_point.setdefault(point.tobytes(), rng.normal()) for point in self._snap_points(points).round(4)
            ]
            return self.predict_scores(points, self.noise * np.array(noise))

        return score_points

    def evaluate_candidate(self, point: np.ndarray) -> float:
        """Predict the score of a point, without noise."""
        return float(self.predict_scores(point[None])[0])

    def find_best_score(self) -> float:
        """Maximize the predicted score, by random search within a shrinking radius of the best point."""
        rng = np.random.default_rng(0)
        points = np.r_[self.points, rng.uniform(-1, 1, (20_000, len(self.space)))]
        for radius in (0.5, 0.2, 0.1, 0.05, 0.02, 0.01):
            best = points[self.predict_scores(points).argmax()]
            points = np.r_[[best], (best + rng.normal(0, radius, (2_000, len(best)))).clip(-1, 1)]
        return float(self.predict_scores(points).max())

    def cross_validate(self, folds: int = 5) -> dict[str, float]:
        """Cross-validate the surrogate: its `r2` and `median_error`, and the `trial_noise` at the median score."""
        predicted = np.empty(len(self.scores))
        for train, test in KFold(min(folds, len(predicted)), shuffle=True, random_state=0).split(self.points):
            predicted[test] = Surrogate(self.space, self.points[train], self.scores[train]).predict_scores(
                self.points[test]
            )
        return {
            "r2": float(r2_score(self.scores, predicted)),
            "median_error": float(np.median(np.abs(predicted - self.scores))),
            "trial_noise": float(self.noise * (self.ceiling - np.median(self.scores))),
        }


def encode_candidates(space: Space, settings: dict[str, Sequence[Any]]) -> np.ndarray:
    """Invert `decode_point`: map each hyperparameter's n values to points of shape (n, d), from -1 to 1."""
    fractions = []
    for name, axis in make_axes(space).items():
        if isinstance(axis, Categorical):
            choices = [str(choice) for choice in axis.choices]
            fractions.append([(choices.index(str(value)) + 0.5) / len(choices) for value in settings[name]])
            continue
        if isinstance(axis, Distribution):
            fractions.append(axis.distribution.cdf(settings[name]))
            continue
        step = 1 if isinstance(axis, Integer) else 0  # integer k occupies the interval [k, k + 1)
        scale: Any = np.log if axis.log else np.asarray
        low, high, values = scale(axis.low), scale(axis.high + step), scale(np.array(settings[name]) + step / 2)
        fractions.append((values - low) / (high - low))
    return 2 * np.array(fractions).T - 1
