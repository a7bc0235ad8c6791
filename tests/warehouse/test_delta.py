import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from dendroflow.errors import InputError
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.warehouse.delta import open_delta
from dendroflow.warehouse.sync import sync
from dendroflow.warehouse.tables import LoadedNight
from tests.lakes import lake  # noqa: F401
from tests.pipelines.table.support import day, groups, labels


def rows(path, where=None, options=None):
    return pa.table(DeltaTable(path, storage_options=options).scan(predicate=where)).to_pylist()


def load(store, number, ids):
    before = {when: each._replace(is_current=False) for when, each in store.nights().items()}
    store.replace(day(number), [pa.table({"id": ids, "cluster": [0] * len(ids)})])
    store.set_nights(before | {day(number): LoadedNight(f"result-{number}", True)})


def test_it_follows_the_history_with_one_commit_a_change(night, tmp_path, monkeypatch):
    monkeypatch.setattr("dendroflow.warehouse.sync._LOADED_ROWS", 100)

    def current():
        return {each["id"]: each["cluster"] for each in rows(path, "is_current")}

    place = f"delta:{(path := tmp_path / 'the labels')}"
    first = night(groups(), 0)
    assert sync("t", place).loaded == [day(0)]
    assert sync("t", place).loaded == []
    second = night(groups(1)[10:], 1)
    assert sync("t", place).loaded == [day(1)]
    assert current() == labels(second).to_dict()
    assert len(rows(path)) == len(labels(first)) + len(labels(second))
    rename("t", 1, "It's ours", place)
    named = {(each["cluster"], each["name"]) for each in rows(path, "is_current")}
    assert named == {(0, None), (1, "It's ours"), (2, None)}
    withdraw("t", day(1), place)
    assert current() == labels(first).to_dict()
    assert {each["date"] for each in rows(path)} == {day(0)}
    assert DeltaTable(path).version() == 3
    withdraw("t", day(0), place)
    assert rows(path) == []


def test_ids_turn_to_text_on_the_first_night_that_needs_it(lake):  # noqa: F811
    for number, ids in enumerate([[7], [8], ["a"], [9]]):
        with open_delta(lake.uri, "t") as store:
            store.check_owner()
            load(store, number, ids)
        if number == 1:
            assert {each["id"] for each in rows(lake.uri, options=lake.delta)} == {7, 8}
    found = {each["id"]: each["is_current"] for each in rows(lake.uri, options=lake.delta)}
    assert found == {"7": False, "8": False, "a": False, "9": True}


def test_of_two_writers_the_later_changes_nothing(tmp_path):
    path = str(tmp_path / "t")
    for number in 0, 2:
        with pytest.raises(ConnectionError, match="another writer"), open_delta(path, "t") as slow:
            load(slow, number + 1, [-1])
            with open_delta(path, "t") as quick:
                load(quick, number, [number])
    assert {each["id"]: each["is_current"] for each in rows(path)} == {0: False, 2: True}


def test_a_load_that_fails_midway_changes_nothing(tmp_path):
    with open_delta(path := str(tmp_path / "t"), "t") as store:
        load(store, 0, [7])
    with pytest.raises((InputError, OSError)), open_delta(path, "t") as store:
        load(store, 1, [8])
        load(store, 2, [9])
        store.set_nights({day(1): LoadedNight("a", False), day(2): LoadedNight("b", True)})
        next(store._spool.glob(f"{day(2)}*")).write_text("damaged")
    assert [(each["id"], each["is_current"]) for each in rows(path)] == [(7, True)]


def test_nothing_of_anothers_is_written_to(tmp_path):
    write_deltalake(tmp_path / "theirs", pa.table({"id": [1]}))
    for path in tmp_path / "theirs", tmp_path:
        with pytest.raises(InputError, match="did not make"), open_delta(str(path), "t") as store:
            store.check_owner()
