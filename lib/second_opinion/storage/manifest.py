"""Write to an output directory without replacing an input, a foreign file or an edited one.

A hidden manifest in the directory holds the SHA-256 of each file that was written there, and the report that owns it.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from second_opinion import paths
from second_opinion.errors import UserError

MANIFEST_NAME = ".second-opinion.json"


@dataclass(frozen=True)
class _Entry:
    owner: str | None  # None for a file that all reports share
    sha256: list[str]  # during a write, both the old digest and the new one


def lock_directory(directory: Path) -> FileLock:
    """Return the lock on `directory`. It is a temporary file, as the checkout and the store may be read-only."""
    name = hashlib.sha256(f"{Path.home()} {directory.resolve()}".encode(errors="replace")).hexdigest()[:20]
    return FileLock(Path(tempfile.gettempdir(), f"second-opinion-{name}.lock"))


class Manifest:
    """The files that were written to `directory`. Create and use it while holding `lock_directory(directory)`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.path = directory, directory / MANIFEST_NAME
        self._entries: dict[str, _Entry] = {}
        self._is_damaged = False
        if self.path.is_file():
            try:
                entries = json.loads(self.path.read_bytes())["files"].items()
                self._entries = {name: _Entry(entry["owner"], list(entry["sha256"])) for name, entry in entries}
            except (ValueError, KeyError, TypeError, AttributeError):
                self._is_damaged = True

    def verify_files(self, owners: Mapping[str, str | None], input_paths: Iterable[Path] = ()) -> None:
        """Raise `UserError` unless each file named in `owners` is absent, or is its owner's unmodified output."""
        input_paths = list(input_paths)
        conflicts = [
            f"{self.directory / name} {conflict}."
            for name in sorted([*owners, MANIFEST_NAME])
            if (conflict := self._find_conflict(name, owners.get(name), input_paths))
        ]
        if conflicts:
            pronoun = "it" if len(conflicts) == 1 else "them"
            remedy = f"Nothing was overwritten. Move or delete {pronoun}, or choose another output directory."
            raise UserError((" " if len(conflicts) == 1 else "\n").join([*conflicts, remedy]))

    def _find_conflict(self, name: str, owner: str | None, input_paths: list[Path]) -> str | None:
        target = self.directory / name
        if not os.path.lexists(target):
            return None
        if any(paths.is_same_file(target, input_path) for input_path in input_paths):
            return "is both an input and an output of this run"
        if target.is_symlink():
            return "is a symbolic link"
        if not target.is_file():
            return "is not a regular file"
        if name == MANIFEST_NAME:
            return None
        if self._is_damaged:
            return f"cannot be verified, because the manifest {MANIFEST_NAME} is damaged"
        if (entry := self._entries.get(name)) is None:
            return f"is not from an earlier run that {MANIFEST_NAME} lists"
        if _compute_digest(target.read_bytes()) not in entry.sha256:
            return "has been edited since it was written"
        if entry.owner != owner:
            return f"was written by {entry.owner or 'another report'}"
        return None

    def write_files(self, contents: Mapping[str, bytes], owners: Mapping[str, str | None]) -> None:
        """Replace files that `verify_files` has accepted, and list them in the manifest.

        The manifest is replaced first, with both the old and the new digests, so it is valid after a kill at any point.
        """
        final_entries, interim_entries = dict(self._entries), dict(self._entries)
        for name, content in contents.items():
            digest, old_digests = _compute_digest(content), self._entries[name].sha256 if name in self._entries else []
            final_entries[name] = _Entry(owners[name], [digest])
            interim_entries[name] = _Entry(owners[name], sorted({digest, *old_digests}))
        files = {self.directory / name: content for name, content in contents.items()}
        paths.write_files_atomically({self.path: _serialize_entries(interim_entries)} | files)
        self._entries, self._is_damaged = final_entries, False
        if final_entries != interim_entries:
            with suppress(OSError):  # the interim manifest remains valid
                paths.write_files_atomically({self.path: _serialize_entries(final_entries)})


def _compute_digest(content: bytes) -> str:
    """Hash `content` with LF line endings, since git may check out `reports/` with CRLF."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _serialize_entries(entries: Mapping[str, _Entry]) -> bytes:
    files = {name: asdict(entry) for name, entry in sorted(entries.items())}
    return (json.dumps({"files": files}, indent=1) + "\n").encode()
