"""The records from which each check of a paper takes its numbers."""

from second_opinion.audit import checks, duplicates, occlusion
from second_opinion.audit.checks.shortcut import Shortcut
from second_opinion.papers.controls.paper_case import PaperCase
from second_opinion.rendering.record_links import Source


def list_check_sources(check: checks.Check, case: PaperCase) -> list[Source]:
    """List the sources of a check that has run on `case`. For a shortcut, they are the baselines that it ranks."""
    headline = case.headline
    match check:
        case checks.PatientOverlap() | checks.GroupLeakage() if case.grouped:
            return [headline, case.grouped]
        case checks.Duplicates() | checks.CopyOverlap() if case.copies:
            return [headline, *duplicates.list_step_names(headline.cohort.dataset)]
        case Shortcut():
            return [baseline for model in check.baseline_names for baseline in case.run_shortcut_baseline(model)]
        case checks.PipelineLeak():
            return [*case.shuffled_runs.values()]
        case checks.ExternalDrop() if case.external_test:
            return [case.external_test]
        case checks.EdgeReliance() if case.occlusion_sample_count:
            return [occlusion.format_step_name(headline)]
    return []
