"""Find notebooks, and read the parameters that they declare."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from second_opinion import paths
from second_opinion.cli.parameters import TypeUnion, infer_types, parse_annotation, parse_value
from second_opinion.errors import UserError
from second_opinion.storage.outputs import MANUSCRIPT, OWN_DATA

STANDALONE = (OWN_DATA, MANUSCRIPT)  # these report on a user's input, so each runs alone and has no index
# For parameters that many notebooks share, where the declaration has no comment.
_DEFAULT_DESCRIPTIONS = {
    "seed": "seeds the draw of samples, the splits, the searches and the weights",
    "trials": "trials per search",
    "epochs": "epochs of training",
}


@dataclass(frozen=True)
class Parameter:
    """One assignment in a notebook's `parameters` cell."""

    types: TypeUnion
    default: str  # source text
    description: str  # the trailing comment, or else the comment on the previous line

    @property
    def type_name(self) -> str:
        """The union of its types other than None, as in "Path | str"."""
        return " | ".join(sorted({value_type.name for value_type in self.types} - {"None"}))


def find_notebooks(names: list[str]) -> list[Path]:
    """Resolve notebook names or paths. An empty list selects every bundled notebook outside `STANDALONE`."""
    bundled_paths = {path.stem: path for path in sorted(paths.NOTEBOOKS.glob("*.ipynb"))}
    notebook_paths = []
    for name in names or [name for name in bundled_paths if name not in STANDALONE]:
        if name.endswith(".ipynb") and Path(name).is_file():
            notebook_paths.append(Path(name).resolve())
        elif name.removesuffix(".ipynb") in bundled_paths:
            notebook_paths.append(bundled_paths[name.removesuffix(".ipynb")])
        else:
            raise UserError(f"There is no notebook called {name!r}. The notebooks are {', '.join(bundled_paths)}.")
    if len({path.stem for path in notebook_paths}) < len(set(notebook_paths)):
        raise UserError(f"Notebooks must have distinct file names, which name their reports; got {', '.join(names)}.")
    return list(dict.fromkeys(notebook_paths))


def read_declared_parameters(notebook_path: Path) -> dict[str, Parameter]:
    """Parse the assignments in the cell tagged `parameters`."""
    parameters: dict[str, Parameter] = {}
    try:
        for cell in json.loads(notebook_path.read_bytes())["cells"]:
            if "parameters" in cell["metadata"].get("tags", ()):
                parameters |= _parse_assignments("".join(cell["source"]))
    except (ValueError, KeyError, TypeError, SyntaxError) as error:
        raise UserError(f"{notebook_path} cannot be read as a notebook: {error}") from error
    return parameters


def _parse_assignments(source: str) -> dict[str, Parameter]:
    parameters, lines = {}, source.encode().splitlines()  # ast counts columns in bytes
    for node in ast.parse(source).body:
        if isinstance(node, ast.AnnAssign):
            name, types = ast.unparse(node.target), parse_annotation(node.annotation)
            if isinstance(node.value, ast.Constant) and node.value.value is None:
                types += parse_annotation(node.value)
        elif isinstance(node, ast.Assign):
            name, types = ast.unparse(node.targets[0]), infer_types(node.value)
        else:
            continue
        comment = lines[(node.end_lineno or node.lineno) - 1][node.end_col_offset :].partition(b"#")[2]
        if not comment and node.lineno > 1 and lines[node.lineno - 2].startswith(b"#"):
            comment = lines[node.lineno - 2][1:]
        description = comment.decode().strip() or _DEFAULT_DESCRIPTIONS.get(name, "")
        if description.startswith(("of ", "per ")):  # the comment continues the parameter's name
            description = f"{name} {description}"
        parameters[name] = Parameter(types, ast.unparse(node.value) if node.value else "None", description)
    return parameters


def parse_parameters(notebook_paths: list[Path], raw_values: dict[str, str]) -> dict[Path, dict[str, Any]]:
    """Convert `raw_values` to each notebook's declared types. A name that no notebook declares is a `UserError`."""
    declarations = {path: read_declared_parameters(path) for path in notebook_paths}
    declared_names = sorted({name for parameters in declarations.values() for name in parameters})
    if unknown_names := sorted(set(raw_values) - set(declared_names)):
        raise UserError(
            f"Unknown parameter {', '.join(unknown_names)}. These notebooks take {', '.join(declared_names)}."
        )
    return {
        path: {
            name: parse_value(name, text, parameters[name].types)
            for name, text in raw_values.items()
            if name in parameters
        }
        for path, parameters in declarations.items()
    }
