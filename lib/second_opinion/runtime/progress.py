"""Progress reporting: a bar in a terminal or JupyterLab, or lines in a file that the command relays."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from tqdm import tqdm

# Libraries that draw bars would otherwise put this notice into a report.
warnings.filterwarnings("ignore", "IProgress not found")

RELAY_VARIABLE = "SECOND_OPINION_PROGRESS"  # names the file that the command reads lines from


def log_progress(message: str) -> None:
    """Print one line of progress. In a kernel that the command started, it bypasses the report."""
    if relay_path := os.environ.get(RELAY_VARIABLE):
        with Path(relay_path).open("a", encoding="utf-8") as file:
            print(message, file=file)
    else:
        print(message, file=sys.stdout, flush=True)


class _LineStream:
    """A stream that turns each redraw of a bar into a line."""

    def write(self, text: str) -> None:
        if text.strip():
            log_progress(text.strip())

    def flush(self) -> None:
        pass


class _TransientNotebookBar(tqdm):
    """A bar for JupyterLab, which cannot erase printed text. Open bars share one display, which the last one clears."""

    _lines: ClassVar[dict[int, str]] = {}
    _output: ClassVar[Any] = None

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if not self.disable:
            self._lines[id(self)] = str(self)
            self._redraw()

    def close(self) -> None:
        super().close()
        if self._lines.pop(id(self), None) is not None:
            self._redraw()

    @classmethod
    def _redraw(cls) -> None:
        from IPython.display import display

        content = {"text/plain": "\n".join(cls._lines.values())}
        if cls._output is None:
            cls._output = display(content, raw=True, display_id=True)
        else:
            cls._output.update(content, raw=True)
        if not cls._lines:
            cls._output = None


def _is_in_kernel() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def make_progress_bar(label: str, total: int | None, **options: Any) -> tqdm:
    """Return a `tqdm` context manager that is displayed after a delay, and cleared when it closes."""
    options = {"desc": label, "total": total, "leave": False, "delay": 2} | options
    if os.environ.get(RELAY_VARIABLE):
        bar_format = "{desc}: {n_fmt}/{total_fmt}, {remaining} left" if total else "{desc}: {n_fmt} so far"
        options |= {"mininterval": 20, "maxinterval": 60, "delay": 10, "position": 0}
        return tqdm(file=_LineStream(), bar_format=bar_format, **options)
    if _is_in_kernel():
        return _TransientNotebookBar(file=io.StringIO(), ascii=False, ncols=80, mininterval=0.5, **options)
    return tqdm(file=sys.stdout, **options)


@contextmanager
def redirect_native_stderr() -> Iterator[None]:
    """In a kernel, redirect native libraries' standard error from the cell's output to Jupyter's log.

    TensorFlow writes its start-up notices there at every log level. Python's warnings and tracebacks are unaffected.
    """
    try:
        log_descriptor = sys.stderr.fileno() if _is_in_kernel() else 2  # in a kernel, the original descriptor
    except (OSError, ValueError):  # the kernel does not capture descriptor 2
        log_descriptor = 2
    if log_descriptor == 2:
        yield
        return
    captured_descriptor = os.dup(2)
    os.dup2(log_descriptor, 2)
    try:
        yield
    finally:
        os.dup2(captured_descriptor, 2)
        os.close(captured_descriptor)
