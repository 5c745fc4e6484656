"""One interface to scikit-learn estimators, Keras models, and the boosters of XGBoost and LightGBM."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from second_opinion.errors import UserError
from second_opinion.own.class_order import find_class_indices


class ModelError(UserError):
    """The user's model raised an error, or gave outputs that are not the data's classes."""


@contextmanager
def mask_model_errors(action: str) -> Iterator[None]:
    """Replace a model's error, whose message could quote a patient's value, by `ModelError`."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(
            f"The model raised {type(error).__name__} in {action}. It is given the columns or the images as they are "
            "in the data, so it must hold its own preprocessing. If it does not, give its predictions instead."
        ) from None


@dataclass(frozen=True)
class ModelOutputs:
    """The index of each `predicted` output, and a column of `scores` for each output if the model gives any."""

    predicted: np.ndarray
    scores: np.ndarray | None


class EstimatorAdapter:
    """Anything with scikit-learn's `predict`. `classes` are its labels, or else those that it is expected to give."""

    def __init__(self, model: Any, classes: np.ndarray) -> None:
        self.model, self.is_fitted = model, _is_fitted(model)
        self.classes = np.asarray(getattr(model, "classes_", classes)) if self.is_fitted else classes
        self.has_named_classes = not self.is_fitted or hasattr(model, "classes_")

    @property
    def feature_names(self) -> Sequence[str] | None:
        """The columns that it was fitted on, if they had names."""
        return getattr(self.model, "feature_names_in_", None)

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """The shape of one sample."""
        return (getattr(self.model, "n_features_in_", None),)

    @property
    def can_refit(self) -> bool:
        """Whether a clone has no fitted state."""
        if not isinstance(self.model, BaseEstimator):
            return False
        return not any(isinstance(part, FrozenEstimator) for part in (self.model, *self.model.get_params().values()))

    def list_category_columns(self, frame: pd.DataFrame) -> list[str]:
        """List the columns of `frame` that had pandas' category dtype in training, if the model records them."""
        booster = self.model.get_booster() if self.is_fitted and hasattr(self.model, "get_booster") else None
        booster = booster or getattr(self.model, "booster_", None)
        return make_adapter(booster, self.classes).list_category_columns(frame) if booster else []

    def list_alternatives(self) -> list["EstimatorAdapter"]:
        """List other interpretations of the model's outputs, which its training rows can distinguish from this one."""
        return []

    def fit_clone(self, X: Any, output_indices: np.ndarray) -> "EstimatorAdapter":
        """Fit a clone to the classes at `output_indices`."""
        with mask_model_errors("fit"):
            return EstimatorAdapter(
                clone(self.model).fit(self._convert_input(X), self.classes[output_indices]), self.classes
            )

    def _convert_input(self, X: Any) -> Any:
        was_fitted_on_array = self.feature_names is None and self.input_shape[0] is not None
        return X.to_numpy() if isinstance(X, pd.DataFrame) and was_fitted_on_array else X

    def predict(self, X: Any) -> ModelOutputs:
        """Predict a batch."""
        X = self._convert_input(X)
        labels = pd.Series(np.ravel(self.model.predict(X)))
        predicted = pd.Index(self.classes).get_indexer(labels)
        if not self.has_named_classes:
            predicted = find_class_indices(labels, list(map(str, self.classes)))
            if (predicted < 0).any():
                predicted = pd.RangeIndex(len(self.classes)).get_indexer(labels)
        for method in ("predict_proba", "decision_function"):
            if hasattr(self.model, method):
                scores = np.asarray(getattr(self.model, method)(X), float)
                if scores.ndim == 1:
                    scores = np.c_[1 - scores if method == "predict_proba" else -scores, scores]
                return ModelOutputs(predicted, scores)
        return ModelOutputs(predicted, None)

    def count_fitted_samples(self) -> dict[str, int]:
        """Return how many samples each step was fitted on, by the name of its class, for those that record it."""
        counts = {}
        for step in _list_steps(self.model):
            for name in ("n_samples_seen_", "n_samples_fit_", "n_samples_", "_n_samples", "shape_fit_"):
                if (count := vars(step).get(name)) is not None:
                    counts[type(step).__name__] = int(np.max(count[:1] if name == "shape_fit_" else count))
        return counts

    def list_known_categories(self) -> list[Any]:
        """List the categories that the model's encoders were fitted on."""
        encoded = (vars(step).get("categories_", ()) for step in _list_steps(self.model))
        return [category for columns in encoded for categories in columns for category in categories]


class KerasAdapter(EstimatorAdapter):
    """A Keras model with one output for each class, or a single one for the second of two."""

    _gives_logits = False
    _is_regression = False  # whether its one linear output was fitted to 0 and 1, so that its threshold is 0.5

    def list_alternatives(self) -> list[EstimatorAdapter]:
        """List the interpretation of a single linear output as a regression."""
        if not self._gives_logits or len(self.classes) != 2 or self.model.output_shape[1:] != (1,):
            return []
        regression = copy(self)
        regression._is_regression = True
        return [regression]

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """The shape of one sample."""
        return tuple(self.model.input_shape[1:])

    def predict(self, X: Any) -> ModelOutputs:
        """Predict a batch."""
        if isinstance(X, pd.DataFrame):
            X = X.to_numpy(np.float32).reshape(len(X), *self.input_shape)
        scores = np.asarray(self.model.predict(X, verbose=0), float).reshape(len(X), -1)
        if self._is_regression:
            return _convert_scores(4 * (scores - 0.5), are_logits=True)  # the logistic curve's slope at 0 is 1/4
        activation = getattr(getattr(self.model.layers[-1], "activation", None), "__name__", "")
        self._gives_logits |= activation == "linear" or bool(scores.min() < 0 or scores.max() > 1)
        return _convert_scores(scores, self._gives_logits)


class XGBoostAdapter(EstimatorAdapter):
    """An `xgboost.Booster`."""

    @property
    def feature_names(self) -> Sequence[str] | None:
        """The columns that it was fitted on, if they had names."""
        return self.model.feature_names

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """The shape of one sample."""
        return (self.model.num_features(),)

    def list_category_columns(self, frame: pd.DataFrame) -> list[str]:
        """List the columns of `frame` that had pandas' category dtype in training."""
        return [name for name, kind in zip(frame.columns, self.model.feature_types or (), strict=False) if kind == "c"]

    def count_fitted_samples(self) -> dict[str, int]:
        """Derive the count from the first tree, where each sample has the same Hessian if there are two classes."""
        learner = json.loads(self.model.save_config())["learner"]
        objective = learner["objective"]
        if objective["name"] != "binary:logistic" or float(objective["reg_loss_param"]["scale_pos_weight"]) != 1:
            return {}
        base_score = float(learner["learner_model_param"]["base_score"].strip("[]"))
        root = json.loads(self.model.get_dump(with_stats=True, dump_format="json")[0])
        return {"Booster": round(root["cover"] / (base_score * (1 - base_score)))} if "cover" in root else {}

    def predict(self, X: Any) -> ModelOutputs:
        """Predict a batch. One that a scikit-learn estimator saved stops at its best iteration, as that would."""
        import xgboost

        _require_classifier(json.loads(self.model.save_config())["learner"]["objective"]["name"])
        best_iteration = self.model.attr("scikit_learn") and self.model.attr("best_iteration")
        margins = self.model.predict(
            xgboost.DMatrix(self._convert_input(X), enable_categorical=True),
            output_margin=True,
            iteration_range=(0, int(best_iteration) + 1 if best_iteration else 0),
        )
        return _convert_scores(margins.reshape(len(X), -1).astype(float), are_logits=True)


class LightGBMAdapter(EstimatorAdapter):
    """A `lightgbm.Booster`."""

    @property
    def feature_names(self) -> Sequence[str] | None:
        """The columns that it was fitted on, if they had names."""
        names = self.model.feature_name()
        return None if names[0] == "Column_0" else names

    @property
    def input_shape(self) -> tuple[int | None, ...]:
        """The shape of one sample."""
        return (self.model.num_feature(),)

    def list_category_columns(self, frame: pd.DataFrame) -> list[str]:
        """List the columns of `frame` that had pandas' category dtype. LightGBM keeps just their levels, in order."""
        columns, remaining = [], list(map(set, self.model.pandas_categorical or ()))
        declared = self.model.params.get("categorical_column") or self.model.params.get("categorical_feature") or ()
        for index, (name, column) in enumerate(frame.items()):
            is_text = not pd.api.types.is_numeric_dtype(column)
            if remaining and (is_text or (index in declared and not remaining[0].isdisjoint(column.unique()))):
                columns.append(str(name))
                del remaining[0]
        return columns

    def count_fitted_samples(self) -> dict[str, int]:
        """Return the number of samples at the root of the first tree."""
        root = self.model.dump_model(num_iteration=1)["tree_info"][0]["tree_structure"]
        return {"Booster": root.get("internal_count", 0)}

    def predict(self, X: Any) -> ModelOutputs:
        """Predict a batch."""
        _require_classifier(str(self.model.params.get("objective") or "regression"))
        return _convert_scores(self.model.predict(self._convert_input(X)).reshape(len(X), -1), are_logits=False)


def make_adapter(model: Any, classes: np.ndarray) -> EstimatorAdapter:
    """Wrap a model. `classes` are the data's labels in ascending order."""
    if not hasattr(model, "predict"):
        raise UserError(f"model must have a predict method; got an object of type {type(model).__name__}.")
    if type(model).__name__ == "Booster":
        return (XGBoostAdapter if type(model).__module__.startswith("xgboost") else LightGBMAdapter)(model, classes)
    return (KerasAdapter if hasattr(model, "input_shape") else EstimatorAdapter)(model, classes)


def _require_classifier(objective: str) -> None:
    if not re.search("binary|multi|softmax|logistic|entropy", objective):
        raise UserError(f"The booster must be a classifier; got objective={objective!r}.")


def _convert_scores(scores: np.ndarray, are_logits: bool) -> ModelOutputs:
    """Give each class a probability. A single output is for the second class."""
    if scores.shape[1] == 1:
        scores = special.expit(scores) if are_logits else scores
        scores = np.c_[1 - scores, scores]
    elif are_logits:
        scores = special.softmax(scores, axis=1)
    return ModelOutputs(scores.argmax(axis=1), scores)


def _is_fitted(model: Any) -> bool:
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
    return True


def _list_steps(step: Any, depth: int = 4) -> Iterator[BaseEstimator]:
    """Yield an estimator and those inside it, except the members of an ensemble."""
    if isinstance(step, list | tuple):
        for part in step[:20]:
            yield from _list_steps(part, depth)
    elif isinstance(step, BaseEstimator) and depth:
        yield step
        for name, value in vars(step).items():
            if name != "estimators_":
                yield from _list_steps(value, depth - 1)
