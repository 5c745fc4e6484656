"""The command's entry point and argument parser."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from second_opinion import paths
from second_opinion.cli import flags, own_data
from second_opinion.cli.notebooks import find_notebooks
from second_opinion.cli.plan import FAILING_STATUSES, Plan, make_plan
from second_opinion.errors import UserError
from second_opinion.runtime import gpu
from second_opinion.runtime.run_config import PROFILES
from second_opinion.storage import outputs
from second_opinion.storage.manifest import MANIFEST_NAME
from second_opinion.storage.outputs import OWN_DATA


def make_parser() -> argparse.ArgumentParser:
    """Declare the command's options, which exclude the notebooks' parameters."""
    parser = argparse.ArgumentParser(
        description="Run the notebooks into HTML reports. A step that has a current record is read from it.",
        epilog="A notebook's parameters are flags too. NOTEBOOK --help lists them.",
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help="a name or a path (default: all but own_data and manuscript)")
    add("-h", "--help", action="store_true", help="show this help, with the parameters of any NOTEBOOK")
    add(
        "--profile",
        choices=PROFILES,
        help="standard (the default): real data on two cores; demo: generated data, no network; paper: for a GPU",
    )
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="the same as --NAME VALUE")
    add("--data-dir", type=Path, metavar="DIR", help="where the datasets are, or are downloaded to (data/raw)")
    add("--output-dir", type=Path, metavar="DIR", help="default: reports/ for the standard build, else in runs/")
    add("--recompute", action="store_true", help="ignore all records, and compare with the published results")
    add("--check", action="store_true", help="list published records that are out of date; exit 1 if there are any")
    add("--verify", action="store_true", help="refit just the headline models, and count the predictions that differ")
    add("--publish", action="store_true", help="write the records to data/results/, and rebuild reports/")
    add("--jobs", type=int, default=min(2, os.cpu_count() or 1), metavar="N", help="cores to use (%(default)s)")
    add("--scheduler", metavar="ADDRESS", help="run trials and folds on the Dask cluster at this address")
    add("--fail-on", choices=FAILING_STATUSES, help="for own_data: exit with 3 if a finding is at least this severe")
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Parse the command line. The result's `p` lists each notebook parameter's name and value, from a flag or -p."""
    parser = make_parser()
    command_options = ["--help", *re.findall(r"--[\w-]+", parser.format_usage())]
    command_arguments, parameters = flags.extract_parameters(argv, command_options)
    return parser.parse_intermixed_args(command_arguments, argparse.Namespace(p=parameters))


def _verify_outputs(plan: Plan) -> None:
    """Raise `UserError` if the plan would overwrite a file that must be kept."""
    if plan.report_names:
        outputs.verify_reports(plan.output_directory, plan.report_names, plan.input_paths)
    for notebook_path, parameters in plan.notebooks.items():
        if notebook_path.stem == OWN_DATA and parameters.get("save"):
            _verify_save_path(Path(parameters["save"]), plan.output_directory)


def _verify_save_path(save_path: Path, output_directory: Path) -> None:
    """Raise `UserError` if `save_path` is the output directory or a file that own_data writes. Neither need exist."""
    file_names = [*outputs.list_file_names(OWN_DATA), MANIFEST_NAME, ".gitignore"]
    for target in (output_directory, *(output_directory / file_name for file_name in file_names)):
        # The file system may be case-insensitive.
        if os.path.realpath(target).casefold() == os.path.realpath(save_path).casefold():
            raise UserError(f"save must not be an output of {OWN_DATA}; got save={save_path}. Choose another path.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with `argv`, which defaults to the process's arguments, and return its exit code.

    The code is 0 on success, 1 if a notebook failed or a record is out of date, 2 on bad options, 3 under --fail-on,
    and 130 after Ctrl+C.
    """
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        if arguments.help:
            print(flags.format_help(make_parser(), find_notebooks(arguments.notebooks) if arguments.notebooks else []))
            return 0
        plan = make_plan(arguments)
        _verify_outputs(plan)
        if plan.profile == "paper" and (notice := gpu.use_gpu()):
            print(notice, file=sys.stderr, flush=True)
        if list(plan.notebooks) == [paths.NOTEBOOKS / f"{OWN_DATA}.ipynb"]:
            return own_data.run_own_data(plan)
        from second_opinion.cli.runner import run_plan  # slow, and unused by --help

        return run_plan(plan)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. Finished steps and trials are kept, and the next run resumes from them.", file=sys.stderr)
        return 130
