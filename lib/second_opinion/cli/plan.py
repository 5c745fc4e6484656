"""Validate the command's options, and resolve them to a plan."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zlib import crc32

from second_opinion import paths
from second_opinion.cli.notebooks import STANDALONE, find_notebooks, parse_parameters, read_declared_parameters
from second_opinion.errors import UserError
from second_opinion.runtime.run_config import PROFILES, RunConfig
from second_opinion.storage.outputs import INDEX, MANUSCRIPT, OWN_DATA

FAILING_STATUSES = {"found": {"found"}, "suspected": {"found", "suspected"}}  # by the value of --fail-on


@dataclass(frozen=True)
class Plan:
    """The notebooks to run, each with its parameter values, and the options that they share."""

    notebooks: dict[Path, dict[str, Any]]
    profile: str
    output_directory: Path
    data_directory: Path
    config: RunConfig
    fail_on: str | None = None

    def get_parameters(self, notebook_path: Path) -> dict[str, Any]:
        """Return the values to inject into a notebook, including `profile` if it declares that parameter."""
        profile = {"profile": self.profile} if "profile" in read_declared_parameters(notebook_path) else {}
        return self.notebooks.get(notebook_path, {}) | profile

    def get_exit_code(self, statuses: list[str]) -> int:
        """Return 3 if a finding's status is at least as severe as `fail_on`, and otherwise 0."""
        return 3 if self.fail_on and FAILING_STATUSES[self.fail_on] & set(statuses) else 0

    @property
    def is_standalone(self) -> bool:
        """Whether it reports on a user's data or manuscript."""
        return any(path.stem in STANDALONE for path in self.notebooks)

    @property
    def report_names(self) -> list[str]:
        """The reports that it writes, including the index."""
        if self.config.published_only:
            return []
        return [*(path.stem for path in self.notebooks), *([] if self.is_standalone else [INDEX])]

    @property
    def input_paths(self) -> list[Path]:
        """The notebooks, and each string in their parameters as the kernel would resolve it. Not all of them exist."""
        input_paths = list(self.notebooks)
        for path, parameters in self.notebooks.items():
            values = [value for name, value in parameters.items() if (path.stem, name) != (OWN_DATA, "save")]
            input_paths += [path.parent / text for text in _iterate_strings(values)]
        return input_paths


def _iterate_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)


def make_plan(arguments: argparse.Namespace) -> Plan:
    """Validate the parsed options against each other and against the notebooks, or raise `UserError`."""
    notebook_paths = find_notebooks(arguments.notebooks)
    if arguments.verify and not arguments.notebooks:
        notebook_paths = [path for path in notebook_paths if (paths.CLAIMS / f"{path.stem}.csv").exists()]
    raw_values = dict(arguments.p)
    profile = raw_values.pop("profile", None) or arguments.profile or "standard"
    if profile not in PROFILES or arguments.profile not in (None, profile):
        raise UserError(f"profile must be one of {', '.join(PROFILES)}, and be set once; got profile={profile!r}.")
    parameters = parse_parameters(notebook_paths, raw_values)
    standalone_path = next((path for path in notebook_paths if path.stem in STANDALONE), None)
    are_bundled = all(path.parent == paths.NOTEBOOKS for path in notebook_paths)
    is_standard_build = profile == "standard" and not raw_values and are_bundled and not standalone_path
    if standalone_path and (len(notebook_paths) > 1 or arguments.check):
        raise UserError(f"{standalone_path.stem} runs alone, and has no published records to check.")
    if arguments.fail_on and not (standalone_path and standalone_path.stem == OWN_DATA):
        raise UserError("--fail-on is for own_data.")
    _validate_options(arguments, profile, is_standard_build)

    default_directory = paths.RUNS / _make_run_name(profile, raw_values, parameters, standalone_path)
    output_directory = (arguments.output_dir or (paths.REPORTS if is_standard_build else default_directory)).resolve()
    is_reports = output_directory == paths.REPORTS.resolve() or paths.is_same_file(output_directory, paths.REPORTS)
    if is_reports and not is_standard_build:
        raise UserError("reports/ is for the standard build only. Choose another --output-dir.")
    if standalone_path:
        paths.verify_untracked_directory(output_directory)
        if standalone_path == paths.NOTEBOOKS / f"{MANUSCRIPT}.ipynb" and (raw_values or profile != "demo"):
            _validate_scores(dict(parameters[standalone_path]))
    config = RunConfig(
        recompute=arguments.recompute,
        check=arguments.check,
        verify=arguments.verify,
        publish=arguments.publish,
        output_dir=str(output_directory),
        scheduler=arguments.scheduler,
        core_count=arguments.jobs,
    )
    data_directory = (arguments.data_dir or paths.get_data_directory()).resolve()
    return Plan(parameters, profile, output_directory, data_directory, config, arguments.fail_on)


def _validate_options(arguments: argparse.Namespace, profile: str, is_standard_build: bool) -> None:
    if arguments.scheduler and not find_spec("distributed"):
        raise UserError("--scheduler needs Dask. Install this package with its extra, [dask].")
    if arguments.publish and paths.INSTALLED:
        raise UserError("--publish writes to the project's tracked files, so it needs a checkout.")
    if arguments.jobs < 1:
        raise UserError(f"--jobs must be at least 1; got --jobs {arguments.jobs}.")
    if arguments.check and (arguments.recompute or arguments.publish):
        raise UserError("--check computes and writes nothing, so it accepts neither --recompute nor --publish.")
    if arguments.verify and (not is_standard_build or arguments.check or arguments.recompute or arguments.publish):
        raise UserError(
            "--verify refits the published models. It takes no other profile, -p, --check, --recompute or --publish."
        )
    if arguments.publish and (not is_standard_build or arguments.output_dir):
        raise UserError("--publish takes the standard build only: no other profile, -p or --output-dir.")
    if arguments.check and profile != "standard":
        raise UserError(f"--check needs the standard profile, which has published records; got profile={profile!r}.")
    if arguments.data_dir and not arguments.data_dir.is_dir():
        raise UserError(f"--data-dir {arguments.data_dir} is not a directory.")


def _make_run_name(
    profile: str, raw_values: dict[str, str], parameters: dict[Path, dict[str, Any]], standalone_path: Path | None
) -> str:
    """Name the default output directory in `runs/`, so that runs with different parameters do not share one."""
    parts = [profile, *(f"{name}={text}" for name, text in sorted(raw_values.items()))]
    if standalone_path:
        input_name = raw_values.get("data") or raw_values.get("scores") or raw_values.get("predictions")
        input_name = input_name or ("figures" if standalone_path.stem == MANUSCRIPT else "example")
        checksum = crc32(ascii([profile, parameters]).encode())
        parts = [standalone_path.stem, Path(input_name).stem[:40], f"{checksum:08x}"]
    return re.sub(r"[^\w.=-]+", "_", "-".join(parts), flags=re.ASCII)[:100]


def _validate_scores(parameters: dict[str, Any]) -> None:
    """Raise `UserError` on an invalid score or score table before a kernel starts."""
    from second_opinion.manuscript.audit import read_results  # slow, and unused by --help

    read_results(parameters.pop("scores", None), parameters)
