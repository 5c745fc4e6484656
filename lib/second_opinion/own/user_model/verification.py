"""Resolve a fitted model's input format and class order, and verify both on its training rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from sklearn.preprocessing import minmax_scale, scale

from second_opinion.errors import UserError
from second_opinion.own import class_order as orders
from second_opinion.own.class_order import Order, OrderEvidence
from second_opinion.own.role_inference import Evidence, RoleCandidate, resolve_role
from second_opinion.own.user_model.adapters import EstimatorAdapter, ModelError, ModelOutputs, mask_model_errors
from second_opinion.own.user_model.goodness_of_fit import GoodnessOfFit
from second_opinion.own.user_model.inputs import InputFormat
from second_opinion.stats.percentages import format_percentage

SCORE_TOLERANCE = 0.005  # between the test scores of two input formats that count as one
# A model is assumed to be fitted on at least this fraction of the training set. The rest may be its validation set.
MIN_FITTED_SHARE = 0.6


@dataclass(frozen=True)
class BoundModel:
    """A model with its input format, and the class of each of its outputs."""

    adapter: EstimatorAdapter
    input_format: InputFormat
    order: Order
    batch_size: int

    def fit_clone(self, rows: np.ndarray, labels: np.ndarray) -> "BoundModel":
        """Fit a clone on the samples at `rows`. `labels` has the class index of every sample."""
        output_indices = np.argsort(self.order)[labels[rows]]
        return replace(self, adapter=self.adapter.fit_clone(self.input_format.load(rows), output_indices))

    def predict(self, rows: np.ndarray) -> ModelOutputs:
        """Predict the samples at `rows`, as class indices and with a column of scores for each class."""
        batches = np.array_split(rows, (len(rows) - 1) // self.batch_size + 1)
        with mask_model_errors("predict"):
            parts = [self.adapter.predict(self.input_format.load(batch)) for batch in batches]
        predicted, class_count = np.concatenate([part.predicted for part in parts]), len(self.order)
        scores = None if parts[0].scores is None else np.concatenate([part.scores for part in parts])
        if (predicted < 0).any() or (scores is not None and scores.shape[1] != class_count):
            raise ModelError(f"The model does not predict the data's {class_count} classes.")
        if scores is not None and not np.isfinite(scores).all():
            raise ModelError("The model gives scores that are NaN or infinite. It may need missing values filled in.")
        reordered = None if scores is None else orders.reorder_columns(scores, self.order)
        return ModelOutputs(np.take(self.order, predicted), reordered)

    def measure_fit(self, rows: np.ndarray, labels: np.ndarray) -> GoodnessOfFit:
        """Predict the samples at `rows`, and pair the outputs with their labels."""
        outputs = self.predict(rows)
        scores = np.eye(len(self.order))[outputs.predicted] if outputs.scores is None else outputs.scores
        return GoodnessOfFit(labels[rows], outputs.predicted, scores)


@dataclass(frozen=True)
class _FormatTrial:
    """A model under one input format: the evidence for each class order, and its fit in the best supported order."""

    model: BoundModel
    evidence: OrderEvidence
    fit: GoodnessOfFit


@dataclass(frozen=True)
class ModelVerifier:
    """Verifies a model on `sampled_rows`, a sample of the `training_rows` that it is assumed to be fitted on.

    `tested_rows` only show whether two formats differ. `order_tolerance` is None if the model's order is certain.
    With `is_unseen` the rows are those that will be scored, so they may refute a candidate and never select another.
    """

    labels: np.ndarray
    class_names: Sequence[str]
    training_rows: np.ndarray
    sampled_rows: np.ndarray
    tested_rows: np.ndarray
    order_tolerance: float | None
    will_be_refitted: bool
    is_unseen: bool

    def resolve(
        self, model: BoundModel, formats: Sequence[InputFormat], is_format_explicit: bool
    ) -> tuple[BoundModel, GoodnessOfFit]:
        """Return the model in its verified format and order, and its fit. `model` has the proposed order."""
        trial = self._resolve_format(model, formats)
        failure = None if is_format_explicit else next(self._list_failures(trial), None)
        if failure and not self._is_reproduced(trial):
            (_, balanced_accuracy, auc), input_format = trial.fit.summary, trial.model.input_format
            raise UserError(
                f"The model fails on rows that it should fit, so no score is given: {failure}. On "
                f"{len(self.sampled_rows):,} such rows its balanced accuracy is "
                f"{format_percentage(balanced_accuracy)}, and its AUC {auc:.2f}. "
                "Its preprocessing seems to be missing: save every step with it, as one pipeline, "
                "or give its predictions. If that score is its own, and it does take "
                f'{input_format.description}, give --preprocessing "{input_format.name}".'
            )
        order = self._resolve_order(trial, model.order)
        if order == trial.model.order:
            return trial.model, trial.fit
        model = replace(trial.model, order=order)
        return model, model.measure_fit(self.sampled_rows, self.labels)

    def _try_format(self, model: BoundModel, input_format: InputFormat) -> _FormatTrial:
        unordered_model = replace(model, input_format=input_format, order=tuple(range(len(model.order))))
        raw = unordered_model.measure_fit(self.sampled_rows, self.labels)
        evidence, order = OrderEvidence(raw.scores, raw.labels), model.order
        if (
            self.order_tolerance is not None
            and evidence.evaluate_order(order, self.order_tolerance) is Evidence.REFUTED
        ):
            order = evidence.best_order
        fit = GoodnessOfFit(raw.labels, np.take(order, raw.predicted), orders.reorder_columns(raw.scores, order))
        return _FormatTrial(replace(unordered_model, order=order), evidence, fit)

    def _try_outputs(self, model: BoundModel, input_format: InputFormat) -> _FormatTrial:
        """Try a format, and use another interpretation of the outputs if that fits clearly better."""
        trial = self._try_format(model, input_format)
        for adapter in model.adapter.list_alternatives():
            alternative = self._try_format(replace(model, adapter=adapter), input_format)
            if alternative.fit.is_clearly_better(trial.fit):
                trial = alternative
        return trial

    def _resolve_format(self, model: BoundModel, formats: Sequence[InputFormat]) -> _FormatTrial:
        trials, errors = [], []
        for input_format in formats:
            try:
                trials.append(self._try_outputs(model, input_format))
            except ModelError as error:
                errors.append(error)
        if not trials:
            raise errors[0]
        candidates = []
        for index, trial in enumerate(trials):
            evidence, input_format = Evidence.INCONCLUSIVE, trial.model.input_format
            if any(other.fit.is_clearly_better(trial.fit) for other in trials):
                evidence = Evidence.REFUTED
            elif trial.fit.losses.mean() < trials[0].fit.losses.mean() and not self.is_unseen:
                evidence = Evidence.CONFIRMED
            balanced_accuracy = format_percentage(trial.fit.summary[1])
            description = f"It takes {input_format.description} (balanced accuracy {balanced_accuracy})"
            candidates.append(
                RoleCandidate(index, description, {"preprocessing": input_format.name}, not index, evidence)
            )

        @cache
        def summarize_test_fit(index: int) -> np.ndarray:
            return trials[index].model.measure_fit(self.tested_rows, self.labels).summary

        def is_equivalent(first: int, second: int) -> bool:
            return np.allclose(summarize_test_fit(first), summarize_test_fit(second), atol=SCORE_TOLERANCE, rtol=0)

        role = "which preprocessing the model needs, which seems to be missing from it"
        return trials[resolve_role(role, candidates, is_equivalent).value]

    def _list_failures(self, trial: _FormatTrial) -> Iterator[str]:
        """Yield each indication that the model is not receiving the inputs that it was trained on."""
        model, has_all_rows = trial.model, len(self.sampled_rows) == len(self.training_rows)
        for description, alternative in self._try_missing_steps(model):
            if alternative.fit.is_clearly_better(trial.fit):
                yield f"it fits them clearly better with {description}"
            if (
                has_all_rows
                and alternative.fit.losses.mean() < trial.fit.losses.mean()
                and self._is_reproduced(alternative)
            ):
                yield f"training it again reproduces it only with {description}"
        if self.is_unseen:  # any score is possible on new data
            return
        with suppress(ModelError):
            if model.adapter.can_refit and self._is_outperformed_by_clone(trial):
                yield "a copy that is trained on only some of them fits them clearly better"
        if not self.will_be_refitted and not trial.fit.is_better_than_chance():
            yield "it fits them no better than guessing"

    def _try_missing_steps(self, model: BoundModel) -> Iterator[tuple[str, _FormatTrial]]:
        """Try a table's model after each preprocessing step that is commonly missing from a saved model."""
        X = model.input_format.load(self.sampled_rows)
        if not isinstance(X, pd.DataFrame) or not len(numeric := X.select_dtypes("number").columns):
            return
        values = X[numeric].astype(float)
        transformed = {
            "its columns standardized": scale(values),
            "its columns scaled from 0 to 1": minmax_scale(values),
        }
        if values.isna().any(axis=None):
            fills = {"0": 0, "the mean": values.mean(), "the median": values.median()}
            transformed |= {
                f"missing values set to {name}": values.fillna(fill).to_numpy() for name, fill in fills.items()
            }
        for description, array in transformed.items():
            inputs = X.set_axis(self.sampled_rows)
            inputs[numeric] = array
            with suppress(ModelError):
                yield description, self._try_format(model, InputFormat("", "", inputs.reindex))

    def _is_outperformed_by_clone(self, trial: _FormatTrial) -> bool:
        """Compare the model with a clone that is fitted on fewer rows, which it should at least match.

        Without a split the model may have seen few of the rows, so only those that the clone has not are compared.
        """
        shuffled = np.random.default_rng(1).permutation(self.training_rows)
        fitted_rows = shuffled[: int(MIN_FITTED_SHARE * len(shuffled))]
        is_compared = ~np.isin(self.sampled_rows, fitted_rows if self.will_be_refitted else ())
        clone = trial.model.fit_clone(np.sort(fitted_rows), self.labels)
        fit = trial.fit
        compared = GoodnessOfFit(fit.labels[is_compared], fit.predicted[is_compared], fit.scores[is_compared])
        return clone.measure_fit(self.sampled_rows[is_compared], self.labels).is_clearly_better(compared)

    def _is_reproduced(self, trial: _FormatTrial) -> bool:
        """Return whether refitting on the training rows gives the same outputs, so the model is only weak."""
        with suppress(ModelError):
            if trial.model.adapter.can_refit:
                refitted = trial.model.fit_clone(self.training_rows, self.labels)
                scores = refitted.measure_fit(self.sampled_rows, self.labels).scores
                return np.allclose(scores, trial.fit.scores, atol=0.01)
        return False

    def _resolve_order(self, trial: _FormatTrial, proposed_order: Order) -> Order:
        if self.order_tolerance is None:
            return proposed_order
        candidates = []
        for order in dict.fromkeys([proposed_order, trial.evidence.best_order, proposed_order[::-1]]):
            classes = orders.format_class_order(order, self.class_names)
            description = f"Its outputs are for {classes} (AUC {trial.evidence.get_auc(order):.2f})"
            evidence = trial.evidence.evaluate_order(order, self.order_tolerance)
            if self.is_unseen and order != proposed_order:
                evidence = Evidence.INCONCLUSIVE
            candidates.append(
                RoleCandidate(order, description, {"class_order": classes}, order == proposed_order, evidence)
            )
        return resolve_role("the order of the model's classes", candidates).value
