"""The CNN-GRU fusion network of egso_hdlm (section 2.2)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from second_opinion.models.network import Network


@dataclass(eq=False, repr=False, kw_only=True)
class CNNGRU(Network):
    """Parallel branches read a row as a sequence of its columns: convolution, GRU, max pooling (eq. 2-12).

    Parameters
    ----------
    widths : tuple of int, default=(2, 3, 5)
        One branch for each filter width.
    filters, units : int, default=16
        Convolution filters and GRU units per branch.
    embedding : int, default=8
        The length of the learned vector that stands for each column.
    dropout : float, default=0.5
        The share of the fused features that is dropped in training.
    batch_size : int, default=5
        Samples in each step of training. The other settings of training are those of `Network`.
    """

    widths: tuple[int, ...] = (2, 3, 5)
    filters: int = 16
    units: int = 16
    embedding: int = 8
    dropout: float = 0.5
    batch_size: int = 5

    xla: ClassVar[bool] = True

    def build(self, inputs: Any, n_classes: int) -> tuple[Any, Any]:
        """Build the network's layers."""
        from second_opinion.models.convolutions import WindowConv1D
        from second_opinion.models.layers import ColumnEmbedding
        from second_opinion.models.recurrence import ParallelGRU
        from second_opinion.runtime.backend import keras

        layers = keras.layers
        sequence = ColumnEmbedding(self.embedding, name="Column_embedding")(inputs)
        branches = []
        for i, width in enumerate(self.widths, start=1):
            name = f"Conv1D_{i}_of_width_{width}"
            branches.append(WindowConv1D(self.filters, width, padding="same", activation="relu", name=name)(sequence))
        states = ParallelGRU(self.units, name="One_GRU_per_branch")(branches)
        fused = layers.GlobalMaxPooling1D(name="Max_pooling_and_fusion")(states)
        x = layers.Dropout(self.dropout, name="Dropout")(fused)
        return layers.Dense(n_classes, activation="softmax", name="Softmax")(x), fused
