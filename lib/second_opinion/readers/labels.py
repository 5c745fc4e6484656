"""Infer the positive class from the class names."""

import re
from collections.abc import Collection, Sequence

from second_opinion.readers.class_names import COVID

_PRESENT, _UNKNOWN, _ABSENT = 1, 0, -1
_COVID = re.compile(r"\b(covid|sars)")
_PRESENT_WORDS = re.compile(
    rf"^(y|\+)$|{_COVID.pattern}|\b(pos\b|positiv|yes\b|true\b|sick|ill\b|disease|abnormal|malignan|infected|cancer"
    r"|tumou?r|detected|reactive|cases?\b|dead\b|died\b|death)"
)
_ABSENT_WORDS = re.compile(r"^(n|no|none|-)$|\b(false\b|normal|healthy|benign|control|surviv|alive\b)")
_NEGATED = re.compile(r"(?:.*\b)?(?:non|not|no|without) (.+)|(.*?) ?\b(?:free|neg|negativ\w*)")
_NEGATED_WITHOUT_SPACE = re.compile(r"(?:non|not|no|un)(.+)")


def _get_polarity(name: str, class_names: Collection[str]) -> int:
    """Tell whether a name states the presence of a condition or its absence. A negation reverses what it negates."""
    if match := _NEGATED.fullmatch(name):
        return -_get_polarity(match[1] or match[2], ()) or _ABSENT
    if match := _NEGATED_WITHOUT_SPACE.fullmatch(name):
        polarity = _get_polarity(match[1], ())
        if polarity or match[1] in class_names:
            return -polarity or _ABSENT
    if _ABSENT_WORDS.search(name):
        return _ABSENT
    return _PRESENT if _PRESENT_WORDS.search(name) else _UNKNOWN


def _normalize_name(name: str) -> str:
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", name.lower()).removesuffix(".0")


def is_diagnosis_pair(first: str, second: str) -> bool:
    """Tell whether one name states the presence of a condition and the other its absence."""
    names = _normalize_name(first), _normalize_name(second)
    return {_get_polarity(name, names) for name in names} == {_PRESENT, _ABSENT}


def infer_positive_class(classes: Sequence[str]) -> str | None:
    """Return the class that sensitivity and precision refer to, or None if the names do not determine it.

    In order of precedence: COVID-19; 1 paired with 0 or -1; of two classes, the one whose name states a condition;
    and the only class whose name does not state the absence of one.

    Examples
    --------
    >>> infer_positive_class(["cancer", "normal"]), infer_positive_class(["0", "1"]), infer_positive_class(["1", "2"])
    ('cancer', '1', None)
    >>> infer_positive_class(["survivor", "non-survivor"]), infer_positive_class(["disease-free", "relapse"])
    ('non-survivor', 'relapse')
    """
    if COVID in classes:
        return COVID
    names = list(map(_normalize_name, classes))
    if sorted(names) in (["0", "1"], ["-1", "1"]):
        return classes[names.index("1")]
    polarities = [_get_polarity(name, names) for name in names]
    present = [index for index, polarity in enumerate(polarities) if polarity == _PRESENT]
    not_absent = [index for index, polarity in enumerate(polarities) if polarity != _ABSENT]
    covid = [index for index in present if _COVID.search(names[index])]
    for indices in (covid, present if len(names) == 2 else [], not_absent):
        if len(indices) == 1:
            return classes[indices[0]]
    return None
