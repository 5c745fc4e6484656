"""The cache. Its keys come from `storage.keys`, so an entry is never served to other code, settings or data.

Compiled models, fitted steps, filtered images and samples are cached in memory. Features, which are small and take
minutes to compute, are cached on disk. Both tiers are bounded, and evict the least recently used entries.
"""

from second_opinion.storage.cache.disk import load_or_compute
from second_opinion.storage.cache.memory import clear, get, get_or_compute, put

__all__ = ["clear", "get", "get_or_compute", "load_or_compute", "put"]
