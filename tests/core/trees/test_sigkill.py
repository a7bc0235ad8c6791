"""A process that builds a tree is killed at random moments, its checkpoint writes included."""

import subprocess
import sys
import time

import numpy as np
import pytest

from dendroflow import linkage
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder
from tests.core.trees.cases import lattice
from tests.support import wait_for

PROGRAM = """
import sys, numpy as np
from dendroflow.core.trees import Checkpoints, linkage
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder

folder, method = sys.argv[1:]
rows = np.load(f"{folder}/rows.npy")
linkage(rows[:5000], method)
print("loaded", flush=True)
checkpoints = Checkpoints(CheckpointFile(Folder(folder), "state"), every_seconds=0.01)
np.save(f"{folder}/tree.npy", linkage(rows, method, checkpoints=checkpoints))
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
    for pause in pauses:
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == b"loaded\n"
            wait_for(store.load, 60, "a first checkpoint")
            time.sleep(pause)
            process.kill()
        state = store.load()
        swept = state.get("round.swept", [0])[0]
        saved.append((state["tally"]["passes"][0], swept, state["merges.made"][0]))
    assert saved == sorted(saved)
    subprocess.run(command, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "tree.npy"), expected)
