"""Highlighted source and settings, with which a notebook shows how its method is composed."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from IPython.display import HTML, display
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from second_opinion.papers import Settings
from second_opinion.rendering.environment import render_template


def show_source(*functions: Callable[..., Any]) -> None:
    """Display the source of functions, in JupyterLab and in the report.

    Parameters
    ----------
    *functions : callable
        Functions of a paper module, in reading order.
    """
    modules = dict.fromkeys(function.__module__ for function in functions)
    _display_code(f"From {', '.join(modules)}", "\n\n".join(map(inspect.getsource, functions)))


def show_settings(settings: Settings) -> None:
    """Display the fields of a method's settings that have a value.

    Parameters
    ----------
    settings : Settings
        From `Paper.make_settings`.
    """
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    lines = [f"{name} = {value!r}" for name, value in values.items() if value not in (None, ())]
    _display_code("The settings of this run", "\n".join(lines))


def _display_code(title: str, code: str) -> None:
    # Inline styles, because JupyterLab does not load the report's style sheet for code.
    highlighted = highlight(code, PythonLexer(), HtmlFormatter(nowrap=True, noclasses=True, style="xcode"))
    display(HTML(str(render_template("source_listing.html.j2", title=title, code=Markup(highlighted)))))
