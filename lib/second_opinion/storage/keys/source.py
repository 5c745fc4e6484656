"""Resolve a definition of this package to every definition that it references.

Source files are parsed and never imported, so computing a key does not load TensorFlow. A reference is serialized
without the module that holds its target, so moving a definition changes no key.
"""

import ast
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from second_opinion.errors import UserError

PACKAGE = __name__.partition(".")[0]
# These modules move data or report progress. They cannot change a result, so keys exclude their source.
_INFRASTRUCTURE = re.compile(
    r"\w+\.(errors|paths|runtime\.(progress|parallel|cluster|libraries)|storage\.(keys|cache|journal))\b"
)
_MESSAGE_MODULES = (f"{PACKAGE}.errors", f"{PACKAGE}.runtime.progress")  # their calls take only a message
_IMPORT_TIME_NS = time.time_ns()
_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[2]
_ALL_FILES = {
    ".".join(file.relative_to(_PACKAGE_DIRECTORY.parent).parts)[:-3].removesuffix(".__init__"): file
    for file in _PACKAGE_DIRECTORY.rglob("*.py")
}
FILES = {module: file for module, file in _ALL_FILES.items() if not _INFRASTRUCTURE.match(module)}
_keyed_modules: set[str] = set()

Name = tuple[str, str]  # a module and a name in it; "" is the code that runs on import, and "*" is every name
Scope = dict[str, list[str]]  # the dotted path that each global or imported name stands for
_Import = ast.Import | ast.ImportFrom
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_NestedScope = _Function | ast.ClassDef | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class UnkeyableError(Exception):
    """A value cannot be keyed, so a step that depends on it is always recomputed."""


class Binding(NamedTuple):
    """A top-level statement that binds a name. For an import, `statement` is the imported dotted path."""

    statement: Any
    text: str  # empty for an import from this package, which only forwards to its reference
    references: tuple[Name, ...]
    used_imports: tuple[tuple[str, list[str]], ...] = ()


def _split_path(path: list[str]) -> tuple[str, list[str]]:
    """Split a dotted path into the deepest module of this package and the remaining attributes."""
    depth = max((end for end in range(1, len(path) + 1) if ".".join(path[:end]) in _ALL_FILES), default=1)
    return ".".join(path[:depth]), path[depth:]


def resolve_path(path: list[str]) -> Name:
    """Return the module on a dotted path and the name inside it, or "*" if the path ends at the module."""
    module, attributes = _split_path(path)
    return module, [*attributes, "*"][0]


def _read_imports(nodes: Iterable[ast.AST]) -> Scope:
    """Map each name that an import among `nodes` binds to its dotted path, which must be certain."""
    scope: Scope = {}
    for node in (node for node in nodes if isinstance(node, _Import)):
        for alias in node.names:
            path = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(".")
            binds_whole_path = alias.asname or isinstance(node, ast.ImportFrom)
            name, path = alias.asname or alias.name.partition(".")[0], path if binds_whole_path else path[:1]
            if getattr(node, "level", 0) or name == "*" or scope.setdefault(name, path) != path:
                raise UnkeyableError(f"`{ast.unparse(node)}` is relative, imports *, or rebinds an imported name")
    return scope


def _walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the descendants of `node`, without entering nested scopes."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _NestedScope):
            yield from _walk_scope(child)


def _enter_function(function: _Function, scope: Scope) -> Scope:
    """Return the scope of a function's body: its parameters and variables shadow `scope`, and its imports extend it."""
    nodes = list(_walk_scope(function))
    local_names = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local_names |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local_names -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    if any(isinstance(node, ast.Global) for node in ast.walk(function)):  # a nested function may bypass the shadowing
        local_names = set()
    return {name: path for name, path in scope.items() if name not in local_names} | _read_imports(nodes)


def _get_dotted_name(node: Any) -> list[str]:
    """Return the parts of an expression such as `a.b.c`, or an empty list for any other node."""
    if isinstance(node, ast.Attribute) and (parts := _get_dotted_name(node.value)):
        return [*parts, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def _get_path(node: Any, scope: Scope) -> list[str]:
    """Return the absolute dotted path of an expression, or an empty list if it does not start at a name in `scope`."""
    parts = _get_dotted_name(node)
    return [*scope[parts[0]], *parts[1:]] if parts and parts[0] in scope else []


def _is_documentation(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or getattr(statement, "name", "") in ("__str__", "__repr__")


def _strip_message(node: ast.AST, scope: Scope) -> ast.AST:
    """Remove the message from a raised error, a warning or a progress report. Other nodes are returned unchanged."""
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        if "".join(_get_dotted_name(node.exc.func)).endswith("Error"):
            return ast.Raise(node.exc.func, node.cause)
    elif isinstance(node, ast.Call) and (path := _get_path(node.func, scope)):
        if path == ["warnings", "warn"]:
            return ast.Call(node.func, node.args[1:], node.keywords)
        if (module := _split_path(path)[0]) in _MESSAGE_MODULES:
            return ast.Constant((module.rpartition(".")[2],))  # type: ignore[arg-type]
    return node


def _serialize(node: Any, scope: Scope, references: list[Name]) -> str:
    """Return a node as text that is equal in every Python version, and append the names it uses to `references`."""
    if isinstance(node, list):
        return f"[{','.join(filter(None, (_serialize(item, scope, references) for item in node)))}]"
    node = _strip_message(node, scope)
    if isinstance(node, ast.Constant) or not isinstance(node, ast.AST):
        return ascii(getattr(node, "value", node))
    if isinstance(node, _Import):  # only its side effects count here; its names count where they are used
        references += [(resolve_path(path)[0], "") for path in _read_imports([node]).values()]
        return ""
    if path := _get_path(node, scope):
        if path[0] != PACKAGE:
            return f"library:{'.'.join(path)}"
        references.append(resolve_path(path))
        return f"package:{'.'.join(_split_path(path)[1])}"
    fields = []
    for field, value in sorted(ast.iter_fields(node)):
        if field == "body" and isinstance(value, list):
            value = [statement for statement in value if not _is_documentation(statement)]
        if field not in ("annotation", "returns", "ctx", "msg") and value not in (None, []):
            is_body = field == "body" and isinstance(node, _Function)
            inner_scope = _enter_function(node, scope) if is_body else scope  # type: ignore[arg-type]
            if field == "body" and isinstance(node, ast.ClassDef):
                inner_scope = scope | _read_imports(_walk_scope(node))
            fields.append(f"{field}={_serialize(value, inner_scope, references)}")
    return f"{type(node).__name__}({','.join(fields)})"


def _get_bound_names(statement: ast.stmt) -> list[str]:
    """Return the names that a top-level statement binds. "" stands for any other effect at import."""
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return [statement.name] if hasattr(statement, "name") else [getattr(target, "id", "") for target in targets]


@cache
def _parse_bindings(module: str, modification_time: int) -> dict[str, list[Binding]]:
    """Parse the statements that bind each top-level name of a module."""
    tree = ast.parse(FILES[module].read_bytes())
    imports = _read_imports(_walk_scope(tree))
    statements = [node for node in tree.body if not isinstance(node, _Import) and not _is_documentation(node)]
    scope = imports | {name: [*module.split("."), name] for node in statements for name in _get_bound_names(node)}
    bindings = defaultdict(list)
    for name, path in imports.items():
        text = "" if path[0] == PACKAGE else f"library:{'.'.join(path)}"
        bindings[name].append(Binding(path, text, (resolve_path(path),)))
    for statement in statements:
        names = _get_bound_names(statement)
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING" and not statement.orelse:
            continue
        references: list[Name] = []
        text = _serialize(statement, scope, references)
        used_names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        used_imports = tuple((name, path) for name, path in imports.items() if name in used_names)
        for decorator in getattr(statement, "decorator_list", ()):
            if _get_path(getattr(decorator, "func", decorator), scope)[:1] == [PACKAGE]:  # it may register its target
                names.append("")
        for name in names:
            bindings[name].append(Binding(statement, text, tuple(references), used_imports))
    return dict(bindings)


def find_reachable(roots: set[Name]) -> dict[Name, list[Binding]]:
    """Return the bindings of `roots` and of every name that they reference, directly or not."""
    pending, reachable, parsed = list(roots), dict[Name, list[Binding]](), {}
    while pending:
        module, name = item = pending.pop()
        if item in reachable or module not in FILES:
            continue
        if module not in parsed:
            _keyed_modules.add(module)
            parsed[module] = _parse_bindings(module, FILES[module].stat().st_mtime_ns)
            pending.append((module, ""))
        if name == "*":
            reachable[item] = [Binding(None, "", tuple((module, member) for member in sorted(parsed[module])))]
        else:
            reachable[item] = parsed[module].get(name, [])
        pending += [reference for binding in reachable[item] for reference in binding.references]
    return reachable


def refuse_edited_source() -> None:
    """Raise if a key was computed from a file that is newer than the running code. Call it before storing a result."""
    for file in (FILES[module] for module in sorted(_keyed_modules)):
        if _IMPORT_TIME_NS < file.stat().st_mtime_ns <= time.time_ns():
            raise UserError(f"{file} was edited after this kernel started. Restart it, so that the new code runs.")
