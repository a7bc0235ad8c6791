import pytest

from dendroflow.pipelines.table.settings import TableConfig
from dendroflow.preparation.needed_columns import needed_columns


@pytest.mark.parametrize(
    ("settings", "needed"),
    [
        ({"preparation": {"use": ["A"], "weights": {"b": 2}}, "outcome": "c"}, "abci"),
        ({"preparation": {"ignore": ["a", "c", "i"]}, "outcome": "c"}, "bcdi"),
        ({"preparation": {"use": ["a"]}, "id": None}, "abcdi"),
        ({"preparation": {"use": ["a"]}, "aggregate": "FROM events"}, "abcdi"),
        ({"preparation": {"use": ["a"]}, "source": "t.parquet"}, "abcdi"),
        ({"preparation": {"use": ["a"]}, "source": "t.parquet", "keep_rows": 0}, "ai"),
    ],
)
def test_a_column_is_skipped_only_if_nothing_can_use_it(settings, needed):
    config = TableConfig.parse({"source": {"table": "t"}, "id": "i"} | settings)
    assert "".join(filter(needed_columns(config), "abcdi")) == needed
