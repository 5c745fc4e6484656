"""What the notebooks call to show their exhibits, and the index."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from second_opinion.report.page import Report
    from second_opinion.report.paper import PaperReport

# Each name's module is imported at its first use, so that the light modules beside them load without IPython.
_EXPORTS = {"PaperReport": "paper", "Report": "page"}
__all__ = ["PaperReport", "Report"]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
