"""The training loop as one TensorFlow graph, with TensorFlow's fused update kernels."""

from typing import Any

import numpy as np

from second_opinion.models.trainers import ADAM_BETA_2, ADAM_EPSILON, Trainer, TrainingData, compute_accuracy

import tensorflow as tf  # isort: skip  # the import above configures it


class TensorFlowTrainer(Trainer):
    """Runs the loop over batches inside the graph."""

    def __init__(self, model: Any, network: Any) -> None:
        super().__init__(model, network)
        self.xla = network.xla
        self.variables = [weight.value for weight in model.trainable_weights]
        slot_count = 2 if self.solver == "adam" else 1
        self.slots = [[tf.Variable(tf.zeros_like(variable)) for _ in range(slot_count)] for variable in self.variables]
        shapes = [(None, None, *model.input_shape[1:]), (None, None, None), (None, None), (4,)]
        signature = None if self.xla else [*map(tf.TensorSpec, shapes), tf.TensorSpec((), tf.int32)]
        self.compiled_loop = tf.function(self._run_loop, signature, jit_compile=self.xla, autograph=False)

    def reset_optimizer(self, momentum: float, weight_decay: float) -> None:
        """Zero the optimizer's slots for a new fit."""
        super().reset_optimizer(momentum, weight_decay)
        for slots in self.slots:
            for slot in slots:
                slot.assign(np.zeros(slot.shape, np.float32))

    def _train_batches(self, data: TrainingData, batches: np.ndarray, learning_rate: float) -> Any:
        totals = np.zeros(2)
        for arrays, *arguments in self._iterate_chunks(data, batches, learning_rate, fixed_shape=self.xla):
            totals += self.compiled_loop(
                *(array.astype(np.float32, copy=False) for array in arrays), *arguments
            ).numpy()
        return totals

    def _run_loop(self, samples: Any, targets: Any, sample_weights: Any, hyperparameters: Any, batch_count: Any) -> Any:
        learning_rate, momentum, weight_decay, previous_steps = tf.unstack(hyperparameters)

        def train_step(index: Any, totals: Any) -> tuple[Any, Any]:
            batch, batch_targets, batch_weights = samples[index], targets[index], sample_weights[index]
            with tf.GradientTape() as tape:
                outputs = self.model(batch, training=True)
                loss = tf.reduce_mean(batch_weights * self.loss(batch_targets, outputs))
                loss += sum(tf.reduce_sum(penalty) for penalty in self.model.losses)
            gradients = tape.gradient(loss, self.variables)
            step_number = previous_steps + tf.cast(index + 1, tf.float32)
            beta_powers = {"beta1_power": momentum**step_number, "beta2_power": ADAM_BETA_2**step_number}
            updates = [
                (weight, tf.convert_to_tensor(gradient), slots)
                for weight, gradient, slots in zip(self.model.trainable_weights, gradients, self.slots, strict=True)
                if gradient is not None
            ]
            # Updating once every gradient is known lets each weight be overwritten, and not copied.
            with tf.control_dependencies([loss, *(gradient for _, gradient, _ in updates)]):
                for weight, gradient, slots in updates:
                    variable = weight.value
                    variable.assign_sub(learning_rate * weight_decay * variable, read_value=False)
                    self._apply_gradient(variable, gradient, slots, learning_rate, momentum, beta_powers)
                    if weight.constraint is not None:
                        variable.assign(weight.constraint(weight), read_value=False)
            return index + 1, totals + tf.stack([loss, tf.reduce_mean(compute_accuracy(batch_targets, outputs))])

        initial_state = 0, tf.zeros(2)
        return tf.while_loop(lambda index, _: index < batch_count, train_step, initial_state, parallel_iterations=1)[1]

    def _apply_gradient(
        self, variable: Any, gradient: Any, slots: Any, learning_rate: Any, momentum: Any, beta_powers: dict[str, Any]
    ) -> None:
        arguments = {"var": variable.handle, "lr": learning_rate, "grad": gradient}
        if self.solver == "sgd":
            tf.raw_ops.ResourceApplyKerasMomentum(accum=slots[0].handle, momentum=momentum, **arguments)
        else:
            arguments |= {"beta1": momentum, "beta2": ADAM_BETA_2, "epsilon": ADAM_EPSILON, **beta_powers}
            tf.raw_ops.ResourceApplyAdam(m=slots[0].handle, v=slots[1].handle, **arguments)
