"""The papers: a module for each, with their claims, verdicts and control experiments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from second_opinion.papers.base import Departure, Paper, Settings

if TYPE_CHECKING:
    from second_opinion.papers.classifier import PaperClassifier, make_method

__all__ = ["Departure", "Paper", "PaperClassifier", "Settings", "make_method"]


def __getattr__(name: str) -> Any:
    # Imported on first use: the classifier imports every paper module, and those import this package.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.classifier"), name)
