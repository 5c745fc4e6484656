"""A parameter reaches its notebook in the type that the notebook declares."""

from pathlib import Path

import nbformat
import pytest

from second_opinion.cli import execute, main
from second_opinion.cli.notebooks import parse_parameters
from second_opinion.errors import UserError


def write_notebook(directory, source):
    cell = nbformat.v4.new_code_cell(source, metadata={"tags": ["parameters"]})
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), notebook := directory / "custom.ipynb")
    return notebook


def parse_parameter(directory, declaration, text):
    notebook, name = write_notebook(directory, declaration), declaration.replace(":", " ").split()[0]
    return parse_parameters([notebook], {name: text})[notebook][name]


@pytest.mark.parametrize(
    ("declaration", "text", "expected"),
    [
        ("x: Optional[int] = None", "3", 3),
        ("x: typing.Optional[int] = None", "3", 3),
        ("x: None | int = None", "3", 3),
        ("x: Union[int, None] = 1", "None", None),
        ("x: 'int' = None", "007", 7),
        ("x = -1", "-2", -2),
        ("x = 0.5", "2", 2.0),
        ("x = False", "TRUE", True),
        ("x = [8]", "[1, 2]", [1, 2]),
        ("x = list(range(3))", "1, 2", [1, 2]),
        ("x = (8,)", "[1, 2]", (1, 2)),
        ("x = {}", '{"a": true, "b": null}', {"a": True, "b": None}),
        ("x = None", "[1, 'a']", [1, "a"]),
        ("x = None", "adam", "adam"),
        ("x = 2**5", "64", 64),
        ("x: list[float] = []", "[1, 2.5]", [1.0, 2.5]),
        ("x: Sequence[int] | None = []", "none", None),
        ("x: tuple[int, ...] = ()", "(1, 2, 3)", (1, 2, 3)),
        ("x: Tuple[int, str] = ()", "[1, 'a']", (1, "a")),
        ("x: set[int] = set()", "[1]", {1}),
        ("x: Annotated[dict[int, list[int]], 'note'] = {}", "{1: (2,)}", {1: [2]}),
        ("x: list[Path] = []", "['a.csv']", [str(Path("a.csv").absolute())]),
        ("x: Path | str | None = None", "2024", str(Path("2024").absolute())),
        ("x: Path | None = None", "", None),
        ("x: Literal['1', 2] = 2", "1", "1"),
        ("x: Literal['auto'] | int = 2", "3", 3),
        ("x: str | None = None", "none", "none"),
        ("x: str | float = ''", "92.60", "92.60"),
        ("x: str | None = None", "[1, 2]", "[1, 2]"),
        ("x: str | list[str] = ''", "['a']", ["a"]),
    ],
)
def test_text_is_converted_to_the_declared_type(tmp_path, declaration, text, expected):
    assert repr(parse_parameter(tmp_path, declaration, text)) == repr(expected)


@pytest.mark.parametrize(
    ("declaration", "text", "message"),
    [
        ("x = [8]", "[1, 2", "x must be a list, with the syntax of [1, 2]; got x='[1, 2'."),
        ("x = [8]", "3", "must be a list"),
        ("x = [8]", "{1, 2}", "must be a list"),
        ("x = [8]", "None", "must be a list"),
        ("x = {}", "[1]", "must be a dict"),
        ("x: list[int] = []", "[1.5]", "must be a list[int]"),
        ("x: list[int] = []", "[True]", "must be a list[int]"),
        ("x: tuple[int, int] = (1, 1)", "(1, 2, 3)", "must be a tuple[int, int]"),
        ("x: Literal['a', 'b'] = 'a'", "c", "must be 'a' or 'b'"),
        ("x: int | None = None", "1.5", "must be a whole number or None"),
        ("x = 0.5", "nan", "must be a number"),
        ("x = [0.5]", "[1e999]", "must be a list"),
        ("x = False", "1", "must be true or false"),
        ("seed = 0", "-1", "from 0 to"),
        ("trials: int | None = None", "0", "from 1 to"),
    ],
)
def test_a_value_of_another_type_is_refused(tmp_path, declaration, text, message):
    with pytest.raises(UserError) as error:
        parse_parameter(tmp_path, declaration, text)
    assert message in str(error.value)


def test_containers_keep_their_types_in_the_injected_cell(tmp_path, monkeypatch):
    notebook = write_notebook(tmp_path, "sizes = [8]\nshape = (8,)\nweights = {}\ntags = {'a'}\nname = ''")
    arguments = ["-p", "sizes", "[1, 2]", "--shape", "3, 4", "--weights", "{0: (1,)}", "--tags={'b'}", "--name", "[1]"]
    parameters = main.make_plan(main.parse_arguments([str(notebook), *arguments])).notebooks[notebook]
    execute_notebook = execute.papermill.execute_notebook
    monkeypatch.setattr(
        execute.papermill,
        "execute_notebook",
        lambda *args, **kwargs: execute_notebook(*args, prepare_only=True, **kwargs),
    )
    monkeypatch.setattr(execute, "find_first_failure", lambda notebook, kernel_died: None)
    variables = {}
    exec(execute.Execution(notebook, parameters, {}, tmp_path).run().cells[1].source, {}, variables)
    assert variables == {"sizes": [1, 2], "shape": (3, 4), "weights": {0: (1,)}, "tags": {"b"}, "name": "[1]"}
