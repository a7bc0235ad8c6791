"""The kernels as a processor without AVX-512 gets them. tests/installs has every method."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from scipy.cluster.hierarchy import linkage

from tests.core.indexes.oracle import brute_force
from tests.core.trees.cases import assert_same_tree, blobs

HASWELL = ["avx", "avx2", "bmi", "bmi2", "fma"]
PROGRAM = """
import json, sys
import numpy as np
from numba.core.registry import cpu_target
from dendroflow import linkage, score
from dendroflow.core import lanes

rows, labels, names = json.load(sys.stdin)
_, name, features = cpu_target.target_context.codegen().magic_tuple()
assert name == "haswell" and "avx512" not in features and lanes.PART_LANES == 8
indexes = score(np.array(rows), {"given": labels}, names).loc["given"]
json.dump([linkage(rows, "average").tolist(), indexes.to_dict()], sys.stdout)
"""


@pytest.mark.skipif(not all(map(get_host_cpu_features().get, HASWELL)), reason="needs AVX2")
def test_kernels_compiled_for_haswell_give_scipys_tree_and_the_defined_indexes():
    rows = blobs(333, 37)  # Neither fills its last group of lanes.
    labels = np.digitize(rows[:, 0], np.quantile(rows[:, 0], [0.2, 0.7]))
    expected = brute_force(rows, labels)
    features = ",".join(f"+{name}" for name in HASWELL)
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM],
        input=json.dumps([rows.tolist(), labels.tolist(), list(expected)]).encode(),
        env=os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features},
    )
    tree, indexes = json.loads(printed)
    assert_same_tree(np.array(tree), linkage(rows, "average"))
    assert indexes == pytest.approx(expected, rel=1e-9)
