"""Figures that are drawn at their first use.

A notebook passes every chart to `Report.figure`, which uses none under `--check` and `--verify`. Those runs therefore
draw nothing, and no chart needs the run configuration.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from matplotlib.figure import Figure

from second_opinion.rendering.charts import style

P = ParamSpec("P")
F = TypeVar("F", bound=Figure)


class _FigureProxy:
    """Reads its attributes from a figure, which it draws in the shared style at the first read."""

    def __init__(self, draw: functools.partial[Any]) -> None:
        self._draw, self.draw_function = draw, draw.func

    @functools.cached_property
    def target(self) -> Figure:
        with style.use_style():
            return resolve_figure(self._draw())

    def __getattr__(self, name: str) -> Any:
        # `self.target` would recurse if drawing raised an AttributeError.
        return getattr(object.__getattribute__(self, "target"), name)


def defer_drawing(draw: Callable[P, F]) -> Callable[P, F]:
    """Decorate a function that returns a figure, so that it runs under `use_style` when the figure is first used."""

    @functools.wraps(draw)
    def make_proxy(*args: P.args, **kwargs: P.kwargs) -> F:
        return cast(F, _FigureProxy(functools.partial(draw, *args, **kwargs)))

    return make_proxy


def resolve_figure(figure: Figure) -> Figure:
    """Return the figure behind a deferred one, and any other figure unchanged."""
    return figure.target if isinstance(figure, _FigureProxy) else figure
