"""The one Jinja environment. It escapes every value that is not `Markup`, and its filters are the formatters."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from second_opinion.rendering import formatting
from second_opinion.storage.csv_escaping import add_byte_order_mark


def _encode_data_uri(content: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.encode()).decode()}"


_environment = Environment(
    loader=PackageLoader("second_opinion.rendering"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters |= {
    "percent": formatting.format_percent,
    "percentage": formatting.format_percentage,
    "claim": formatting.format_claim,
    "byte_order_mark": add_byte_order_mark,
    "data_uri": _encode_data_uri,
}


def render_template(template_name: str, /, **context: Any) -> Markup:
    """Render a file in `templates/`."""
    return Markup(_environment.get_template(template_name).render(context))


def render_macro(macro_path: str, /, *args: Any, **kwargs: Any) -> Markup:
    """Call a macro. The path "page.heading" is the macro `heading` in `templates/page.html.j2`."""
    return Markup(_load_macro(macro_path)(*args, **kwargs))


@cache
def _load_macro(macro_path: str) -> Any:
    template_name, macro_name = macro_path.split(".")
    return getattr(_environment.get_template(f"{template_name}.html.j2").module, macro_name)
