"""Display titles of experiments."""

import re

from second_opinion.datasets.sources import get_title

_IDENTIFIER = re.compile(r"[a-z][a-z\d]*(-[a-z\d]+)*")
_MODALITIES = {"ct": "CT", "x-ray": "X-ray"}


def format_title(name: str) -> str:
    """Convert the name of a dataset or an experiment to a title. Any other text is unchanged.

    Examples
    --------
    >>> [format_title(name) for name in ("covid-ct", "ct", "x-ray-patches", "ten-columns", "80/20 split")]
    ['COVID-CT', 'CT', 'X-ray, patches', 'Ten columns', '80/20 split']
    """
    if (title := get_title(name)) != name or not _IDENTIFIER.fullmatch(name):
        return title
    for prefix, modality in _MODALITIES.items():
        if f"{name}-".startswith(f"{prefix}-"):
            return ", ".join(filter(None, [modality, name[len(prefix) + 1 :].replace("-", " ")]))
    return name.replace("-", " ").capitalize()
