"""The parameters of reading."""

from collections.abc import Sequence
from dataclasses import dataclass

from second_opinion.own.role_inference import NONE


@dataclass(frozen=True)
class ReadOptions:
    """The parameters of `read`. `has_inputs` is False for a table of predictions, on which nothing is trained."""

    label: str | None = None
    group: str | None = None
    split: str | None = None
    positive: str | None = None
    keep: str | Sequence[str] | None = None
    drop: str | Sequence[str] | None = None
    kinds: str | None = None
    has_inputs: bool = True

    @property
    def split_column(self) -> str | None:
        """The column that `split` names, if any."""
        return None if self.split == NONE else self.split
