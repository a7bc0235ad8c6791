import signal
import subprocess
import sys

import psutil
import pytest

from dendroflow.reporting.summary import latest_runs
from tests.support import BIN, dendroflow, is_alive, kill_tree, python_driver, wait_for


def test_help_imports_no_library():
    code = "import sys, dendroflow.cli; print({'airflow', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", "9..3"], "'9..3' is not a number or a range"),
        (["--k", "4..6"], "true_ks [3, 7] lie outside k = 4..6"),
        (["--linkage", "mean"], "linkage: Input should be"),
        (["--config", "{}/absent.yaml"], "absent.yaml"),
        (["--data", "{}"], "t.csv: exactly one column must be named 'label'"),
        (["--out", "{}/t.csv"], "t.csv"),
    ],
)
def test_bad_input_is_refused_before_airflow_starts(dendroflow_home, tmp_path, options, message):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n")
    process = dendroflow(dendroflow_home, "study", *(each.format(tmp_path) for each in options))
    assert process.returncode == 2
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert not dendroflow_home.exists()


def test_an_unreachable_reporting_database_is_named(dendroflow_home, tmp_path):
    process = dendroflow(
        dendroflow_home, "current", DENDROFLOW_REPORTING_URL=f"sqlite:///{tmp_path}"
    )
    assert process.returncode == 2
    assert process.stderr.startswith("dendroflow: the reporting database is out of reach")


def test_missing_java_is_named(dendroflow_home, tmp_path):
    if (BIN.parent / "java").exists():
        pytest.skip("make has installed Java in this environment")
    process = dendroflow(dendroflow_home, "study", "--out", tmp_path, PATH="", JAVA_HOME="")
    assert (process.returncode, "Spark needs Java 17" in process.stderr) == (2, True)


@pytest.mark.slow
def test_an_interrupted_study_leaves_no_process_and_is_recorded(tmp_path):
    study = subprocess.Popen([BIN / "dendroflow", "study", "--out", tmp_path])
    try:
        wait_for(lambda: python_driver(study.pid, "generate"), 180, "the first job")
        family = psutil.Process(study.pid).children(recursive=True)
        study.send_signal(signal.SIGTERM)
        assert study.wait(30) == 130
        wait_for(lambda: not any(map(is_alive, family)), 30, "Airflow and Spark to end")
    finally:
        kill_tree(study)
    (rows,) = latest_runs(1)
    assert [(row.task_id, row.state, row.error) for row in rows] == [
        ("generate", "failed", "Interrupted")
    ]
