"""The training loop as one JAX function, which waits for the device only at the end of an epoch."""

from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from second_opinion.models.trainers import ADAM_BETA_2, ADAM_EPSILON, Trainer, TrainingData, compute_accuracy
from second_opinion.runtime.backend import get_values


class JaxTrainer(Trainer):
    """Compiles once per batch size, or once per power of two if the network sets `allows_padded_batches`."""

    def __init__(self, model: Any, network: Any) -> None:
        super().__init__(model, network)
        self.allows_padded_batches = network.allows_padded_batches
        if network.takes_images and jax.default_backend() == "cpu":
            self.max_chunk_size = 1  # inside a loop, XLA's convolutions on a CPU are many times slower
        self.compiled_loop = jax.jit(self._run_loop)

    def reset_optimizer(self, momentum: float, weight_decay: float) -> None:
        """Zero the optimizer's slots for a new fit."""
        super().reset_optimizer(momentum, weight_decay)
        slot_count = 2 if self.solver == "adam" else 1
        zeros = [np.zeros(weight.shape, np.float32) for weight in self.model.trainable_variables]
        self.slots = jax.device_put([(array,) * slot_count for array in zeros])

    def _train_batches(self, data: TrainingData, batches: np.ndarray, learning_rate: float) -> Any:
        batch_size = batches.shape[1]
        padded_size = 1 << (batch_size - 1).bit_length() if self.allows_padded_batches else batch_size
        batches = np.pad(batches, ((0, 0), (0, padded_size - batch_size)), "edge")
        mask = (np.arange(padded_size) < batch_size) / np.float32(batch_size)  # a mean is the sum of products with it
        variables = self.model.trainable_variables, self.model.non_trainable_variables
        state = *map(get_values, variables), self.slots, jnp.zeros(2)
        for arguments in self._iterate_chunks(data, batches, learning_rate, fixed_shape=True):
            state = self.compiled_loop(state, *arguments, mask)
        trainable, non_trainable, self.slots, totals = state
        for variable, value in zip([*variables[0], *variables[1]], [*trainable, *non_trainable], strict=True):
            variable.assign(value)
        return totals

    def _run_loop(self, state: Any, arrays: list[Any], hyperparameters: Any, batch_count: Any, mask: Any) -> Any:
        learning_rate, momentum, weight_decay, previous_steps = hyperparameters

        def train_step(index: Any, state: Any) -> Any:
            trainable, non_trainable, slots, totals = state
            batch, targets, sample_weights = (array[index].astype(jnp.float32) for array in arrays)

            def compute_loss(trainable: list[Any]) -> tuple[Any, Any]:
                outputs, updated_non_trainable, penalties = self.model.stateless_call(
                    trainable, non_trainable, batch, training=True, return_losses=True
                )
                loss = jnp.sum(mask * sample_weights * self.loss(targets, outputs)) + sum(map(jnp.sum, penalties))
                return loss, (outputs, updated_non_trainable)

            (loss, (outputs, non_trainable)), gradients = jax.value_and_grad(compute_loss, has_aux=True)(trainable)
            step_number, new_values, new_slots = previous_steps + index + 1, [], []
            for weight, value, gradient, slot in zip(
                self.model.trainable_variables, trainable, gradients, slots, strict=True
            ):
                change, slot = self._compute_update(gradient, slot, learning_rate, momentum, step_number)
                value = value - learning_rate * weight_decay * value + change
                new_values.append(value if weight.constraint is None else weight.constraint(value))
                new_slots.append(slot)
            metrics = jnp.stack([loss, jnp.sum(mask * compute_accuracy(targets, outputs))])
            return new_values, non_trainable, new_slots, totals + metrics

        if len(arrays[0]) == 1:  # XLA copies the state into and out of a loop, which is costly for a large model
            return train_step(0, state)
        return jax.lax.fori_loop(0, batch_count, train_step, state)

    def _compute_update(
        self, gradient: Any, slot: Any, learning_rate: Any, momentum: Any, step_number: Any
    ) -> tuple[Any, Any]:
        """Return the change of a weight and its new slot, as Keras's SGD or Adam computes them."""
        if self.solver == "sgd":
            velocity = momentum * slot[0] - learning_rate * gradient
            return velocity, (velocity,)
        first_moment = momentum * slot[0] + (1 - momentum) * gradient
        second_moment = ADAM_BETA_2 * slot[1] + (1 - ADAM_BETA_2) * gradient**2
        step_size = learning_rate * jnp.sqrt(1 - ADAM_BETA_2**step_number) / (1 - momentum**step_number)
        return -step_size * first_moment / (jnp.sqrt(second_moment) + ADAM_EPSILON), (first_moment, second_moment)
