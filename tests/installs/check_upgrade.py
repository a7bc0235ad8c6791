"""Upgrades a used install of the last release to the last commit: `make test-installs`.

The environment borrows its dependencies from the one that runs the tests.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv

import pandas as pd
import pytest

from dendroflow.spark.settings import java_environment
from tests.pipelines.table.support import groups
from tests.support import ROOT

RELEASE = "24dad4d"
TREES = """
import sys
import numpy as np
from scipy.cluster import hierarchy
import dendroflow

assert dendroflow.__file__.startswith(sys.prefix), dendroflow.__file__
for shape in (300, 40), (3000, 5):
    X = np.random.default_rng(0).random(shape)
    for method in "single complete average weighted ward centroid median".split():
        np.testing.assert_allclose(dendroflow.linkage(X, method), hierarchy.linkage(X, method))
"""
# The largest group changes, so a history that began again would number them otherwise.
FIRST, LATER = {"a": 120, "b": 100, "c": 90}, {"a": 100, "b": 105, "c": 110}
NAMES = {0: "Regulars", 1: "Spenders", 2: "Lapsed"}


class Install:
    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv/bin/python"
        venv.create(folder / "venv", symlinks=True)
        (packages,) = folder.glob("venv/lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        self.variables = os.environ | java_environment()
        self.variables["PATH"] = f"{self.python.parent}{os.pathsep}{self.variables['PATH']}"
        self.variables["DENDROFLOW_HOME"] = str(folder / "home")
        for name in ("PYTHONPATH", "NUMBA_CACHE_DIR"):
            self.variables.pop(name, None)

    def run(self, *command, **variables):
        ran = subprocess.run(
            list(map(str, command)),
            env=self.variables | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, (ran.stdout + ran.stderr)[-5000:]
        return ran.stdout

    def install(self, commit):
        source = self.folder / commit
        self.run("git", "clone", "--quiet", ROOT, source)
        self.run("git", "-C", source, "checkout", "--quiet", commit)
        self.run(sys.executable, "-m", "build", "--wheel", source)
        # Forced, since the two may carry one version number.
        options = "--upgrade", "--force-reinstall", "--no-deps"
        self.run(self.python, "-m", "pip", "install", *options, *source.glob("dist/*.whl"))

    def cluster(self, file, sizes, out, *options):
        """Each group's ID and name, and what the result says of its history."""
        groups(**sizes).to_csv(self.folder / file, index=False)
        self.run("dendroflow", "cluster", file, "--id", "id", "--out", out, *options)
        labels = pd.read_csv(self.folder / out / "labels.csv", keep_default_na=False)
        found = set(zip(labels["id"].str[0], labels["cluster"], labels["name"], strict=True))
        return found, json.loads((self.folder / out / "result.json").read_text())["changes"]

    def night(self, day, sizes, *options):
        named = "--name", "shops", "--date", f"2025-01-0{day}"
        return self.cluster(f"shops-{day}.csv", sizes, f"out-{day}", *named, *options)


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("upgrade"))
    install.install(RELEASE)
    install.run(install.python, "-c", TREES)
    (install.folder / "names.yaml").write_text(f"names: {NAMES}")
    install.night(1, FIRST)
    install.night(2, FIRST | {"c": 95}, "--config", "names.yaml")
    install.cluster("unnamed.csv", FIRST, "out-unnamed", "--config", "names.yaml")
    install.install("HEAD")
    return install


def test_every_method_gives_scipys_tree_and_no_old_kernel_is_loaded(upgraded):
    assert list(upgraded.folder.glob("venv/**/*.nbc"))
    assert "[cache]" not in upgraded.run(upgraded.python, "-c", TREES, NUMBA_DEBUG_CACHE="1")


def test_a_named_tables_ids_and_names_go_on(upgraded):
    assert "2025-01-02" in upgraded.run("dendroflow", "current", "shops")
    found, changes = upgraded.night(3, LATER)
    assert found == set(zip("abc", NAMES, NAMES.values(), strict=True))
    assert (changes["since"], changes["events"]) == ("2025-01-02", [])


def test_an_unnamed_tables_ids_and_names_go_on(upgraded):
    found, _ = upgraded.cluster("unnamed.csv", LATER, "out-unnamed")
    assert found == set(zip("abc", NAMES, NAMES.values(), strict=True))
