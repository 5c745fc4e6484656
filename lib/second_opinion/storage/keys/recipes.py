"""Build recipes and keys from settings, the source that they reach, and run-time patches to that source."""

import ast
import enum
import hashlib
import inspect
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import xxhash

from second_opinion.runtime import libraries
from second_opinion.storage.keys import source
from second_opinion.storage.keys.source import UnkeyableError
from second_opinion.storage.keys.values import Describer, have_same_description, is_user_module

USERS_CODE = "your own code"
_REFERENCE_GRAPH = "(references)"
_IMPORT_TIME_CODE = "(code that runs on import)"
_GENERATED_MEMBER = re.compile("__|^_sklearn|^_abc|^_field|^_is_protocol$")  # what Python and libraries add to a class


def hash_json(value: Any) -> str:
    """Return the first 20 hexadecimal digits of the SHA-256 of JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def hash_arrays(*arrays: Any) -> str:
    """Hash the dtype, shape and values of arrays."""
    return hash_json(Describer().describe(arrays))


def make_recipe(**parts: Any) -> dict[str, Any]:
    """Return the `settings` of `parts` and hashes of the `code` that they reach, or raise `UnkeyableError`."""
    describer, roots, reachable = Describer(), set[source.Name](), dict[source.Name, list[source.Binding]]()
    try:
        settings = {name: describer.describe(part) for name, part in parts.items()}
        while roots != describer.roots:  # a patch may reach more of this package's code
            roots = set(describer.roots)
            reachable = source.find_reachable(roots)
            for name, patch in _find_patches(reachable):
                describer.code.append([name, describer.describe(patch)])
    except UnkeyableError:
        raise
    except Exception as error:  # each library has its own way of refusing to be pickled
        raise UnkeyableError(f"it holds a value that cannot be compared ({type(error).__name__})") from error
    user_code = {USERS_CODE: hash_json(describer.code)} if describer.code else {}
    return {"settings": settings, "code": _hash_definitions(reachable, roots) | user_code}


def _hash_text(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(text.encode())


def _hash_definitions(reachable: dict[source.Name, list[source.Binding]], roots: set[source.Name]) -> dict[str, str]:
    """Hash each definition's source under its name, and the graph of references among them. No module name is used."""

    def resolve_targets(names: Iterable[source.Name], visited: frozenset[source.Name]) -> Iterator[source.Name]:
        # Code that runs on import is reachable, but no edge leads to it: the order of imports must not count.
        for name in (name for name in names if name[1] and name not in visited):
            if name in source_hashes:
                yield name
            else:  # a re-export or a whole module
                forwarded = [reference for binding in reachable.get(name, ()) for reference in binding.references]
                yield from resolve_targets(forwarded, visited | {name})

    source_hashes = {
        name: _hash_text(text)
        for name, bindings in reachable.items()
        if (text := "".join(binding.text for binding in bindings))
    }
    targets = {
        name: list(resolve_targets((item for binding in reachable[name] for item in binding.references), frozenset()))
        for name in source_hashes
    }
    # Two modules may define one name. Colour refinement tells such definitions apart by what they reference.
    hashes, distinct_count = source_hashes, -1
    while distinct_count < len(set(hashes.values())):
        distinct_count = len(set(hashes.values()))
        hashes = {name: _hash_text("".join(hashes[item] for item in (name, *targets[name]))) for name in hashes}
    by_name = defaultdict(list)
    for (_, name), source_hash in source_hashes.items():
        by_name[name or _IMPORT_TIME_CODE].append(source_hash)
    graph = sorted(hashes.values()), sorted(hashes[name] for name in resolve_targets(roots, frozenset()))
    return {name: hash_json(sorted(by_name[name]))[:8] for name in sorted(by_name)} | {
        _REFERENCE_GRAPH: hash_json(graph)
    }


def _find_patches(reachable: dict[source.Name, list[source.Binding]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each reachable definition or import that was reassigned at run time, with the assigned values."""
    for (module, name), bindings in sorted(reachable.items()):
        for binding in bindings:
            for bound_name, statement in ((name, binding.statement), *binding.used_imports):
                if patch := _find_reassigned(module, bound_name, statement):
                    yield f"{module}.{bound_name}", patch


def make_key(**parts: Any) -> str | None:
    """Return the cache key of a computation under the installed libraries, or None if it is unkeyable.

    Examples
    --------
    >>> make_key(C=1.0) == make_key(C=1.0) != make_key(C=2.0)
    True
    """
    try:
        return hash_json([make_recipe(**parts), libraries.get_installed_versions()])
    except UnkeyableError:
        return None


def make_process_key(*parts: Any) -> str | None:
    """Return a faster key in which code counts by `id`, or None. It is valid only while no code is redefined."""
    describer = Describer()
    describer.name = lambda definition: str(id(definition))  # type: ignore[method-assign]
    try:
        return hash_json(describer.describe(parts))
    except Exception:
        return None


@cache
def _compile_expression(expression: ast.expr) -> Any:
    return compile(ast.Expression(expression), "<constant>", "eval")


def _find_reassigned(module: str, name: str, statement: Any) -> dict[str, Any]:
    """Return the values that were assigned over a definition at run time, as by `module.LIMIT = 3`."""
    scope = vars(sys.modules[module]) if module in sys.modules else {}
    if name not in scope:
        return {}
    if isinstance(statement, list):  # an import
        origin = sys.modules.get(".".join(statement[:-1]))
        return {} if getattr(origin, statement[-1], scope[name]) is scope[name] else {name: scope[name]}
    members, source_statements = {name: scope[name]}, {name: statement}
    is_enum = isinstance(scope[name], enum.EnumType)  # whose members cannot be reassigned
    if isinstance(statement, ast.ClassDef) and inspect.isclass(scope[name]) and not is_enum:
        fields = getattr(scope[name], "_fields", ())  # of a named tuple
        members |= {k: v for k, v in vars(scope[name]).items() if k not in fields and not _GENERATED_MEMBER.search(k)}
        for member_statement in statement.body:
            targets = getattr(member_statement, "targets", None) or [getattr(member_statement, "target", None)]
            source_statements |= {getattr(target, "id", ""): member_statement for target in targets}
    return {k: v for k, v in members.items() if not _matches_source(k, v, source_statements.get(k), scope)}


def _matches_source(name: str, value: Any, statement: Any, scope: dict[str, Any]) -> bool:
    if expression := getattr(statement, "value", None):
        is_state = isinstance(expression, ast.Call | ast.Attribute | ast.Subscript) and not re.fullmatch(
            r"[A-Z_\d]{2,}", name
        )
        return is_state or have_same_description(value, eval(_compile_expression(expression), scope))
    if not callable(value):
        return hasattr(value, "__get__")  # a property; any other attribute is not in the source
    defining_module = (
        value.__globals__.get("__name__") if inspect.isfunction(value) else getattr(value, "__module__", None)
    )
    return not is_user_module(defining_module) and getattr(value, "__name__", "") in (name, "inner")


def describe_differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """List the differences between two recipes. The list is empty only if they are equal."""
    before, after = (dict(_flatten_settings(recipe["settings"], "")) for recipe in (old, new))
    differences = [
        f"{path} was {before.get(path, 'not set')} and is now {after.get(path, 'not set')}"
        for path in sorted(before | after)
        if before.get(path) != after.get(path)
    ]
    names = [name for name in sorted(old["code"] | new["code"]) if old["code"].get(name) != new["code"].get(name)]
    differences += [f"the source of {name} changed" for name in names if name != _REFERENCE_GRAPH]
    if not differences and names:
        return ["a name in its code refers to another definition"]
    return differences or (["the order of its parts changed"] if hash_json(old) != hash_json(new) else [])


def _flatten_settings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, list) and all(type(v) is list and len(v) == 2 and type(v[0]) is str for v in value):
        value = dict(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten_settings(
                item, path if name in ("steps", "items", "list") else f"{path}.{name}".lstrip(".")
            )
    else:
        yield path, json.dumps(value)
