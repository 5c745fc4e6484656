"""Read a user's table or images, audit them, and run a paper's method on them."""

from second_opinion.own.reading import read
from second_opinion.own.saved import Saved
from second_opinion.own.study import OwnStudy

__all__ = ["OwnStudy", "Saved", "read"]
