"""Serialize any value as JSON: this package's code and libraries' code by name, and the user's code by value."""

import dis
import inspect
import re
import sys
import sysconfig
import types
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

import cloudpickle
import numpy as np
import xxhash

from second_opinion.runtime import libraries
from second_opinion.storage.keys import source
from second_opinion.storage.keys.source import UnkeyableError

# Through these names, code can depend on something that is not among its values.
_EXTERNAL_STATE_NAME = re.compile(
    r"(read|load|fetch|download)(txt|lines?|mat|_\w+)?|\w*open|imread|fromfile|genfromtxt|memmap|\w*File|i?r?glob"
    r"|listdir|iterdir|exists|connect|requests|subprocess|input|environ|getenv|eval|exec|globals|modules"
    r"|import_module|__import__|get_ipython"
)
_METADATA_ATTRIBUTE = re.compile(
    r"__(dict|weakref|doc|module|annotations|dataclass_fields|firstlineno|slotnames|builtins|loader|spec|file|cached"
    r"|path|warningregistry)__|_abc_impl"
)


@cache
def is_user_module(module: str | None) -> bool:
    """Return whether a module is outside this package, the installed libraries and the standard library."""
    top_level_package = (module or "builtins").partition(".")[0]
    if top_level_package == source.PACKAGE or top_level_package in sys.stdlib_module_names:
        return False
    spec = (
        getattr(sys.modules[top_level_package], "__spec__", None)
        if top_level_package in sys.modules
        else find_spec(top_level_package)
    )
    if top_level_package == "__main__" or spec is None:
        return True
    location = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    return not (
        {"site-packages", "dist-packages"} & set(location.parts)
        or location.is_relative_to(sysconfig.get_path("stdlib"))
    )


class Describer:
    """Serializes values. `roots` collects this package's definitions, and `code` all unversioned code."""

    def __init__(self) -> None:
        self.roots: set[source.Name] = set()
        self.code: list[Any] = []
        self._described_code: dict[int, tuple[str, Any]] = {}
        self._enclosing_ids: list[int] = []

    def describe(self, value: Any) -> Any:
        """Return JSON data that differs between any two values that could behave differently."""
        value_type = type(value)
        if isinstance(value, PurePath) or (
            value_type is str and re.fullmatch(r".{0,200}[./]\w+", value) and Path(value).is_file()
        ):
            raise UnkeyableError("it names a file")
        if value is None or value_type in (bool, int, str) or (value_type is float and np.isfinite(value)):
            return value
        if value_type in (tuple, list, set, frozenset):
            items = [
                self.describe(item) for item in (value if value_type in (tuple, list) else sorted(value, key=repr))
            ]
            return items if value_type is tuple else {value_type.__name__: items}
        if value_type is dict:  # order can matter: it sets a search space's axes
            return {"items": [self.describe(item) for item in value.items()]}
        if value_type in (float, complex, range):
            return {value_type.__name__: repr(value)}
        if value_type in (bytes, bytearray):
            return {value_type.__name__: xxhash.xxh3_128_hexdigest(value)}
        if value_type in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return {"array": [str(value.dtype), *value.shape, xxhash.xxh3_128_hexdigest(data.data)]}
        if isinstance(value, np.number):
            return {value_type.__name__: repr(value.item())}
        if isinstance(value, type | types.FunctionType | types.ModuleType):
            return self.name(value)
        if id(value) in self._enclosing_ids:
            return {"enclosing": self._enclosing_ids.index(id(value))}
        self._enclosing_ids.append(id(value))
        state = self._describe_state(value)
        self._enclosing_ids.pop()
        return {"class": self.name(value_type)} | state

    def _describe_state(self, value: Any) -> dict[str, Any]:
        value_type = type(value)
        if hasattr(value_type, "get_params") and hasattr(value, "__dict__"):
            state = self._get_estimator_state(value)
        elif (
            hasattr(value_type, "__dataclass_fields__")
            and hasattr(value, "__dict__")
            and not isinstance(value, Collection)
        ):
            state = vars(value)
        elif isinstance(value, cached_property):
            state = {"function": value.func}
        else:  # what pickling it would store
            reducer = cloudpickle.Pickler.dispatch_table.get(value_type)
            parts = reducer(value) if reducer else value.__reduce_ex__(4)
            if isinstance(parts, str):  # a compiled or cached function, which pickles as its name
                module = getattr(value, "__module__", None)
                state = {
                    "function": value.__wrapped__ if is_user_module(module) else _format_library_name(module, parts)
                }
            else:
                state = {"pickle": tuple(list(part) if isinstance(part, Iterator) else part for part in parts)}
        return {name: self.describe(item) for name, item in state.items()}

    def _get_estimator_state(self, estimator: Any) -> dict[str, Any]:
        """Return an estimator's parameters and fitted state, without a library's default values."""
        value_type, settings = type(estimator), estimator.get_params(deep=False)
        state = dict(sorted((settings | vars(estimator)).items()))
        if is_user_module(value_type.__module__) or value_type.__module__.startswith(source.PACKAGE):
            return state
        defaults = {name: p.default for name, p in inspect.signature(value_type).parameters.items()}
        defaults = {
            name: item for name, item in vars(value_type(**settings)).items() if name not in settings
        } | defaults
        return {
            name: item
            for name, item in state.items()
            if not have_same_description(item, defaults.get(name, inspect.Parameter.empty))
        }

    def name(self, definition: Any) -> str:
        """Return a process-independent name for a class, function or module. Unversioned code is added to `code`."""
        is_module = inspect.ismodule(definition)
        module, name = (definition.__name__, "*") if is_module else (definition.__module__, definition.__qualname__)
        resolved: Any = sys.modules.get(module)
        for part in () if is_module else name.split("."):
            resolved = getattr(resolved, part, None)
        built_in = module == "builtins" and not inspect.isfunction(definition)
        if (resolved is definition or built_in) and not is_user_module(module):
            if not module.startswith(source.PACKAGE):
                return _format_library_name(module, name)
            self.roots.add((module, name.partition(".")[0]))
            return str(module if is_module else name)
        if id(definition) not in self._described_code:
            self._described_code[id(definition)] = f"{definition.__name__} #{len(self._described_code) + 1}", definition
            if inspect.isfunction(definition):
                self.code.append(self._describe_function(definition))
            else:
                members = {
                    name: member for name, member in vars(definition).items() if not _METADATA_ATTRIBUTE.fullmatch(name)
                }
                self.code.append(self.describe((type(definition), getattr(definition, "__bases__", ()), members)))
        return self._described_code[id(definition)][0]

    def _describe_function(self, function: types.FunctionType) -> Any:
        instructions = list(_list_instructions(function.__code__))
        names = sorted({value for operation, value in instructions if dis.opmap.get(operation) in dis.hasname})
        is_user_code = is_user_module(function.__globals__.get("__name__", "__main__"))
        if is_user_code and (external_names := [name for name in names if _EXTERNAL_STATE_NAME.fullmatch(name)]):
            raise UnkeyableError(f"{function.__name__} uses `{external_names[0]}`")
        scope = {
            name: function.__globals__[name]
            for op, name in instructions
            if "GLOBAL" in op and name in function.__globals__
        }
        scope |= {f"cell {i}": cell.cell_contents for i, cell in enumerate(function.__closure__ or ())}
        for module in (value for operation, value in instructions if operation == "IMPORT_NAME"):
            if is_user_module(module):
                scope[f"import {module}"] = import_module(module)
            self.roots |= {source.resolve_path([*module.split("."), name]) for name in names}
        parts = instructions, function.__defaults__, function.__kwdefaults__, vars(function)
        return self.describe((*parts, {name: _restrict_module(value, names, depth=3) for name, value in scope.items()}))


def _restrict_module(value: Any, names: list[str], depth: int) -> Any:
    """Reduce an installed module to the attributes in `names`. Other values are returned unchanged."""
    if not inspect.ismodule(value) or is_user_module(value.__name__):
        return value
    members = {name: vars(value)[name] for name in names if name in vars(value) and depth}
    return value.__name__, {name: _restrict_module(member, names, depth - 1) for name, member in members.items()}


def _list_instructions(code: types.CodeType) -> Iterator[tuple[str, Any]]:
    yield (
        "signature",
        (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames, code.co_exceptiontable),
    )
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, types.CodeType):
            yield from _list_instructions(instruction.argval)
        else:
            yield instruction.opname, instruction.argval


def _format_library_name(module: str | None, name: str) -> str:
    if _EXTERNAL_STATE_NAME.fullmatch(name):
        raise UnkeyableError(f"it uses `{name}`")
    public = [part for part in (module or "").split(".") if not part.startswith("_")]
    return ".".join([*public, name]) + libraries.format_unpinned_version(module or "")


def have_same_description(first_value: Any, second_value: Any) -> bool:
    """Return whether two values would give the same key."""
    if first_value is second_value or type(first_value) is not type(second_value):
        return first_value is second_value
    if type(first_value) is tuple and list(map(id, first_value)) == list(map(id, second_value)):
        return True  # its items may be unkeyable, as a tuple of exception classes can be
    first, second = Describer(), Describer()
    return repr((first.describe(first_value), first.code)) == repr((second.describe(second_value), second.code))
