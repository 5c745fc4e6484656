"""Five swarm-tuned COVID-19 diagnosis papers, rebuilt on real data."""

from importlib import import_module
from typing import Any

# Each name's module is imported at its first use, so that the command starts quickly.
_EXPORTS = {
    "audit_data": "second_opinion.own.data_audit",
    "audit_scores": "second_opinion.manuscript.audit",
    "compare_optimizers": "second_opinion.evaluation.benchmarks.user_objective",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
