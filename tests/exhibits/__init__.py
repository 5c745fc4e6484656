"""Recomputes the numbers in a report's exhibits from the records that they link to.

A rule derives one expected value for each number, from the labels beside it. It never searches for a match.
"""
