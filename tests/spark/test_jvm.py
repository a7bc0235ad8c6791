"""Spark's non-public API stays in one folder, and a mixed installation is refused."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dendroflow

PACKAGE = Path(dendroflow.__file__).parent
# PySpark's links to the JVM, and the methods of the objects behind them.
NON_PUBLIC = re.compile(
    r"_j(vm|sc|c|df|rdd|conf|sparkSession)|_gateway|_py2java|_java2py|_(to|from|call|new)_java\w*"
    r"|_java_\w+|_active_spark_context|_activeSession|_instantiatedSession"
    r"|_getJava\w+"
    r"|call(MLlib|Java)Func|Java(Object|\w*Wrapper)|java_(exception|gateway|import)"
)


def non_public_names(source):
    fields = ("attr", "id", "name", "module", "value")
    values = (getattr(node, f, None) for node in ast.walk(ast.parse(source)) for f in fields)
    names = {name for value in values if isinstance(value, str) for name in value.split(".")}
    return set(filter(NON_PUBLIC.fullmatch, names))


def test_only_the_jvm_folder_uses_sparks_non_public_api():
    found = {path: non_public_names(path.read_text()) for path in PACKAGE.rglob("*.py")}
    assert {path.parent for path, names in found.items() if names} == {PACKAGE / "spark/jvm"}


@pytest.mark.parametrize(("client", "is_refused"), [("4.0.0", False), ("4.1.0", True)])
def test_pyspark_and_its_client_must_have_one_version(tmp_path, client, is_refused):
    for name, version in (("pyspark", "4.0.0"), ("pyspark_client", client)):
        (info := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    variables = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{PACKAGE.parent}"}
    command = [sys.executable, "-c", "import dendroflow.spark"]
    ended = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert bool(ended.returncode) == is_refused
    assert ("pyspark 4.0.0 and pyspark-client 4.1.0" in ended.stderr) == is_refused
