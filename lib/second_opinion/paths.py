"""The project's directories, in a checkout or an installed wheel, and atomic file writes."""

import os
import platform
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from second_opinion.errors import UserError

HOME_VARIABLE = "SECOND_OPINION_HOME"  # passes the command's working directory to a kernel
DATA_VARIABLE = "SECOND_OPINION_DATA"
STORE_VARIABLE = "SECOND_OPINION_STORE"

_PACKAGE = Path(__file__).resolve().parent
INSTALLED = (_PACKAGE / "bundled").is_dir()
_SOURCE = _PACKAGE / "bundled" if INSTALLED else _PACKAGE.parents[1]
NOTEBOOKS = _SOURCE / "notebooks"
CLAIMS = _SOURCE / "data" / "claims"
PUBLISHED = _SOURCE / "data" / "results"
PINS = _SOURCE / "requirements.txt"

ROOT = Path(os.environ.get(HOME_VARIABLE) or Path.cwd()).resolve() if INSTALLED else _SOURCE
REPORTS = ROOT / "reports"
RUNS = ROOT / "runs"

_HOST_ID = f"{crc32(platform.node().encode(errors='replace')):08x}"
# Release 0.3.0 wrote no host and process id.
_DRAFT_NAME = re.compile(r"\.(?P<target>.+)\.(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{16}\.draft")
_MAX_DRAFT_AGE = 24 * 3600  # seconds; a draft exists for the duration of one write


def get_data_directory() -> Path:
    """Return the parent of the datasets' directories: `SECOND_OPINION_DATA`, or else `data/raw`."""
    return Path(os.environ.get(DATA_VARIABLE) or ROOT / "data" / "raw")


def get_store_directory() -> Path:
    """Return the directory of new records and cached features.

    It is `SECOND_OPINION_STORE`, or else `.store`, or the user's cache directory if the checkout is read-only.
    """
    if configured_path := os.environ.get(STORE_VARIABLE):
        return Path(configured_path)
    default_directory = ROOT / ".store"
    if os.access(default_directory if default_directory.exists() else ROOT, os.W_OK):
        return default_directory
    from platformdirs import user_cache_path

    return user_cache_path("second-opinion")


def make_store_subdirectory(name: str) -> Path:
    """Create a subdirectory of the store as `make_untracked_directory` does, and return it."""
    return make_untracked_directory(get_store_directory() / name)


def make_untracked_directory(directory: Path) -> Path:
    """Create `directory` if it is missing, add a `.gitignore` for all its contents, and return it."""
    directory.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(directory / ".gitignore"):
        write_files_atomically({directory / ".gitignore": "*\n"})
    return directory


def verify_untracked_directory(directory: Path) -> None:
    """Raise `UserError` if the project's repository would track files in `directory`, which is for a user's data."""
    directory = directory.resolve()
    if INSTALLED or not directory.is_relative_to(ROOT) or directory.is_relative_to(RUNS):
        return
    is_new = directory.parent == ROOT and not directory.exists()  # a new directory gets a .gitignore
    if not is_new and (directory == ROOT or not (directory / ".gitignore").exists()):
        raise UserError(f"{directory} is among the project's tracked files. Choose a path in {RUNS} or outside {ROOT}.")


def is_same_file(first: Path, second: Path) -> bool:
    """Return whether two paths lead to one existing file or directory, through any symbolic or hard links."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def is_in_reports(directory: Path) -> bool:
    """Return whether `directory` is `reports/` or a subdirectory of it. It need not exist."""
    directory, reports = directory.resolve(), REPORTS.resolve()
    return any(path == reports or is_same_file(path, reports) for path in (directory, *directory.parents))


def make_draft_path(target: Path) -> Path:
    """Return a unique hidden path beside `target`, whose name identifies this host and process."""
    return target.with_name(f".{target.name}.{_HOST_ID}-{os.getpid()}-{os.urandom(8).hex()}.draft")


def find_stale_drafts(directory: Path) -> dict[Path, Path]:
    """Map each draft in `directory` to its target, if its process has ended or it is older than `_MAX_DRAFT_AGE`."""
    import psutil  # --help does not need it

    targets = {}
    for draft in directory.glob(".*.draft"):
        if match := _DRAFT_NAME.fullmatch(draft.name):
            with suppress(OSError):  # its process may have renamed it
                has_ended = match["host"] == _HOST_ID and not psutil.pid_exists(int(match["pid"]))
                if has_ended or time.time() - draft.lstat().st_mtime > _MAX_DRAFT_AGE:
                    targets[draft] = directory / match["target"]
    return targets


def write_files_atomically(files: Mapping[Path, str | bytes]) -> None:
    """Write a draft of every file, then rename the drafts in order, so that a failed write replaces no file.

    Stale drafts in the same directories are removed first.
    """
    for directory in {path.parent for path in files}:
        for stale_draft in find_stale_drafts(directory):
            with suppress(OSError):
                stale_draft.unlink()
    drafts = {path: make_draft_path(path) for path in files}
    try:
        for path, content in files.items():
            try:
                drafts[path].write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from error
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
