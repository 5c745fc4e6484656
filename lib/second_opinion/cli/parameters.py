"""Convert the text of a command-line parameter to the type that its notebook declares."""

import ast
import json
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from second_opinion.errors import UserError

_MINIMUMS = {"seed": 0} | dict.fromkeys(("seeds", "trials", "epochs", "runs", "samples"), 1)
_MAXIMUM = 2**32 - 1
_CONTAINERS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "dict": dict}
_ALIASES = {
    **dict.fromkeys(("List", "Sequence", "MutableSequence", "Collection", "Iterable"), "list"),
    **dict.fromkeys(("Dict", "Mapping", "MutableMapping"), "dict"),
    "Tuple": "tuple",
    "Set": "set",
    "PathLike": "Path",
}
_DESCRIPTIONS = {"int": "a whole number", "float": "a number", "bool": "true or false", "None": "None"}
_EXAMPLES = {"list": "[1, 2]", "tuple": "(1, 2)", "set": "{1, 2}", "dict": "{'a': 1}"}


@dataclass(frozen=True)
class ValueType:
    """One member of a union. `arguments` has a union for each argument of a generic, and `choices` a `Literal`'s."""

    name: str
    arguments: tuple[tuple["ValueType", ...], ...] = ()
    choices: tuple[Any, ...] = ()

    def __str__(self) -> str:
        if self.choices:
            return " | ".join(map(repr, self.choices))
        arguments = ", ".join(" | ".join(map(str, union)) for union in self.arguments)
        return f"{self.name}[{arguments}]" if arguments else self.name


TypeUnion = tuple[ValueType, ...]
_ANY: TypeUnion = (ValueType("Any"),)
_ELLIPSIS: TypeUnion = (ValueType("..."),)


def parse_annotation(annotation: ast.expr) -> TypeUnion:
    """List the types that an annotation allows, however it is spelt: `int | None`, `Optional`, `Union`, or quoted."""
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        return parse_annotation(ast.parse(annotation.value, mode="eval").body)
    if isinstance(annotation, ast.BinOp):
        return parse_annotation(annotation.left) + parse_annotation(annotation.right)
    if not isinstance(annotation, ast.Subscript):
        name = annotation.attr if isinstance(annotation, ast.Attribute) else ast.unparse(annotation)
        return (ValueType(_ALIASES.get(name, name)),)
    name, arguments = parse_annotation(annotation.value)[0].name, getattr(annotation.slice, "elts", [annotation.slice])
    if name in ("Annotated", "Final"):
        return parse_annotation(arguments[0])
    if name == "Literal":
        choices = map(ast.literal_eval, arguments)
        return tuple(ValueType(_get_type_name(choice), choices=(choice,)) for choice in choices)
    unions = tuple(map(parse_annotation, arguments))
    if name in ("Optional", "Union"):
        return sum(unions, ()) + ((ValueType("None"),) if name == "Optional" else ())
    return (ValueType(name, unions),)


def infer_types(default: ast.expr) -> TypeUnion:
    """Infer the type of a parameter that has no annotation. A default of None, or a computed one, allows any."""
    if isinstance(default, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.ListComp | ast.SetComp | ast.DictComp):
        return (ValueType(type(default).__name__.removesuffix("Comp").lower()),)
    if isinstance(default, ast.Call) and (types := parse_annotation(default.func))[0].name in (*_CONTAINERS, "Path"):
        return types
    if isinstance(default, ast.JoinedStr):
        return (ValueType("str"),)
    operand = default.operand if isinstance(default, ast.UnaryOp) else default
    if isinstance(operand, ast.Constant) and operand.value is not None:
        return (ValueType(_get_type_name(operand.value)),)
    return _ANY


def parse_value(name: str, text: str, types: TypeUnion) -> Any:
    """Convert `text` to one of `types`, or raise `UserError`.

    Where `str` is allowed, only a container is parsed, so that 92.60 keeps its zero and "none" stays a word.
    """
    type_names = {value_type.name for value_type in types}
    if "Path" in type_names and not text:
        return None
    candidates: list[Any] = [text]
    with suppress(ValueError):
        literal = _parse_literal(text)
        allows_text = any(value_type.name in ("str", "Path") and not value_type.choices for value_type in types)
        if not allows_text or isinstance(literal, tuple(_CONTAINERS.values())):
            candidates.insert(0, literal)
    if "float" in type_names or "int" in type_names:  # spellings such as 007, which Python's syntax rejects
        for number_type in (int, float):
            with suppress(ValueError):
                candidates.append(number_type(text))
    if any(value_type.choices == (text,) for value_type in types):
        return text
    minimum = _MINIMUMS.get(name) if type_names - {"None"} == {"int"} else None
    for candidate in candidates:
        with suppress(ValueError):
            value = _convert_value(candidate, types)
            if minimum is None or value is None or minimum <= value <= _MAXIMUM:
                return value
    expected = _describe_types(types) if minimum is None else f"a whole number from {minimum} to {_MAXIMUM}"
    raise UserError(f"{name} must be {expected}; got {name}={text!r}.")


def _get_type_name(value: Any) -> str:
    return "None" if value is None else type(value).__name__


def _parse_literal(text: str) -> Any:
    """Parse a Python or JSON literal, or raise `ValueError`."""
    keywords = {"true": True, "false": False, "none": None}
    if text.lower() in keywords:
        return keywords[text.lower()]
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError):
        return json.loads(text)


def _convert_value(value: Any, types: TypeUnion) -> Any:
    """Convert a literal to one of `types`, preferring a path and then its own type, or raise `ValueError`."""
    for value_type in sorted(types, key=lambda member: (member.name != "Path", member.name != _get_type_name(value))):
        with suppress(ValueError, TypeError, OverflowError):
            return _convert_to_type(value, value_type)
    raise ValueError(f"{value!r} matches none of {types}")


def _convert_to_type(value: Any, value_type: ValueType) -> Any:
    name = value_type.name
    if (isinstance(value, float) and not math.isfinite(value)) or (
        value_type.choices and value not in value_type.choices
    ):
        raise ValueError(f"{value!r} is not a valid {value_type}")
    if name in _CONTAINERS:
        return _convert_container(value, value_type)
    if name == "Path" and isinstance(value, str):  # the kernel has another working directory
        return str(Path(value).expanduser().absolute())
    if name == "float" and type(value) is int:
        return float(value)
    if name == _get_type_name(value):
        return value
    if name in (*_DESCRIPTIONS, "str", "Path") or _get_type_name(value) not in (*_DESCRIPTIONS, *_CONTAINERS, "str"):
        raise ValueError(f"{value!r} is not a valid {value_type}")
    return _convert_value(value, (ValueType(_get_type_name(value)),))  # Any, or a class with no literal syntax


def _convert_container(value: Any, value_type: ValueType) -> Any:
    name, arguments = value_type.name, value_type.arguments
    if not isinstance(value, dict if name == "dict" else list | tuple | set):
        raise ValueError(f"{value!r} is not a {name}")
    if isinstance(value, dict):
        key_types, item_types = arguments or (_ANY, _ANY)
        return {_convert_value(key, key_types): _convert_value(item, item_types) for key, item in value.items()}
    if isinstance(value, set) and name != "set":
        raise ValueError(f"{value!r} has no order")
    if name != "tuple" or not arguments or arguments[-1] == _ELLIPSIS:
        arguments = (arguments[0] if arguments else _ANY,) * len(value)
    return _CONTAINERS[name](_convert_value(item, types) for item, types in zip(value, arguments, strict=True))


def _describe_types(types: TypeUnion) -> str:
    descriptions = []
    for value_type in types:
        if value_type.name in _CONTAINERS:
            descriptions.append(f"a {value_type}, with the syntax of {_EXAMPLES[value_type.name]}")
        else:
            descriptions.append(
                str(value_type) if value_type.choices else _DESCRIPTIONS.get(value_type.name, "a literal")
            )
    return " or ".join(dict.fromkeys(descriptions))
