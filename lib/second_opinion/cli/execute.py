"""Execute one notebook with papermill, in a kernel of the command's interpreter, and locate the cell that failed."""

import logging
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
import papermill
import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from papermill.translators import PythonTranslator, papermill_translators

logging.getLogger("papermill").setLevel(logging.CRITICAL)  # `Execution.failure` reports failures
_KERNEL_ARGUMENTS = (
    "-P",  # modules in the notebook's directory must not shadow the kernel's libraries
    *("-m", "ipykernel_launcher", "-f", "{connection_file}"),
    "--IPKernelApp.capture_fd_output=False",  # sends TensorFlow's start-up notices to the log, not to the report
    "--IPKernelApp.exec_lines=__import__('sys').path.append('')",  # the notebook's code may import those modules
    "--HistoryManager.enabled=False",
)
_EXPECTED_ERROR_TAG = "raises-exception"
_ERROR_BANNER_TAG = "papermill-error-cell-tag"


class _LiteralSource(str):
    """The `repr` of a container. papermill would inject a tuple or a set as a string, and a dict's keys as strings."""


class _Translator(PythonTranslator):
    @classmethod
    def translate(cls, value: Any) -> str:
        return str(value) if isinstance(value, _LiteralSource) else str(super().translate(value))


papermill_translators.register("python3", _Translator)


@dataclass(frozen=True)
class Failure:
    """Why a report was not built. A user error, such as bad input, needs no copy of the notebook for debugging."""

    message: str
    is_user_error: bool = False


@dataclass
class Execution:
    """One run of a notebook, whose source file is not modified. The kernel starts in the notebook's directory."""

    notebook_path: Path
    parameters: dict[str, Any]
    environment: dict[str, str]  # added to the kernel's environment
    scratch_directory: Path
    pid: int | None = field(default=None, init=False)  # set while the kernel runs
    failure: Failure | None = field(default=None, init=False)

    @property
    def failed_notebook_path(self) -> Path:
        """Where the executed notebook is written after a failure that is not a user error."""
        return self.scratch_directory / self.notebook_path.name

    @property
    def log_path(self) -> Path:
        """The file that receives the kernel's standard output and error."""
        return self.failed_notebook_path.with_suffix(".log")

    def run(self) -> Any:
        """Execute the notebook in a new kernel, set `failure`, and return the notebook with its outputs."""
        kernel_died, started_notebooks = False, []
        parameters = {
            name: _LiteralSource(repr(value)) if isinstance(value, list | tuple | set | dict) else value
            for name, value in self.parameters.items()
        }
        try:
            notebook = papermill.execute_notebook(
                nbformat.read(self.notebook_path, as_version=4),
                None,
                parameters,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                request_save_on_cell_execute=False,
                autosave_cell_every=0,
                start_timeout=300,
                kernel_manager_class=self._make_kernel_manager_class(),
                on_notebook_start=lambda notebook: started_notebooks.append(notebook),
            )
        except (papermill.PapermillExecutionError, DeadKernelError) as error:
            notebook, kernel_died = started_notebooks[0], isinstance(error, DeadKernelError)
        finally:
            self.pid = None
        if any(_has_tag(cell, _EXPECTED_ERROR_TAG) for cell in notebook.cells):
            # papermill runs past an expected error, but then raises and inserts its banner all the same.
            notebook.cells = [cell for cell in notebook.cells if not _has_tag(cell, _ERROR_BANNER_TAG)]
        self.failure = find_first_failure(notebook, kernel_died)
        if self.failure and not self.failure.is_user_error:
            nbformat.write(notebook, self.failed_notebook_path)
        return notebook

    def kill_kernel(self) -> None:
        """Kill the kernel and its descendant processes."""
        pid = self.pid  # read once, since the thread in `run` may clear it
        if not pid:
            return
        with suppress(psutil.Error):
            kernel = psutil.Process(pid)
            for process in [kernel, *kernel.children(recursive=True)]:
                process.kill()

    def _make_kernel_manager_class(self) -> type:
        execution = self

        class CurrentInterpreterKernelManager(AsyncKernelManager):
            @property
            def kernel_spec(self) -> KernelSpec:
                return KernelSpec(argv=[sys.executable, *_KERNEL_ARGUMENTS], language="python")

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                options |= {"env": os.environ | execution.environment, "cwd": str(execution.notebook_path.parent)}
                with execution.log_path.open("wb") as log_file:
                    await super().start_kernel(**options, stdout=log_file, stderr=log_file)
                execution.pid = self.provisioner.pid  # type: ignore[union-attr]

        return CurrentInterpreterKernelManager


def _has_tag(cell: Any, *tags: str) -> bool:
    return any(tag in tags for tag in cell.metadata.get("tags", ()))


def find_first_failure(notebook: Any, kernel_died: bool) -> Failure | None:
    """Describe the first cell that raised unexpectedly, exited or lost its kernel. Source cells count from 1."""
    source_cells = [cell for cell in notebook.cells if not _has_tag(cell, "injected-parameters", _ERROR_BANNER_TAG)]
    location = "starting"
    for cell_number, cell in enumerate(source_cells, start=1):
        if cell.cell_type != "code" or not cell.source.strip() or not cell.metadata.papermill.get("start_time"):
            continue
        location = f"cell {cell_number} ({cell.source.strip().splitlines()[0][:70]})"
        for output in cell.outputs:
            if output.output_type == "error" and not _has_tag(cell, _EXPECTED_ERROR_TAG):
                return _describe_error(output, location)
        if cell.metadata.papermill.get("exception"):
            return Failure(f"{location} failed.")
    if kernel_died:
        return Failure(f"the kernel died in {location}. It may have exited, or run out of memory.")
    return None


def _describe_error(output: Any, location: str) -> Failure:
    if output.ename == "SystemExit":
        return Failure(f"{location} exited before the notebook's end.")
    message = re.sub(r"\x1b\[[\d;]*m", "", output.evalue)
    if output.traceback == [output.evalue]:  # `UserError` and its subclasses render their message as the traceback
        return Failure(message, is_user_error=True)
    return Failure(f"{location}: {output.ename}: {message}")
