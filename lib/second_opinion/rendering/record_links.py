"""The records behind an exhibit, and the table of records that ends a report."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from second_opinion import paths
from second_opinion.evaluation import Experiment, Study
from second_opinion.evaluation.recorder import PUBLISHED, Step
from second_opinion.evaluation.seeds import PooledExperiment
from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.file_links import format_path, make_relative_href
from second_opinion.rendering.table import ReportTable
from second_opinion.runtime.run_config import RunConfig

ANCHOR = "records"

Source = Experiment | PooledExperiment | str  # a string is a record's key or a step's name


class ForeignRecord(NamedTuple):
    """A record of another report, with its row number in that report's table of records."""

    report: str
    number: int
    step: str


def list_source_records(sources: Iterable[Source]) -> set[str]:
    """Replace each experiment, and each seed of a pooled result, by the key of its record."""
    records = set()
    for source in sources:
        if isinstance(source, str):
            records.add(source)
        else:
            records |= list_experiment_records(source.experiments if isinstance(source, PooledExperiment) else [source])
    return records


def list_experiment_records(experiments: Iterable[Experiment]) -> set[str]:
    """Return the keys of the records that hold the experiments' predictions."""
    return {experiment.record.metadata["key"] for experiment in experiments}


def list_search_records(experiments: Iterable[Experiment]) -> set[str]:
    """Return the keys of the records that hold the experiments' search trials."""
    return {experiment.tuning.record.metadata["key"] for experiment in experiments if experiment.tuning}


def list_claim_records(claims: pd.DataFrame) -> set[str]:
    """Return the keys of the records behind the measurements of judged claims."""
    return {key for keys in claims.get("sources", ()) for key in keys}


def list_frame_records(frames: Iterable[pd.DataFrame]) -> set[str]:
    """Return the keys of the records that the frames declare in `attrs["sources"]`."""
    return {key for frame in frames for key in frame.attrs.get("sources", ())}


def find_steps(study: Study, sources: Iterable[Source]) -> dict[int, str]:
    """Map the row number of each record of `sources` to its step name. Of steps with one key, the first is taken."""
    name_by_number, unlinked_sources = {}, list_source_records(sources)
    for number, step in enumerate(study.steps.values(), start=1):
        if identifiers := {step.record.metadata["key"], step.name} & unlinked_sources:
            name_by_number[number] = step.name
            unlinked_sources -= identifiers
    return name_by_number


def format_report_href(report: str, config: RunConfig) -> str:
    """Return a report's link. JupyterLab opens nothing outside its root directory, so there it is the notebook."""
    return f"{report}.html" if config.is_batch_run else f"{report}.ipynb"


def render_links(study: Study, sources: Sequence[Source | ForeignRecord]) -> Markup:
    """Link to the row of each record of `sources`, in the table of records of this report or of another."""
    own_steps = find_steps(study, (source for source in sources if not isinstance(source, ForeignRecord)))
    steps_by_report = {"": own_steps} if own_steps else {}
    for source in sources:
        if isinstance(source, ForeignRecord):
            steps_by_report.setdefault(source.report, {})[source.number] = source.step
    return Markup(" ").join(
        render_macro("records.links", steps, report, report and format_report_href(report, study.config))
        for report, steps in steps_by_report.items()
    )


def describe_provenance(study: Study) -> str:
    """Describe, in Markdown, the dates, hardware and library versions of a study's steps."""
    entries = [step.record.metadata["provenance"] for step in study.steps.values()]
    versions = sorted({f"{name} {version}" for entry in entries for name, version in entry["versions"].items()})
    hardware, dates = (" and ".join(sorted({entry[key] for entry in entries})) for key in ("hardware", "date"))
    minutes = sum(entry["cpu_seconds"] for entry in entries) / 60
    return (
        "A record is a directory that holds one step's results, such as its prediction for every sample. "
        "The measurements above were computed from these records as this page was built. "
        f"Profile `{study.profile}`, seed {study.seed}. The steps took {minutes:.1f} CPU minutes, "
        f"on {dates}, on {hardware}, with {', '.join(versions)}."
    )


def _render_directory(study: Study, step: Step) -> Markup:
    config = study.config
    directory = paths.PUBLISHED / study.name / step.name if config.publish else step.record.directory
    return render_macro("records.path_cell", format_path(directory, config), make_relative_href(directory, config))


def make_steps_table(study: Study) -> ReportTable:
    """Tabulate a study's steps, each with the directory of its record."""
    rows = [
        {
            "Record": render_macro("records.name_cell", number, step.name),
            "Directory": _render_directory(study, step),
            # With --publish, each record is about to become the published one.
            "Origin": PUBLISHED if study.config.publish else step.origin,
            "CPU seconds": round(step.record.metadata["provenance"]["cpu_seconds"]),
            "Key": step.record.metadata["key"][:10],
            "Data hash": " ".join(value[:8] for value in step.record.metadata["data"].values()) or None,
        }
        for number, step in enumerate(study.steps.values(), start=1)
    ]
    return ReportTable(pd.DataFrame(rows, dtype=object))
