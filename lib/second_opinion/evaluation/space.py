"""Search spaces. An optimizer moves in the cube [-1, 1]^d, and each axis decodes to one setting.

The origin is the middle of every range, because GWO and SOA drift towards the origin.
"""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

TAIL_PROBABILITY = 1e-3  # optimizers often end on a bound, where a quantile can be infinite


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, to four significant digits. With `log`, each decade has equal width.

    Parameters
    ----------
    low : float
        The least value.
    high : float
        The greatest.
    log : bool, default=False
        Whether to search on a logarithmic scale.

    Examples
    --------
    >>> Real(0.01, 100, log=True).decode(0.5)
    1.0
    """

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError(f"{self} needs low < high, and low > 0 on a log scale.")

    def _interpolate(self, low: float, high: float, fraction: float) -> float:
        return float(low * (high / low) ** fraction if self.log else low + (high - low) * fraction)

    def decode(self, fraction: float) -> Any:
        """Map `fraction`, from 0 to 1, to a value."""
        return float(min(max(float(f"{self._interpolate(self.low, self.high, fraction):.4g}"), self.low), self.high))

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}{', log scale' if self.log else ''}"


@dataclass(frozen=True)
class Integer(Real):
    """An integer from `low` to `high`, both included."""

    def decode(self, fraction: float) -> Any:
        """Map `fraction`, from 0 to 1, to an integer."""
        return int(min(math.floor(self._interpolate(self.low, self.high + 1, fraction)), self.high))


@dataclass(frozen=True)
class Categorical:
    """One of `choices`. Neighbours in the list are neighbours in the search.

    Parameters
    ----------
    choices : sequence
        The values that the setting may take.
    """

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        if not len(self.choices):
            raise ValueError("Categorical needs at least one choice.")

    def decode(self, fraction: float) -> Any:
        """Map `fraction`, from 0 to 1, to one of `choices`."""
        return self.choices[min(int(fraction * len(self.choices)), len(self.choices) - 1)]

    def __str__(self) -> str:
        return str(self.choices) if isinstance(self.choices, range) else ", ".join(map(str, self.choices))


@dataclass(frozen=True)
class Distribution:
    """A frozen SciPy distribution, searched by quantile. `TAIL_PROBABILITY` is omitted at each end."""

    distribution: Any

    def __post_init__(self) -> None:
        # It is never sampled, so its generator's state must not reach a record's key.
        object.__setattr__(self, "distribution", deepcopy(self.distribution))
        self.distribution.random_state = 0

    def decode(self, fraction: float) -> Any:
        """Map `fraction`, from 0 to 1, to a value."""
        value = self.distribution.ppf(TAIL_PROBABILITY + fraction * (1 - 2 * TAIL_PROBABILITY))
        return int(value) if hasattr(self.distribution, "pmf") else float(value)

    def __str__(self) -> str:
        return f"{self.decode(0):g} to {self.decode(1):g}, by quantile"


Axis = Real | Categorical | Distribution
Space = Mapping[str, Any]  # each value is an `Axis`, or something that `make_axes` converts to one


def make_axes(space: Space) -> dict[str, Axis]:
    """Convert each sequence in `space` to a `Categorical`, and each SciPy distribution to a `Distribution`."""
    axes: dict[str, Axis] = {}
    for name, value in space.items():
        if isinstance(value, Axis):
            axes[name] = value
        elif hasattr(value, "ppf"):
            axes[name] = Distribution(value)
        elif isinstance(value, np.ndarray) and value.ndim == 1:
            axes[name] = Categorical(value.tolist())
        elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
            axes[name] = Categorical(value)
        else:
            raise TypeError(
                f"space[{name!r}] must be a Real, an Integer, a Categorical, a sequence or a SciPy distribution; "
                f"got {type(value).__name__}."
            )
    return axes


def identify_candidate(space: Space, point: Sequence[float]) -> dict[str, Any]:
    """Return a process-independent identifier that is equal for equal candidates."""
    index_axes = {
        name: Categorical(range(len(axis.choices))) if isinstance(axis, Categorical) else axis
        for name, axis in make_axes(space).items()
    }
    return decode_point(index_axes, point)


def decode_point(space: Space, point: Sequence[float]) -> dict[str, Any]:
    """Map a point of the cube [-1, 1]^d to the parameters of `space`."""
    return {name: axis.decode((x + 1) / 2) for (name, axis), x in zip(make_axes(space).items(), point, strict=True)}
