import pytest

from dendroflow.errors import InputError
from dendroflow.home import ANYWHERE, config_folder, inside_data_folders


@pytest.fixture
def data(tmp_path, monkeypatch):
    for name in ("data/sales", "data-private", "more"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "t.csv").touch()
    monkeypatch.setenv("DENDROFLOW_DATA", f"{tmp_path}/data, {tmp_path}/more/,s3://lake/open")
    return tmp_path / "data"


@pytest.mark.parametrize(
    "path",
    ["{}", "{}/sales/t.csv", "{}/*/*.csv", "{}/**/t.csv", "{}/absent..csv", "s3://lake/open/*.csv"],
)
def test_a_path_inside_comes_back(data, path):
    assert inside_data_folders(path.format(data)) == path.format(data)


def test_a_relative_path_starts_in_the_first_folder(data):
    assert inside_data_folders("sales/t.csv") == f"{data}/sales/t.csv"
    assert inside_data_folders(f"file://{data.parent}/more") == f"{data.parent}/more"


@pytest.mark.parametrize(
    "path",
    [
        "{}-private/t.csv",
        "{}*/t.csv",
        "../data-private/t.csv",
        "*/../../data-private/t.csv",
        "{{sales,..}}/data-private/t.csv",
        "file://{}-private",
        "simplecache::file://{}-private",
        "~",
        "t\0.csv",
        "s3://lake/open-not/t.csv",
        "s3://lake/open/t.csv::file://{}-private",
        "s3://lake/open/%2E%2e/t.csv",
    ],
)
def test_a_path_outside_is_refused(data, path):
    with pytest.raises(InputError, match=r"outside the data folders.*DENDROFLOW_DATA"):
        inside_data_folders(path.format(data))


@pytest.mark.parametrize("path", ["sales/link/t.csv", "*/*/t.csv", "**/t.csv", "sales"])
def test_a_link_may_lead_to_another_data_folder_but_not_out(data, path):
    (data / "sales/link").symlink_to(data.parent / "more")
    assert inside_data_folders(path) == f"{data}/{path}"
    (data / "sales/link").unlink()
    (data / "sales/link").symlink_to(data.parent / "data-private")
    with pytest.raises(InputError, match="the data folders"):
        inside_data_folders(path)


@pytest.mark.parametrize("path", ["sales", "sal*", "**/t.csv"])
def test_a_link_inside_a_linked_folder_may_not_lead_out(data, path):
    (data / "sales/link").symlink_to(data.parent / "more")
    (data.parent / "more/out.csv").symlink_to(data.parent / "data-private/t.csv")
    with pytest.raises(InputError, match=r"out\.csv is a link that leads out"):
        inside_data_folders(path)


def test_loops_of_links_are_followed_once(data):
    for name in "ab":
        (data / "sales" / name).symlink_to(data)
    assert inside_data_folders("**/t.csv") == f"{data}/**/t.csv"


def test_the_folders_are_in_the_home_by_default(dendroflow_home):
    assert inside_data_folders("t.csv") == str(dendroflow_home / "data/t.csv")
    assert config_folder() == dendroflow_home / "configs"
    with pytest.raises(InputError):
        inside_data_folders(str(dendroflow_home / "reporting.db"))


def test_a_data_folder_may_be_named_from_the_working_directory(data, monkeypatch):
    monkeypatch.chdir(data / "sales")
    monkeypatch.setenv("DENDROFLOW_DATA", "../../more")
    assert inside_data_folders("t.csv") == f"{data.parent}/more/t.csv"


def test_the_limit_can_be_lifted(monkeypatch, tmp_path):
    monkeypatch.setenv("DENDROFLOW_DATA", ANYWHERE)
    assert inside_data_folders(f"{tmp_path}/../t.csv") == f"{tmp_path}/../t.csv"
