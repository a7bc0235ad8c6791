"""The comparison's stages, its report and its command."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from dendroflow.errors import InputError
from dendroflow.pipelines.experiment import comparison_prepare, comparison_sweep
from dendroflow.pipelines.experiment.comparison_report import render
from dendroflow.pipelines.experiment.comparison_settings import ComparisonConfig
from dendroflow.pipelines.experiment.sweeps import cells, read_inputs
from dendroflow.pipelines.experiment.trials import read_model
from dendroflow.pipelines.harness import run_stage
from dendroflow.sources.uci import KNOWN, downloaded
from dendroflow.spark.mllib.kmeans import MllibKMeans
from dendroflow.storage.arrays import read_points
from tests.support import dendroflow

SMALL = {"generated_rows": 300, "generated_columns": 3, "generated_clusters": 3, "ks": [2, 3, 4]}
SMALL |= {"iterations": 3, "iteration_limits": [], "algorithms": ["kmeans"], "seed": 1}


def prepared(spark, folder, **settings):
    return run_stage(
        "prepare", comparison_prepare.run, ComparisonConfig(**SMALL | settings), folder
    )


def swept(spark, folder, algorithm, **changes):
    config = ComparisonConfig(**folder.result("prepare").config | changes)
    run_stage(algorithm, partial(comparison_sweep.run, algorithm), config, folder)
    return cells(folder, algorithm, read_inputs(folder)[0], config.over_k())


def test_internet_ads_stays_sparse_and_is_as_tight_as_plain_mllib(spark, folder, shared_data):
    settings = {"ks": [10, 100], "iterations": 10, "timed": False}
    settings |= {"algorithms": ["kmeans", "gaussian_mixture"]}
    file = shared_data / "large/ad.data.gz"
    (dataset,) = prepared(spark, folder, data=[str(file)], **settings).datasets
    points = read_points(folder, dataset)
    raw = pd.read_csv(file, header=None, na_values="?", skipinitialspace=True).iloc[:, :-1]
    raw = raw.fillna(raw.mean())
    np.testing.assert_allclose(
        points - points.mean(axis=0), (raw - raw.mean()) / raw.std(), atol=1e-9
    )
    assert np.count_nonzero(points) < 0.02 * points.size

    few, many = swept(spark, folder, "kmeans")
    assert few.cohesion <= 1.02 * 1405.2
    assert many.cohesion <= 1.02 * 711.1
    few, many = swept(spark, folder, "gaussian_mixture")
    assert (few.state, many.state) == ("skipped", "skipped")
    assert "GB, over the budget" in many.reason
    page = render(folder, "run")
    assert "Figure 5" in page
    assert "1,301" in page
    assert "KDD Cup 99, full, 4,898,431 rows (Figure 3): not reproduced" in page


def test_every_algorithm_labels_a_users_own_table(spark, folder, tmp_path):
    rows, truth = make_blobs(
        300, 2, centers=[[0, 0], [9, 0], [0, 30]], cluster_std=0.5, random_state=0
    )
    ids = [f"{number:05d}" for number in range(300)]
    file = tmp_path / "<i>mine.csv"
    pd.DataFrame(rows, columns=["a", "b"]).assign(id=ids).to_csv(file, index=False, sep=";")
    names = ComparisonConfig().algorithms
    settings = {"ks": [3], "algorithms": names, "labels": True, "iteration_limits": [1]}
    (dataset,) = prepared(spark, folder, data=[str(file)], **settings).datasets
    for name in names:
        (cell,) = swept(spark, folder, name)
        assert (cell.state, cell.actual_k, cell.fitted_rows) == ("success", 3, 300)
        labels = pd.read_parquet(folder.path(f"labels/{dataset.name}/{name}"))
        assert labels["id"].tolist() == ids
        assert adjusted_rand_score(truth, labels["k3"]) == 1
        if name == "gaussian_mixture":
            assert (np.stack(labels["k3_probabilities"]).argmax(axis=1) == labels["k3"]).all()
    times = [each for each in folder.result("kmeans").figures if each.measure == "train_seconds"]
    assert [(each.k, each.index) for each in times] == [(3, ""), (3, "1 iterations")]
    page = render(folder, "run")
    assert all(f'<h2 id="{name}">' in page for name in names)
    assert "<i>mine" not in page
    assert pd.read_csv(folder.path("comparison.csv"))["algorithm"].tolist() == names
    assert pd.read_csv(folder.path("iterations.csv"))["iterations"].tolist() == [1]


def test_ahc_has_the_cohesion_of_scipys_ward(spark, folder):
    (dataset,) = prepared(spark, folder).datasets
    points = read_points(folder, dataset)
    for cell in swept(spark, folder, "ahc"):
        groups = pd.DataFrame(points).groupby(fcluster(linkage(points, "ward"), cell.k, "maxclust"))
        squares = np.square(points - groups.transform("mean").to_numpy()).sum(axis=1)
        assert cell.cohesion == pytest.approx(squares.mean())


def test_fewer_distinct_rows_than_k_records_both(spark, folder, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1.5,2.5\n3.5,0.5\n7.5,4.5\n" * 20)
    prepared(spark, folder, data=[str(tmp_path / "t.csv")], ks=[5])
    for name in ("kmeans", "bisecting_kmeans", "gaussian_mixture"):
        (cell,) = swept(spark, folder, name)
        assert (cell.k, cell.actual_k, cell.cohesion) == (5, 3, 0)


class Death(BaseException):
    pass


@pytest.fixture
def faults(monkeypatch):
    """Makes quick k-means fits call `at[k]` first, and notes the k of each."""
    at, tried, fit = {}, [], MllibKMeans.quick

    def quick(self, request):
        tried.append(request.k)
        at.get(request.k, lambda points: None)(self.points)
        return fit(self, request)

    monkeypatch.setattr(MllibKMeans, "quick", quick)
    return at, tried


def die(points):
    raise Death


def test_a_failed_fit_loses_no_other(spark, folder, faults):
    prepared(spark, folder, timed=False)
    faults[0][3] = jvm_error
    found = swept(spark, folder, "kmeans")
    assert [cell.state for cell in found] == ["success", "failed", "success"]
    assert "must be positive" in found[1].reason
    (failed,) = (each for each in folder.result("kmeans").figures if each.state == "failed")
    assert (failed.k, failed.value, failed.error) == (3, None, found[1].reason)


def jvm_error(points):
    points.context._jvm.org.apache.spark.mllib.clustering.KMeans().setK(-1)


def test_a_fit_past_its_budget_skips_the_larger_ones(spark, folder, faults):
    prepared(spark, folder, timed=False, budget_seconds=0.5)
    faults[0][2] = lambda points: threading.Event().wait(0.7)
    found = swept(spark, folder, "kmeans")
    assert [cell.state for cell in found] == ["failed", "skipped", "skipped"]
    assert "budget of 0.5 s" in found[2].reason
    assert "No algorithm gave every k" in render(folder, "run")


def test_a_retry_skips_finished_fits_and_gives_up_one_that_keeps_killing_it(spark, folder, faults):
    prepared(spark, folder, timed=False)
    at, tried = faults
    at[3] = die
    for _ in range(2):
        with pytest.raises(Death):
            swept(spark, folder, "kmeans")
    found = swept(spark, folder, "kmeans")
    assert tried == [2, 3, 3]
    assert [cell.state for cell in found] == ["success", "failed", "skipped"]


@pytest.mark.parametrize(
    ("kind", "arrays", "labels"),
    [
        ("Centres", {"centres": [[9.0], [0.0]]}, [1, 1, 0]),
        ("Splits", {"centres": [[[0.0], [7.0]], [[4.0], [9.0]]], "parents": [0, 1]}, [0, 1, 2]),
        (
            "Mixture",
            {"centres": [[0.0], [9.0]], "covariances": [[[0.1]], [[9.0]]], "weights": [0.5, 0.5]},
            [0, 1, 1],
        ),
    ],
)
def test_a_model_that_the_last_release_stored_still_opens(tmp_path, kind, arrays, labels):
    np.savez(tmp_path / "model.npz", kind=kind, format=1, **arrays)
    with np.load(tmp_path / "model.npz") as stored:
        assert read_model(stored).predict(np.array([[0.0], [4.0], [9.0]])).tolist() == labels


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A known set whose file comes from a loopback server, and that file."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    file = tmp_path / "ad.data"
    file.write_text("1,2,ad.\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/ad.data"
        yield KNOWN["ad"]._replace(url=url, sha256=hashlib.sha256(b"1,2,ad.\n").hexdigest()), file
        server.shutdown()


def test_a_download_is_kept_and_a_spoilt_copy_fetched_again(served):
    known, original = served
    downloaded(known).write_text("spoilt")
    assert downloaded(known).read_text() == original.read_text()
    original.unlink()
    assert downloaded(known).read_text() == "1,2,ad.\n"


def test_a_download_that_breaks_off_may_be_retried(served, monkeypatch):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "copyfile", lambda _, __, out: out.write(b"1,"))
    with pytest.raises(OSError, match="IncompleteRead"):
        downloaded(served[0])


def test_a_wrong_or_missing_download_leaves_no_file(served, dendroflow_home):
    known, original = served
    original.write_text("something else")
    with pytest.raises(InputError, match="SHA-256"):
        downloaded(known)
    original.unlink()
    with pytest.raises(OSError, match="404"):
        downloaded(known)
    assert not (dendroflow_home / "downloads/ad.data").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--data", "absent.csv"], "absent.csv does not exist"),
        (["--algorithms", "dbscan"], "none of"),
    ],
)
def test_the_command_refuses_bad_options_at_once(tmp_path, arguments, cause):
    ended = dendroflow(tmp_path, "compare", "--out", tmp_path / "out", *arguments)
    assert ended.returncode == 2
    assert cause in ended.stderr


@pytest.mark.slow
def test_the_command_runs_the_dag_and_fills_the_reporting_table(tmp_path):
    options = ["--rows", 500, "--k", "5,50", "--algorithms", "kmeans", "--results-only", "--labels"]
    ended = dendroflow(tmp_path / "home", "compare", "--out", tmp_path, *options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert list(table)[:5] == ["dataset", "algorithm", "k", "seconds", "cohesion"]
    assert table[["dataset", "algorithm", "k"]].values.tolist() == [
        ["generated", "kmeans", 5],
        ["generated", "kmeans", 50],
    ]
    assert len(pd.read_parquet(tmp_path / "labels/generated/kmeans")) == 500
    assert "Generated data, 500 rows" in (tmp_path / "report.html").read_text()
    query = "SELECT value FROM dendroflow_report WHERE measure = 'cohesion' ORDER BY k"
    stored = pd.read_sql(query, f"sqlite:///{tmp_path}/home/reporting.db")
    assert stored["value"].tolist() == pytest.approx(table["cohesion"].tolist())
