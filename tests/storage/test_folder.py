import pickle
import tracemalloc

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from dendroflow.errors import InputError
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import RunFolder, safe_name


@pytest.fixture(params=["", "file://", "memory://"])
def folder(request, tmp_path):
    return Folder(f"{request.param}{tmp_path}/a folder")


def test_a_file_appears_whole_or_not_at_all(folder):
    folder.write_text("a/b.txt", "old")
    with pytest.raises(ZeroDivisionError), folder.create("a/b.txt") as file:
        file.write(b"new")
        assert folder.names("a") == ["b.txt"]
        raise ZeroDivisionError
    assert folder.read_text("a/b.txt") == "old"
    assert len(folder.fs.ls(folder.path("a"))) == 1


def test_a_folder_reaches_a_task_by_uri_or_by_pickle(folder):
    folder.write_text("a", "é")
    assert Folder(folder.uri()).read_text("a") == "é"
    assert pickle.loads(pickle.dumps(folder)).read_text("a") == "é"


def test_any_run_id_gets_a_plain_folder_of_its_own(dendroflow_home):
    ids = ["a:b", "a+b", "a-b", "../..", "", "_a", "x" * 250, "x" * 249]
    assert len({safe_name(each) for each in ids}) == len(ids)
    for each in ids:
        parent, name = RunFolder.of("dag", each).path().rsplit("/", 1)
        assert parent == str(dendroflow_home / "runs/dag")
        assert name.replace("-", "").isalnum()


def test_an_unfinished_stage_has_no_result(tmp_path):
    with pytest.raises(InputError, match="generate stage has not finished"):
        RunFolder(tmp_path).datasets()


def test_a_checkpoint_comes_back_as_it_was(folder):
    store = CheckpointFile(folder, "set")
    assert store.load() is None
    arrays = {"a.b": np.eye(3), "tally": np.ones(2, [("n", "i8"), ("x", "f4")])}
    store.save(arrays)
    np.testing.assert_equal(store.load(), arrays)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-40], lambda data: data[:900] + b"?" + data[901:]],
    ids=["empty", "cut short", "a byte changed"],
)
def test_a_damaged_checkpoint_is_never_used(tmp_path, damage):
    store = CheckpointFile(Folder(tmp_path), "set")
    store.save({"heights": np.arange(1000.0)})
    file = tmp_path / "set/checkpoint.npz"
    file.write_bytes(damage(file.read_bytes()))
    assert store.load() is None


def test_a_checkpoint_is_never_a_pickle(tmp_path):
    store = CheckpointFile(Folder(tmp_path), "set")
    objects = {"a": np.array([{}], dtype=object)}
    with pytest.raises(ValueError, match="pickle"):
        store.save(objects)
    np.savez(tmp_path / "set/checkpoint.npz", **objects)
    assert store.load() is None


def test_a_checkpoint_is_streamed(tmp_path):
    store, big = CheckpointFile(Folder(tmp_path), "set"), np.ones(16_000_000)
    tracemalloc.start()
    try:
        store.save({"big": big})
        saving = tracemalloc.get_traced_memory()[1]
        store.load()
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.3 * big.nbytes
    assert loading < 1.3 * big.nbytes


def test_writing_to_an_object_store_asks_nothing_of_its_bucket():
    class Store(MemoryFileSystem):
        """As s3fs under a role that is limited to a prefix."""

        protocol = "s3"

        def makedirs(self, path, exist_ok=False):
            raise PermissionError("CreateBucket")

    folder = Folder("memory://bucket/prefix")
    folder.fs = Store()
    folder.write_text("a/b.txt", "text")
    assert folder.read_text("a/b.txt") == "text"
