"""The roles that column names propose in a predictions table. Callers verify them against the values."""

import re

from second_opinion.own.ingestion.table_data import LABEL_NAMES
from second_opinion.readers.column_kinds import split_name

# Names that distinguish the header row from a title row.
HEADER_NAMES = (*LABEL_NAMES, "y true", "y test", "truth", "actual", "obs", "predicted", "pred", "y pred", "score")

_TRUTH = re.compile(r".*\b(y?true|truth|actual)\b.*|(y|targets?|obs|observed|gt|y ?(test|val))( label| class)?")
_PREDICTION = re.compile(r"\b(y?preds?|predict(ed|ions?)?|y ?hat)\b")
_SCORE = re.compile(
    r"\b(scores?|(y|log)?prob(a|as|s|ability|abilities)?|logp|conf(idence)?|logits?|margin|decision function)\b"
)
_LOGIT = re.compile(r"\b(logits?|log odds|margin|decision)\b")
_OUTPUT = re.compile(r"p|pr|class|(.* )?(output|risk)")
_PERCENTAGE = re.compile(r"prob|percent|pct|%", re.IGNORECASE)
_MODEL = re.compile(r"(model|classifier|algorithm|estimator|method|wflow|config|epoch)( name| id)?")


def is_score_name(name: str) -> bool:
    """Return whether a name proposes a score, if its column holds numbers that are not classes."""
    words = split_name(name)
    return bool(_SCORE.search(words) or _PREDICTION.search(words) or _OUTPUT.fullmatch(words))


def is_prediction_name(name: str) -> bool:
    """Return whether a name proposes the predicted class, as `y_pred` does and `prediction_score` does not."""
    words = split_name(name)
    return bool(_PREDICTION.search(words) and not _SCORE.search(words))


def is_truth_name(name: str) -> bool:
    """Return whether a name proposes the true class, and never the predicted one."""
    return bool(_TRUTH.fullmatch(split_name(name))) and not is_score_name(name)


def is_class_name(name: str) -> bool:
    """Return whether a name proposes a class, which may be true or predicted, as `label` does."""
    return is_truth_name(name) or split_name(name) in (*LABEL_NAMES, "labels")


def is_logit_name(name: str) -> bool:
    """Return whether a name implies a decision threshold of 0."""
    return bool(_LOGIT.search(split_name(name)))


def is_percentage_name(name: str) -> bool:
    """Return whether a name implies that values above 1 are percentages."""
    return bool(_PERCENTAGE.search(name))


def is_model_name(name: str) -> bool:
    """Return whether a name proposes a column that identifies each row's model."""
    return bool(_MODEL.fullmatch(split_name(name)))


def normalize_name(name: str) -> str:
    """Normalize the letter case, brackets and word separators of a name."""
    signed = re.sub(r"(?:^|(?<=[ ._]))-(?=\d)", "minus ", name.casefold())
    return re.sub(r"(?<=[^\W_])[ ._-]+(?=[^\W_])|[()\[\]_]", " ", signed).strip()
