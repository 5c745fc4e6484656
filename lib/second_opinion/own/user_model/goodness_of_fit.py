"""Measure how well a model's outputs fit labels, and compare the fit of two sets of outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from second_opinion.own.class_order import NAMED_TOLERANCE, OrderEvidence

Z_THRESHOLD = 3.0
MIN_GAIN = 0.02  # in accuracy, balanced accuracy or AUC
MIN_BALANCED_LEAD = 0.1  # over chance; with it, a model with overconfident probabilities still counts as fitting


@dataclass(frozen=True)
class GoodnessOfFit:
    """`labels` and `predicted` are class indices, and `scores` has a column for each class."""

    labels: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray

    @cached_property
    def losses(self) -> np.ndarray:
        """Each row's log loss. Margins count as logits."""
        is_probability = self.scores.min() >= 0 and self.scores.max() <= 1
        probabilities = self.scores if is_probability else special.softmax(self.scores, axis=1)
        return np.asarray(-np.log(probabilities[np.arange(len(self.labels)), self.labels].clip(1e-6)))

    @cached_property
    def _weightings(self) -> np.ndarray:
        """Row weights that count samples equally, and classes equally. Training weights lie between the two."""
        balanced = 1 / np.bincount(self.labels)[self.labels]
        return np.array([np.full(len(balanced), 1 / len(balanced)), balanced / balanced.sum()])

    @cached_property
    def _evidence(self) -> OrderEvidence:
        return OrderEvidence(self.scores, self.labels)

    @property
    def auc_z(self) -> float:
        """The standard errors by which the AUC exceeds 0.5."""
        return self._evidence.get_z(tuple(range(self.scores.shape[1])))

    @property
    def summary(self) -> np.ndarray:
        """Accuracy, balanced accuracy and the mean AUC."""
        return np.r_[self._weightings @ (self.predicted == self.labels), self._evidence.auc.diagonal().mean()]

    def is_clearly_better(self, other: "GoodnessOfFit") -> bool:
        """Return whether these outputs fit the same rows better than `other`, beyond chance and class weighting."""
        gains = other.losses - self.losses
        means = self._weightings @ gains
        standard_errors = np.sqrt((self._weightings**2 * (gains - means[:, None]) ** 2).sum(axis=1))
        has_lower_loss = (means > 0).all() and (means > Z_THRESHOLD * standard_errors).any()
        has_higher_auc = self.auc_z - other.auc_z > Z_THRESHOLD
        return bool((has_lower_loss or has_higher_auc) and (self.summary - other.summary).max() >= MIN_GAIN)

    def is_better_than_chance(self) -> bool:
        """Return whether the scores rank the classes, and either classify well or have less loss than a constant."""
        class_count = self.scores.shape[1]
        class_frequencies = np.bincount(self.labels)[self.labels] / len(self.labels)
        has_lower_loss = (
            self._weightings @ self.losses < [-np.log(class_frequencies).mean(), np.log(class_count)]
        ).any()
        is_accurate = self.summary[1] > 1 / class_count + MIN_BALANCED_LEAD
        return bool(self.auc_z > NAMED_TOLERANCE and (has_lower_loss or is_accurate))
