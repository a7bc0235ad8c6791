"""Fills the HTML templates. Every value is escaped, except the charts' own markup."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined


@cache
def templates_of(package: str) -> Environment:
    """Those in every folder `templates` below the package, and the shared ones."""
    own = sorted(Path(str(files(package))).rglob("templates"))
    return Environment(
        loader=FileSystemLoader([*own, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(package: str, template: str, **values: Any) -> str:
    return templates_of(package).get_template(template).render(values)
