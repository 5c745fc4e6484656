"""The cache's on-disk tier: one SQLite file per computation and key, with a checksum on every entry."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from second_opinion import paths
from second_opinion.errors import UserError
from second_opinion.runtime import progress
from second_opinion.storage.keys import refuse_edited_source

MAX_BYTES = 20_000_000_000
COMMIT_BATCH_SIZE = 256  # entries; an interrupted run loses at most this many

Compute = Callable[[list[bytes]], Iterable[bytes]]


def load_or_compute(title: str, key: str | None, items: list[bytes], compute: Compute) -> list[bytes]:
    """Return the result for each input hash in `items`, computing those that are missing or corrupt.

    `compute` yields the results for a subset of `items`, in order. `title` labels the file and the progress bar.
    With `key=None`, every result is computed and none is stored.
    """
    if key is None:
        return list(compute(items))
    path = paths.make_store_subdirectory("features") / f"{title}-{key}.sqlite"
    try:
        try:
            results = _read_or_compute(path, title, items, compute)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 255 not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            progress.log_progress(f"the cache {path} is damaged, and is computed again")
            path.unlink(missing_ok=True)
            results = _read_or_compute(path, title, items, compute)
    except sqlite3.Error as error:
        raise UserError(f"The cache {path} cannot be used: {error}.") from error
    _evict_old_files(path)
    return [results[item] for item in items]


def _read_or_compute(path: Path, title: str, items: list[bytes], compute: Compute) -> dict[bytes, bytes]:
    with closing(sqlite3.connect(path, timeout=600)) as connection:
        connection.execute("PRAGMA page_size = 16384")
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (image BLOB PRIMARY KEY, crc INTEGER, vector BLOB)")
        results, corrupt_count = {}, 0
        for item in items:
            for crc, vector in connection.execute(
                "SELECT crc, vector FROM vectors WHERE image = ?", (item,)
            ).fetchall():
                if isinstance(vector, bytes) and crc == zlib.crc32(vector, zlib.crc32(item)):
                    results[item] = vector
                else:
                    corrupt_count += 1
        if corrupt_count:
            progress.log_progress(f"the cache {path} has {corrupt_count} damaged entries, which are computed again")
        if missing_items := [item for item in dict.fromkeys(items) if item not in results]:
            refuse_edited_source()
            pending_rows = []
            with progress.make_progress_bar(title, len(missing_items)) as bar:
                for item, vector in zip(missing_items, compute(missing_items), strict=True):
                    results[item] = vector
                    pending_rows.append((item, zlib.crc32(vector, zlib.crc32(item)), vector))
                    bar.update()
                    if len(pending_rows) == COMMIT_BATCH_SIZE or item == missing_items[-1]:
                        with connection:
                            connection.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", pending_rows)
                        pending_rows.clear()
    return results


def _evict_old_files(current_path: Path) -> None:
    with suppress(OSError):  # another run may be using or removing the same files
        current_path.touch()
        files = sorted(current_path.parent.glob("*.sqlite"), key=lambda file: file.stat().st_mtime)
        excess_bytes = sum(file.stat().st_size for file in files) - MAX_BYTES
        for file in files:
            if excess_bytes > 0 and file != current_path:
                excess_bytes -= file.stat().st_size
                file.unlink()
