"""Read a study's own predictions: the role of each column, and the sample of each row."""

from second_opinion.own.predictions.table import PredictionOptions, PredictionTable, UserPredictions

__all__ = ["PredictionOptions", "PredictionTable", "UserPredictions"]
