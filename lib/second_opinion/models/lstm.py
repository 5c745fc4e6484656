"""The LSTM of aco_alo_svm (section 5.4), which is also a comparator of egso_hdlm."""

from dataclasses import dataclass
from typing import Any

from second_opinion.models.network import Network

MAX_UNROLLED_STEPS = 10


@dataclass(eq=False, repr=False, kw_only=True)
class LSTM(Network):
    """An LSTM trained as a classifier. `transform` cuts off the output layer, and gives its last state.

    Parameters
    ----------
    units : int, default=100
        The size of the state.
    steps : int, optional
        The row is fed in this many equal pieces, padded with zeros. None feeds one column a step,
        embedded as in `CNNGRU`.
    dropout : float, default=0.0
        The share of the inputs that is dropped in training.
    """

    units: int = 100
    steps: int | None = None
    dropout: float = 0.0

    @property
    def xla(self) -> bool:  # type: ignore[override]
        """Whether to compile with XLA, which is faster only for a long sequence."""
        return self.steps is None

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.models.layers import ColumnEmbedding
        from second_opinion.runtime.backend import keras

        layers = keras.layers
        x = layers.Dropout(self.dropout)(inputs)
        if self.steps is None:
            sequence = ColumnEmbedding(8, name="Column_embedding")(x)
        else:
            padded = keras.ops.pad(x, ((0, 0), (0, -inputs.shape[1] % self.steps)))
            sequence = layers.Reshape((self.steps, -1), name="Sequence")(padded)
        state = layers.LSTM(
            self.units, unroll=self.steps is not None and self.steps <= MAX_UNROLLED_STEPS, name="LSTM"
        )(sequence)
        return layers.Dense(n_classes, activation="softmax", name="Softmax")(state), state
