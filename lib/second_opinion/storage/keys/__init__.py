"""Keys: a computation's settings and reachable source code, as hashable plain data."""

from second_opinion.storage.keys.recipes import (
    USERS_CODE,
    describe_differences,
    hash_arrays,
    hash_json,
    make_key,
    make_process_key,
    make_recipe,
)
from second_opinion.storage.keys.source import UnkeyableError, refuse_edited_source

__all__ = [
    "USERS_CODE",
    "UnkeyableError",
    "describe_differences",
    "hash_arrays",
    "hash_json",
    "make_key",
    "make_process_key",
    "make_recipe",
    "refuse_edited_source",
]
