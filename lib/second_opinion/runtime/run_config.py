"""The command's options that affect a running notebook or audit."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from second_opinion import paths
from second_opinion.runtime.event_log import EventLog

PROFILES = ("demo", "standard", "paper")
_CONFIG_VARIABLE = "SECOND_OPINION_OPTIONS"


@dataclass(frozen=True)
class RunConfig:
    """The command's options. The defaults apply in JupyterLab and in library calls.

    It is passed as an argument within a process. The environment carries it only from the command to a kernel.
    """

    recompute: bool = False
    check: bool = False
    verify: bool = False
    publish: bool = False
    output_dir: str | None = None
    scheduler: str | None = None  # the address of a Dask cluster
    core_count: int = 1
    core_count_path: str | None = None  # overrides `core_count`; the command rewrites it as other notebooks finish
    event_log_path: str | None = None

    @classmethod
    def from_environment(cls) -> "RunConfig":
        """Return what the command passed to this kernel, or the defaults. Only a notebook's entry point calls it."""
        return cls(**json.loads(os.environ.get(_CONFIG_VARIABLE, "{}")))

    def to_environment(self) -> dict[str, str]:
        """Return the environment variable that `from_environment` reads."""
        return {_CONFIG_VARIABLE: json.dumps(asdict(self))}

    @property
    def event_log(self) -> EventLog:
        """The log that the command reads. It discards events unless `is_batch_run`."""
        return EventLog(self.event_log_path)

    @property
    def is_batch_run(self) -> bool:
        """Whether this is a kernel that the command started, and whose report and files it writes."""
        return self.event_log_path is not None

    @property
    def published_only(self) -> bool:
        """Whether every step uses its published record, current or not, and no report is rendered."""
        return self.check or self.verify

    @property
    def for_publication(self) -> bool:
        """Whether the report is written to `reports/`, and so must contain no dataset image and no local path."""
        return self.publish or (self.output_dir is not None and paths.is_in_reports(Path(self.output_dir)))

    def get_core_count(self) -> int:
        """Return the number of cores that the next step may use."""
        return int(Path(self.core_count_path).read_text()) if self.core_count_path else self.core_count
