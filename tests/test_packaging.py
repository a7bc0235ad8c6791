"""What can be checked without installing. `make test-installs` does the rest."""

import subprocess
import sys
import zipfile

from tests.support import ROOT, dendroflow


def test_the_wheel_carries_dags_jobs_plugin_and_templates(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    for pattern in ("dags/*.py", "jobs/*.py", "plugins/*.py", "include/configs/**/*.yaml"):
        files = {f"dendroflow/shipped/{each.relative_to(ROOT)}" for each in ROOT.glob(pattern)}
        assert files and files <= names
    templates = (ROOT / "include").glob("dendroflow/**/templates/*")
    assert {str(each.relative_to(ROOT / "include")) for each in templates} <= names
    assert not [name for name in names if "__pycache__" in name]


def test_install_adds_the_dags_and_plugin_and_replaces_none_of_the_users(dendroflow_home, tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/index_study.py").write_text("theirs")
    assert dendroflow(dendroflow_home, "install", tmp_path).returncode == 0
    assert (tmp_path / "dags/index_study.py").read_text() == "theirs"
    added = {each.name for each in (tmp_path / "dags/dendroflow_dags").glob("*.py")}
    assert added == {each.name for each in ROOT.glob("dags/*.py")}
    assert (tmp_path / "plugins/dendroflow_plugin.py").exists()
    absent = dendroflow(dendroflow_home, "install", tmp_path / "absent")
    assert (absent.returncode, "is not a folder" in absent.stderr) == (2, True)
