"""Discovery of the paper modules. `PAPERS` maps each module's name to its `PAPER`, in the order of the reports."""

import pkgutil
from importlib import import_module

from second_opinion import papers
from second_opinion.papers.base import Paper

__all__ = ["PAPERS", "Paper", "get_paper", "normalize_name"]

_SUPPORT_MODULES = {"base", "classifier", "registry"}
_REPORT_ORDER = ("egso_hdlm", "edlfm_si", "aco_alo_svm", "shmdnn", "qsgoa_dl")  # other papers follow alphabetically


def _import_paper(name: str) -> Paper:
    module = import_module(f"{papers.__name__}.{name}")
    paper = getattr(module, "PAPER", None)
    if not isinstance(paper, Paper):
        raise ImportError(f"{module.__name__} must assign a Paper to PAPER, or have a name that starts with '_'.")
    return paper


def _discover_papers() -> dict[str, Paper]:
    """Import every paper module, which also registers any dataset that it declares."""
    modules = pkgutil.iter_modules(papers.__path__)
    names = {module.name for module in modules if not module.ispkg and not module.name.startswith("_")}
    ordered = dict.fromkeys((*_REPORT_ORDER, *sorted(names)))
    return {name: _import_paper(name) for name in ordered if name in names - _SUPPORT_MODULES}


PAPERS = _discover_papers()


def normalize_name(name: str) -> str:
    """Convert a method's printed name, such as "ACO-ALO-SVM", to its key in `PAPERS`."""
    return name.lower().replace("-", "_")


def get_paper(name: str) -> Paper:
    """Look up a paper by its key or printed name. Raise ValueError if there is none."""
    if not isinstance(name, str) or normalize_name(name) not in PAPERS:
        raise ValueError(f"There is no method called {name!r}. The methods are {', '.join(sorted(PAPERS))}.")
    return PAPERS[normalize_name(name)]
