"""Bind a study's own model to its data: determine which samples it was trained on, and so how to score it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from second_opinion.errors import UserError
from second_opinion.own import class_order as orders
from second_opinion.own.class_order import Order
from second_opinion.own.data import EXTERNAL_COLUMN, TEST_FOLD_COLUMN, OwnData
from second_opinion.own.predictions import UserPredictions
from second_opinion.own.saved import Saved, hash_samples
from second_opinion.own.user_model import inputs
from second_opinion.own.user_model.adapters import ModelError, make_adapter
from second_opinion.own.user_model.inputs import InputFormat
from second_opinion.own.user_model.loading import CODE_EXECUTION_WARNING, load_model
from second_opinion.own.user_model.verification import BoundModel, ModelVerifier
from second_opinion.readers.inputs import is_path, require_existing_path
from second_opinion.stats.percentages import format_percentage

UNSEEN = "unseen"  # a value of `split`: the model was trained on none of the data
# For a table and for images: the batch size, the verification sample size, and its minimum size for each class.
TABLE_SIZES, IMAGE_SIZES = (200_000, 3_000, 50), (256, 150, 10)


class UserModel:
    """A verified model. It appends its resolved roles to `data.roles`. `is_unseen` is set by `split="unseen"`.

    With `needs_refit` it is trained for each fold, since it is unfitted or no single split gives its training set.
    """

    def __init__(
        self,
        model: Any,
        data: OwnData,
        is_unseen: bool = False,
        class_order: str | Sequence[object] | None = None,
        preprocessing: str | None = None,
    ) -> None:
        if is_path(model):
            model = load_model(require_existing_path(model))
            data.notes.append(f"The model was loaded from a file. {CODE_EXECUTION_WARNING}")
        if data.table is None and data.thumbnails is None:
            raise UserError("A model needs inputs or images to score, and this data has neither.")
        self._data, self._class_names = data, data.classes.get_names()
        self._labels = data.classes.get_indices(data.index["label"])
        self._batch_size, self._sample_count, self._min_class_count = IMAGE_SIZES if data.table is None else TABLE_SIZES
        self._tested_rows = self._training_rows = np.flatnonzero(~data.index[EXTERNAL_COLUMN])
        has_single_split = bool(data.split_source) and data.index[TEST_FOLD_COLUMN].max() == 0
        if has_single_split:
            is_tested = data.index[TEST_FOLD_COLUMN].to_numpy()[self._tested_rows] == 0
            self._tested_rows, self._training_rows = self._tested_rows[is_tested], self._tested_rows[~is_tested]

        adapter = make_adapter(model.pipeline if isinstance(model, Saved) else model, self._list_pandas_labels())
        self.is_fitted, self.can_refit = adapter.is_fitted, adapter.can_refit and not isinstance(model, Saved)
        if is_unseen and not self.is_fitted:
            raise UserError(f"split={UNSEEN!r} is for a fitted model, and this one is not fitted.")
        self.has_training_hashes = isinstance(model, Saved) and model.training_hashes is not None
        self.needs_refit = not self.is_fitted or not (has_single_split or is_unseen or self.has_training_hashes)
        if self.needs_refit and not self.can_refit:
            raise _make_unknown_training_error()

        if isinstance(model, Saved):
            if class_order or preprocessing:
                raise UserError("A saved pipeline takes neither class_order nor preprocessing, since it holds both.")
            order = self._match_class_names([model.classes[code] for code in adapter.classes])
            if order is None:
                raise UserError(f"The saved pipeline's classes are not the {len(self._class_names)} of {data.path}.")
            self._model = BoundModel(adapter, inputs.make_saved_format(model, data), order, self._batch_size)
            if self.has_training_hashes and not is_unseen:
                self._reject_seen_rows(model, has_single_split)
            return
        formats = _select_formats(inputs.list_input_formats(adapter, data), preprocessing)
        order, tolerance = self._propose_order(adapter.classes if adapter.has_named_classes else None, class_order)
        self._model = BoundModel(adapter, formats[0], order, self._batch_size)
        if self.is_fitted:
            self._verify_model(formats, tolerance, is_unseen, is_format_explicit=preprocessing is not None)
        else:
            self._model = self._find_trainable_model(formats)
        data.roles.append(f"The model is given {self._model.input_format.description}.")
        if self.needs_refit and self.is_fitted:
            data.roles.append("No single split says which rows the model has seen, so it is trained for each fold.")

    def _list_pandas_labels(self) -> np.ndarray:
        """List the classes as pandas would have read them, in ascending order."""
        names = pd.Series(self._class_names).take(orders.sort_classes(self._class_names))
        numbers = pd.to_numeric(names, errors="coerce")
        return numbers.to_numpy() if numbers.notna().all() else names.to_numpy(str)

    def _match_class_names(self, model_classes: Any) -> Order | None:
        order = orders.find_class_indices(pd.Series(list(map(str, model_classes))), self._class_names).tolist()
        return tuple(order) if sorted(order) == list(range(len(self._class_names))) else None

    def _propose_order(self, model_classes: np.ndarray | None, class_order: Any) -> tuple[Order, float | None]:
        """Return the most likely order of the model's classes, and the tolerance by which the values may refute it."""
        class_count = len(self._class_names)
        if model_classes is not None and len(model_classes) != class_count:
            raise UserError(f"The model has {len(model_classes)} classes, and the data has {class_count}.")
        if class_order:
            return orders.parse_class_order(class_order, self._class_names), None
        if model_classes is not None and (order := self._match_class_names(model_classes)):
            # An author may have recoded numbers, and would not have exchanged names.
            return order, orders.NAMED_TOLERANCE if model_classes.dtype.kind in "biuf" else None
        return orders.sort_classes(self._class_names), orders.POSITIONAL_TOLERANCE

    def _sample_training_rows(self) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(self._training_rows)
        position_in_class = pd.Series(rows).groupby(self._labels[rows]).cumcount().to_numpy()
        return rows[(np.arange(len(rows)) < self._sample_count) | (position_in_class < self._min_class_count)]

    def _verify_model(
        self, formats: list[InputFormat], tolerance: float | None, is_unseen: bool, is_format_explicit: bool
    ) -> None:
        rows = self._sample_training_rows()
        verifier = ModelVerifier(
            self._labels,
            self._class_names,
            self._training_rows,
            rows,
            self._tested_rows,
            tolerance,
            self.needs_refit,
            is_unseen,
        )
        self._model, fit = verifier.resolve(self._model, formats, is_format_explicit)
        row_description = "rows of the data" if is_unseen or self.needs_refit else "training rows"
        classes = orders.format_class_order(self._model.order, self._class_names)
        self._data.roles.append(
            f"The model's outputs are for the classes {classes}, in that order. On {len(rows):,} {row_description} "
            f"its balanced accuracy is {format_percentage(fit.summary[1])}. If yours differs, so do its inputs."
        )
        if self.needs_refit:
            try:
                self._model.fit_clone(rows, self._labels)
            except ModelError:
                raise _make_unknown_training_error() from None

    def _find_trainable_model(self, formats: list[InputFormat]) -> BoundModel:
        """Find a format, and labels by name or by number, that an unfitted model can be trained on."""
        adapter, errors = self._model.adapter, []
        numbered = make_adapter(adapter.model, np.arange(len(self._class_names)))
        for input_format, candidate in product(formats, (adapter, numbered)):
            model = replace(self._model, adapter=candidate, input_format=input_format)
            try:
                model.fit_clone(self._sample_training_rows(), self._labels)
            except ModelError as error:
                errors.append(error)
            else:
                return model
        raise errors[0]

    def _reject_seen_rows(self, saved: Saved, has_single_split: bool) -> None:
        """Reject test rows whose hashes the saved pipeline was trained on, beyond those in the training set."""

        def count_hashes(rows: np.ndarray) -> pd.Series:
            batches = np.array_split(rows, len(rows) // self._batch_size + 1)
            hashes = [hash_samples(self._model.input_format.load(batch)) for batch in batches]
            return pd.Series(np.concatenate(hashes)).value_counts()

        unmatched_counts = pd.Series(saved.training_hashes).value_counts()
        if has_single_split:
            unmatched_counts = unmatched_counts.sub(count_hashes(self._training_rows), fill_value=0)
        test_counts = count_hashes(self._tested_rows)
        if seen_count := int(
            np.minimum(test_counts, unmatched_counts.reindex(test_counts.index, fill_value=0).clip(0)).sum()
        ):
            raise UserError(
                f"The saved pipeline was trained on {seen_count:,} of the {len(self._tested_rows):,} samples that it "
                "would be scored on, so no score is given. Give new samples, or the split that it was saved under. "
                f'If they are other people with equal values, give just the test set, with --split "{UNSEEN}".'
            )
        self._data.roles.append("No test sample equals one that the saved pipeline was trained on.")

    def predict(self, rows: np.ndarray, training_rows: np.ndarray | None = None) -> UserPredictions:
        """Predict the samples at `rows`: with the original model, or with a clone fitted on `training_rows`."""
        model = self._model if training_rows is None else self._model.fit_clone(training_rows, self._labels)
        outputs = model.predict(rows)
        return UserPredictions.from_indices(self._data, rows, outputs.predicted, outputs.scores)

    def count_fitted_samples(self) -> dict[str, int]:
        """Return how many samples each step was fitted on, by the name of its class, for those that record it."""
        return self._model.adapter.count_fitted_samples()


def _make_unknown_training_error() -> UserError:
    return UserError(
        "No single split says which samples the model was trained on, and it cannot be trained again here, so no "
        "score is given. Either it has seen some of the data: give its test set with --split or --test. Or it has "
        f'seen none: give --split "{UNSEEN}".'
    )


def _select_formats(formats: list[InputFormat], preprocessing: str | None) -> list[InputFormat]:
    if preprocessing is None:
        return formats
    if selected := [input_format for input_format in formats if input_format.name == preprocessing.lower()]:
        return selected
    names = ", ".join(repr(input_format.name) for input_format in formats)
    raise UserError(f"For this model and data, preprocessing must be one of {names}; got {preprocessing!r}.")
