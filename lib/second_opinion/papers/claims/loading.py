"""The results that a paper states, as transcribed in `data/claims/`."""

import re

import pandas as pd

from second_opinion import paths

TOLERANCE = 1e-9  # for floating-point error, when claims are compared
_METRIC_TITLES = {"f1": "F-score", "mcc": "MCC", "auc": "AUC"}


def load_claims(paper: str) -> pd.DataFrame:
    """Read `data/claims/PAPER.csv` as text, and add the columns `claimed` and `slack`.

    `claimed` is the figure as a fraction. `slack` is the maximum distance of the unrounded figure from it: one unit in
    the last decimal that is not a trailing zero, which allows for any rounding mode. It is at most 0.01, and 0 for a
    count.
    """
    claims = pd.read_csv(paths.CLAIMS / f"{paper}.csv", dtype=str, keep_default_na=False)
    scale = claims["unit"].map({"percent": 100.0, "fraction": 1.0}).fillna(pd.to_numeric(claims["out_of"]))
    decimal_count = claims["printed"].str.partition(".")[2].str.rstrip("0").str.len()
    slack = (10.0**-decimal_count / scale).clip(upper=0.01).where(claims["unit"] != "count", 0.0)
    return claims.assign(claimed=claims["printed"].astype(float) / scale, slack=slack)


def select_claims(claims: pd.DataFrame, *exhibits: str, **conditions: str | list[str]) -> pd.DataFrame:
    """Select the claims in `exhibits` (by default, all) that meet `conditions`. Raise `KeyError` if there are none."""
    for column, values in (conditions | ({"exhibit": list(exhibits)} if exhibits else {})).items():
        claims = claims[claims[column].isin([values] if isinstance(values, str) else values)]
    if claims.empty:
        raise KeyError(f"No claim matches exhibits={exhibits} and conditions={conditions}.")
    return claims


def add_method_column(claims: pd.DataFrame) -> pd.DataFrame:
    """Add `method`, which identifies the scored method: the claim's model, or its subject if it is quoted."""
    return claims.assign(method=claims["model"].where(claims["model"] != "", claims["subject"]))


def format_printed(claim: pd.Series) -> str:
    """Format a claim as the paper prints it, such as "97.07%", "0.97" or "1,200 of 1,252"."""
    if claim["unit"] == "count":
        return f"{int(claim['printed']):,} of {int(claim['out_of']):,}"
    return f"{claim['printed']}{'%' if claim['unit'] == 'percent' else ''}"


def format_location(exhibit: str) -> str:
    """Format "table-2" as "Table 2", and "text-on-table-2" as "the text on Table 2"."""
    text = re.sub(r"table|figure", lambda match: match[0].title(), exhibit.replace("-", " "))
    return text if text[0].isupper() else f"the {text}"


def format_metric_name(metric: str) -> str:
    """Format "macro_f1" as "macro F-score", and "precision[Normal]" as "precision, Normal"."""
    name, _, label = metric.rstrip("]").partition("[")
    return " ".join(_METRIC_TITLES.get(word, word) for word in name.split("_")) + (f", {label}" if label else "")
