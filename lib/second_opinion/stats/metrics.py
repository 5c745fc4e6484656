"""Scores from per-sample predictions, with 95% confidence intervals.

The independent unit is the patient where patients are known, and the sample otherwise. All the rows of a sample
that several runs scored belong to one unit.

Plain names (`precision`, `sensitivity`, `specificity`, `f1`, `auc`) are for the positive class.
Unless it is given, that is the class that is named like a disease; if none is, there are no plain
names. `macro_NAME` is the mean over classes, and `NAME[class]` is one class against the rest.
`accuracy`, `mcc` and `mean_squared_error` cover all classes.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from second_opinion.stats import intervals, scores
from second_opinion.stats.intervals import Interval, Linearization
from second_opinion.stats.percentages import format_percent
from second_opinion.stats.scores import EncodedPredictions

MAX_ROWS_FOR_REPEAT_COUNT = 50_000  # of more rows with a patient, evenly spaced patients are examined
COUNT_FAMILIES = ("precision", "sensitivity", "specificity", "f1")


@dataclass(frozen=True)
class Estimate:
    """A score, its 95% interval, and the number of predictions behind it.

    Parameters
    ----------
    value : float
        The score, as a fraction.
    low : float
        The lower limit of its interval.
    high : float
        The upper limit.
    n : int
        The number of predictions.

    Examples
    --------
    >>> print(Estimate(0.9, 0.85, 0.94, 200))
    90.0% (85.0 to 94.0)
    """

    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return "{}% ({} to {})".format(*self._format_limits(signed=False))

    @property
    def points(self) -> str:
        """As a difference in percentage points."""
        return "{} ({} to {})".format(*self._format_limits(signed=True))

    def _format_limits(self, signed: bool) -> list[str]:
        return [format_percent(value, signed=signed) for value in (self.value, self.low, self.high)]


def get_classes(predictions: pd.DataFrame) -> list[str]:
    """Return the classes that `predictions` has a `score_CLASS` column for, in column order."""
    return [column.removeprefix("score_") for column in predictions if column.startswith("score_")]


def get_units(predictions: pd.DataFrame) -> pd.Series:
    """Return the independent unit of each row: the patient, or else the sample."""
    return predictions["group"].where(predictions["group"] != "", predictions["sample"])


def _encode_classes(labels: pd.Series, classes: list[str]) -> np.ndarray:
    codes, names = labels.array.factorize()
    values_array = np.array([classes.index(str(name)) if str(name) in classes else -1 for name in names], int)
    if (values_array < 0).any() or (codes < 0).any():
        raise ValueError(f"Each value of `{labels.name}` needs a column `score_CLASS`. There are {', '.join(classes)}.")
    return np.asarray(values_array[codes])


def _encode_units(*tables: pd.DataFrame) -> tuple[np.ndarray, list[float]]:
    """Give a unit index for each row of the concatenated tables, and each table's mean number of rows per sample."""
    sample_column, group_column = (
        pd.concat([table[name] for table in tables], ignore_index=True).array if tables[1:] else tables[0][name].array
        for name in ("sample", "group")
    )
    codes, group_names = group_column.factorize()
    units = codes.astype(np.int64)
    has_group = np.append(np.asarray(group_names != ""), False)[units]  # a missing group has the code -1
    is_examined = ~has_group | (units % (len(units) // MAX_ROWS_FOR_REPEAT_COUNT + 1) == 0)
    examined = sample_column if is_examined.all() else sample_column[is_examined]
    samples, sample_names = examined.factorize(use_na_sentinel=False)
    units[~has_group] = len(group_names) + samples[~has_group[is_examined]]
    keys = units[is_examined] * len(sample_names) + samples
    table_index = np.repeat(np.arange(len(tables)), [len(table) for table in tables])[is_examined]
    by_table = (keys[table_index == index] for index in range(len(tables)))
    repeat_counts = [
        len(table_keys) / len(pd.unique(table_keys)) if len(table_keys) else 1.0 for table_keys in by_table
    ]
    return (np.bincount(units) > 0).cumsum()[units] - 1, repeat_counts


def _encode_predictions(*tables: pd.DataFrame) -> list[EncodedPredictions]:
    """Encode tables of predictions over one set of units, so that what they share is paired."""
    units, repeat_counts = _encode_units(*tables)
    multiplicity, start, encoded = np.ones(units.max(initial=-1) + 1), 0, []
    for table, repeat_count in zip(tables, repeat_counts, strict=True):
        classes, column = get_classes(table), units[start : start + len(table)]
        truth, predicted = (_encode_classes(table[name], classes) for name in ("label", "predicted"))
        encoded.append(EncodedPredictions(truth, predicted, column, multiplicity, len(classes), repeat_count))
        start += len(table)
    return encoded


def _list_families(classes: list[str], positive: str | None) -> dict[str, list[str]]:
    """List the scores' names by family, in the order of `estimate_scores`."""
    families = {"accuracy": ["accuracy"], "mcc": ["mcc"]}
    families |= {family: scores.list_score_names(family, classes, positive) for family in COUNT_FAMILIES}
    if len(classes) > 2:
        families["class_accuracy"] = [f"accuracy[{label}]" for label in classes]
    return families | {"auc": scores.list_score_names("auc", classes, positive)}


def _estimate_family(family: str, rows: EncodedPredictions, predictions: pd.DataFrame) -> list[Interval]:
    if family == "accuracy":
        return [scores.estimate_accuracy(rows)]
    if family == "mcc":
        return [scores.estimate_mcc(rows)]
    if family == "auc":
        return scores.estimate_auc(
            rows, [predictions[f"score_{label}"].to_numpy() for label in get_classes(predictions)]
        )
    if family == "class_accuracy":
        return scores.estimate_per_class(rows, "accuracy")[:-1]
    return scores.estimate_per_class(rows, family)


def compute_score_intervals(tables: list[pd.DataFrame], names: list[str], positive: str | None) -> list[Interval]:
    """Compute the named scores of each table of predictions in turn, over shared units so that they can be combined."""
    encoded = _encode_predictions(*tables)
    if not any("auc" in name for name in names):
        encoded = scores.merge_identical_units(encoded)
    results = []
    for predictions, rows in zip(tables, encoded, strict=True):
        families = _list_families(get_classes(predictions), positive)
        family_of = {name: family for family, members in families.items() for name in members}
        for name in names:
            if name not in family_of:
                raise KeyError(f"There is no score called {name!r}. The scores are {', '.join(family_of)}.")
            family = family_of[name]
            results.append(_estimate_family(family, rows, predictions)[families[family].index(name)])
    return results


def estimate_scores(predictions: pd.DataFrame, auc: bool = True, positive: str | None = None) -> dict[str, Estimate]:
    """Estimate every score, by name. `auc=False` skips the AUCs, which take longest."""
    (rows,) = _encode_predictions(predictions)
    (merged,) = scores.merge_identical_units([rows])
    results = {}
    for family, names in _list_families(get_classes(predictions), positive).items():
        if auc or family != "auc":
            family_intervals = _estimate_family(family, rows if family == "auc" else merged, predictions)
            for name, interval in zip(names, family_intervals, strict=True):
                results[name] = Estimate(interval.value, interval.low, interval.high, len(predictions))
    return results


def estimate_mean(values: pd.Series, rows: pd.DataFrame) -> Estimate:
    """Estimate the mean of per-row `values`: Wilson's interval if all are in [0, 1], and otherwise Student's."""
    values_array, row_count = np.asarray(values, float), len(rows)
    if not row_count:
        return Estimate(np.nan, np.nan, np.nan, 0)
    units, (repeat_count,) = _encode_units(rows)
    mean = float(values_array.mean())
    residual = (values_array - mean) / row_count
    influence, weight = np.bincount(units, residual), np.bincount(units) / row_count
    min_variance = np.array([residual @ residual * repeat_count])
    statistic = Linearization(np.array([mean]), influence[None], weight[None], min_variance, np.ones(len(weight)))
    if values_array.min() >= 0 and values_array.max() <= 1:
        (interval,) = intervals.compute_intervals(statistic)
        return Estimate(mean, interval.low, interval.high, row_count)
    return Estimate(mean, *intervals.compute_student_limits(statistic), row_count)


def estimate_mean_squared_error(predictions: pd.DataFrame) -> Estimate:
    """Estimate the mean squared difference between each class's probability and its true value of 0 or 1."""
    classes = get_classes(predictions)
    truth = _encode_classes(predictions["label"], classes)
    errors = ((predictions[f"score_{label}"].to_numpy() - (truth == index)) ** 2 for index, label in enumerate(classes))
    return estimate_mean(pd.Series(sum(errors) / len(classes)), predictions)


def estimate_difference(first: pd.DataFrame, second: pd.DataFrame, metric: str = "accuracy") -> Estimate:
    """Estimate `metric` on `first` minus `metric` on `second`. Shared samples and patients are paired."""
    first_interval, second_interval = compute_score_intervals([first, second], [metric], None)
    return Estimate(
        first_interval.value - second_interval.value,
        *intervals.compute_difference_limits(first_interval, second_interval),
        len(first),
    )
