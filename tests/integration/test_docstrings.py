"""What users call has a full docstring, any other public name has a summary, and every example runs."""

import ast
import doctest
import re
from importlib import import_module

import pytest

from second_opinion import paths

PACKAGE = paths.ROOT / "lib" / "second_opinion"
FILES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in sorted(PACKAGE.rglob("*.py"))}
USER_PACKAGES = (
    "",
    ".audit.checks",
    ".datasets",
    ".evaluation",
    ".features",
    ".models",
    ".optimizers",
    ".own",
    ".papers",
)
RETURNED_TO_USERS = {"DataAudit", "RowVerdict", "ScoreAudit"}
MANUAL = "\n".join(page.read_text("utf-8") for page in (paths.ROOT / "README.md", *(paths.ROOT / "docs").glob("*.md")))
DOCUMENTED_NAMES = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.S))))
DOCUMENTED_CALLS = set(re.findall(r"\.(\w+)\(", MANUAL))


def list_user_facing_names():
    exported = (import_module(f"second_opinion{package}").__all__ for package in USER_PACKAGES)
    return RETURNED_TO_USERS | (set().union(*exported) & DOCUMENTED_NAMES)


def walk_public_definitions(body, prefix=""):
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
            yield prefix + node.name, node
            if isinstance(node, ast.ClassDef):
                yield from walk_public_definitions(node.body, f"{prefix}{node.name}.")


def get_parameter_names(node):
    """Return a function's arguments, or a class's: those of its `__init__`, or its fields if it is a dataclass."""
    if isinstance(node, ast.FunctionDef):
        return {child.arg for child in ast.walk(node.args) if isinstance(child, ast.arg)} - {"self", "cls"}
    for member in node.body:
        if getattr(member, "name", "") == "__init__":
            return get_parameter_names(member)
    if not any("dataclass" in ast.unparse(decorator) for decorator in node.decorator_list):
        return set()
    fields = [member for member in node.body if isinstance(member, ast.AnnAssign)]
    return {field.target.id for field in fields if "ClassVar" not in ast.unparse(field.annotation)}


def find_docstring_faults(source, user_facing_names):
    """A full docstring is required of a user-facing name, and of those of its methods that the manual calls."""
    for name, node in walk_public_definitions(ast.parse(source).body):
        summary, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", ast.get_docstring(node) or "", flags=re.M)
        sections = dict(zip(parts[::2], parts[1::2], strict=True))
        if not summary.strip():
            yield f"{name} has no docstring"
        owner, _, method = name.partition(".")
        is_property = any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
        is_check_override = method == "run" and "checks.case" in source and owner != "Check"
        if is_property or is_check_override or owner not in user_facing_names or method not in {"", *DOCUMENTED_CALLS}:
            continue
        entries = re.findall(r"^\S[^:\n]*", f"{sections.get('Parameters', '')}\n{sections.get('Attributes', '')}", re.M)
        missing = get_parameter_names(node) - set(re.findall(r"\w+", " ".join(entries)))
        yield from (f"{name} does not document {parameter}" for parameter in sorted(missing) if parameter[0] != "_")
        returns = ast.unparse(node.returns) if getattr(node, "returns", None) else "None"
        if returns not in ("None", "NoReturn", "Iterator[None]") and not {"Returns", "Yields"} & set(sections):
            yield f"{name} does not say what it returns"


def test_public_names_have_docstrings():
    user_facing_names = list_user_facing_names()
    faults = [
        f"{name}: {fault}"
        for name, source in FILES.items()
        for fault in find_docstring_faults(source, user_facing_names)
    ]
    assert not faults, "\n".join(faults)


def test_a_missing_part_of_a_docstring_is_noticed():
    source = (
        'def f(a, b) -> int:\n    """Add.\n\n    Parameters\n    ----------\n    a : int\n        Unlike b.\n    """\n'
        "@dataclass\nclass C:\n    x: int\n"
    )
    assert list(find_docstring_faults(source, set())) == ["C has no docstring"]
    assert list(find_docstring_faults(source, {"f", "C"})) == [
        "f does not document b",
        "f does not say what it returns",
        "C has no docstring",
        "C does not document x",
    ]


@pytest.mark.parametrize("name", [name for name, source in FILES.items() if ">>> " in source])
def test_the_examples_in_a_module(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    module = import_module(f"second_opinion.{name[:-3].replace('/', '.')}".removesuffix(".__init__"))
    results = doctest.testmod(module, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert results.attempted
    assert not results.failed
