"""Messages about edits to a pipeline that a later step overwrites."""

import inspect
from collections.abc import Iterable
from typing import Any

from second_opinion.evaluation.search import SwarmSearchCV
from second_opinion.runtime import progress


def log_overwritten_edits(edited: Any, original: Any, parameter_names: Iterable[str]) -> None:
    """Log each of the named parameters that was edited, since the scored fits take it from a paper's settings.

    Parameters
    ----------
    edited, original : estimator
        The estimator as it is now, and as the paper's module builds it.
    parameter_names : iterable of str
        The parameters that the scored fits overwrite, such as the keys of `make_final_params`.
    """
    values, original_values = edited.get_params(), original.get_params()
    for name in parameter_names:
        if name in values and values[name] != original_values.get(name):
            progress.log_progress(
                f"{name}={values[name]!r} has no effect on the scored fits, which take it from `settings`. "
                "Change it there, or pass it to study.vary."
            )


def log_searched_edits(search: Any, experiment_name: str) -> None:
    """Log each parameter in a `SwarmSearchCV`'s space to which its estimator gives a non-default value."""
    if not isinstance(search, SwarmSearchCV):
        return
    values = search.estimator.get_params()
    for name in filter(values.__contains__, search.space):
        step_name, _, parameter_name = name.rpartition("__")
        step = values[step_name] if step_name else search.estimator
        parameter = inspect.signature(type(step)).parameters.get(parameter_name)
        if parameter and parameter.default is not parameter.empty and repr(values[name]) != repr(parameter.default):
            progress.log_progress(
                f"{name}={values[name]!r} has no effect on {experiment_name}, because the search overwrites it. "
                f"To fix its value, remove {name!r} from the search space, or pass it to study.vary."
            )
