import numpy as np
import pyarrow as pa
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from dendroflow.spark.pairs import linkage_of_pairs
from tests.core.trees.cases import assert_same_tree, blobs, distances

TRIANGLE = [("a", "b", 1.0), ("c", "a", 2.0), ("b", "c", 4.0)]


@pytest.mark.parametrize("method", ["min", "avg"])
def test_a_shuffled_table_of_both_directions_gives_scipys_tree(spark, method):
    condensed = distances(blobs(120, 3))
    ids = np.array([f"row {number:03}" for number in range(120)])
    i, j = np.unravel_index(np.random.default_rng(0).permutation(120 * 120), (120, 120))
    table = pa.table({"from": ids[i], "to": ids[j], "far": squareform(condensed)[i, j]})
    found = linkage_of_pairs(spark.createDataFrame(table).repartition(3), method)
    assert found.ids == ids.tolist()
    expected = hierarchy.linkage(condensed, {"min": "single", "avg": "average"}[method])
    assert_same_tree(found.matrix, expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TRIANGLE[:2], "no distance between b and c"),
        ([*TRIANGLE, ("a", "c", 3.0)], "a and c have two different distances"),
        ([*TRIANGLE, ("a", "d", -1.0)], "not negative"),
        ([*TRIANGLE, ("a", None, 1.0)], "needs two IDs"),
        ([*TRIANGLE, ("a", "a", 1.0)], "0 from an ID to itself"),
        ([("a", "a", 0.0)], "no pair of different IDs"),
    ],
)
def test_a_faulty_table_names_the_pair(spark, rows, message):
    with pytest.raises(ValueError, match=message):
        linkage_of_pairs(spark.createDataFrame(rows, "i string, j string, d double"))


def test_too_many_ids_are_refused(spark):
    with pytest.raises(ValueError, match="at most 50,000 rows, not 60,001"):
        linkage_of_pairs(spark.range(60_000).selectExpr("id", "id + 1", "1.0"))
