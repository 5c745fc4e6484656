"""The finished trials of a running step, stored on disk so that a killed search can resume."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from second_opinion.runtime import progress


class Journal(dict[str, Any]):
    """A dictionary that appends each entry to `path` with a CRC-32, and loads the valid entries already there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_bytes().split(b"\n")[1:] if path.exists() else []
        entries = [json.loads(line[8:]) for line in lines if line[:8] == b"%08x" % zlib.crc32(line[8:]) and line[8:]]
        super().__init__(entries)
        if len(entries) < len(lines):
            progress.log_progress(f"{path} has damaged entries, which are computed again")
        if entries:
            progress.log_progress(f"resuming after {len(self)} finished trials")

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        entry = json.dumps([key, value]).encode()
        with self.path.open("ab") as file:
            file.write(b"\n%08x%b" % (zlib.crc32(entry), entry))


current: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def open_journal(path: Path) -> Iterator[None]:
    """Set `current` to the journal at `path`, and delete the file if the block succeeds."""
    token = current.set(Journal(path))
    try:
        yield
    finally:
        current.reset(token)
    path.unlink(missing_ok=True)
