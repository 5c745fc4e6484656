"""Metrics, confidence intervals, paired comparisons, and the consistency of printed scores."""
