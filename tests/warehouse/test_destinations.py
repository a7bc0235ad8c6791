"""Whatever changes a table's history reaches its destination."""

from contextlib import suppress

import duckdb
import pytest

from dendroflow.cli import main
from dendroflow.pipelines.table.destinations import DestinationBehind
from dendroflow.pipelines.table.repair import rename, withdraw
from dendroflow.pipelines.table.republish import split_cluster
from dendroflow.publishing import current
from tests.pipelines.table.support import day, groups
from tests.support import free_port

pytestmark = pytest.mark.usefixtures("blank_reports", "one_level")


def column(file, statement):
    with duckdb.connect(file) as database:
        return [row[0] for row in database.execute(statement).fetchall()]


def cluster(tmp_path, *arguments):
    groups().to_csv(tmp_path / "t.csv", index=False)
    return main(["cluster", *map(str, arguments), "--k", "3", "--out", str(tmp_path / "out")])


@pytest.mark.parametrize("folder", ["home/configs", "elsewhere"])
def test_runs_renames_splits_and_withdrawals_find_the_yaml_files(tmp_path, folder):
    file, settings = tmp_path / "crm.duckdb", tmp_path / folder / "t.yaml"
    settings.parent.mkdir(parents=True)
    settings.write_text(f"source: {tmp_path}/t.csv\ndestination: {file}\n")
    for number in 1, 0:
        assert cluster(tmp_path, settings, "--date", day(number)) == 0
    assert column(file, "SELECT date FROM t_nights ORDER BY date") == [day(0), day(1)]
    file.unlink()
    assert cluster(tmp_path, settings, "--date", day(0)) == 0
    rename("t", 1, "Regulars")
    assert column(file, "SELECT count(*) FROM t_current WHERE name = 'Regulars'") == [90]
    ids = [each.id for each in split_cluster("t", 0).manifest.clusters]
    assert column(file, "SELECT DISTINCT cluster FROM t_current ORDER BY 1") == ids
    withdraw("t", day(1))
    assert column(file, "SELECT DISTINCT date FROM t_labels") == [day(0)]


def test_a_database_that_is_down_holds_nothing_up_and_its_password_is_not_kept(tmp_path, capsys):
    url = f"postgresql://loader:hunter2@127.0.0.1:{free_port()}/shop"
    assert cluster(tmp_path, tmp_path / "t.csv", "--name", "t", "--destination", url) == 1
    said = capsys.readouterr()
    assert "its destination was not updated" in said.err and "hunter2" not in said.out + said.err
    assert (tmp_path / "out/labels.parquet").exists()
    for file in tmp_path.rglob("*"):
        with suppress(IsADirectoryError):
            assert b"hunter2" not in file.read_bytes() and b"loader" not in file.read_bytes()
    with pytest.raises(DestinationBehind, match="give --destination"):
        rename("t", 0, "Regulars")
    assert current("t").manifest.clusters[0].name == "Regulars"
    file = tmp_path / "crm.duckdb"
    assert main(["rename", "t", "0", "Regulars", "--destination", str(file)]) == 0
    assert column(file, "SELECT name FROM t_names WHERE cluster = 0") == ["Regulars"]
