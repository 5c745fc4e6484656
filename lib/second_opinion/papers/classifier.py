"""A paper's method as a scikit-learn classifier for any data."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from second_opinion.evaluation import SwarmSearchCV
from second_opinion.evaluation.seeding import seed_estimator
from second_opinion.evaluation.steps import compute_class_scores
from second_opinion.papers._image_input import (
    check_images,
    check_pixel_scale,
    convert_images,
    infer_pixel_range,
    measure_min_span,
)
from second_opinion.papers.base import Paper, Settings
from second_opinion.papers.registry import get_paper

# Epoch weights serve only the notebooks' curves, and dropping an empty column would shift `coded_columns`.
_GENERAL_PARAMS = {"keep_epochs": False, "keep_empty_features": True}
_BALANCED_PARAMS = {"balanced": True, "class_weight": "balanced"}


def compose_general_method(paper: Paper, settings: Settings, balanced: bool) -> tuple[SwarmSearchCV, dict[str, Any]]:
    """Compose a method as `Paper.compose_method` does, for data other than the paper's.

    With `balanced`, every class has the same weight in training and in the search's score.
    """
    overrides = _GENERAL_PARAMS | (_BALANCED_PARAMS if balanced else {})
    search, final_params = paper.compose_method(settings)
    leaf_names = {name: name.rpartition("__")[2] for name in (*search.get_params(), *final_params)}
    search.set_params(
        **{name: overrides[leaf_names[name]] for name in search.get_params() if leaf_names[name] in overrides}
    )
    if balanced:
        search.set_params(scoring="balanced_accuracy")
    return search, {name: value for name, value in final_params.items() if leaf_names[name] not in overrides}


def _make_availability_check(method_name: str) -> Callable[["PaperClassifier"], bool]:
    def check_pipeline(classifier: "PaperClassifier") -> bool:
        if hasattr(classifier, "best_estimator_"):
            return hasattr(classifier.best_estimator_, method_name)
        return hasattr(get_paper(classifier.name).make_pipeline(classifier._make_settings()), method_name)

    return check_pipeline


def _encode_groups(groups: ArrayLike) -> np.ndarray:
    """Return each sample's group as an integer. Raise ValueError unless `groups` has one value for each."""
    values = np.asarray(groups, dtype=object)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"groups must have shape (n_samples,); got shape {values.shape}.")
    codes = pd.factorize(values.ravel())[0]
    if missing_count := (codes < 0).sum():
        raise ValueError(f"groups must have no missing values; got {missing_count}.")
    return codes


def _check_labels(y: ArrayLike, groups: np.ndarray | None) -> np.ndarray:
    """Return `y` as a vector. Raise ValueError unless each class can be on both sides of a validation split."""
    labels = np.asarray(column_or_1d(y, warn=True))
    if missing_count := pd.isna(np.asarray(y, dtype=object)).sum():  # among text, NumPy turns NaN into "nan"
        raise ValueError(f"y must have no missing labels; got {missing_count}.")
    check_classification_targets(labels)
    units = np.arange(len(labels)) if groups is None else groups
    unit_counts = pd.Series(units).groupby(labels).nunique()
    if len(unit_counts) < 2:
        raise ValueError(f"y must have at least 2 classes; got {len(unit_counts)} class.")
    if unit_counts.min() < 2:
        raise ValueError(f"Each class of y must have at least 2 {'samples' if groups is None else 'groups'}; got 1.")
    return labels


class PaperClassifier(ClassifierMixin, BaseEstimator):
    """A paper's hyperparameter search, followed by its final fit. `make_method` creates one.

    Parameters
    ----------
    name, profile, random_state, trials, epochs, settings, balanced, n_jobs
        As for `make_method`.

    Attributes
    ----------
    best_estimator_ : Pipeline
        The pipeline with `best_params_` and the final fit's parameters, fitted on all the samples.
    best_params_ : dict
        The hyperparameters that the search chose.
    best_score_ : float
        Their validation score, under the training budget of a trial.
    trials_ : DataFrame
        One row per trial, as in `SwarmSearchCV`.
    search_ : SwarmSearchCV
        The completed search, with `refit=False`.
    settings_ : Settings
        The profile's settings, after the overrides.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_, feature_names_in_
        For tables, as in scikit-learn.
    pixel_range_ : tuple of float
        For images, the values that are mapped to black and to white.
    pixel_dtype_ : dtype
        For images, the training images' type. With `pixel_range_`, it detects new images on another scale.
    """

    def __init__(
        self,
        name: str,
        profile: str = "standard",
        *,
        random_state: int | None = None,
        trials: int | None = None,
        epochs: int | None = None,
        settings: Mapping[str, Any] | None = None,
        balanced: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.name = name
        self.profile = profile
        self.random_state = random_state
        self.trials = trials
        self.epochs = epochs
        self.settings = settings
        self.balanced = balanced
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run the search on validation folds of the samples, then fit the best candidate on all of them.

        Parameters
        ----------
        X : array-like
            Table rows or images, as `make_method` describes.
        y : array-like of shape (n_samples,)
            Class labels, of two or more classes.
        groups : array-like of shape (n_samples,), optional
            Patient identifiers. The search keeps each group on one side of every validation split.

        Returns
        -------
        self
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # a failed fit must not pair an earlier model with new preprocessing
        self.settings_ = self._make_settings()
        samples = self._prepare_samples(X, reset=True)
        check_consistent_length(samples, y, groups)
        group_codes = None if groups is None else _encode_groups(groups)
        labels = _check_labels(y, group_codes)
        classes = np.unique(labels)

        seed = int(self.random_state or 0)
        search, final_params = compose_general_method(get_paper(self.name), self.settings_, self.balanced)
        if search.scoring == "roc_auc" and len(classes) > 2:
            search.set_params(scoring="roc_auc_ovr")
        search = seed_estimator(search, seed).set_params(refit=False, n_jobs=self.n_jobs)
        search.fit(samples, labels, group_codes)
        pipeline = clone(search.estimator).set_params(**search.best_params_).set_params(**final_params)

        self.best_estimator_ = seed_estimator(pipeline, seed).fit(samples, labels)
        self.classes_, self.search_, self.trials_ = classes, search, search.trials_
        self.best_params_, self.best_score_ = search.best_params_, search.best_score_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the highest probability or margin.

        Parameters
        ----------
        X : array-like
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        samples = self._prepare_samples(X)
        return np.asarray(self.classes_[compute_class_scores(self.best_estimator_, samples).argmax(axis=1)])

    @available_if(_make_availability_check("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate class probabilities. It exists if the pipeline's last step has it.

        Parameters
        ----------
        X : array-like
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        samples = self._prepare_samples(X)
        return np.asarray(self.best_estimator_.predict_proba(samples))

    @available_if(_make_availability_check("decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute class margins. It exists if the pipeline's last step has it.

        Parameters
        ----------
        X : array-like
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the margin of `classes_[1]`.
        """
        samples = self._prepare_samples(X)
        return np.asarray(self.best_estimator_.decision_function(samples))

    def _make_settings(self) -> Settings:
        if self.random_state is not None and not (isinstance(self.random_state, Integral) and self.random_state >= 0):
            raise ValueError(f"random_state must be None or a non-negative integer; got {self.random_state!r}.")
        budgets = {"trials": self.trials, "epochs": self.epochs}
        overrides = dict(self.settings or {}) | {name: value for name, value in budgets.items() if value is not None}
        return get_paper(self.name).make_settings(self.profile, **overrides)

    def _prepare_samples(self, X: Any, reset: bool = False) -> np.ndarray:
        """Validate X and convert it to the pipeline's input. With `reset`, record its columns or its pixel range."""
        if not reset:
            check_is_fitted(self)
        if self.settings_.image_size is None:
            return self._validate_table(X, reset)
        images = check_images(X, self.name)
        if reset:
            self.pixel_range_, self.pixel_dtype_ = infer_pixel_range(images), images[0].dtype
            self._min_pixel_span = measure_min_span(images)
        else:
            check_pixel_scale(images, self.pixel_range_, self.pixel_dtype_, self._min_pixel_span)
        return convert_images(images, self.pixel_range_, self.settings_.image_size)

    def _validate_table(self, X: Any, reset: bool) -> np.ndarray:
        if np.ndim(X) != 2:
            raise ValueError(f"{self.name} takes a table of shape (n_samples, n_columns); got shape {np.shape(X)}.")
        column_count, coded_columns = np.shape(X)[1], self.settings_.coded_columns
        if not all(-column_count <= index < column_count for index in coded_columns):
            raise ValueError(f"coded_columns must index the {column_count} columns of X; got {coded_columns}.")
        if isinstance(X, pd.DataFrame) and (dates := list(X.select_dtypes(["datetime", "datetimetz", "timedelta"]))):
            raise ValueError(f"X must be numeric; got dates or durations in {dates}. Convert them to days.")
        try:
            return np.asarray(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"))
        except ValueError as error:
            if "could not convert" not in str(error):
                raise
        # Raised outside the handler, because NumPy's message quotes the cell's value.
        raise ValueError("X must be numeric; got text. Encode text columns as numbers, and missing values as NaN.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        takes_table = get_paper(self.name).input_kind == "table"
        tags.input_tags.two_d_array = tags.input_tags.allow_nan = takes_table
        tags.input_tags.three_d_array = not takes_table
        return tags


def make_method(
    name: str,
    profile: str = "standard",
    *,
    random_state: int | None = None,
    trials: int | None = None,
    epochs: int | None = None,
    settings: Mapping[str, Any] | None = None,
    balanced: bool = False,
    n_jobs: int | None = None,
) -> PaperClassifier:
    """Create a paper's method as a scikit-learn classifier.

    Its `fit(X, y, groups=None)` runs the paper's hyperparameter search, and then trains the best candidate on all the
    samples with the final fit's budget, which can exceed a trial's.

    "egso_hdlm" takes a numeric table of any width, with NaN for missing values. "aco_alo_svm", "edlfm_si", "qsgoa_dl"
    and "shmdnn" take images: an array of shape (n, height, width) or (n, height, width, 3), or a list of images of
    different sizes. Each is converted to 8-bit greyscale and resized to the profile's `image_size`. The training
    images fix the pixel range: 0 to 255 for uint8, and otherwise 0 to 1 or 0 to 255 if it holds every value, or else
    their minimum to their maximum. Pixels that would span under an eighth of that range get their own.

    Parameters
    ----------
    name : str
        The name of a paper module, such as "aco_alo_svm", or of its method, such as "ACO-ALO-SVM".
    profile : {"standard", "demo", "paper"}, default="standard"
        The model sizes and budgets. "standard" is what the reports use, and "paper" needs a GPU. In both, "edlfm_si"
        and "qsgoa_dl" download ImageNet weights on first use. "demo" is tiny, and has no pretrained weights.
    random_state : int, optional
        The seed of the search, its validation folds and every pipeline step. None takes a `Study`'s seed, and is 0
        elsewhere.
    trials : int, optional
        The number of candidates that the search evaluates. By default, the profile's.
    epochs : int, optional
        The epochs of the final fit, as in the paper's notebook. By default, the profile's.
    settings : dict, optional
        Overrides for other fields of the paper's `Settings`, such as `{"image_size": 128}`, or
        `{"coded_columns": (0, 3)}` for table columns that hold unordered category codes.
    balanced : bool, default=False
        Whether to weight the classes equally in every step that supports it, and to tune for balanced accuracy, as
        `own_data` does. False keeps the paper's weighting and score.
    n_jobs : int, optional
        The number of parallel fits in the search. The result does not depend on it.

    Returns
    -------
    PaperClassifier
        Unfitted. It has `predict`, and either `predict_proba` or `decision_function`. After `fit` it has
        `best_params_`, `best_score_`, `trials_` and `best_estimator_`.

    Raises
    ------
    ValueError
        If `name`, `profile` or a key of `settings` is unknown, or if `trials` or `epochs` is less than 1.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from second_opinion.papers import make_method
    >>> digits = load_digits(n_class=3)
    >>> images, labels = digits.images[:120] / 16, digits.target[:120]
    >>> method = make_method("aco_alo_svm", "demo", trials=6).fit(images[:90], labels[:90])
    >>> sorted(method.best_params_), len(method.trials_)
    (['svm__C', 'svm__gamma'], 6)
    >>> method.score(images[90:], labels[90:]) > 0.8
    True
    """
    classifier = PaperClassifier(
        name,
        profile,
        random_state=random_state,
        trials=trials,
        epochs=epochs,
        settings=settings,
        balanced=balanced,
        n_jobs=n_jobs,
    )
    classifier._make_settings()  # raises here rather than in `fit`, which cross-validation would wrap
    return classifier
