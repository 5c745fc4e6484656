"""Several GRUs that advance together. Each is Keras's `GRU`, but they share one short loop."""

from typing import Any

from second_opinion.runtime.backend import keras

ops = keras.ops


def _compute_gates(input_terms: Any, recurrent_terms: Any) -> tuple[Any, Any, Any, Any]:
    """Compute the update gate, the reset gate, the candidate state, and the candidate's recurrent term."""
    (x_z, x_r, x_h), (h_z, h_r, h_h) = ops.split(input_terms, 3, axis=-1), ops.split(recurrent_terms, 3, axis=-1)
    reset = ops.sigmoid(x_r + h_r)
    return ops.sigmoid(x_z + h_z), reset, ops.tanh(x_h + reset * h_h), h_h


@ops.custom_gradient
def _compute_states(input_terms: Any, kernel: Any, bias: Any) -> Any:
    """Compute every state from the gates' input projections, of shape (time, GRU, sample, 3 × units).

    The gradient is written out, so that its loop carries only the state's gradient. All else is
    computed for every time at once.
    """
    initial_state = ops.zeros_like(input_terms[0, ..., : kernel.shape[1]])

    def run_forward_step(state: Any, step_inputs: Any) -> tuple[Any, Any]:
        update, _, candidate, _ = _compute_gates(step_inputs, ops.matmul(state, kernel) + bias)
        state = update * state + (1 - update) * candidate
        return state, state

    states = ops.scan(run_forward_step, initial_state, input_terms)[1]

    def compute_gradient(*arguments: Any, upstream: Any = None) -> tuple[Any, Any, Any]:
        previous_states = ops.concatenate([initial_state[None], states[:-1]])
        update, reset, candidate, h_h = _compute_gates(
            input_terms, ops.einsum("tgbu,guv->tgbv", previous_states, kernel) + bias
        )
        candidate_slope = (1 - update) * (1 - ops.square(candidate))
        gate_slopes = [
            (previous_states - candidate) * update * (1 - update),
            candidate_slope * h_h * reset * (1 - reset),
        ]
        recurrent_slopes, transposed_kernel = (
            ops.concatenate([*gate_slopes, candidate_slope * reset], -1),
            ops.transpose(kernel, (0, 2, 1)),
        )
        output_gradients = arguments[0] if upstream is None else upstream

        def run_backward_step(carried_gradient: Any, t: Any) -> tuple[Any, Any]:
            state_gradient = carried_gradient + output_gradients[t]
            return state_gradient * update[t] + ops.matmul(
                ops.tile(state_gradient, (1, 1, 3)) * recurrent_slopes[t], transposed_kernel
            ), state_gradient

        state_gradients = ops.flip(
            ops.scan(run_backward_step, initial_state, ops.arange(input_terms.shape[0] - 1, -1, -1))[1], 0
        )
        state_gradients = ops.tile(state_gradients, (1, 1, 1, 3))
        recurrent_terms = state_gradients * recurrent_slopes
        flattened = (
            ops.reshape(ops.swapaxes(x, 0, 1), (x.shape[1], -1, x.shape[3])) for x in (previous_states, recurrent_terms)
        )
        return (
            state_gradients * ops.concatenate([*gate_slopes, candidate_slope], -1),
            ops.einsum("gnu,gnv->guv", *flattened),
            ops.sum(recurrent_terms, axis=(0, 2))[:, None],
        )

    return states, compute_gradient


class ParallelGRU(keras.layers.Layer):
    """One GRU for each of a list of sequences. The output concatenates all their states."""

    def __init__(self, units: int, **options: Any) -> None:
        super().__init__(**options)
        self.units = units

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        """Create each GRU's kernels and biases."""

        def add_stacked_weight(initializer_class: Any, rows: int) -> Any:
            initial_value = ops.stack([initializer_class()((rows, 3 * self.units)) for _ in shapes])
            return self.add_weight(shape=initial_value.shape, initializer=lambda shape, dtype: initial_value)

        initializers = keras.initializers
        self.kernel, self.recurrent = (
            add_stacked_weight(initializers.GlorotUniform, shapes[0][-1]),
            add_stacked_weight(initializers.Orthogonal, self.units),
        )
        self.bias, self.recurrent_bias = (
            add_stacked_weight(initializers.Zeros, 1),
            add_stacked_weight(initializers.Zeros, 1),
        )

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        """Return the output shape."""
        return *shapes[0][:2], len(shapes) * self.units

    def call(self, sequences: list[Any]) -> Any:
        """Run the GRUs on a list of sequences."""
        input_terms = ops.einsum("gbtf,gfv->tgbv", ops.stack(sequences), self.kernel) + self.bias
        states = _compute_states(input_terms, 1 * self.recurrent, 1 * self.recurrent_bias)  # as tensors, not variables
        return ops.reshape(ops.transpose(states, (2, 0, 1, 3)), (-1, states.shape[0], len(sequences) * self.units))
