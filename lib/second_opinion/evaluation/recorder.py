"""Run an expensive step through its record: use a current one, or compute and store one."""

import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from filelock import FileLock
from threadpoolctl import threadpool_limits

from second_opinion import paths
from second_opinion.datasets.cohort import Cohort, Samples, View
from second_opinion.datasets.dataset import Dataset
from second_opinion.errors import UserError
from second_opinion.evaluation import provenance
from second_opinion.evaluation.sample_sources import SampleSource, make_profile_source
from second_opinion.evaluation.step_request import StepRequest
from second_opinion.runtime import gpu, libraries, parallel, progress
from second_opinion.runtime.run_config import PROFILES, RunConfig
from second_opinion.storage import cache, journal
from second_opinion.storage.keys import USERS_CODE, hash_json, refuse_edited_source
from second_opinion.storage.records import Outcome, Record, measure_drift

PUBLISHED, STORED, COMPUTED = "read from the published record", "read from a local record", "computed just now"
_NO_RECORD = "it has no record"
_MAX_LISTED_REASONS = 3


@dataclass
class Step:
    """A named record, with its `origin`: `PUBLISHED`, `STORED` or `COMPUTED`."""

    name: str
    record: Record
    origin: str


class Recorder:
    """Finds or computes the records of one notebook. It takes the parameters of `Study`.

    A reading is the record of a cohort's digest and counts. It lets a step be keyed without loading the data.
    `steps` holds the other records, by name.
    """

    def __init__(
        self,
        name: str,
        profile: str = "standard",
        seed: int = 0,
        config: RunConfig | None = None,
        source: SampleSource | None = None,
    ) -> None:
        if profile not in PROFILES:
            raise UserError(f"profile must be one of {', '.join(PROFILES)}; got profile={profile!r}.")
        self.name, self.profile, self.seed = name, profile, seed
        self.config = RunConfig.from_environment() if config is None else config
        self.source = make_profile_source(profile) if source is None else source
        # In a batch run, the command prints the notice.
        if profile == "paper" and not self.config.is_batch_run and (notice := gpu.use_gpu()):
            progress.log_progress(notice)
        self.steps: dict[str, Step] = {}
        self._readings: dict[str, Record] = {}

    @property
    def demo(self) -> bool:
        """Whether the profile is "demo"."""
        return self.profile == "demo"

    @property
    def generated(self) -> bool:
        """Whether the data is generated, which every exhibit of it must state."""
        return self.source.is_generated

    def has_data(self, dataset_name: str) -> bool:
        """Return whether a dataset loads without a download."""
        return self.source.is_local(dataset_name)

    def load_dataset(self, name: str) -> Dataset:
        """Load a whole dataset, after downloading it if necessary."""
        return self.source.load_dataset(name)

    def load_samples(self, cohort: Cohort | View) -> Samples:
        """Load a cohort. `X` is read-only, because the cache shares it between callers."""
        dataset, request = self.load_dataset(cohort.dataset), self._make_reading_request(cohort)

        def read_samples() -> Samples:
            samples = cohort.load_samples(dataset)
            samples.X.flags.writeable = False
            return samples

        samples = cache.get_or_compute(("samples", request.key), read_samples, lambda samples: samples.X.nbytes)
        return Samples(samples.X, samples.index.copy(deep=False))

    def step(self, name: str, function: Callable[..., Outcome], /, **arguments: Any) -> Record:
        """Find or compute the record of `function(**arguments)`.

        The key covers the function, the arguments, and the code that they reach. A cohort is keyed
        by the digest of its samples, so a change to a reader that leaves them equal retrains nothing.

        Parameters
        ----------
        name : str
            The step's name, which is also the directory of its published record.
        function : callable
            Returns an `Outcome`.
        **arguments
            Passed to `function`. Each `Cohort` or `View` is passed as its `Samples`.

        Returns
        -------
        Record
        """
        with warnings.catch_warnings(action="ignore") if self.source.is_private else nullcontext():
            step = self.steps[name] = self._resolve_step(name, function, arguments)
        self._log_step(step, "step")
        return step.record

    def _resolve_step(self, name: str, function: Callable[..., Outcome], arguments: dict[str, Any]) -> Step:
        cohorts = {parameter: value for parameter, value in arguments.items() if isinstance(value, Cohort | View)}
        request = StepRequest.from_parts(name, function=function, **arguments | dict.fromkeys(cohorts, Samples))
        readings = {
            parameter: reading for parameter, cohort in cohorts.items() if (reading := self._resolve_reading(cohort))
        }
        request.data_digests = _get_digests(readings)
        step, reasons = self._find_step(request)
        if step is None:
            progress.log_progress(f"computing {name}: {_format_reasons(reasons)}")
            samples = {}
            for parameter, cohort in cohorts.items():
                samples[parameter], readings[parameter] = self._load_with_reading(cohort, name, reasons)
            request.data_digests = _get_digests(readings)
            record = self._compute_record(request, lambda: function(**arguments | samples), _merge_counts(readings))
            step = Step(name, record, COMPUTED)
            self._log_drift(step)
        # The counts of the whole dataset can change while the cohort's digest does not.
        recorded = step.record.metadata["provenance"]
        updated = recorded | {"cohorts": recorded["cohorts"] | _merge_counts(readings)}
        return replace(step, record=replace(step.record, metadata=step.record.metadata | {"provenance": updated}))

    def _make_reading_request(self, cohort: Cohort | View) -> StepRequest:
        request = StepRequest.from_parts("", cohort=cohort, loader=self.source.get_loader(cohort.dataset))
        request.name = f"readings/{cohort.dataset}-{hash_json(request.recipe['settings'])[:8]}"
        if self.has_data(cohort.dataset):
            dataset = self.load_dataset(cohort.dataset)
            view_digest = cohort.hash_extra_inputs(dataset) if isinstance(cohort, View) else ""
            request.data_digests = {cohort.dataset: dataset.fingerprint + view_digest}
        return request

    def _resolve_reading(self, cohort: Cohort | View) -> Record | None:
        """Find or compute a cohort's reading. Return None if only published records may be used, and it has none."""
        request = self._make_reading_request(cohort)
        if request.key not in self._readings:
            if self.config.published_only and not self._open_published_record(request.name):
                self.config.event_log.append("outdated", name=request.name, reasons=[_NO_RECORD])
                return None
            step, reasons = self._find_step(request)
            if step is None:
                return self._load_with_reading(cohort, request.name, reasons)[1]
            self._readings[request.key] = step.record
            self._log_step(step, "reading")
        return self._readings[request.key]

    def _load_with_reading(self, cohort: Cohort | View, step_name: str, reasons: list[str]) -> tuple[Samples, Record]:
        """Load a cohort, and compute its reading unless the current one has the digest of these samples."""
        try:
            samples = self.load_samples(cohort)
        except UserError as error:
            raise UserError(f"{step_name} has to be computed, because {_format_reasons(reasons)}.\n{error}") from error
        request = self._make_reading_request(cohort)  # after loading, since a download adds the fingerprint
        details = {"digest": provenance.hash_cohort_samples(samples)}
        reading = self._readings.get(request.key)
        if reading is None or reading.details != details:
            counts = {cohort.dataset: provenance.count_cohort_samples(self.load_dataset(cohort.dataset), samples)}
            reading = self._readings[request.key] = self._compute_record(request, lambda: Outcome({}, details), counts)
            self._log_step(Step(request.name, reading, COMPUTED), "reading")
        return samples, reading

    def _open_published_record(self, step_name: str) -> Record | None:
        directory = paths.PUBLISHED / self.name / step_name
        return Record.open(directory) if self.profile == "standard" and directory.is_dir() else None

    def _find_step(self, request: StepRequest) -> tuple[Step | None, list[str]]:
        """Return the step with a usable record, if any, and the reasons why the published record is not current."""
        name, published = request.name, self._open_published_record(request.name)
        if published:
            versions = published.metadata["provenance"]["versions"]
            reasons = request.list_mismatches(published) + libraries.find_pin_mismatches(versions)
        else:
            reasons = [request.unkeyable_reason or _NO_RECORD]
        if self.config.published_only:
            if reasons:
                self.config.event_log.append("outdated", name=name, reasons=reasons)
            if published is None:
                raise UserError(f"{name} has no published record, so the steps after it were not checked.")
            return Step(name, published, PUBLISHED), reasons
        if self.config.recompute:
            return None, ["--recompute was given"]
        current = None if reasons else published
        for record in request.find_stored_records():
            # A local recomputation with a different result takes precedence over the published record.
            if current is None or (
                record.metadata["key"] == current.metadata["key"] and not record.has_same_results(current)
            ):
                return Step(name, record, STORED), reasons
        return (Step(name, current, PUBLISHED) if current else None), reasons

    def _log_step(self, step: Step, kind: str) -> None:
        is_computed = step.origin == COMPUTED
        self.config.event_log.append(kind, name=step.name, directory=str(step.record.directory), computed=is_computed)

    def _log_drift(self, step: Step) -> None:
        published = self._open_published_record(step.name)
        if published and "predictions" in published.tables and "predictions" in step.record.tables:
            drift = measure_drift(published, step.record.tables["predictions"])
            self.config.event_log.append("drift", name=step.name, **drift)

    def _compute_record(
        self, request: StepRequest, compute_outcome: Callable[[], Outcome], cohort_counts: dict[str, Any]
    ) -> Record:
        refuse_edited_source()
        if request.unkeyable_reason and self.config.publish:
            raise UserError(f"{request.name} cannot be published: {request.unkeyable_reason}.")
        worker_count, scheduler = self.config.get_core_count(), self.config.scheduler
        if self.demo:  # its fits take less time than starting a worker
            worker_count = 1
        if request.unkeyable_reason or USERS_CODE in request.recipe["code"]:  # a worker could import another version
            worker_count, scheduler = 1, None
        running_path = paths.make_store_subdirectory("running") / request.directory_name
        with FileLock(running_path.with_suffix(".lock")), journal.open_journal(running_path.with_suffix(".journal")):
            start_time, start_cpu_seconds = time.perf_counter(), provenance.get_cpu_seconds()
            # One thread makes the order of floating-point sums independent of the core count.
            with threadpool_limits(1), progress.redirect_native_stderr(), parallel.use_workers(worker_count, scheduler):
                outcome = compute_outcome()
            record_provenance = {
                "profile": self.profile,
                "seed": self.seed,
                "seconds": round(time.perf_counter() - start_time, 1),
                "cpu_seconds": round(provenance.get_cpu_seconds() - start_cpu_seconds, 1),
                "cohorts": cohort_counts,
                **provenance.describe_machine(),
            }
            metadata = {
                "key": request.key,
                "recipe": request.recipe,
                "data": request.data_digests,
                "provenance": record_provenance,
            }
            return Record.save(paths.make_store_subdirectory("records") / request.directory_name, outcome, metadata)


def _format_reasons(reasons: list[str]) -> str:
    omitted_count = len(reasons) - _MAX_LISTED_REASONS
    return "; ".join(reasons[:_MAX_LISTED_REASONS]) + (f"; and {omitted_count} more" if omitted_count > 0 else "")


def _get_digests(readings: dict[str, Record]) -> dict[str, str]:
    return {parameter: reading.details["digest"] for parameter, reading in readings.items()}


def _merge_counts(readings: dict[str, Record]) -> dict[str, Any]:
    return {
        dataset_name: counts
        for reading in readings.values()
        for dataset_name, counts in reading.metadata["provenance"]["cohorts"].items()
    }
