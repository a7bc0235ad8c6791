import os
import signal
import subprocess
import sys

import psutil
import pytest

from dendroflow.cli import COMMANDS, main
from dendroflow.pipelines.stream.settings import StreamConfig
from dendroflow.reporting.summary import latest_runs
from tests.support import BIN, dendroflow, is_alive, kill_tree, python_driver, wait_for

HELP = """
import contextlib, sys
from dendroflow.cli import COMMANDS, main

slow = {"airflow", "numpy", "pyarrow", "pydantic"}
for commands in [[]], [[name] for name in COMMANDS]:
    for command in commands:
        with contextlib.suppress(SystemExit):
            main([*command, "--help"])
    print(slow & set(sys.modules), file=sys.stderr)
"""


def test_help_imports_no_library_and_a_commands_help_only_its_settings():
    shown = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True)
    assert shown.stderr.splitlines() == ["set()", "{'pydantic'}"]
    assert shown.stdout.count("usage: dendroflow") == 1 + len(COMMANDS)
    text = " ".join(shown.stdout.split())
    assert f"--decay X {StreamConfig.model_fields['decay'].description} Default: 0.8." in text


def test_without_the_service_extra_only_help_works(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "airflow", None)
    with pytest.raises(SystemExit, match=r"^dendroflow: the command needs the extra `service`"):
        main(["study"])
    assert exit_code(["--help"]) == 0
    assert "cluster" in capsys.readouterr().out


def exit_code(arguments):
    try:
        return main(arguments)
    except SystemExit as stop:
        return stop.code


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
def test_bad_input_is_refused_before_airflow_starts(
    dendroflow_home, tmp_path, capsys, options, message
):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n")
    assert exit_code(["study", *(each.format(tmp_path) for each in options)]) == 2
    assert message in capsys.readouterr().err
    assert not dendroflow_home.exists()


def test_an_unreachable_reporting_database_is_named(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("DENDROFLOW_REPORTING_URL", f"sqlite:///{tmp_path}")
    assert main(["current"]) == 2
    assert capsys.readouterr().err.startswith("dendroflow: the reporting database is out of reach")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_ends_the_command_quietly(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writer, "w") as output:
        ended = subprocess.run(
            [BIN / "dendroflow", "report"], env=variables, stdout=output, stderr=subprocess.PIPE
        )
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_any_other_broken_pipe_is_named(monkeypatch, capfd):
    def lose_connection(*_):
        raise BrokenPipeError("the store hung up")

    monkeypatch.setattr("dendroflow.reporting.summary.latest_runs", lose_connection)
    assert main(["report"]) == 2
    assert capfd.readouterr().err == "dendroflow: the store hung up\n"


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
