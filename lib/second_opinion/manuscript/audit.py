"""Check the scores that a manuscript reports."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from second_opinion.errors import UserError
from second_opinion.manuscript.score_table import read_scores, recognize_column
from second_opinion.stats.consistency import uncertainty
from second_opinion.stats.consistency.figures import is_missing
from second_opinion.stats.consistency.rows import FIELDS, SCORES, SETTING, Row, read_row
from second_opinion.stats.consistency.verdict import IMPOSSIBLE, POSSIBLE, UNDETERMINED, RowVerdict, judge_row


@dataclass(repr=False)
class ScoreAudit:
    """The verdicts on a manuscript's results. Iterate over it, or index it, for each row's.

    Attributes
    ----------
    rows : list of RowVerdict
        In the order given.
    notes : list of str
        What the reader should know of how the table was read.
    """

    rows: list[RowVerdict]
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self.rows), *self.notes])

    def __iter__(self) -> Iterator[RowVerdict]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> RowVerdict:
        return self.rows[index]

    @property
    def verdict(self) -> str:
        """The most severe of the rows' verdicts: "impossible", then "undetermined", then "possible"."""
        return self.ranked[0].verdict

    @property
    def reason(self) -> str:
        """The evidence for the first row with that verdict."""
        return self.ranked[0].reason

    @property
    def ranked(self) -> list[RowVerdict]:
        """The rows, with the most severe verdicts first."""
        return sorted(self.rows, key=lambda row: (IMPOSSIBLE, UNDETERMINED, POSSIBLE).index(row.verdict))

    @cached_property
    def leads(self) -> list[uncertainty.Lead]:
        """Each row's lead over the next best with the same test size. Impossible rows are left out."""
        return uncertainty.compute_leads(
            [row_verdict.row for row_verdict in self.rows if row_verdict.verdict != IMPOSSIBLE]
        )


def audit_scores(scores: str | Path | None = None, **printed: object) -> ScoreAudit:
    """Check whether reported scores can come from a test set, without the data.

    Give figures as text, so that their digits survive: "98.60" is checked more closely than 98.6. A float keeps no
    trailing zeros, so its row's reason says when they could change the verdict.

    Unless `folds=1` states a single test, the scores may be means over folds, and few rows are impossible.

    Parameters
    ----------
    scores : str or Path, optional
        A CSV file or a workbook with a row per result. Sizes given beside it are for the rows that have none.
    **printed
        One result, under the same names as the file's columns.

        - `accuracy`, `sensitivity`, `specificity`, `precision`, `npv`, `f1`, `mcc`, `balanced_accuracy`: percentages
          or fractions. `macro_f1`, `weighted_precision` and the like name their average.
        - `positives` and `negatives`, or `total`, or `class_sizes`: the test set.
        - `classes`, `average` ("binary", "macro", "micro" or "weighted") and `folds` (1 for a single test): how it
          was scored.
        - `tp`, `fn`, `fp` and `tn`, or `matrix`: a printed confusion matrix.
        - `prevalence`: where to work out the predictive values.
        - `name`.

    Returns
    -------
    ScoreAudit

    Raises
    ------
    UserError
        If a name is unknown, or a value makes no sense.

    Examples
    --------
    >>> audit_scores(accuracy="99.08", sensitivity="98.65", specificity="98.41", folds=1).verdict
    'impossible'
    >>> audit_scores(accuracy="99.08", sensitivity="98.65", specificity="98.41").verdict
    'undetermined'
    >>> audit_scores(accuracy="85.0", sensitivity="90.0", positives=50, negatives=50)[0].matrices
    (((45, 5), (10, 40)),)
    """
    rows, notes = read_results(scores, printed)
    return ScoreAudit([judge_row(row) for row in rows], notes)


def require_text(printed: Mapping[str, object]) -> None:
    """Raise `UserError` if a score is a float, which has lost any trailing zeros that were typed."""
    for name, value in printed.items():
        if name in SCORES and isinstance(value, float):
            raise UserError(
                f'{name} must be text in quotes, such as "92.60", since a float keeps no trailing zeros; '
                f"got {name}={value}."
            )


def read_results(scores: str | Path | None, printed: Mapping[str, object]) -> tuple[list[Row], list[str]]:
    """Parse the arguments of `audit_scores` into rows and notes."""
    fields: dict[str, object] = {}
    for name, value in printed.items():
        field_name = recognize_column(name)
        if field_name is None or field_name not in FIELDS:
            raise UserError(f"{name!r} is not a score or a size that can be checked.")
        if is_missing(value):
            continue
        if field_name in fields:
            raise UserError(f"{field_name} is given twice.")
        fields[field_name] = (
            value.tolist() if hasattr(value, "tolist") and field_name in ("matrix", "class_sizes") else value
        )
    if scores:
        if row_fields := [name for name in fields if name not in SETTING]:
            raise UserError(f"{row_fields[0]} belongs to one result, so put it in the file of scores, or give no file.")
        return read_scores(Path(scores), fields)
    if not SCORES.keys() & fields.keys():
        raise UserError("Give a file of scores, or at least one score, such as the accuracy.")
    return [read_row({"name": "Result"} | fields)], []
