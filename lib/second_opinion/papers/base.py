"""The types with which a paper module declares its paper."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from numbers import Integral
from typing import Any, Self

from second_opinion.datasets import Cohort
from second_opinion.evaluation import SwarmSearchCV
from second_opinion.evaluation.space import Space
from second_opinion.runtime.run_config import PROFILES


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The values of a method that its search does not tune. A paper module subclasses it to add fields.

    Parameters
    ----------
    trials : int
        The number of candidates that the search evaluates.
    image_size : int, optional
        The side of the input images, in pixels. None for a method that takes tables.
    coded_columns : tuple of int, default=()
        The indices of the table columns that hold unordered category codes.
    """

    trials: int
    image_size: int | None = None
    coded_columns: tuple[int, ...] = ()

    def bind_cohort(self, cohort: Cohort) -> Self:
        """Take `coded_columns` from a cohort.

        Parameters
        ----------
        cohort : Cohort
            The samples on which the method will be fitted.

        Returns
        -------
        Settings
            A copy.
        """
        indices = (index for index, column in enumerate(cohort.columns or ()) if column in cohort.coded)
        return replace(self, coded_columns=tuple(indices))


@dataclass(frozen=True)
class Departure:
    """One choice that our copy of a paper leaves open, or that its reproduction makes differently.

    Parameters
    ----------
    paper, we, why : str
        What the paper states, what the reproduction does, and the reason. Each is a `str.format` template, whose
        fields the notebook passes to `report.departures`.
    profiles : tuple of str, optional
        The profiles to which it applies. By default, all.
    """

    paper: str
    we: str
    why: str
    profiles: tuple[str, ...] = PROFILES


@dataclass(frozen=True)
class Paper:
    """A paper's citation, method and departures. Each paper module assigns one to `PAPER`.

    Parameters
    ----------
    method : str
        The paper's name for its method.
    citation : str
        The authors, the journal and the year, separated by commas.
    doi : str
    tables, figures : int
        The numbers of tables and figures in the paper.
    stand_in : str, default=""
        Why the paper's own data could not be used. Empty if it was used.
    does : str, default=""
        One sentence on what the method does, for the index.
    title : str, default=""
        The paper's title.
    missing_parts : str, default=""
        What our copy of the paper lacks, as the end of a sentence. Empty if the copy is complete.
    optimizer_caveat : str, default=""
        One sentence on how our optimizer falls short of the paper's, which accompanies every answer about it.
    profiles : dict of str to Settings
        The settings of each profile. "standard" is required, and is the fallback for the others.
    make_pipeline : callable
        `make_pipeline(settings)` returns the unfitted classifier.
    make_space : callable
        `make_space(settings)` returns the search space, keyed by the pipeline's parameter names.
    make_search : callable
        `make_search(pipeline, space, settings)` returns the `SwarmSearchCV`.
    make_final_params : callable, optional
        `make_final_params(settings)` returns the pipeline parameters that the final fit overrides, such as epochs.
    departures : sequence of Departure, default=()
    """

    method: str
    citation: str
    doi: str
    tables: int
    figures: int
    stand_in: str = ""
    does: str = ""
    _: KW_ONLY
    title: str = ""
    missing_parts: str = ""
    optimizer_caveat: str = ""
    profiles: Mapping[str, Settings]
    make_pipeline: Callable[[Any], Any]
    make_space: Callable[[Any], Space]
    make_search: Callable[[Any, Space, Any], SwarmSearchCV]
    make_final_params: Callable[[Any], dict[str, Any]] | None = None
    departures: Sequence[Departure] = ()

    def __post_init__(self) -> None:
        if "standard" not in self.profiles or not set(self.profiles) <= set(PROFILES):
            raise ValueError(
                f"profiles must have the key 'standard', and none outside {PROFILES}; got {[*self.profiles]}."
            )

    @property
    def byline(self) -> str:
        """The authors and the year, or the whole citation if they cannot be parsed from it."""
        authors = re.match(r"[^,]+ et al\.|.+? and [^,]+|[^,]+", self.citation)
        year = re.search(r"\b(19|20)\d\d\b", self.citation)
        return f"{authors[0]}, {year[0]}" if authors and year else self.citation

    @property
    def input_kind(self) -> str:
        """What the method takes: "table" or "images"."""
        return "table" if self.profiles["standard"].image_size is None else "images"

    def make_settings(self, profile: str = "standard", **overrides: Any) -> Any:
        """Return a profile's settings, with some fields overridden.

        Parameters
        ----------
        profile : {"standard", "demo", "paper"}, default="standard"
        **overrides
            Values by field name. None keeps the profile's value.

        Returns
        -------
        Settings
            An instance of the paper's subclass.

        Raises
        ------
        ValueError
            If the profile or a field is unknown, or if a count or a column index is not a valid integer.
        """
        if profile not in PROFILES:
            raise ValueError(f"profile must be one of {', '.join(PROFILES)}; got profile={profile!r}.")
        settings = self.profiles.get(profile, self.profiles["standard"])
        field_names = [field.name for field in fields(settings)]
        overrides = {name: value for name, value in overrides.items() if value is not None}
        for name, value in overrides.items():
            if name not in field_names:
                raise ValueError(f"{self.method} has no setting {name!r}. Its settings are {', '.join(field_names)}.")
            if name in ("trials", "epochs", "image_size") and not (isinstance(value, Integral) and int(value) >= 1):
                raise ValueError(f"{name} must be an integer of at least 1; got {name}={value!r}.")
            if name == "coded_columns" and not (
                isinstance(value, Collection) and all(isinstance(index, Integral) for index in value)
            ):
                raise ValueError(f"coded_columns must hold column indices; got coded_columns={value!r}.")
        return replace(settings, **overrides)

    def compose_method(self, settings: Settings) -> tuple[SwarmSearchCV, dict[str, Any]]:
        """Build the method, in the form that `Study.run` takes.

        Parameters
        ----------
        settings : Settings
            From `make_settings`.

        Returns
        -------
        search : SwarmSearchCV
            Unfitted.
        final_params : dict
            The pipeline parameters that the final fit overrides.
        """
        search = self.make_search(self.make_pipeline(settings), self.make_space(settings), settings)
        return search, self.make_final_params(settings) if self.make_final_params else {}

    def format_departures(self, profile: str, /, **values: Any) -> list[tuple[str, ...]]:
        """Format the departures that apply to a profile.

        Parameters
        ----------
        profile : str
        **values
            For the fields in their templates.

        Returns
        -------
        list of tuple of str
            The `paper`, `we` and `why` of each.
        """
        return [
            tuple(template.format(**values) for template in (departure.paper, departure.we, departure.why))
            for departure in self.departures
            if profile in departure.profiles
        ]
