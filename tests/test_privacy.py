"""Other users of the machine can read none of the state, unless its folder is a group's."""

import os
import stat

import pytest

from dendroflow import home
from dendroflow.pipelines.stream.state import StreamFolder
from dendroflow.publishing.results import table_folder
from dendroflow.storage.runs import RunFolder


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def readable_by(who, top):
    """The files below `top` that the group (0o040) or others (0o004) can reach and read."""
    return [
        file
        for file in top.rglob("*")
        if file.is_file()
        and mode(file) & who
        and all(mode(top / each) & who >> 2 for each in file.relative_to(top).parents[:-1])
    ]


def write_state():
    for folder in (RunFolder.of("dag", "run"), table_folder("shop"), StreamFolder("clicks")):
        folder.write_text("below/labels.csv", "id,cluster")


@pytest.mark.parametrize("is_there", [False, True])
def test_the_home_is_private_whoever_made_it(dendroflow_home, tmp_path, is_there):
    if is_there:
        (dendroflow_home / "results").mkdir(parents=True)
        (dendroflow_home / "results/earlier.csv").touch()
    write_state()
    assert mode(dendroflow_home) == 0o700
    assert readable_by(0o004, tmp_path) == readable_by(0o040, tmp_path) == []


def test_state_elsewhere_is_private_and_its_parent_is_left_alone(tmp_path, monkeypatch):
    for name in ("RUNS", "RESULTS"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(f"DENDROFLOW_{name}", str(tmp_path / name))
    write_state()
    assert readable_by(0o004, tmp_path) == readable_by(0o040, tmp_path) == []
    assert mode(tmp_path / "RUNS") == mode(tmp_path / "RESULTS") == 0o755


def test_a_setgid_folder_is_shared_with_its_group_alone(tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o2755)
    monkeypatch.setenv("DENDROFLOW_RESULTS", str(shared))
    write_state()
    home.ensure_private(shared / "reporting.db")
    files = {shared / "shop/below/labels.csv", shared / "reporting.db"}
    assert set(readable_by(0o040, tmp_path)) == files
    assert readable_by(0o004, tmp_path) == []


def test_a_file_is_closed_whether_new_or_old(tmp_path):
    (tmp_path / "old.db").write_text("rows")
    for file in (tmp_path / "old.db", tmp_path / "a/b/new.db"):
        home.ensure_private(file)
        assert mode(file) == 0o600
    assert (tmp_path / "old.db").read_text() == "rows"


def test_a_home_that_is_everyones_is_not_taken_from_them(dendroflow_home, tmp_path):
    dendroflow_home.mkdir()
    dendroflow_home.chmod(0o1777)
    write_state()
    assert mode(dendroflow_home) == 0o1777
    assert readable_by(0o004, tmp_path) == []
