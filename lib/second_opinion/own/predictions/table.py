"""Read a table of predictions, resolve its roles, and attach it to the data's samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own.class_order import find_class_indices, parse_class_order
from second_opinion.own.classes import has_class
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN, OwnData
from second_opinion.own.ingestion import train_test_split
from second_opinion.own.ingestion.read_options import ReadOptions
from second_opinion.own.ingestion.sample_index import assign_split
from second_opinion.own.ingestion.table_data import read_tables
from second_opinion.own.ingestion.table_sources import TableSource, open_source
from second_opinion.own.predictions import class_columns, layout, matching, names
from second_opinion.own.predictions.scores import ScoreResolver
from second_opinion.own.role_inference import NONE
from second_opinion.readers.headers import normalize_header
from second_opinion.readers.tables import find_columns, format_column_names


@dataclass
class UserPredictions:
    """The predicted class code of the samples at `rows`, and a column of `scores` for each code, if there are any."""

    rows: np.ndarray
    predicted: np.ndarray
    scores: pd.DataFrame | None

    @classmethod
    def from_indices(
        cls, data: OwnData, rows: np.ndarray, predicted: np.ndarray, scores: np.ndarray | None
    ) -> "UserPredictions":
        """Create them from class indices, and from scores whose columns are in the order of the data's classes."""
        codes = np.array(list(data.classes.names))
        return cls(rows, codes[predicted], None if scores is None else pd.DataFrame(scores, columns=codes))

    def to_record(self, index: pd.DataFrame, run: Any) -> pd.DataFrame:
        """Convert them to a record's predictions table. Without scores, the predicted class has the score 1."""
        rows = index[["sample", "group", "label"]].iloc[self.rows].reset_index(drop=True)
        scores = self.scores
        if scores is None:
            scores = pd.DataFrame(
                {code: self.predicted == code for code in sorted(index["label"].unique())}, dtype=float
            )
        return rows.assign(run=run, split="test", predicted=self.predicted).join(scores.add_prefix("score_"))


@dataclass(frozen=True)
class PredictionOptions:
    """The parameters of `audit_data` that set a role in a table of predictions."""

    label: str | None = None
    split: str | None = None
    predicted: str | None = None
    score: str | None = None
    score_for: str | None = None
    class_order: str | Sequence[object] | None = None


class PredictionTable:
    """A table of predictions. `split_column` is the column that the parameter `split` names, if it exists."""

    def __init__(
        self, table: Any, options: PredictionOptions, sheet: str | None = None, encoding: str | None = None
    ) -> None:
        expected = [name for name in (options.label, options.predicted) if name] + list(names.HEADER_NAMES)
        self.source, self.options = open_source("prediction", table, expected, sheet, encoding), options
        self.path, cells = self.source.path, self.source.table.cells
        if cells.empty:
            raise UserError(f"{self.path} has a header and no rows.")
        cells, self.split_column = layout.collapse_one_hot_truth(layout.expand_arrays(cells)), None
        if options.split and options.split != NONE:
            cells, split = train_test_split.apply_test_value(cells, options.split, self.path)
            matches = (
                str(name)
                for name, text in cells.items()
                if normalize_header(str(name)) == normalize_header(split) and text.nunique() > 1
            )
            self.split_column = next(matches, None)
        self.cells = self.source.table.cells = cells
        self.predicted = options.predicted
        if self.predicted not in (None, NONE):
            (self.predicted,) = find_columns(self.path, self.cells, [str(self.predicted)])

    def _resolve_split_column(self) -> str | None:
        if self.options.split == NONE:
            return None
        return self.split_column or train_test_split.resolve_split_column(self.cells, self.path, holds_predictions=True)

    def read_as_data(self, read_options: ReadOptions) -> tuple[OwnData, UserPredictions]:
        """Read the table as the dataset, for a study that gives no other data."""
        cells, split = self.cells, self.split_column or read_options.split_column or self._resolve_split_column()
        notes = list(self.source.table.notes)
        if split:
            (split,) = find_columns(self.path, cells, [split])
        dropped = find_columns(self.path, cells, read_options.drop)
        others = cells.drop(columns=[*dropped, *filter(None, [split])])
        if self.options.label:
            (truth,) = find_columns(self.path, cells, [self.options.label])
        else:
            predicted = None if self.predicted == NONE else self.predicted
            truth = class_columns.resolve_truth(
                self.source, others.drop(columns=train_test_split.list_fold_columns(others)), predicted
            )
        if split and train_test_split.list_fold_columns(others):
            cells = cells[train_test_split.read_split_column(cells[split], self.path) >= 0]
            notes.append("Left out: the training rows of each fold.")
            split = train_test_split.list_fold_columns(others)[0]
        outputs = [
            name for name in others if name != truth and (names.is_score_name(name) or names.is_class_name(name))
        ]
        table = replace(self.source.table, cells=cells.drop(columns=outputs), notes=notes)
        assigned = [truth, *filter(None, [split, self.predicted]), *dropped]
        layout.reject_stacked_models(table.cells.drop(columns=assigned, errors="ignore"), cells[truth], self.path)
        group = read_options.group or layout.find_group_column(
            table.cells.drop(columns=assigned, errors="ignore"), cells[truth]
        )
        read_options = replace(read_options, label=truth, group=group, split=split or NONE, has_inputs=False)
        data = read_tables([TableSource("", self.path, table)], read_options)
        assert data.cells is not None
        rows = np.arange(len(data.index))
        assigned_columns = [name for name in (truth, split, *dropped) if name]
        return data, self._read_outputs(
            data, cells.loc[data.cells.index], rows, data.classes.get_names(), assigned_columns
        )

    def match_to_data(self, data: OwnData) -> UserPredictions:
        """Find each prediction's sample. With no other split, the samples that are predicted become the test set."""
        split = self._resolve_split_column()
        cells, rows, class_names, truth = self._match_rows(data)
        is_tested = np.ones(len(rows), bool)
        if split:
            folds = np.full(len(data.index), train_test_split.TRAINING_FOLD)
            folds[rows] = train_test_split.read_split_column(cells[split], self.path)
            is_tested = folds[rows] >= 0
            if not data.split_source:
                assign_split(data, folds, f"the column {split} of the predictions")
        elif not data.split_source and len(rows) < (~data.index[EXTERNAL_COLUMN]).sum():
            folds = np.where(np.isin(np.arange(len(data.index)), rows), 0, train_test_split.TRAINING_FOLD)
            assign_split(data, folds, "the samples that have a prediction")
        if data.split_source:
            missing = np.setdiff1d(np.flatnonzero(data.index[TEST_FOLD_COLUMN] >= 0), rows[is_tested])
            if len(missing):
                raise UserError(f"{self.path} has no held-out prediction for {len(missing):,} of the test samples.")
        return self._read_outputs(data, cells, rows, class_names, [name for name in (truth, split) if name])

    def _match_rows(self, data: OwnData) -> tuple[pd.DataFrame, np.ndarray, list[str], str | None]:
        """Return the matched rows, their sample indices, the table's name for each class, and its column of truth."""
        class_names, labels = data.classes.get_names(), data.classes.get_indices(data.index["label"])
        label_names = {normalize_header(name) for name in (self.options.label, data.label_column) if name}
        columns = [name for name in class_columns.find_class_columns(self.cells) if name != self.predicted]
        named = [name for name in columns if normalize_header(name) in label_names or names.is_class_name(name)]
        for truth in named or [name for name in columns if not names.is_score_name(name)]:
            text = self.cells[truth]
            cells = self.cells[has_class(text) | (find_class_indices(text, class_names) >= 0)]
            for rows, description in chain(
                matching.match_by_identifier(cells, data), matching.match_by_position(cells, data)
            ):
                if table_names := matching.match_labels(cells[truth], labels[rows], class_names):
                    data.roles.append(
                        f"The predictions are matched to the samples by {description}, and their column {truth} agrees "
                        "with every label."
                    )
                    return cells, rows, table_names, truth
        if not named and (match := next(matching.match_by_identifier(self.cells, data), None)):
            data.roles.append(f"The predictions are matched to the samples by {match[1]}.")
            return self.cells, match[0], class_names, None
        hint = f" If its column {named[0]} holds predictions, name it with the parameter predicted." if named else ""
        raise UserError(
            f"The {len(self.cells):,} rows of {self.path} cannot be matched to samples with the same labels. Give one "
            f"for each test sample, in order and with its label, or add the data's column of ids or of files.{hint}"
        )

    def _read_outputs(
        self, data: OwnData, cells: pd.DataFrame, rows: np.ndarray, class_names: list[str], assigned_columns: list[str]
    ) -> UserPredictions:
        """Resolve the predicted classes and the scores of the test samples, in the columns that are not yet `used`."""
        if data.split_source:
            is_tested = data.index[TEST_FOLD_COLUMN].to_numpy()[rows] >= 0
            if not is_tested.all():
                data.roles.append(
                    f"Of the {len(rows):,} predictions, the {is_tested.sum():,} for the test set are scored."
                )
            cells, rows = cells[is_tested], rows[is_tested]
        options, classes = self.options, data.classes
        resolver = ScoreResolver(
            self.source,
            cells.drop(columns=assigned_columns),
            class_names,
            classes.get_indices(data.index["label"])[rows],
            positive=None if classes.positive is None else len(class_names) - 1,
            is_positive_explicit=classes.is_positive_explicit,
            score=options.score,
            score_for=options.score_for,
            class_order=parse_class_order(options.class_order, class_names) if options.class_order else None,
        )
        if self.predicted in assigned_columns:
            raise UserError(f"{self.path}: predicted must name a column with no other role; got {self.predicted!r}.")
        column = self.predicted or class_columns.resolve_prediction_column(resolver)
        if column not in (None, NONE):
            predicted = class_columns.read_predicted_classes(resolver, str(column))
            resolver = replace(resolver, cells=resolver.cells.drop(columns=column), predicted=predicted.value)
            data.roles.append(f"{predicted.description}.")
        scores = resolver.resolve()
        indices = resolver.predicted
        if indices is None and scores.value:
            indices = scores.value.predicted
        if indices is None and scores.value:
            raise UserError(
                f"{self.path}: the scores in {scores.value.columns[0]} imply no threshold: they are not "
                "probabilities, and may be logits, a regression on the classes' codes, or on another scale. "
                "Add a column of predicted classes."
            )
        if indices is None:
            raise UserError(
                f"{self.path} has no column of predicted classes, and no scores that give them. "
                f"Name its columns with the parameters predicted and score. {format_column_names(self.cells)}"
            )
        if scores.value is None and options.score != NONE:
            class_columns.reject_unpredicted_classes(resolver)
        data.roles.append(f"{scores.description}.")
        if resolver.predicted is None and scores.value:
            rule = (
                "the highest score" if len(scores.value.columns) > 1 else "a probability above 0.5, or a logit above 0"
            )
            data.roles.append(f"The predicted class is the one with {rule}.")
        outputs = [str(name) for name in (column, *(scores.value.columns if scores.value else ()))]
        if not data.split_source and options.split != NONE:
            others = resolver.cells.drop(columns=outputs, errors="ignore")
            train_test_split.reject_memorized_rows(others, resolver.labels, indices == resolver.labels, self.path)
        if data.path == self.path:  # an output is no evidence of a sample's source
            for name in outputs:
                data.metadata_ranks.pop(name, None)
        return UserPredictions.from_indices(data, rows, indices, scores.value.values if scores.value else None)
