"""Results that earlier releases wrote. Never write these again: add a folder for a new format."""

from datetime import UTC, datetime
from pathlib import Path
from shutil import copytree

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from dendroflow.home import reporting_url
from dendroflow.pipelines.table.night import run_night
from dendroflow.pipelines.table.planning import plan_night
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.pipelines.table.settings import Switches, TableConfig
from dendroflow.publishing import current, registry
from dendroflow.publishing.results import DamagedResult, Result, table_folder
from dendroflow.reporting import table as tables
from tests.pipelines.table.support import age, day, events, groups, ids_by_group, names

STORED = Path(__file__).with_name("stored")
RESULTS = sorted(each.parent for each in STORED.glob("*/*/result.json"))


@pytest.mark.parametrize("stored", RESULTS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_result_labels_rows_and_is_followed(night, stored):
    result = Result(copytree(stored, Result.draft("t", day(0)).path()))
    table = groups(a=8, b=10, c=12).assign(kind=["p", "q"] * 15)
    assert result.model.assign(table)["cluster"].to_pylist() == [0] * 8 + [1] * 10 + [2] * 12
    following = night(table, 1, k=3)
    assert (ids_by_group(following), events(following)) == ({"a": 0, "b": 1, "c": 2}, [])
    assert following.manifest.clusters[1].name == "Bees"


@pytest.fixture
def stored_history():
    """Three nights of `t`, of which the second was then run again, and one run without a name."""
    copytree(STORED / "1/histories", table_folder("").path())
    found = (Result(table_folder("t").uri(name)) for name in table_folder("t").names())
    return sorted(found, key=lambda result: result.manifest.written_at)


def register_in_schema_2(results):
    with sa.create_engine(reporting_url(), poolclass=sa.NullPool).begin() as connection:
        migrations = Config(attributes={"connection": connection})
        migrations.set_main_option("script_location", "dendroflow.reporting:migrations")
        command.upgrade(migrations, "2")
        listed = sa.Table("dendroflow_results", sa.MetaData(), autoload_with=connection)
        places = [
            {"table_name": "t", "day": each.manifest.day, "folder": each.uri()} for each in results
        ]
        run = {"dag_id": "dag", "run_id": "run", "published_at": datetime.now(UTC)}
        for number, place in enumerate(places, 1):
            connection.execute(listed.insert(), place | run | {"number": number})
        used = {"last_number": 4, "next_cluster": 4}
        connection.execute(tables.current.insert(), places[2] | used)


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize("has_database", [True, False])
def test_a_stored_history_goes_on(night, stored_history, has_database):
    if has_database:
        register_in_schema_2(stored_history)
        assert current("t").uri() == stored_history[2].uri()
        with tables.reading() as connection:
            replaced = tables.results.select().filter_by(state="replaced")
            assert connection.execute(replaced).one().number == 2
    states = [each.state for each in registry.load("t").entries]
    assert states == ["published", "replaced", "outdated", "published"]
    rename("t", 3, "Ease")
    assert names(current("t")) == {0: "", 1: "Bees", 2: "", 3: "Ease"}
    withdraw("t", day(2))
    age(table_folder("t"), 2)
    following = night(groups(a=25, b=30, c=40, d=20), 3)
    assert ids_by_group(following) == {"a": 0, "b": 1, "c": 2, "d": 4}
    assert names(following)[1] == "Bees"
    assert not any(each.damage() for each in stored_history)


@pytest.mark.usefixtures("stored_history", "blank_reports")
def test_a_stored_history_without_a_name_goes_on_at_another_k(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    groups(a=40, b=30, c=25).to_csv("shop.csv", index=False)
    night = plan_night(TableConfig(source="shop.csv", k=3), None, day(1), Switches())
    result = run_night(night).result
    assert names(result)[ids_by_group(result)["c"]] == "Seas"


@pytest.mark.parametrize("file", ["model.npz", "model.json", "labels.parquet", "result.json"])
def test_a_stored_result_that_was_cut_short_is_named(night, stored_history, file):
    path = Path(stored_history[2].path(file))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DamagedResult, match=f"damaged: {file}"):
        night(groups(a=40, b=30, c=25), 3)


def test_the_same_settings_still_name_a_stored_history():
    assert (STORED / "1/histories" / TableConfig(source="shop.csv", k="2..8").own_name()).is_dir()
