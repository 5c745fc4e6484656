"""The library function that builds an exhibit, and the link to its file."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import NamedTuple, ParamSpec, TypeVar

import pandas as pd
from markupsafe import Markup

from second_opinion.rendering.environment import render_macro
from second_opinion.rendering.file_links import make_relative_href
from second_opinion.rendering.table import ReportTable
from second_opinion.runtime.run_config import RunConfig

P = ParamSpec("P")
T = TypeVar("T", ReportTable, pd.DataFrame)

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


class Builder(NamedTuple):
    """A function's file and qualified name. Unlike its code object, these can be pickled with a table."""

    path: str
    name: str


def _describe_code(code: CodeType) -> Builder:
    return Builder(code.co_filename, code.co_qualname)


def mark_table_builder(build: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that returns a table, so that a report names the function under that table."""

    @functools.wraps(build)
    def build_marked_table(*args: P.args, **kwargs: P.kwargs) -> T:
        table = build(*args, **kwargs)
        (table.rows if isinstance(table, ReportTable) else table).attrs["builder"] = _describe_code(build.__code__)
        return table

    return build_marked_table


def find_builder(exhibit: object) -> Builder:
    """Return the function that marked a table or draws a deferred figure, or else the caller of the calling method."""
    if isinstance(exhibit, ReportTable) and "builder" in exhibit.rows.attrs:
        return Builder(*exhibit.rows.attrs["builder"])
    draw_function = getattr(exhibit, "draw_function", None)
    return _describe_code(draw_function.__code__ if draw_function else sys._getframe(2).f_code)


def render_builder_link(builder: Builder, config: RunConfig) -> Markup:
    """Name a library function, with a link to its file if one works. Code outside the library gives no text."""
    path = Path(builder.path).resolve()
    if not path.is_relative_to(_PACKAGE_DIRECTORY):
        return Markup()
    name = builder.name if "." in builder.name else f"{path.stem}.{builder.name}"
    module_path = path.relative_to(_PACKAGE_DIRECTORY.parent).as_posix()
    return render_macro("records.builder_link", name, module_path, make_relative_href(path, config))
