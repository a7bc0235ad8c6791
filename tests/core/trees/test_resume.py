"""Checkpoints and progress, with a store that keeps every state that it is given."""

from pathlib import Path

import numpy as np
import pytest
from scipy.cluster import hierarchy

from dendroflow.core.runner import Threads
from dendroflow.core.trees import Checkpoints, build_tree, plan
from dendroflow.core.trees.methods import METHODS
from dendroflow.storage.checkpoints import CheckpointFile
from dendroflow.storage.folder import Folder
from tests.core.trees.cases import assert_same_tree, blobs, distances, lattice


class History:
    def __init__(self, start=None):
        self.start, self.states = start, []

    def load(self):
        return self.start and {key: array.copy() for key, array in self.start.items()}

    def save(self, arrays):
        self.states.append({key: array.copy() for key, array in arrays.items()})


class Counting(Threads):
    """Counts the distances that passes really take."""

    pairs = 0

    def map(self, kernel, shared, parts):
        for result, pairs in super().map(kernel, shared, parts):
            self.pairs += pairs
            yield result, pairs


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["tied", "plane", "wide", "precomputed"])
def test_resuming_from_any_state_gives_the_same_bits(method, kind, either_path):
    given = {
        "tied": lattice(2500, 7),
        "wide": blobs(700, 40),
        "plane": blobs(3000, 2),
        "precomputed": distances(lattice(400, 5)),
    }[kind]
    expected, history = build_tree(given, method), History()
    build_tree(given, method, checkpoints=Checkpoints(history, every_merges=90, every_seconds=0))
    assert len(history.states) > 2
    for state in [*history.states[:: len(history.states) // 12 + 1], history.states[-1]]:
        runner = Counting(3)
        tree = build_tree(given, method, runner=runner, checkpoints=Checkpoints(History(state)))
        np.testing.assert_array_equal(tree.matrix, expected.matrix)
        assert tree.resumed_merges == state["merges.made"][0]
        saved_pairs = state["tally"]["pairs"][0] + state.get("round.swept", [0, 0])[1]
        assert saved_pairs + runner.pairs == expected.pairs


def test_a_checkpoint_every_five_merges():
    history = History()
    build_tree(blobs(53, 8), checkpoints=Checkpoints(history, every_merges=5))
    assert [state["merges.made"][0] for state in history.states] == [*range(5, 51, 5), 52]


def test_by_default_each_pass_leaves_only_its_merges():
    history = History()
    tree = build_tree(blobs(6000, 3), checkpoints=Checkpoints(history))
    assert len(history.states) == tree.passes > 1
    assert not any(key.startswith("round.") for state in history.states for key in state)


@pytest.mark.parametrize(
    "change",
    [
        {"X": blobs(300, 3, seed=1)},
        {"X": blobs(301, 3)},
        {"method": "complete"},
        {"metric": "manhattan"},
        {"weights": np.arange(1, 301)},
        {"stop_at": 2},
    ],
)
def test_a_checkpoint_of_other_input_is_not_used(change):
    history, options = History(), {"X": blobs(300, 3)}
    build_tree(**options, checkpoints=Checkpoints(history, every_merges=100))
    tree = build_tree(**options | change, checkpoints=Checkpoints(History(history.states[0])))
    assert tree.resumed_merges == 0
    np.testing.assert_array_equal(tree.matrix, build_tree(**options | change).matrix)


@pytest.mark.parametrize("other", [1, 4])
def test_a_checkpoint_of_another_format_is_not_used(other):
    history, rows = History(), blobs(300, 3)
    build_tree(rows, checkpoints=Checkpoints(history))
    later = History(history.states[0] | {"format": np.array(other)})
    assert build_tree(rows, checkpoints=Checkpoints(later)).resumed_merges == 0


@pytest.mark.parametrize("step", ["pass", "chains", "matrix"])
def test_a_checkpoint_of_format_2_goes_on_where_today_would_plan_otherwise(
    step, all_pairs, monkeypatch
):
    monkeypatch.setattr(plan, "SHORTEST_LIST", 16)
    monkeypatch.setattr(plan, "_MOST_FOR_CACHED_MATRIX", 0)
    stored = Path(__file__).parent / "stored/2"
    rows, state = np.load(stored / "rows.npy"), CheckpointFile(Folder(stored), step).load()
    runner = Counting()
    tree = build_tree(rows, runner=runner, checkpoints=Checkpoints(History(state)))
    assert_same_tree(tree.matrix, hierarchy.linkage(rows, "average"))
    assert tree.resumed_merges == state["merges.made"][0]
    assert tree.pairs - runner.pairs == state["tally"]["pairs"][0] + state["round.swept"][1] > 0


def test_progress_moves_forward_and_tells_the_time_left():
    seen = []
    tree = build_tree(blobs(9000, 10), progress=seen.append)
    steps = [(step.passes, step.pass_fraction, step.merges) for step in seen]
    assert steps == sorted(steps)
    assert seen[-1].passes == tree.passes
    assert seen[0].seconds_left > seen[-1].seconds_left == 0
    assert str(seen[0]).startswith("pass 1: ")
    assert " of 8,999 merges, about 0:0" in str(seen[0])
