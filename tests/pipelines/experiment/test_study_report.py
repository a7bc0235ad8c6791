import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy

from dendroflow.html.charts import DENDROGRAM_LEAVES, PALETTE, dendrogram
from dendroflow.pipelines.experiment.study_report import render
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.sources.generator import Blobs
from dendroflow.storage.runs import RunFolder
from tests.support import missing, run_stages

HOSTILE = "<script>document.title='$x$'</script>"


class Page(HTMLParser):
    """A page's tags, and the cells of each table by its id."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.tables, self._cell = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self._rows = self.tables[dict(attributes)["id"]] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_data(self, text):
        if self._cell is not None:
            self._cell += text

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._rows[-1].append(self._cell.strip())
            self._cell = None


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    """A study of tables that differ in width, one of them with too many clusters."""
    data = tmp_path_factory.mktemp("tables")
    for name, clusters, width in [("<b>three", 3, 2), ("many", 6, 4)]:
        points, labels = Blobs(clusters, width, seed=1, points_per_cluster=20).block(0)
        pd.DataFrame(points).add_prefix("x").assign(label=labels).to_csv(data / f"{name}.csv")
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    config = StudyConfig(data=str(data), dimensions=[1, 2, 4], k_max=4, stop_at=2, seed=1)
    run_stages(spark, config, folder)
    return folder


@pytest.fixture(scope="module")
def html(folder):
    return render(folder, HOSTILE)


def test_the_tables_hold_the_runs_figures(folder, html):
    tables = Page(html).tables
    hits = pd.read_csv(folder.path("hits.csv")).set_index(["index", "algorithm", "true_k"])["hits"]
    hits = hits.sort_index()
    for index, *cells in tables["table-1"][2:-1]:
        ahc, bisecting = (hits[index, name].tolist() for name in ("ahc", "bisecting_kmeans"))
        assert list(map(int, cells)) == [*ahc, sum(ahc), *bisecting, sum(bisecting)]
    for table, algorithm in [("table-2", "ahc"), ("table-3", "bisecting_kmeans")]:
        assert tables[table][0] == ["dimensions", "1", "2", "4", "all hit"]
        for index, *cells, _ in tables[table][1:-1]:
            assert sum(map(int, cells)) == hits[index, algorithm].sum()
    assert len(tables["table-1"]) == 9 + 3
    assert tables["table-4"][0] == ["rows", "60", "120"]
    assert [row[2] for row in tables["unsolvable-sets"] if row[0] != "many-d02"][1:] == [
        "2 of 3 centres are distinct",
        "2 of 6 centres are distinct",
        "its true k, 6, was not tried",
    ]


def test_the_page_needs_no_other_file(html):
    links = [v for _, tag in Page(html).tags for k, v in tag.items() if k.endswith(("href", "src"))]
    assert links
    assert all(link.startswith("#") for link in links + re.findall(r"url\((.)", html))


def as_a_browser_sees(html, tmp_path):
    browser = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), None)
    if not browser:
        missing("Chromium is not installed")
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    options = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    options += " --disable-background-networking --disable-component-update --dump-dom"
    options += " --no-sandbox" if os.geteuid() == 0 else ""
    command = [browser, *options.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    return subprocess.run(
        [*command, (tmp_path / "report.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout


def test_a_browser_draws_the_charts_and_keeps_users_text_as_text(html, tmp_path):
    dom = as_a_browser_sees(html, tmp_path)
    tags = [tag for tag, _ in Page(dom).tags]
    assert tags.count("svg") == 1 + 2 * 2
    assert "script" not in tags
    assert "&lt;script&gt;" in dom


@pytest.mark.parametrize("stop_at", [1, 3])
def test_a_dendrogram_is_truncated_and_coloured_by_its_cut(stop_at):
    points, _ = Blobs(3, 2, seed=0).block(0)
    svg = dendrogram(hierarchy.linkage(points, "average")[: 300 - stop_at], 300, 3)
    leaves = re.findall(r'fill: (#\w+)[^>]*rotate\(-90\)">(\d+)<', svg)
    assert len(leaves) == DENDROGRAM_LEAVES
    sizes = [sum(int(size) for fill, size in leaves if fill == colour) for colour in PALETTE[:3]]
    assert sizes == [100, 100, 100]


def test_thousands_of_identical_rows_can_be_drawn():
    svg = dendrogram(hierarchy.linkage(np.zeros((5000, 1)), "single"), 5000, 2)
    assert len(svg) < 100_000
