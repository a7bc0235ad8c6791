"""Compiled kernels on disk, tried on a small package of kernels."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import config

import dendroflow
from dendroflow.core import kernel_cache, kernel_key
from dendroflow.core.kernel_cache import cache_folder

SOURCES = {
    "toy_constants": "import numpy as np\nSTEP = 1\nTABLE = np.array([10, 20])\n",
    "toy_routines": """
from typing import NamedTuple
import toy_constants
from toy_constants import TABLE
from dendroflow.core.lanes import inlined, routine
class Pair(NamedTuple):
    a: int
    b: int
@inlined
def scaled(x, factor=2):
    return factor * x
@routine
def shifted(x):
    return scaled(x) + toy_constants.STEP + TABLE[0]
def unrelated():
    return 7
""",
    "toy_kernels": """
from dendroflow.core.lanes import kernel, splat, total
from toy_routines import Pair, shifted
@kernel
def work(pair):
    return shifted(pair.a) + total(splat(2.0) - 2.0)
def run():
    return work(Pair(100, 200)), bool(work.stats.cache_hits)
""",
}


def edit(path, old, new):
    """Leaves the file's size and time as they were."""
    before, text = path.stat(), path.read_text()
    assert old in text and len(old) == len(new)
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the kernels anew. Gives their result, and whether they came from disk."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    config.reload_config()

    def run():
        cache_folder.cache_clear()
        try:
            return importlib.import_module("toy_kernels").run()
        finally:
            for name in SOURCES:
                del sys.modules[name]

    yield run
    monkeypatch.undo()
    config.reload_config()
    cache_folder.cache_clear()


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("toy_routines", "factor * x", "factor + x", (113, False)),
        ("toy_routines", "factor=2", "factor=3", (311, False)),
        ("toy_routines", "a: int\n    b", "b: int\n    a", (411, False)),
        ("toy_constants", "STEP = 1", "STEP = 5", (215, False)),
        ("toy_constants", "[10, 20]", "[30, 20]", (231, False)),
        ("toy_routines", "return 7", "return 8", (211, True)),
    ],
)
def test_a_kernel_lasts_as_long_as_what_it_was_compiled_from(
    run, tmp_path, file, old, new, expected
):
    assert run() == (211, False)
    edit(tmp_path / f"{file}.py", old, new)
    assert run() == expected


def test_another_compiler_compiles_anew(run, monkeypatch):
    assert [run(), run()] == [(211, False), (211, True)]
    monkeypatch.setattr(kernel_key, "_VERSIONS", ("later",))
    assert run() == (211, False)


def test_a_torn_file_is_replaced(run):
    run()
    (file,) = cache_folder().iterdir()
    file.write_bytes(file.read_bytes()[:999])
    assert [run(), run()] == [(211, False), (211, True)]


def test_the_least_recently_used_files_go(run, monkeypatch):
    monkeypatch.setattr(kernel_cache, "MOST_FILES", 2)
    run()
    (used,) = cache_folder().iterdir()
    os.utime(used, (0, 0))
    (stale := used.with_stem("stale")).touch()
    os.utime(stale, (1, 1))
    run()
    monkeypatch.setattr(kernel_key, "_VERSIONS", ("later",))
    run()
    assert used.exists() and not stale.exists()


def test_a_folder_that_others_can_write_is_passed_over(run, tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_parents", lambda: [tmp_path / "a", tmp_path / "b"])
    run()
    assert cache_folder().stat().st_mode & 0o777 == 0o700
    cache_folder().chmod(0o777)
    assert run() == (211, False)
    assert cache_folder().parent == tmp_path / "b"


def test_with_nowhere_to_write_it_compiles_each_time(run, tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_parents", lambda: [tmp_path / "toy_kernels.py"])
    assert [run(), run()] == [(211, False)] * 2


@pytest.mark.usefixtures("run")
def test_a_read_only_install_with_no_home_keeps_its_kernels_until_an_operator_changes(tmp_path):
    package, ignored = tmp_path / "dendroflow", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(dendroflow.__file__).parent / "core", package / "core", ignore=ignored)
    shutil.copy(dendroflow.__file__, package)
    # A file where a folder should be stops even root.
    for folder in [tmp_path, *package.glob("**/")]:
        (folder / "__pycache__").touch()
    (tmp_path / "tmp").mkdir()
    variables = {"HOME": str(tmp_path / "__pycache__"), "TMPDIR": str(tmp_path / "tmp")}

    def in_a_new_process():
        command = [sys.executable, "-c", "import toy_kernels; print(*toy_kernels.run())"]
        return subprocess.check_output(command, env=variables, cwd=tmp_path, text=True).split()

    assert [in_a_new_process(), in_a_new_process()] == [["211.0", "False"], ["211.0", "True"]]
    edit(package / "core/lanes.py", "IRBuilder.fsub", "IRBuilder.fadd")
    assert in_a_new_process() == ["339.0", "False"]


def test_no_key_holds_an_address_that_would_differ_in_the_next_process():
    for name in ("trees", "indexes", "choice"):
        importlib.import_module(f"dendroflow.core.{name}")
    modules = [each for name, each in sys.modules.items() if name.startswith("dendroflow.core")]
    kernels = [each for one in modules for each in vars(one).values() if hasattr(each, "py_func")]
    assert len(kernels) > 50
    assert " at 0x" not in repr(list(kernel_key._facts(kernels, set())))
