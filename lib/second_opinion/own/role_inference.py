"""Infer, verify, or ask: the rule that resolves each role in a user's study, such as its label or score column.

A role with an explicit parameter is not inferred. Otherwise names and conventions propose candidates, and the values
confirm or refute them. If the remaining candidates give different scores, an error lists each with its flags.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from second_opinion.errors import UserError

T = TypeVar("T")

NONE = "none"  # as a parameter's value: the study has nothing in that role
MAX_LISTED_CANDIDATES = 6


class Evidence(Enum):
    """The result of checking a candidate against the values."""

    REFUTED = auto()
    INCONCLUSIVE = auto()
    CONFIRMED = auto()


@dataclass(frozen=True)
class RoleCandidate(Generic[T]):
    """One interpretation of a role. `description` is a sentence without its period, and `arguments` select it."""

    value: T
    description: str
    arguments: dict[str, str]
    is_proposed: bool = False
    evidence: Evidence = Evidence.INCONCLUSIVE

    @property
    def is_supported(self) -> bool:
        """Whether the values confirm it, or a name proposes it and the values do not refute it."""
        return self.evidence is Evidence.CONFIRMED or (self.is_proposed and self.evidence is not Evidence.REFUTED)


def resolve_role(
    role: str, candidates: Sequence[RoleCandidate[T]], is_equivalent: Callable[[T, T], bool] = operator.eq
) -> RoleCandidate[T]:
    """Return the first supported candidate if all supported ones are equivalent, and otherwise raise `UserError`."""
    supported = [candidate for candidate in candidates if candidate.is_supported]
    if supported and all(is_equivalent(supported[0].value, other.value) for other in supported[1:]):
        return supported[0]
    offered = (supported or candidates)[:MAX_LISTED_CANDIDATES]
    raise UserError(
        "\n".join(
            [
                f"The values do not determine {role}. Give the flags of the correct case (in Python, the parameters):",
                *(f"- {candidate.description}: {_format_flags(candidate.arguments)}" for candidate in offered),
            ]
        )
    )


def _format_flags(arguments: dict[str, str]) -> str:
    return " ".join(f'--{name.replace("_", "-")} "{value}"' for name, value in arguments.items())
