"""The links in the manual, and to it, lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def resolves(link: str, start: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_and_anchors_resolve(page):
    links = [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]
    assert [link for link in links if not resolves(link, page)] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    pages = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")]
    assert pages and [page for page in pages if f"]({page})" not in readme] == []


def test_pages_named_in_code_and_settings_exist():
    files = [ROOT / "docker-compose.yaml", *ROOT.glob("include/**/*.yaml")]
    files += [*ROOT.glob("include/**/*.py"), *ROOT.glob("dags/*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
