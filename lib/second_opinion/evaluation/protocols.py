"""How samples are split into those a method may learn from and those it is scored on."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from second_opinion.errors import UserError


@dataclass(frozen=True)
class Published:
    """The papers' protocol: random splits of the samples, class by class.

    Parameters
    ----------
    test_sizes : tuple of float, default=(0.2,)
        One split for each: a share of every class, or a whole number of samples from every class.
        Smaller test sets lie inside larger ones, so one search can serve them all.
    runs : int, default=1
        How many times to draw the split afresh.
    reserve : float, default=0.0
        The share that stays in training in every run. Repeated runs need it, to leave the search
        some samples that no run is scored on.
    seed : int, default=0
        Seeds the draws.

    Examples
    --------
    >>> index = pd.DataFrame({"label": ["ill", "well"] * 50, "group": ""})
    >>> {name: int(test.sum()) for name, test in Published((0.2, 0.3)).test_sets(index).items()}
    {'80/20': 20, '70/30': 30}
    """

    test_sizes: tuple[float, ...] = (0.2,)
    runs: int = 1
    reserve: float = 0.0
    seed: int = 0

    name: ClassVar[str] = "published"

    def get_groups(self, index: pd.DataFrame) -> np.ndarray | None:
        """Return the groups that a split or a search's fold must not divide, or None."""
        return None

    def test_sets(self, index: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return each split's name and Boolean test mask."""
        groups = self.get_groups(index)
        units = np.arange(len(index)) if groups is None else pd.factorize(groups)[0]
        sizes = np.bincount(units)
        labels = pd.factorize(index["label"], sort=True)[0]
        unit_labels = pd.crosstab(units, labels).to_numpy().argmax(axis=1)
        rng = np.random.default_rng(self.seed)

        def take_units(order: np.ndarray, sample_count: float) -> np.ndarray:
            """Return the leading units whose total size is closest to `sample_count`."""
            return order[sizes[order].cumsum() - sizes[order] / 2 < sample_count]

        pools = []
        for label in np.unique(labels):
            order = rng.permutation(np.flatnonzero(unit_labels == label))
            total = sizes[order].sum()
            pools.append((order[len(take_units(order, self.reserve * total)) :], total))

        test_masks = {}
        for run in range(1, self.runs + 1):
            orders = [(rng.permutation(pool), total) for pool, total in pools]
            for size in self.test_sizes:
                test_units = [take_units(order, size * total if size < 1 else size) for order, total in orders]
                if not all(0 < len(taken) < len(order) for taken, (order, _) in zip(test_units, orders, strict=True)):
                    raise UserError(f"A class has too few samples or patients for a test size of {size}.")
                test_masks[self._format_run_name(size, run)] = np.isin(units, np.concatenate(test_units))
        return test_masks

    def _format_run_name(self, size: float, run: int) -> str:
        split = f"{100 - 100 * size:.3g}/{100 * size:.3g}" if size < 1 else f"{size} per class"
        if self.runs == 1:
            return split
        return f"run {run}" if len(self.test_sizes) == 1 else f"{split} run {run}"

    def make_search_mask(self, index: pd.DataFrame) -> np.ndarray:
        """Return the mask of samples that are in no test set, which a search may use."""
        return ~np.any(list(self.test_sets(index).values()), axis=0)


@dataclass(frozen=True)
class Grouped(Published):
    """The same splits, drawn by patient: all of a patient's samples fall on one side."""

    name: ClassVar[str] = "grouped"

    def get_groups(self, index: pd.DataFrame) -> np.ndarray | None:
        """Return each sample's patient."""
        if (index["group"] == "").any():
            raise UserError("The grouped protocol needs every sample's patient, and this dataset lacks them.")
        return index["group"].to_numpy(str)
