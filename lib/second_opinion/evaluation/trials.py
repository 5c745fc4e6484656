"""The trials of one search: which candidates are new, what each scored, and which failed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.evaluation.space import Space, decode_point, identify_candidate
from second_opinion.runtime import parallel

FoldResult = dict[str, Any]  # as scikit-learn gives it: `test_scores`, `fit_time`, `score_time` and more


@dataclass
class Candidate:
    """One distinct set of parameters, with its results."""

    point: list[float]
    folds: list[FoldResult] = field(default_factory=list)
    error: Exception | None = None


@dataclass
class Trials:
    """The objective that a search's optimizer minimises. Equal candidates are trained once."""

    space: Space
    cross_validate: Callable[[list[dict[str, Any]]], list[list[FoldResult]]]
    metric: str | None
    error_score: Any
    journal: dict[str, Any]
    in_parallel: bool
    on_trial: Callable[[], Any]
    candidates: dict[str, Candidate] = field(default_factory=dict)
    proposed: list[str] = field(default_factory=list)

    def __call__(self, points: np.ndarray) -> list[float]:
        """Score a generation of points. Lower is better, and NaN ranks last."""
        names, new_names = [repr(identify_candidate(self.space, point)) for point in points.tolist()], []
        for name, point in zip(names, points.tolist(), strict=True):
            if name not in self.candidates:
                self.candidates[name] = Candidate(point, self.journal.get(name, []))
                if name not in self.journal:
                    new_names.append(name)
        if self.in_parallel and new_names:
            self._train_candidates(new_names)
        for name in names:
            if not self.candidates[name].folds and not self.candidates[name].error:
                self._train_candidates([name])
            self.proposed.append(name)
            self.on_trial()
        return [-self._get_mean_score(self.candidates[name]) for name in names]

    def _train_candidates(self, names: list[str]) -> None:
        settings = [decode_point(self.space, self.candidates[name].point) for name in names]
        try:
            results = parallel.retry_on_lost_worker(lambda: self.cross_validate(settings))
        except (UserError, MemoryError, OSError):  # these errors do not depend on the parameters
            raise
        except Exception as error:
            if self.error_score == "raise" or parallel.is_lost_worker(error):
                raise
            if len(names) == 1:  # of several, each is then trained alone, which shows the one at fault
                self.candidates[names[0]].error = error.with_traceback(None)
            return
        for name, folds in zip(names, results, strict=True):
            self.candidates[name].folds = self.journal[name] = folds

    def _get_fold_scores(self, candidate: Candidate) -> list[float]:
        scores = [fold["test_scores"] for fold in candidate.folds]
        return [score[self.metric or next(iter(score))] if isinstance(score, dict) else score for score in scores]

    def _get_mean_score(self, candidate: Candidate) -> float:
        return float(self.error_score if candidate.error else np.mean(self._get_fold_scores(candidate)))

    def list_errors(self) -> list[Exception]:
        """List the errors of the candidates that failed or scored NaN."""
        return [error for error in map(self._get_error, self.candidates.values()) if error]

    def _get_error(self, candidate: Candidate) -> Exception | None:
        if candidate.error is None and np.isnan(self._get_mean_score(candidate)):
            return FloatingPointError("The score is NaN.")
        return candidate.error

    def to_frame(self) -> pd.DataFrame:
        """List the trials."""
        rows, seen = [], set()
        for number, name in enumerate(self.proposed, start=1):
            candidate = self.candidates[name]
            row = {
                "trial": number,
                **decode_point(self.space, candidate.point),
                "score": self._get_mean_score(candidate),
            }
            if error := self._get_error(candidate):
                row |= {"status": "failed", "error": f"{type(error).__name__}: {error}"[:300]}
            else:
                row |= {"status": "trained", "error": ""}
            row |= {f"fold_{i}": score for i, score in enumerate(self._get_fold_scores(candidate), start=1)}
            row["seconds"] = round(sum(fold["fit_time"] + fold["score_time"] for fold in candidate.folds), 2)
            if name in seen:
                row |= {"status": "repeat", "seconds": 0.0}
            seen.add(name)
            rows.append(row)
        return pd.DataFrame(rows)

    def list_in_grid_order(self) -> list[Candidate]:
        """List the distinct candidates as `GridSearchCV` would, each that failed with `error_score` on every fold."""
        reference_folds = next(candidate.folds for candidate in self.candidates.values() if candidate.folds)
        scores = reference_folds[0]["test_scores"]
        scores = dict.fromkeys(scores, self.error_score) if isinstance(scores, dict) else self.error_score
        failed_folds = [
            fold | {name: scores for name in fold if name.endswith("scores")} | {"fit_time": 0, "score_time": 0}
            for fold in reference_folds
        ]
        ordered = sorted(
            self.candidates.values(),
            key=lambda candidate: sorted(identify_candidate(self.space, candidate.point).items()),
        )
        return [Candidate(candidate.point, candidate.folds or failed_folds, candidate.error) for candidate in ordered]
