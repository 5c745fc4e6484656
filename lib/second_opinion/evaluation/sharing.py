"""Fit once per fold the steps of a pipeline that a search's trials leave unchanged."""

import uuid
import weakref
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from second_opinion.storage import cache
from second_opinion.storage.keys import make_process_key

_array_keys: dict[int, str] = {}  # by `id`, the key of each cached array, which spares hashing it again


class SharedSteps:
    """A `Pipeline`'s `memory` for one search. It also caches each step's output on the validation rows."""

    def __init__(self) -> None:
        self.search_id = uuid.uuid4().hex

    def cache(self, fit_step: Callable[..., tuple[Any, ...]], ignore: Any = None) -> Callable[..., tuple[Any, ...]]:
        """Wrap the function with which a pipeline fits a step. `Pipeline` calls this."""

        def fit_cached(step: Any, X: Any, y: Any, *arguments: Any, **options: Any) -> tuple[Any, ...]:
            key = make_process_key(self.search_id, step, _get_array_key(X), y, options.get("params"))
            output, *labels, fitted = cache.get_or_compute(
                (self.search_id, key),
                lambda: fit_step(step, _make_writable(X), y, *arguments, **options),
                lambda result: _estimate_bytes(result[0]),
            )
            is_sampler = hasattr(fitted, "fit_resample")
            return (
                _make_read_only(output, key),
                *labels,
                fitted if is_sampler else _SharedStep(fitted, self.search_id, key),
            )

        return fit_cached

    def clear_cache(self) -> None:
        """Remove the search's entries from this process's cache."""
        cache.clear(self.search_id)


class _SharedStep:
    """A proxy for a fitted step that caches the results of `transform`."""

    def __init__(self, step: Any, search_id: str, key: str | None) -> None:
        self._step, self._search_id, self._key = step, search_id, key

    def transform(self, X: Any, **params: Any) -> Any:
        key = self._key and make_process_key(self._key, _get_array_key(X), params)
        output = cache.get_or_compute(
            (self._search_id, key), lambda: self._step.transform(_make_writable(X), **params), _estimate_bytes
        )
        return _make_read_only(output, key)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_step"), name)


def _get_array_key(X: Any) -> Any:
    return _array_keys.get(id(X), X)


def _estimate_bytes(X: Any) -> int:
    return int(getattr(X, "nbytes", None) or 8 * getattr(X, "size", 1000))


def _make_read_only(X: Any, key: str | None) -> Any:
    """Return a cached output in a form that later steps cannot modify."""
    if not isinstance(X, np.ndarray) or key is None:
        return deepcopy(X)
    view = X.view()
    view.flags.writeable = False
    _array_keys[id(view)] = key
    weakref.finalize(view, _array_keys.pop, id(view))
    return view


def _make_writable(X: Any) -> Any:
    """Copy a cached array, since a step may modify its input in place."""
    return X.copy(order="K") if id(X) in _array_keys else X
