"""Run a plan's notebooks concurrently, and then the index."""

import math
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from second_opinion import paths
from second_opinion.cli import publishing, summaries
from second_opinion.cli.job import Job, format_duration
from second_opinion.cli.plan import Plan
from second_opinion.storage.outputs import INDEX

_OPTIMIZERS = "optimizers"  # this notebook reads the papers' results, so it runs after them


def run_plan(plan: Plan) -> int:
    """Run a plan, print its summary, and return the exit code."""
    start_time, config = time.perf_counter(), plan.config
    if plan.is_standalone and not plan.output_directory.exists():
        paths.make_untracked_directory(plan.output_directory)
    elif not config.published_only:
        plan.output_directory.mkdir(parents=True, exist_ok=True)
        publishing.recover_published_records()
    with tempfile.TemporaryDirectory(prefix="second-opinion-") as scratch_directory:
        notebook_paths = sort_by_cost([path for path in plan.notebooks if path.stem != INDEX])
        jobs = [Job(plan, path, Path(scratch_directory)) for path in notebook_paths]
        if config.published_only:
            _run_concurrently(jobs, config.core_count)
            return summaries.print_check_summary(jobs) if config.check else summaries.print_verification_summary(jobs)
        _run_concurrently([job for job in jobs if job.name != _OPTIMIZERS], config.core_count)
        _run_concurrently([job for job in jobs if job.name == _OPTIMIZERS], config.core_count)
        if config.publish:
            publishing.remove_orphaned_records()
        if not plan.is_standalone:
            jobs.append(Job(plan, paths.NOTEBOOKS / f"{INDEX}.ipynb", Path(scratch_directory)))
            _run_concurrently(jobs[-1:], 1)
        if not jobs[-1].failure:
            summaries.print_build_summary(jobs)
            duration = format_duration(time.perf_counter() - start_time)
            print(f"\n{plan.output_directory / jobs[-1].name}.html, in {duration}")
        events = [event for job in jobs for event in job.event_log.read("verdicts")]
        statuses = [status for event in events for status in event.get("statuses", ())]
        return summaries.print_failures(jobs) or plan.get_exit_code(statuses)


def sort_by_cost(notebook_paths: list[Path]) -> list[Path]:
    """Sort notebooks by the CPU time of their published records, longest first, so that the cores finish together.

    A notebook with no published record must compute every step, and comes first. The optimizers' comes last.
    """
    if len(notebook_paths) < 2:
        return notebook_paths
    return sorted(
        notebook_paths,
        key=lambda path: (path.stem == _OPTIMIZERS, -(publishing.sum_cpu_seconds(path.stem) or math.inf)),
    )


def _run_concurrently(jobs: list[Job], core_count: int) -> None:
    """Run one job per core. Once fewer jobs than cores remain, they divide the cores among their trials."""
    with ThreadPoolExecutor(core_count) as pool:
        pending_futures = {pool.submit(job.run) for job in jobs}
        try:
            while pending_futures:
                for job in jobs:
                    job.set_core_count(max(1, core_count // len(pending_futures)))
                pending_futures = wait(pending_futures, timeout=0.25).not_done
                for job in jobs:
                    job.poll_kernel()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(future.done() for future in pending_futures):
                for job in jobs:
                    job.execution.kill_kernel()
                time.sleep(0.1)
            raise
