"""`dendroflow study` on the paper's own data, against its authors' trees and figures."""

from types import SimpleNamespace

import pandas as pd
import pytest

from dendroflow.storage.arrays import read_tree
from dendroflow.storage.runs import RunFolder
from tests.support import dendroflow

pytestmark = pytest.mark.slow

INDEXES = ["silhouette", "dunn_average", "bd_silhouette", "bd_dunn", "davies_bouldin"]
# For K = 3, 5, 7, from the trees' own labels. The authors first move each point to its nearest
# centroid, which costs dunn_average and bd_dunn one hit each.
AHC_HITS = [[20, 18, 14], [20, 18, 14], [17, 15, 9], [20, 18, 13], [20, 18, 14]]
PUBLISHED_BISECTING_TOTALS = [45, 42, 30, 42, 43]
PUBLISHED_SCORES = {
    2: [0.6732, 2.1601, 0.7854, 2.4628, 0.3360],
    3: [0.9520, 20.5794, 0.9773, 17.6516, 0.0492],
}


@pytest.fixture(scope="module")
def study(shared_data, tmp_path_factory):
    home, out = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("out")
    process = dendroflow(home, "study", "--data", shared_data / "index-study", "--out", out)
    assert process.returncode == 0, process.stdout + process.stderr
    (folder,) = home.glob("runs/index_study/*")
    hits = pd.read_csv(out / "hits.csv")
    return SimpleNamespace(home=home, out=out, process=process, folder=RunFolder(folder), hits=hits)


def by_true_k(study, algorithm):
    hits = study.hits[study.hits["algorithm"] == algorithm]
    return hits.pivot(index="index", columns="true_k", values="hits").loc[INDEXES]


def test_ahc_hits(study):
    assert list(study.hits.columns) == ["algorithm", "index", "true_k", "hits", "datasets"]
    assert set(study.hits["datasets"]) == {20}
    assert by_true_k(study, "ahc").to_numpy().tolist() == AHC_HITS


def test_bisecting_hits_are_near_the_papers_and_below_ahcs(study):
    totals = by_true_k(study, "bisecting_kmeans").sum(axis=1)
    assert (totals - PUBLISHED_BISECTING_TOTALS).abs().max() <= 7
    assert (totals < by_true_k(study, "ahc").sum(axis=1)).all()


def clusters(merges, rows):
    """The set of rows that each (new, left, right) forms."""
    members = {row: frozenset([row]) for row in range(rows)}
    for new, left, right in merges:
        members[new] = members[left] | members[right]
    return set(members.values())


def test_all_60_trees_hold_the_authors_clusters(study, shared_data):
    published = pd.read_csv(shared_data / "index-study-trees.csv.gz").groupby(["true_k", "dims"])
    datasets = study.folder.datasets()
    assert len(datasets) == 60
    for dataset in datasets:
        theirs = published.get_group((dataset.true_k, dataset.dimensions))
        theirs = (theirs[["cluster", "left", "right"]] - 1).to_numpy().tolist()
        pairs = read_tree(study.folder, dataset)[: dataset.rows - 3, :2].astype(int).tolist()
        ours = [(dataset.rows + step, *pair) for step, pair in enumerate(pairs)]
        assert clusters(ours, dataset.rows) == clusters(theirs, dataset.rows), dataset.name


def test_the_published_index_values(study):
    from dendroflow import cut, score
    from dendroflow.storage.arrays import read_points

    dataset = next(each for each in study.folder.datasets() if each.name == "k3-d20")
    cuts = {k: cut(read_tree(study.folder, dataset), k) for k in PUBLISHED_SCORES}
    scores = score(read_points(study.folder, dataset), cuts, INDEXES, "sqeuclidean")
    assert scores.round(4).to_numpy().tolist() == list(PUBLISHED_SCORES.values())
    stored = pd.read_parquet(study.folder.path("scores.parquet"))
    row = stored.query("dataset == 'k3-d20' and algorithm == 'ahc' and k == 3")[INDEXES]
    assert row.round(4).to_numpy().tolist() == [PUBLISHED_SCORES[3]]


def test_centres_coincide_in_11_data_sets(study):
    last_unsolvable = {3: 3, 5: 2, 7: 6}
    for each in study.folder.datasets():
        assert (each.distinct_centres < each.true_k) == (
            each.dimensions <= last_unsolvable[each.true_k]
        )
    assert "11 of the data sets cannot be solved" in (study.out / "report.html").read_text()


def test_the_terminal_shows_stages_then_hits_then_the_report(study):
    lines = study.process.stdout.splitlines()
    assert {line.split()[0] for line in lines if "done in" in line} >= {
        "generate",
        "ahc",
        "mllib",
        "evaluate",
    }
    assert ["ahc", "silhouette", "20/20", "18/20", "14/20", "52/60"] in map(str.split, lines)
    assert lines[-1] == f"Report: {study.out / 'report.html'}"
    assert len(lines) < 40
    assert study.process.stderr == ""


def test_the_report_command_shows_the_run(study):
    rows = [line.split() for line in dendroflow(study.home, "report").stdout.splitlines()]
    assert ["ahc", "silhouette", "20/20", "18/20", "14/20", "52/60"] in rows
    starts = [row[:3] for row in rows]
    # Only the listener can know that the last task succeeded.
    for task in ("generate", "ahc", "mllib", "evaluate", "report", "collect"):
        assert [task, "1", "success"] in starts
    assert ["bisecting_kmeans", "700", "20"] in starts
