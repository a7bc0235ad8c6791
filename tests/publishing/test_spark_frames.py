import numpy as np
import pyarrow as pa
import pytest

from dendroflow.errors import InputError
from dendroflow.publishing.spark_frames import assign_frame
from tests.pipelines.table.support import groups, labels


def test_a_frame_gets_what_the_model_gives_in_memory(night, spark):
    table = groups().rename(columns={"x": "x.`1", "y": "outer.y"})
    table["kind"] = np.where(table["z"] > 3, "High", "low")
    result = night(table, 0, name="customers")
    rows = pa.table(table.drop(columns="outer.y").astype({"z": str}))
    rows = rows.append_column("outer", pa.array([{"y": each} for each in table["outer.y"]]))
    rows = rows.set_column(1, "z", pa.array(["oops", *rows["z"].to_pylist()[1:]]))
    frame = spark.createDataFrame(rows).repartition(3)

    labelled = assign_frame(frame, "customers")
    night(groups(d=100, e=100), 1, name="customers", accept=True)
    found, expected = labelled.toArrow().sort_by("id"), result.model.assign(rows)
    assert found.column_names == [*rows.column_names, *expected.column_names]
    assert found.select(rows.column_names).to_pylist() == rows.to_pylist()
    assert found["cluster"].to_pylist() == [None, *labels(result)[1:]]
    assert found["reason"].to_pylist() == expected["reason"].to_pylist()
    np.testing.assert_allclose(found["outlier"], expected["outlier"], atol=1e-6)
    assert assign_frame(frame.limit(0), result).count() == 0


def test_a_frame_that_does_not_fit_is_refused_at_once(night, spark):
    result, frame = night(groups(), 0), spark.createDataFrame(groups())
    with pytest.raises(InputError, match="no column 'y'"):
        assign_frame(frame.drop("y"), result)
    with pytest.raises(InputError, match="column 'cluster' already"):
        assign_frame(frame.withColumnRenamed("id", "Cluster"), result)
