"""Passes over a table in many parts, against the same work on the whole of it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dendroflow.core.runner import Threads
from dendroflow.preparation import copying, ids, raw_rows
from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source
from dendroflow.storage import buckets
from dendroflow.storage.inputs import stored_rows

RNG = np.random.default_rng(0)


@pytest.fixture
def in_parts(folder, monkeypatch):
    monkeypatch.setattr(buckets, "_ROWS_A_BUCKET", 300)

    def stored(rows, **columns):
        folder.remove("")
        monkeypatch.setattr(copying, "block_rows", lambda _: rows)
        copying.copy_rows(folder, iter([pa.table(columns)]), [])
        return stored_rows(folder, Threads(2))

    return stored


def test_repeated_ids_are_counted_exactly_even_if_their_hashes_collide(in_parts, monkeypatch):
    names = [f"n{at}" for at in range(2000)]
    monkeypatch.setattr(ids, "hash_ids", lambda cells: np.zeros(len(cells), np.uint64))
    assert ids.count_ids(in_parts(170, id=names), "id") == ("id", 2000, 0, ())
    monkeypatch.undo()
    names[1500], names[900], names[901], names[5], names[1999] = "n30", "n7", "n7", None, None
    assert ids.count_ids(in_parts(170, id=names), "id") == ("id", 1998, 3, ("n7", "n30"))


def test_a_sample_depends_on_neither_order_nor_parts_and_copies_keep_their_share(in_parts):
    values = np.where(np.arange(4000) % 4, RNG.normal(size=4000), 9)
    samples = []
    for rows, order in (4000, np.arange(4000)), (130, RNG.permutation(4000)):
        table = in_parts(rows, x=values[order])
        samples.append(sorted(table.take(raw_rows._places(table, ["x"], 800))["x"].to_pylist()))
    assert samples[0] == samples[1]
    assert len(samples[0]) == 800
    assert samples[0].count(9) == pytest.approx(200, abs=35)


def test_the_driver_reads_a_source_that_the_executors_cannot(tmp_path, folder, monkeypatch, caplog):
    class Unreaching:
        slots = 2

        def map(self, *_):
            raise FileNotFoundError("on another disk")

    (data := tmp_path / "data").mkdir()
    for at in range(3):
        pq.write_table(pa.table({"x": [at, at]}), data / f"{at}.parquet")
    monkeypatch.setattr(copying, "GROUP_ROWS", 1)
    scan = open_source(Source.parse({"path": str(data)}), folder, True)
    copying.copy_splits(folder, scan.splits, [], Unreaching())
    tables = stored_rows(folder, Unreaching()), stored_rows(folder)
    assert len({raw_rows.fingerprint(each, scan.files) for each in tables}) == 1
    assert stored_rows(folder).take(np.arange(6))["x"].to_pylist() == [0, 0, 1, 1, 2, 2]
    assert "on another disk" in caplog.text
