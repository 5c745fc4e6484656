"""Propagation of one seed through a composite estimator."""

from typing import Any

from sklearn.base import clone


def seed_estimator(estimator: Any, seed: int) -> Any:
    """Clone an estimator, and set every nested `random_state` that is None to `seed`."""
    params = estimator.get_params()
    unseeded = [name for name, value in params.items() if name.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
