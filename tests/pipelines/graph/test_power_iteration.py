import gzip

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.clustering import PowerIterationClustering
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from dendroflow.core.graphs import modularity, neighbour_graph, undirected
from dendroflow.core.runner import Threads
from dendroflow.errors import InputError
from dendroflow.pipelines.fit_report import render
from dendroflow.pipelines.graph import power_iteration
from dendroflow.pipelines.graph.edges import read_edges
from dendroflow.pipelines.graph.settings import PowerIterationConfig
from dendroflow.pipelines.harness import run_stage
from dendroflow.spark.mllib.power_iteration import GraphPartitioner, iterate


def clustered(spark, folder, **settings):
    config = PowerIterationConfig(**settings)
    result = run_stage("power_iteration", power_iteration.run, config, folder)
    return pd.read_parquet(folder.path("labels.parquet")), result.fits[0].details


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nb,c\nc,d\n",
        "from;to\r\nb;a\r\nc;b\r\n\r\nd;c\r\n",
        "# Nodes: 4, edges: 3\n# From To\n a  b\nb c \nc d\n",
        "weight,from,to\n1,a,b\n1,b,c\n1,c,d\n",
        "% a graph\na\tb\nb\tc\nc\td\n",
        "source,target\na,b\nb,a\na,b\nb,c\nc,c\nc,d\n",
        "u,v,Weight,when\na,b,1,x\nb,a,0.5,x\nb,c,1,x\nc,d,1,x\nd,a,0,x\n",
    ],
)
def test_edge_lists_as_people_write_them_give_one_graph(tmp_path, text):
    (tmp_path / "g.txt.gz").write_bytes(gzip.compress(text.encode()))
    nodes, graph, _ = read_edges(tmp_path / "g.txt.gz")
    assert nodes.to_pylist() == list("abcd")
    np.testing.assert_array_equal(graph.toarray(), np.eye(4, k=1) + np.eye(4, k=-1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,0.5\n2,3,-1\n", "data row 2 has the negative weight -1"),
        ("a,b,w\n1,2,0.5\n2,3,\n", "data row 2 has no finite weight"),
        ("a,b,kind\n1,2,friend\n", "set weight to none"),
        ("a,b\n1,2\n3,\n", "data row 2 lacks a node"),
        ("1\n2\n", "two nodes"),
    ],
)
def test_a_bad_edge_list_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "g.csv").write_text(text)
    with pytest.raises(InputError, match=f"g.csv.*{cause}"):
        read_edges(tmp_path / "g.csv")


@pytest.mark.parametrize("shape", [(700, 2), (300, 40), (4, 3)])
def test_the_neighbour_graph_is_the_brute_force_one(shape):
    points = np.random.default_rng(0).random(shape)
    graph, _ = neighbour_graph(points, 6, 0.7, Threads(2))
    squares = cdist(points, points, "sqeuclidean")
    ranks = squares.argsort(axis=1).argsort(axis=1)
    is_near = (ranks >= 1) & (ranks <= 6)
    expected = np.exp(-squares / (2 * 0.7**2)) * (is_near | is_near.T)
    np.testing.assert_allclose(graph.toarray(), expected)


def test_modularity_follows_its_definition():
    random = np.random.default_rng(0)
    graph = undirected(*random.integers(30, size=(2, 200)), random.random(200), 30)
    labels, matrix = random.integers(4, size=30), graph.toarray()
    surplus = matrix - np.outer(matrix.sum(0), matrix.sum(0)) / matrix.sum()
    expected = surplus[labels[:, None] == labels].sum() / matrix.sum()
    assert modularity(graph, labels) == pytest.approx(expected)


def test_the_degree_vector_gives_the_labels_of_mllibs_estimator(spark):
    edges = [(i, j, 1.0) for size, at in ((8, 0), (4, 8)) for i, j in _clique(size, at)]
    edges.append((0, 8, 0.1))
    frame = spark.createDataFrame(edges, "src long, dst long, weight double")
    estimator = PowerIterationClustering(k=2, maxIter=4, initMode="degree", weightCol="weight")
    theirs = [row.cluster for row in sorted(estimator.assignClusters(frame).collect())]
    ends, weights = np.array(edges)[:, :2].astype(int).T, np.array(edges)[:, 2]
    vector = iterate(undirected(*ends, weights, 12), 4)[:, 0]
    assert adjusted_rand_score(theirs, vector > (vector.min() + vector.max()) / 2) == 1


def _clique(size, at):
    return [(at + i, at + j) for i in range(size) for j in range(i)]


@pytest.mark.parametrize(("noise", "pieces"), [(0.03, 2), (0.09, 1)])
def test_two_rings_are_separated_even_where_they_touch(spark, folder, tmp_path, noise, pieces):
    points, truth = make_circles(1000, factor=0.4, noise=noise, random_state=0)
    pd.DataFrame(points, columns=["x", "y"]).to_csv(tmp_path / "rings.csv", index=False)
    settings = {"table": str(tmp_path / "rings.csv"), "ks": [2], "iterations": 15}
    labels, found = clustered(spark, folder, **settings)
    assert found["pieces"] == pieces
    assert adjusted_rand_score(truth, labels["cluster"]) > 0.97


def test_a_star_is_reported_as_oscillating(spark):
    star = undirected(np.zeros(8, int), np.arange(1, 9), np.ones(8), 9)
    assert GraphPartitioner(star, 2, iterations=3).partition(2).convergence == "oscillating"


def test_the_email_graph_follows_its_departments(spark, folder, shared_data):
    path = shared_data / "graph/email-Eu-core.txt"
    labels, _ = clustered(spark, folder, edges=str(path), ks=[42], iterations=8)
    departments = dict(np.loadtxt(path.with_name(f"{path.stem}-department-labels.txt"), dtype=str))
    assert labels["reason"].value_counts().to_dict() == {"no edge to another node": 19}
    linked = labels.dropna(subset="cluster")
    assert normalized_mutual_info_score(linked["id"].map(departments), linked["cluster"]) > 0.6
    assert "The iteration did not converge" in render(folder, "run")
