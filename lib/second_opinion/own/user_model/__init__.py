"""A study's own model: loading, input preparation, and verification on its training rows."""

from second_opinion.own.user_model.adapters import ModelError
from second_opinion.own.user_model.model import UNSEEN, UserModel

__all__ = ["UNSEEN", "ModelError", "UserModel"]
