"""A notebook's parameters as command-line flags."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from second_opinion import paths
from second_opinion.cli.notebooks import read_declared_parameters
from second_opinion.errors import UserError

_METAVARS = {"int": "N", "Path": "PATH", "Path | str": "PATH"}


def extract_parameters(argv: Sequence[str], command_options: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Split `argv` into the command's arguments and the [name, value] pairs of notebook parameters.

    Any long option outside `command_options` is a parameter. argparse cannot do this: it would parse a value such as
    -5% as an option, and the notebooks are not known until `argv` is parsed.

    Examples
    --------
    >>> extract_parameters(["datasets", "--seed", "3", "--jobs", "1", "-p", "trials", "5"], ["--jobs"])
    (['datasets', '--jobs', '1'], [['seed', '3'], ['trials', '5']])
    """
    unparsed, command_arguments, parameters = list(argv), [], []
    while unparsed:
        argument = unparsed.pop(0)
        flag, equals_sign, value = argument.partition("=")
        if argument == "-p" and len(unparsed) >= 2:
            parameters.append([unparsed.pop(0), unparsed.pop(0)])
        elif not flag.startswith("--") or flag in ("--", *command_options):
            command_arguments.append(argument)
        else:
            name = flag[2:].replace("-", "_")
            parameters.append([name, value if equals_sign else _pop_value(flag, _find_types(name, argv), unparsed)])
    return command_arguments, parameters


def _find_types(name: str, argv: Sequence[str]) -> set[str]:
    """Return the types of parameter `name` in the notebooks that `argv` may name, or else in all bundled notebooks."""
    bundled_paths = list(paths.NOTEBOOKS.glob("*.ipynb"))
    named_paths = [path for path in bundled_paths if path.stem in argv or path.name in argv]
    named_paths += [Path(argument) for argument in argv if argument.endswith(".ipynb") and Path(argument).is_file()]
    for notebook_paths in (named_paths, bundled_paths):
        declarations = map(read_declared_parameters, notebook_paths)
        if type_names := {parameters[name].type_name for parameters in declarations if name in parameters}:
            return type_names
    return set()


def _pop_value(flag: str, type_names: set[str], unparsed: list[str]) -> str:
    if not type_names:
        raise UserError(f"Unknown option {flag}. NOTEBOOK --help lists the options.")
    if type_names == {"bool"} and not (unparsed and unparsed[0].lower() in ("true", "false")):
        return "true"
    if not unparsed or unparsed[0].startswith("--") or unparsed[0] == "-p":
        raise UserError(f"{flag} needs a value.")
    return unparsed.pop(0)


def format_help(parser: argparse.ArgumentParser, notebook_paths: Sequence[Path]) -> str:
    """Return the parser's help, followed by a section on each notebook's parameters."""
    formatter = argparse.HelpFormatter(parser.prog, max_help_position=30)
    for notebook_path in notebook_paths:
        formatter.start_section(f"parameters of {notebook_path.stem}")
        for name, parameter in read_declared_parameters(notebook_path).items():
            if name == "profile":  # an option of the command
                continue
            description = parameter.description
            if parameter.default not in ("None", "False"):
                description += f" (default: {parameter.default})"
            action = argparse.Action(
                [f"--{name.replace('_', '-')}"],
                name,
                nargs=0 if parameter.type_name == "bool" else None,
                help=description.replace("%", "%%"),
                metavar=_METAVARS.get(parameter.type_name, "VALUE"),
            )
            formatter.add_argument(action)
        formatter.end_section()
    return f"{parser.format_help()}\n{formatter.format_help()}".rstrip()
