"""The cache's in-memory tier. A key is a tuple; one that contains None denotes a value that cannot be cached."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

MAX_BYTES = 2_000_000_000

T = TypeVar("T")
Key = tuple[Hashable, ...]

_entries: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
_total_bytes = 0
_lock = threading.Lock()


def get(key: Key) -> Any:
    """Return the value cached under `key`, or None."""
    with _lock:
        if key not in _entries:
            return None
        _entries.move_to_end(key)
        return _entries[key][0]


def put(key: Key, value: Any, size: int) -> None:
    """Cache a value of `size` bytes, unless `key` contains None or `size` exceeds half of `MAX_BYTES`."""
    global _total_bytes
    if None in key or size > MAX_BYTES / 2:
        return
    with _lock:
        _total_bytes += size - _entries.pop(key, (None, 0))[1]
        _entries[key] = value, size
        while _total_bytes > MAX_BYTES:
            _total_bytes -= _entries.popitem(last=False)[1][1]


def get_or_compute(key: Key, compute: Callable[[], T], get_size: Callable[[T], int]) -> T:
    """Return the value cached under `key`, computing it on a miss. It is shared, so callers must not mutate it."""
    value: T | None = get(key)
    if value is None:
        value = compute()
        put(key, value, get_size(value))
    return value


def clear(*key_prefix: Hashable) -> None:
    """Evict the entries whose keys start with `key_prefix`."""
    global _total_bytes
    with _lock:
        for key in [key for key in _entries if key[: len(key_prefix)] == key_prefix]:
            _total_bytes -= _entries.pop(key)[1]
