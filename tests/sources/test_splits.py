import pickle

import pyarrow as pa
import pyarrow.parquet as pq

from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source


def test_parquet_is_cut_at_row_groups_and_each_split_is_read_alone(tmp_path, folder, monkeypatch):
    monkeypatch.setattr("dendroflow.sources.row_groups.SPLIT_ROWS", 4)
    (tmp_path / "t").mkdir()
    first = pa.table({"n": pa.array(range(9), pa.int8()), "at": [{"x": 1, "y": 2}] * 9})
    pq.write_table(first, tmp_path / "t/a.parquet", row_group_size=2)
    pq.write_table(pa.table({"at": [{"x": 3, "y": 4}], "n": [999]}), tmp_path / "t/b.parquet")
    splits = pickle.loads(pickle.dumps(open_source(Source(path=f"{tmp_path}/t"), folder).splits))
    assert [each.rows for each in splits] == [4, 4, 1, 1]
    rows = pa.concat_tables(block for each in splits for block in each.blocks(["at.y", "n"]))
    assert rows.to_pydict() == {"at.y": [2] * 9 + [4], "n": [*range(9), 999]}


def test_text_files_share_the_first_ones_order_of_columns(tmp_path, folder):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv").write_text("y,x\n4,3\n")
    _, second = open_source(Source(path=f"{tmp_path}/*.csv"), folder).splits
    rows = pa.concat_tables(pickle.loads(pickle.dumps(second)).blocks())
    assert [*rows.to_pydict().items()] == [("x", ["3"]), ("y", ["4"])]
