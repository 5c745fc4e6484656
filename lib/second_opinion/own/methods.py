"""A paper's method, configured for a user's data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from second_opinion.datasets import Cohort
from second_opinion.errors import UserError
from second_opinion.evaluation import SwarmSearchCV

if TYPE_CHECKING:
    from second_opinion.papers import Paper, Settings

FASTEST_METHODS = {"table": "egso_hdlm", "images": "aco_alo_svm"}


@dataclass(frozen=True)
class Method:
    """A paper's method under one profile's settings."""

    name: str
    paper: "Paper"
    settings: "Settings"

    @property
    def size(self) -> int | None:
        """The side of the input images, or None for a method that takes tables."""
        return self.settings.image_size

    def compose(self, cohort: Cohort) -> tuple[SwarmSearchCV, dict[str, Any]]:
        """Return the search and the final fit's parameters, with every class weighted equally."""
        from second_opinion.papers.classifier import compose_general_method

        return compose_general_method(self.paper, self.settings.bind_cohort(cohort), balanced=True)


def load_method(name: str | None, kind: str, profile: str, **overrides: int | None) -> Method:
    """Look up a method for data of `kind`, "table" or "images". With `name=None`, take the fastest."""
    # Deferred: the registry imports every paper's estimators, which an audit without a method does not need.
    from second_opinion.papers.registry import get_paper, normalize_name

    name = normalize_name(name or FASTEST_METHODS[kind])
    try:
        paper = get_paper(name)
        settings = paper.make_settings(profile, **overrides)
    except ValueError as error:
        raise UserError(str(error)) from error
    if paper.input_kind != kind:
        raise UserError(
            f"The method {name} is for {paper.input_kind}, and this data is {kind}. Try {FASTEST_METHODS[kind]}."
        )
    return Method(name, paper, settings)
