"""Compiles the kernels for other processors, which takes too long for every change."""

import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

TREES = """
import sys
import numpy as np
from dendroflow import linkage

methods = "single complete average weighted ward centroid median".split()
tables = [np.random.default_rng(0).random((3000, columns)) for columns in (2, 40)]
sys.stdout.buffer.write(np.array([linkage(X, each) for X in tables for each in methods]).data)
"""


def trees(**variables):
    written = subprocess.check_output([sys.executable, "-c", TREES], env=os.environ | variables)
    return np.frombuffer(written).reshape(-1, 4)


@pytest.mark.skipif(not get_host_cpu_features().get("fma"), reason="needs x86-64 with FMA")
def test_only_the_lack_of_fma_changes_a_tree_and_only_in_its_last_bits():
    own = trees()
    np.testing.assert_array_equal(trees(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+fma"), own)
    without = trees(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="")
    np.testing.assert_allclose(without, own, rtol=1e-13)
    print(abs(without[:, 2] / own[:, 2] - 1).max())
