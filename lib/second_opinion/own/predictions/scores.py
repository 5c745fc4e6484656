"""Resolve which columns of a predictions table are the scores, and which class each is for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own import class_order as orders
from second_opinion.own.class_order import Order, OrderEvidence
from second_opinion.own.ingestion.table_sources import TableSource
from second_opinion.own.predictions.score_sources import (
    MARGINS,
    UNSCALED,
    ScoreSource,
    find_score_sources,
    read_scores,
)
from second_opinion.own.role_inference import NONE, Evidence, RoleCandidate, resolve_role
from second_opinion.readers.tables import find_columns

CONFIDENCE = "predicted"  # as `score_for`: the score is the confidence in whichever class was predicted
# A threshold for each fold, or a separate calibration, makes a few predictions disagree with their scores.
MIN_AGREEMENT_AUC, MIN_AGREEMENT_SHARE = 0.95, 0.8
AUC_TOLERANCE = 5e-4  # between a score and its rounded copy


@dataclass(frozen=True)
class Scores:
    """A column of `values` for each class. `predicted` are the classes that they imply, or None without a threshold."""

    columns: tuple[str, ...]
    values: np.ndarray
    predicted: np.ndarray | None
    is_confidence: bool = False


@dataclass(frozen=True)
class ScoreResolver:
    """Reads the scores in `cells`. `labels` and `predicted` index `class_names`, as does the `positive` class."""

    source: TableSource
    cells: pd.DataFrame
    class_names: Sequence[str]
    labels: np.ndarray
    predicted: np.ndarray | None = None
    positive: int | None = None
    is_positive_explicit: bool = False
    score: str | None = None
    score_for: str | None = None
    class_order: Order | None = None

    def resolve(self) -> RoleCandidate[Scores | None]:
        """Return the only interpretation of the scores that the values allow. Its value is None without scores."""
        role, absent_description = f"what the scores of {self.source.path} are", "No score is read, so there is no AUC"
        candidates: list[RoleCandidate[Scores | None]] = list(self.list_candidates())
        if self.predicted is not None:
            if not any(candidate.is_supported for candidate in candidates):
                if self.score not in (None, NONE):  # the parameter decides, though `predicted` has another rule
                    return replace(self, predicted=None).resolve()
                is_expected = any(source.is_proposed for source in self._list_sources()) and bool(candidates)
                candidates.insert(
                    0, RoleCandidate(None, absent_description, {"score": NONE}, is_proposed=not is_expected)
                )
                role += ", since they disagree with the predicted classes"
        elif not candidates:
            return RoleCandidate(None, absent_description, {})
        elif len({candidate.arguments["score"] for candidate in candidates}) > len(
            {candidate.arguments["score"] for candidate in candidates if candidate.is_supported}
        ):  # if one column's direction is ambiguous, that is no evidence for another column
            candidates = [
                replace(candidate, is_proposed=False, evidence=Evidence.INCONCLUSIVE) for candidate in candidates
            ]
        return resolve_role(role, candidates, self._is_equivalent)

    def list_candidates(self) -> list[RoleCandidate]:
        """List every candidate, with evidence from the predicted classes, or else from the true classes."""
        candidates: list[RoleCandidate] = []
        errors = []
        for source in self._list_sources():
            try:
                values, scale = read_scores(self.source, self.cells[list(source.columns)])
            except UserError as error:  # it may be an input that is only named like a score
                errors += [error] if source.is_proposed else []
                continue
            if len(source.columns) > 1:
                candidates += self._read_class_columns(source, values, scale)
            elif len(self.class_names) == 2:
                candidates += self._read_single_column(source, values[:, 0], scale)
        confirmed = [candidate for candidate in candidates if candidate.evidence is Evidence.CONFIRMED]
        if self.predicted is not None and confirmed:
            return confirmed
        if errors:
            raise errors[0]
        return candidates

    def _list_sources(self) -> list[ScoreSource]:
        if self.score is None:
            return find_score_sources(self.cells, self.class_names)
        if self.score == NONE:
            return []
        columns = tuple(find_columns(self.source.path, self.cells, self.score))
        class_count = len(self.class_names)
        if len(columns) != class_count and (len(columns), class_count) != (1, 2):
            raise UserError(f"score must name a column for each of the {class_count} classes; got {len(columns)}.")
        sources = find_score_sources(self.cells[list(columns)], self.class_names)
        if sources and len(sources[0].columns) == len(columns) and sources[0].named_classes and not self.class_order:
            return [replace(sources[0], is_proposed=True)]
        return [ScoreSource(columns)]

    def _read_class_columns(self, source: ScoreSource, values: np.ndarray, scale: str) -> Iterator[RoleCandidate]:
        evidence = OrderEvidence(values, self.labels if self.predicted is None else self.predicted)
        default_order = source.named_classes or orders.sort_classes(self.class_names)
        tolerance = orders.CONFIRMING_Z if source.named_classes else orders.POSITIONAL_TOLERANCE
        for order in [self.class_order] if self.class_order else dict.fromkeys([default_order, evidence.best_order]):
            reordered = orders.reorder_columns(values, order)
            scores = Scores(source.columns, reordered, np.take(order, values.argmax(axis=1)))
            columns, classes = ", ".join(source.columns), orders.format_class_order(order, self.class_names)
            yield self._make_candidate(
                scores,
                f"The columns {columns} hold {scale} for the classes {classes}",
                {"score": columns, "class_order": classes},
                source,
                is_default=order == default_order,
                may_override=not source.named_classes,
                label_evidence=Evidence.CONFIRMED if self.class_order else evidence.evaluate_order(order, tolerance),
            )

    def _read_single_column(self, source: ScoreSource, values: np.ndarray, scale: str) -> Iterator[RoleCandidate]:
        (column,), is_probability = source.columns, scale not in (MARGINS, UNSCALED)
        pair = np.c_[1 - values if is_probability else -values, values]
        evidence, explicit = OrderEvidence(pair, self.labels), self._parse_score_for()
        default_classes = self._list_default_classes(source)
        may_be_confidence = is_probability and not source.named_classes
        for index in (1, 0) if explicit is None else (explicit,) if explicit != CONFIDENCE else ():
            assert isinstance(index, int)
            order, name = (1 - index, index), self.class_names[index]
            implied = None if scale == UNSCALED else np.take(order, pair.argmax(axis=1))
            label_evidence = evidence.evaluate_order(order, orders.NAMED_TOLERANCE)
            if may_be_confidence and values.min() >= 0.5:  # confidences, whose predicted classes were not found
                label_evidence = Evidence.REFUTED
            yield self._make_candidate(
                Scores(source.columns, orders.reorder_columns(pair, order), implied),
                f"The column {column} holds {scale} for the class {name} (AUC {evidence.get_auc(order):.3f})",
                {"score": column, "score_for": name},
                source,
                is_default=default_classes == {index},
                may_override=len(default_classes) != 1,
                label_evidence=label_evidence if explicit is None else Evidence.CONFIRMED,
            )
        if explicit == CONFIDENCE and (self.predicted is None or not is_probability):
            raise UserError(f"score_for={CONFIDENCE!r} needs predicted classes, and scores from 0 to 1 or to 100.")
        if self.predicted is None and explicit is None and may_be_confidence and values.min() >= 0.5:
            description = f"The column {column} holds the confidence in the class that another column predicts"
            yield RoleCandidate(None, description, {"score": column, "score_for": CONFIDENCE, "predicted": "COLUMN"})
        if self.predicted is not None and (explicit == CONFIDENCE or (may_be_confidence and explicit is None)):
            by_class = np.where(self.predicted[:, None] == 1, pair, pair[:, ::-1])
            scores = Scores(source.columns, by_class, self.predicted, is_confidence=True)
            is_confirmed = explicit or (source.is_proposed and self._evaluate_agreement(scores) is Evidence.CONFIRMED)
            yield RoleCandidate(
                scores,
                f"The column {column} holds the confidence in the predicted class, as {scale}",
                {"score": column, "score_for": CONFIDENCE},
                evidence=Evidence.CONFIRMED if is_confirmed else Evidence.REFUTED,
            )

    def _list_default_classes(self, source: ScoreSource) -> set[int]:
        """List the classes that a single score is for by some convention: its name, the positive class, `[:, 1]`."""
        second = orders.sort_classes(self.class_names)[1]
        if source.named_classes:
            (index,) = source.named_classes
            return {index, second} if self.class_names[index] == "1" else {index}  # prob_1, of the classes 1 and 2
        if self.class_order:
            return {self.class_order[1]}
        if self.positive is None:
            return set()
        return {self.positive} if self.is_positive_explicit else {self.positive, second}

    def _parse_score_for(self) -> int | str | None:
        if self.score_for is None:
            return None
        (index,) = orders.find_class_indices(pd.Series([self.score_for]), self.class_names).tolist()
        if index < 0 and self.score_for.lower() != CONFIDENCE:
            raise UserError(f"score_for must be a class or {CONFIDENCE!r}; got score_for={self.score_for!r}.")
        return CONFIDENCE if index < 0 else int(index)

    def _make_candidate(
        self,
        scores: Scores,
        description: str,
        arguments: dict[str, str],
        source: ScoreSource,
        *,
        is_default: bool,
        may_override: bool,
        label_evidence: Evidence,
    ) -> RoleCandidate:
        """Create a candidate. The true classes are weak evidence, and override the default only if `may_override`."""
        is_explicit = self.score_for is not None if len(source.columns) == 1 else self.class_order is not None
        if self.predicted is not None and not (is_explicit and self.score):
            evidence = self._evaluate_agreement(scores)
            is_default = is_default or len(source.columns) == 1
            return RoleCandidate(scores, description, arguments, is_default and source.is_proposed, evidence)
        may_confirm = source.is_proposed and (is_default or may_override or is_explicit)
        if label_evidence is Evidence.CONFIRMED and not may_confirm:
            label_evidence = Evidence.INCONCLUSIVE
        return RoleCandidate(scores, description, arguments, is_default and source.is_proposed, label_evidence)

    def _evaluate_agreement(self, scores: Scores) -> Evidence:
        """Confirm scores from which the predicted classes follow, as the highest or by any one threshold."""
        assert self.predicted is not None
        values, predicted = scores.values, self.predicted
        is_highest = values[np.arange(len(values)), predicted] >= values.max(axis=1)
        if is_highest.all() and np.ptp(values, axis=1).any():
            return Evidence.CONFIRMED
        if len(self.class_names) > 2 or predicted.min() == predicted.max():
            return Evidence.INCONCLUSIVE if is_highest.mean() >= MIN_AGREEMENT_SHARE else Evidence.REFUTED
        second = values[:, 1]
        if second[predicted == 1].min() >= second[predicted == 0].max() and np.ptp(second):
            return Evidence.CONFIRMED
        is_close = OrderEvidence(values, predicted).get_auc((0, 1)) >= MIN_AGREEMENT_AUC
        return Evidence.INCONCLUSIVE if is_close else Evidence.REFUTED

    def _is_equivalent(self, first: Scores | None, second: Scores | None) -> bool:
        assert first and second
        aucs = [OrderEvidence(scores.values, self.labels).auc.diagonal() for scores in (first, second)]
        has_same_classes = self.predicted is not None or np.array_equal(first.predicted, second.predicted)  # type: ignore[arg-type]
        return has_same_classes and np.allclose(aucs[0], aucs[1], atol=AUC_TOLERANCE, rtol=0)
