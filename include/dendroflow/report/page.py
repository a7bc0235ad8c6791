"""Fills the HTML templates. Every value is escaped, except the charts' own markup."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def templates_of(package: str) -> Environment:
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


_TEMPLATES = templates_of("dendroflow.report")


def render_page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
