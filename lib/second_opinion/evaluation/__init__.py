"""Splits, search, metrics and records."""

from second_opinion.evaluation.edits import log_overwritten_edits
from second_opinion.evaluation.experiment import Experiment
from second_opinion.evaluation.protocols import Grouped, Published
from second_opinion.evaluation.search import SwarmSearchCV
from second_opinion.evaluation.space import Categorical, Integer, Real
from second_opinion.evaluation.study import Study
from second_opinion.stats.comparison import Comparison

__all__ = [
    "Categorical",
    "Comparison",
    "Experiment",
    "Grouped",
    "Integer",
    "Published",
    "Real",
    "Study",
    "SwarmSearchCV",
    "log_overwritten_edits",
]
