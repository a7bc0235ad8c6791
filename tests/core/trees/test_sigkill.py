"""A process that builds a tree is killed at random moments, its checkpoint writes included."""

import subprocess
import sys
import time
from subprocess import PIPE

import numpy as np
import pytest

from dendroflow import linkage
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder
from tests.core.trees.cases import lattice
from tests.support import wait_for

# Each try is a fork, since loading the kernels takes longer than it runs. The last is not killed.
PROGRAM = """
import multiprocessing, sys, numpy as np
from dendroflow.core.trees import Checkpoints, linkage
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder

folder, method = sys.argv[1:]
rows = np.load(f"{folder}/rows.npy")
linkage(rows[:5000], method)

def build():
    checkpoints = Checkpoints(CheckpointFile(Folder(folder), "state"), every_seconds=0.01)
    np.save(f"{folder}/tree.npy", linkage(rows, method, checkpoints=checkpoints))

while sys.stdin.readline() == "start\\n":
    process = multiprocessing.get_context("fork").Process(target=build)
    process.start()
    print("started", flush=True)
    sys.stdin.readline()
    process.kill()
    process.join()
    print("killed", flush=True)
build()
"""


@pytest.mark.parametrize("method", ["average", "single", "centroid"])
def test_the_tree_is_the_same_after_many_kills(tmp_path, method):
    rows = lattice(60_000, 10, side=4)
    np.save(tmp_path / "rows.npy", rows)
    started = time.monotonic()
    expected = linkage(rows, method)
    pauses = np.random.default_rng(0).uniform(0, 0.2, 5) * min(time.monotonic() - started, 1.5)
    store, saved = CheckpointFile(Folder(tmp_path), "state"), []
    command = [sys.executable, "-c", PROGRAM, tmp_path, method]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as program:

        def tell(order):
            print(order, file=program.stdin, flush=True)
            return program.stdout.readline().strip()

        for pause in pauses:
            assert tell("start") == "started"
            wait_for(store.load, 60, "a first checkpoint")
            time.sleep(pause)
            assert tell("kill") == "killed"
            state = store.load()
            swept = state.get("round.swept", [0])[0]
            saved.append((state["tally"]["passes"][0], swept, state["merges.made"][0]))
    assert saved == sorted(saved)
    assert program.returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "tree.npy"), expected)
