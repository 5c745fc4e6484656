"""Write plain text as Markdown."""

import re

_SPECIAL_SYNTAX = re.compile(r"[\\`*_\[\]<>|~$&#!@]|(?<=\w):(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


def format_markdown(paragraphs: list[str]) -> str:
    """Join plain-text paragraphs into a Markdown document, escaping all Markdown syntax in them."""
    return "\n\n".join(_SPECIAL_SYNTAX.sub(r"\\\g<0>", paragraph) for paragraph in paragraphs) + "\n"
