"""Resolve which column of a predictions table holds the true classes, and which the predicted ones."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import contingency

from second_opinion.errors import UserError
from second_opinion.own import class_order as orders
from second_opinion.own.class_order import OrderEvidence
from second_opinion.own.classes import MAX_CLASS_COUNT, has_class
from second_opinion.own.ingestion.table_sources import TableSource
from second_opinion.own.predictions import names
from second_opinion.own.predictions.score_sources import find_score_sources
from second_opinion.own.predictions.scores import ScoreResolver, Scores
from second_opinion.own.role_inference import NONE, Evidence, RoleCandidate, resolve_role
from second_opinion.readers.cell_text import normalize_values
from second_opinion.readers.cells import reject_cells
from second_opinion.readers.tables import format_column_names, may_be_transposed


def find_class_columns(cells: pd.DataFrame) -> dict[str, frozenset[str]]:
    """Return the distinct values of each column that has few enough to be classes. Fractions are not classes."""
    class_sets = {}
    for name, text in cells.items():
        if text.head(1_000).nunique() <= 2 * MAX_CLASS_COUNT:
            uniques = pd.Series(text.unique(), dtype=str)
            classes = normalize_values(uniques[has_class(uniques)])
            if 0 < classes.nunique() <= MAX_CLASS_COUNT and not classes.str.fullmatch(r"-?0[.,]\d+").any():
                class_sets[str(name)] = frozenset(classes)
    return class_sets


def _list_consistent_scores(resolver: ScoreResolver, column: str, predicted: np.ndarray) -> list[Scores]:
    """List the interpretations of the other columns as scores from which `predicted` follows exactly."""
    cells = resolver.cells.drop(columns=column)
    try:
        candidates = replace(resolver, cells=cells, predicted=predicted, score_for=None).list_candidates()
    except UserError:  # it is raised again once the scores are resolved
        return []
    return [candidate.value for candidate in candidates if candidate.evidence is Evidence.CONFIRMED]


def resolve_truth(source: TableSource, cells: pd.DataFrame, predicted: str | None) -> str:
    """Find the column of true classes. A column with a generic class name may be the prediction or an input."""
    class_sets = find_class_columns(cells)
    prediction_columns = [predicted] if predicted else [name for name in class_sets if names.is_prediction_name(name)]
    prediction_columns = prediction_columns or _find_pycaret_prediction(cells, class_sets)
    columns = [
        name
        for name, classes in class_sets.items()
        if len(classes) > 1 and name not in prediction_columns and (names.is_class_name(name) or not _is_output(name))
    ]
    named = [name for name in columns if names.is_class_name(name)]
    if not columns or (not named and may_be_transposed(cells) and len(columns) > 1):
        raise UserError(
            f"{source.path}: name the column of true classes with the parameter label. {format_column_names(cells)}"
        )
    if prediction_columns:
        predicted_sets = [class_sets.get(name, frozenset()) for name in prediction_columns]
        compatible = [name for name in columns if any(classes <= class_sets[name] for classes in predicted_sets)]
        if all(value.isdigit() for classes in predicted_sets for value in classes):  # they may be codes for names
            compatible += [name for name in columns if len(class_sets[name]) in map(len, predicted_sets)]
        proposed = [name for name in named if name in compatible] or list(dict.fromkeys(compatible)) or named
        outputs = cells[prediction_columns[0]]
    else:
        proposed = _propose_without_prediction(source, cells, {name: class_sets[name] for name in columns}, named)
        outputs = _bin_first_score(cells, columns)
    if proposed and outputs is not None and not any(map(names.is_truth_name, proposed)):
        # The outputs should be more strongly associated with the truth than with any input of equal cardinality.
        associations = {name: _measure_association(cells[name], outputs) for name in columns}
        max_association = max(associations[name] for name in proposed)
        class_counts = {len(class_sets[name]) for name in proposed}
        alternatives = [
            name
            for name in columns
            if name not in named and (not max_association or len(class_sets[name]) in class_counts)
        ]
        proposed += [
            name
            for name in alternatives
            if associations[name] > max_association and not _is_determined(cells[name], outputs)
        ]
    candidates = [
        RoleCandidate(name, f"The column {name} holds the true classes", {"label": name}, is_proposed=name in proposed)
        for name in proposed or columns
    ]

    def is_equivalent(first: str, second: str) -> bool:
        are_disjoint = class_sets[first].isdisjoint(class_sets[second])
        return (
            is_recoding(cells[first], cells[second])
            if are_disjoint
            else normalize_values(cells[first]).equals(normalize_values(cells[second]))
        )

    return resolve_role(f"which column of {source.path} is the truth", candidates, is_equivalent).value


def _find_pycaret_prediction(cells: pd.DataFrame, class_sets: dict[str, frozenset[str]]) -> list[str]:
    """Detect PyCaret 2's `Label` column, by the confidence in `Score` and by another column with its classes."""
    if ("Label", "Score") not in pairwise(cells.columns) or "Label" not in class_sets:
        return []
    has_truth_column = any(name != "Label" and class_sets["Label"] <= classes for name, classes in class_sets.items())
    is_confidence = (
        pd.to_numeric(cells["Score"], errors="coerce").between(1 / max(len(class_sets["Label"]), 2), 1).all()
    )
    return ["Label"] if has_truth_column and is_confidence else []


def _bin_first_score(cells: pd.DataFrame, class_columns: list[str]) -> pd.Series | None:
    """Bin the first column that is named like a score into quartiles."""
    name = next((str(name) for name in cells if names.is_score_name(str(name)) and name not in class_columns), None)
    if name is None:
        return None
    return np.ceil(4 * pd.to_numeric(cells[name].str.replace(",", "."), errors="coerce").rank(pct=True))


def _is_determined(classes: pd.Series, outputs: pd.Series) -> bool:
    """Return whether a column is a function of the outputs."""
    return bool(classes.groupby(outputs).nunique().max() == 1)


def _measure_association(classes: pd.Series, outputs: pd.Series) -> float:
    """Return Pearson's chi-squared, less three standard deviations of it under independence."""
    counts = pd.crosstab(classes, outputs).to_numpy()
    if min(counts.shape) < 2:
        return 0.0
    test = contingency.chi2_contingency(counts, correction=False)
    return max(float(test.statistic - test.dof - 3 * np.sqrt(2 * test.dof)), 0.0)


def _is_output(name: str) -> bool:
    return names.is_score_name(name) or names.is_model_name(name)


def is_recoding(first: pd.Series, second: pd.Series) -> bool:
    """Return whether two columns divide their rows into the same classes."""
    return np.array_equal(pd.factorize(normalize_values(first))[0], pd.factorize(normalize_values(second))[0])


def _propose_without_prediction(
    source: TableSource, cells: pd.DataFrame, class_sets: dict[str, frozenset[str]], named: list[str]
) -> list[str]:
    """Propose the truth where no name marks a prediction, so that one of the `named` columns may be it."""
    if not named:
        return list(class_sets) if len(class_sets) == 1 else []
    same_classes = {name: [other for other in class_sets if class_sets[other] == class_sets[name]] for name in named}
    follows_score, lacks_evidence = {}, False  # without a class score, prediction and truth are indistinguishable
    for name in {peer for group in same_classes.values() if len(group) > 1 for peer in group}:
        class_names = sorted(class_sets[name])
        indices = orders.find_class_indices(cells[name], class_names)
        is_known = indices >= 0
        resolver = ScoreResolver(source, cells[is_known], class_names, indices[is_known])
        consistent_scores = _list_consistent_scores(resolver, name, indices[is_known])
        follows_score[name] = any(not scores.is_confidence for scores in consistent_scores)
        lacks_evidence |= len(class_names) > 2 and all(
            len(scores.columns) == 1 for scores in find_score_sources(cells.drop(columns=name), class_names)
        )
        lacks_evidence |= any(scores.is_confidence for scores in consistent_scores)
        lacks_evidence |= not find_score_sources(cells.drop(columns=same_classes.get(name, [name])), class_names)
    independent = [name for name in named if not follows_score.get(name)]
    if truth_named := [name for name in independent if names.is_truth_name(name)]:
        return truth_named
    if independent and not lacks_evidence and not any(map(names.is_truth_name, named)):
        return independent
    alternatives = [peer for name in named for peer in same_classes[name] if not follows_score.get(peer)]
    return list(dict.fromkeys([*named, *alternatives]))


def _encode_classes(text: pd.Series) -> np.ndarray:
    """Encode a column's classes as indices in ascending order."""
    class_names = sorted(normalize_values(text).unique())
    return orders.find_class_indices(text, [class_names[index] for index in orders.sort_classes(class_names)])


def read_predicted_classes(resolver: ScoreResolver, column: str) -> RoleCandidate[np.ndarray]:
    """Read a column of predictions as class indices. It may number the classes that the truth names, or name them."""
    text, class_names, path = resolver.cells[column], resolver.class_names, resolver.source.path
    description, class_count = f"The column {column} holds the predicted classes", len(class_names)
    indices = orders.find_class_indices(text, class_names)
    if (indices >= 0).all():
        return RoleCandidate(indices, description, {"predicted": column})
    codes = orders.find_class_indices(text, [str(code) for code in range(class_count)])
    if (codes < 0).any():
        distinct_names = set(normalize_values(text))
        if len(distinct_names) != class_count or "" in distinct_names or (indices >= 0).mean() > 0.5:
            reject_cells(path, text[indices < 0], "which is none of the true classes")
        codes = _encode_classes(text)
    evidence = OrderEvidence(np.eye(class_count)[codes], resolver.labels)
    default_order = orders.sort_classes(class_names)
    candidates = []
    for order in (
        [resolver.class_order] if resolver.class_order else dict.fromkeys([default_order, evidence.best_order])
    ):
        classes = orders.format_class_order(order, class_names)
        order_evidence = evidence.evaluate_order(order, orders.POSITIONAL_TOLERANCE)
        candidates.append(
            RoleCandidate(
                np.take(order, codes),
                f"{description}, whose codes stand for {classes} in ascending order",
                {"class_order": classes},
                is_proposed=order == default_order,
                evidence=Evidence.CONFIRMED if resolver.class_order else order_evidence,
            )
        )
    return resolve_role(f"which class each code in {column} of {path} is", candidates, np.array_equal)


def reject_unpredicted_classes(resolver: ScoreResolver) -> None:
    """Raise `UserError` if only two classes are predicted, and the other labels may be missing-value codes."""
    assert resolver.predicted is not None
    unpredicted = [name for index, name in enumerate(resolver.class_names) if index not in resolver.predicted]
    if len(resolver.class_names) - len(unpredicted) != 2 or not unpredicted:
        return
    has_score = any(source.is_proposed for source in find_score_sources(resolver.cells, resolver.class_names))
    if has_score or all(re.fullmatch(r"-\d+|9+", name) for name in unpredicted):
        raise UserError(
            f"{resolver.source.path} has {len(resolver.class_names)} true classes, and predicts only two. Either the "
            'others mark rows with no label: empty those labels. Or they are classes: give --score "none".'
        )


def resolve_prediction_column(resolver: ScoreResolver) -> str | None:
    """Find the column of predicted classes, or None if the scores alone give them."""
    cells, class_count = resolver.cells, len(resolver.class_names)
    sources = find_score_sources(cells, resolver.class_names)
    score_columns = {column for source in sources if len(source.columns) > 1 for column in source.columns}
    class_sets = find_class_columns(cells.drop(columns=list(score_columns)))
    indices = {name: orders.find_class_indices(cells[name], resolver.class_names) for name in class_sets}
    compatible = [name for name in class_sets if (indices[name] >= 0).all()]
    named = [
        name
        for name, classes in class_sets.items()
        if names.is_prediction_name(name) and (len(classes) <= class_count or (indices[name] >= 0).mean() > 0.5)
    ]
    truth = pd.Series(resolver.labels).astype(str)
    for name, classes in class_sets.items():  # such as `label` with LABEL_0 and LABEL_1, in addition to `target`
        has_other_names = (
            name not in compatible and len(classes) == normalize_values(cells[name]).nunique() == class_count
        )
        if names.is_class_name(name) and has_other_names and not is_recoding(cells[name], truth):
            indices[name] = np.take(orders.sort_classes(resolver.class_names), _encode_classes(cells[name]))
            compatible.append(name)
    differs_from_truth = [name for name in compatible if (indices[name] != resolver.labels).any()]
    generic = [name for name in differs_from_truth if names.is_class_name(name)]
    columns = named or generic or [name for name in compatible if not names.is_score_name(name)]
    if not columns or len(named) == 1:
        return next(iter(columns), None)

    consistent_scores = {
        name: _list_consistent_scores(resolver, name, indices[name]) for name in columns if name in compatible
    }
    confirmed = [
        name for name in consistent_scores if any(not scores.is_confidence for scores in consistent_scores[name])
    ]
    needs_prediction = any(consistent_scores.values()) and not confirmed
    has_scores = any(source.is_proposed and (class_count == 2 or len(source.columns) > 1) for source in sources)
    candidates: list[RoleCandidate[str | None]] = [
        RoleCandidate(
            name,
            f"The column {name} holds the predicted classes",
            {"predicted": name},
            is_proposed=bool(named or generic or not sources) and not confirmed,
            evidence=Evidence.CONFIRMED if name in confirmed else Evidence.INCONCLUSIVE,
        )
        for name in columns
    ]
    if has_scores and not named and not needs_prediction and not (generic and confirmed):
        description = "The highest score, or the usual threshold, gives the predicted class"
        candidates.append(RoleCandidate(None, description, {"predicted": NONE}, is_proposed=True))

    def is_equivalent(first: str | None, second: str | None) -> bool:
        assert first is not None
        if second is not None:
            return is_recoding(cells[first], cells[second])
        return any(np.array_equal(scores.predicted, indices[first]) for scores in consistent_scores[first])  # type: ignore[arg-type]

    return resolve_role(f"which column of {resolver.source.path} is the prediction", candidates, is_equivalent).value
