"""Swarm optimizers in NumPy alone. All minimise, and all run on the one driver in `driver.py`."""

from second_opinion.optimizers.aco import ACO, ACOALO
from second_opinion.optimizers.alo import ALO
from second_opinion.optimizers.driver import Optimizer, Result, Run
from second_opinion.optimizers.gsa import EGSO, GSA
from second_opinion.optimizers.gwo import AGWO, GWO
from second_opinion.optimizers.random_search import RandomSearch
from second_opinion.optimizers.soa import QSGOA, SOA
from second_opinion.optimizers.wsa import WSA

__all__ = [
    "ACO",
    "ACOALO",
    "AGWO",
    "ALO",
    "EGSO",
    "GSA",
    "GWO",
    "QSGOA",
    "SOA",
    "WSA",
    "Optimizer",
    "RandomSearch",
    "Result",
    "Run",
]
