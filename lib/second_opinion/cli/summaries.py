"""The summaries that the command prints after its jobs have run."""

import sys

from second_opinion.cli import publishing
from second_opinion.cli.job import Job, format_duration
from second_opinion.errors import UserError
from second_opinion.runtime.event_log import Event


def print_build_summary(jobs: list[Job]) -> None:
    """Print each job's time and memory, and the drift of new results from the published ones."""
    if verdicts := [event["text"] for job in jobs for event in job.event_log.read("verdicts")]:
        print("", *verdicts, sep="\n")  # an audit has no steps to list
        return
    name_width = max(14, *(len(job.name) for job in jobs))
    print(f"\n{'notebook':<{name_width}}{'time':>12}{'peak memory':>14}{'computed':>10}{'from records':>14}")
    for job in jobs:
        is_computed = [event["computed"] for event in job.event_log.read("step")]
        duration, memory = format_duration(job.elapsed_seconds), f"{job.peak_memory / 1e9:.1f} GB"
        print(f"{job.name:<{name_width}}{duration:>12}{memory:>14}{sum(is_computed):>10}{is_computed.count(False):>14}")
    if drifts := [_format_drift(job.name, event) for job in jobs for event in job.event_log.read("drift")]:
        print("\nHeld-out accuracy, published -> new:", *drifts, sep="\n  ")


def _list_used_records(job: Job) -> set[str]:
    return {event["name"] for event in job.event_log.read("step", "reading")}


def print_check_summary(jobs: list[Job]) -> int:
    """Print the published records that are out of date or unused. Return 1 if there is one, or if a job failed."""
    problems = []
    for job in jobs:
        for event in job.event_log.read("outdated"):
            problems.append(f"{job.name}/{event['name']}: {'; '.join(event['reasons'])}")
        if not job.failure:
            unused_names = publishing.list_published_records(job.name) - _list_used_records(job)
            problems += [f"{job.name}/{name}: no step uses it" for name in sorted(unused_names)]
    exit_code = print_failures(jobs)
    if problems:
        print("Out of date:", *dict.fromkeys(problems), sep="\n  ")
    elif not exit_code:
        print(f"All {sum(len(_list_used_records(job)) for job in jobs)} published records are current.")
    return 1 if problems else exit_code


def print_verification_summary(jobs: list[Job]) -> int:
    """Print how the refitted headline models differ from the published ones. Return 1 only if a job failed."""
    refits = [(job.name, event) for job in jobs for event in job.event_log.read("verified")]
    print("\nHeld-out accuracy, published -> refitted:")
    for report_name, event in refits:
        print(f"  {_format_drift(report_name, event)}, in {format_duration(event['cpu_seconds'])} of CPU time")
        if not event["same_data"]:
            print("    Your copy of this dataset is not the one behind the published record, so expect differences.")
    changed_count, shared_count = (sum(event[key] for _, event in refits) for key in ("changed", "shared"))
    print(f"{changed_count:,} of {shared_count:,} predictions differ, in {len(refits)} headline models.")
    if any(job.event_log.read("outdated") for job in jobs):
        print("The code or the data has changed since some records were published. --check lists those records.")
    return print_failures(jobs)


def _format_drift(report_name: str, event: Event) -> str:
    difference = f"{event['changed']} of {event['shared']} shared predictions differ"
    return f"{report_name}/{event['name']}: {event['published']:.4f} -> {event['now']:.4f}, {difference}"


def print_failures(jobs: list[Job]) -> int:
    """Print each failure, and save the run of each that is not a user error. Return 1 if any job failed."""
    for job in jobs:
        if job.failure:
            print(f"\n{job.name} failed: {job.failure.message}", file=sys.stderr)
            if not job.failure.is_user_error:
                try:
                    print(f"The run is kept as {job.save_failed_run()}", file=sys.stderr)
                except (UserError, OSError) as error:
                    print(f"The run is not kept: {error}", file=sys.stderr)
    return int(any(job.failure for job in jobs))
