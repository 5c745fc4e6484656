"""Build one notebook's report."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from second_opinion import paths
from second_opinion.cli import publishing
from second_opinion.cli.execute import Execution, Failure
from second_opinion.cli.plan import Plan
from second_opinion.errors import UserError
from second_opinion.runtime import progress
from second_opinion.storage import outputs
from second_opinion.storage.manifest import Manifest, lock_directory


class Job:
    """Executes one notebook and writes its report. It communicates with the kernel through `scratch_directory`."""

    def __init__(self, plan: Plan, notebook_path: Path, scratch_directory: Path) -> None:
        self.plan, self.name = plan, notebook_path.stem
        self.failure: Failure | None = None
        self.elapsed_seconds = 0.0
        self.peak_memory = 0  # the kernel's, in bytes
        self._progress_path, self._printed_line_count = scratch_directory / f"{self.name}.progress", 0
        self._progress_path.touch()
        self._core_count_path, self._core_count = scratch_directory / f"{self.name}.cores", 0
        self.set_core_count(1)
        config = replace(
            plan.config,
            event_log_path=str(scratch_directory / f"{self.name}.jsonl"),
            core_count_path=str(self._core_count_path),
        )
        self.event_log = config.event_log
        environment = config.to_environment() | {
            progress.RELAY_VARIABLE: str(self._progress_path),
            paths.HOME_VARIABLE: str(paths.ROOT),
            paths.DATA_VARIABLE: str(plan.data_directory),
            paths.STORE_VARIABLE: str(paths.get_store_directory().resolve()),
        }
        self.execution = Execution(notebook_path, plan.get_parameters(notebook_path), environment, scratch_directory)

    def set_core_count(self, core_count: int) -> None:
        """Set the number of workers that the kernel's next step may use."""
        if core_count != self._core_count:
            paths.write_files_atomically({self._core_count_path: str(core_count)})
            self._core_count = core_count

    def run(self) -> None:
        """Execute the notebook and write its report. An error sets `failure`, so that other jobs continue."""
        start_time = time.perf_counter()
        try:
            notebook = self.execution.run()
            self.failure = self.execution.failure
            if not self.failure and not self.plan.config.published_only:
                self._write_report(notebook)
        except (UserError, OSError) as error:
            self.failure = Failure(str(error), is_user_error=True)
        except Exception as error:
            self.failure = Failure(f"{type(error).__name__}: {error}")
        self.elapsed_seconds = time.perf_counter() - start_time
        self.peak_memory = max([self.peak_memory, *(event["peak_memory"] for event in self.event_log.read("report"))])
        status = "FAILED" if self.failure else "done"
        print(f"[{self.name}] {status} after {format_duration(self.elapsed_seconds)}", flush=True)

    def _write_report(self, notebook: Any) -> None:
        from second_opinion.cli.export import export_notebook, redact_local_paths  # slow, and unused by --check

        plan = self.plan
        if plan.config.for_publication:
            redact_local_paths(notebook, plan.data_directory)
        page = export_notebook(notebook, not plan.is_standalone)
        if plan.config.publish:
            publishing.publish_records(self.name, self.event_log.read("step", "reading"))
        outputs.write_report(plan.output_directory, self.name, page, self.event_log.read(), plan.input_paths)

    def poll_kernel(self) -> None:
        """Print the kernel's new progress lines, and sample its memory use."""
        lines = self._progress_path.read_text("utf-8", "replace").split("\n")[:-1]
        for line in lines[self._printed_line_count :]:
            print(f"[{self.name}] {line}", flush=True)
        self._printed_line_count = len(lines)
        if pid := self.execution.pid:
            with suppress(psutil.Error):
                self.peak_memory = max(self.peak_memory, psutil.Process(pid).memory_info().rss)

    def save_failed_run(self) -> Path:
        """Copy the failed notebook and the kernel's log to the store's `failed/`, and return the copy's path.

        The copy does not exist if the failure occurred outside the notebook.
        """
        directory, notebook_path = paths.make_store_subdirectory("failed"), self.execution.failed_notebook_path
        contents = {path.name: path.read_bytes() for path in (notebook_path, self.execution.log_path) if path.exists()}
        owners = dict.fromkeys(contents, self.name)
        with lock_directory(directory):
            manifest = Manifest(directory)
            manifest.verify_files(owners, self.plan.input_paths)
            manifest.write_files(contents, owners)
        return directory / notebook_path.name


def format_duration(seconds: float) -> str:
    """Format a duration as "42 s" or "2 min 05 s"."""
    minutes, remainder = divmod(round(seconds), 60)
    return f"{minutes} min {remainder:02} s" if minutes else f"{remainder} s"
