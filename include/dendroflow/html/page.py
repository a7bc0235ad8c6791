"""Fills the HTML templates. Every value is escaped, except the charts' own markup."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


@cache
def templates_of(package: str) -> Environment:
    """Those in the package's folder `templates`, and the shared ones."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("dendroflow.html")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(package: str, template: str, **values: Any) -> str:
    return templates_of(package).get_template(template).render(values)
