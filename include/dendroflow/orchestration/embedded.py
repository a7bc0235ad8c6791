"""The embedded Airflow: local Spark and SQLite under DENDROFLOW_HOME, with no server."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from datetime import UTC, datetime
from pathlib import Path

from dendroflow.errors import InputError
from dendroflow.home import ANYWHERE, ensure_private, home, make_private_folder, shipped
from dendroflow.orchestration.logs import remove_old
from dendroflow.settings import Settings
from dendroflow.spark.settings import java_environment
from dendroflow.storage.commands import command_lock
from dendroflow.storage.records import Attempt
from dendroflow.storage.runs import RunFolder, safe_name
from dendroflow.storage.tidy import tidy_killed_commands


def server_home() -> Path:
    """That of `dendroflow up`. Its scheduler would take over the commands' runs in a shared one."""
    return home() / "server"


def environment(airflow_home: Path | None = None) -> dict[str, str]:
    """The variables for those of Airflow's processes that may start Spark."""
    return airflow_environment(airflow_home or home() / "airflow") | java_environment()


def airflow_environment(airflow: Path) -> dict[str, str]:
    """The variables for an Airflow of ours, whose home is `airflow`."""
    if "%" in str(home()):
        raise InputError(
            f"Airflow cannot work in {home()}: set DENDROFLOW_HOME to a path without %"
        )
    defaults = {
        "AIRFLOW_CONN_DENDROFLOW_SPARK": json.dumps({"conn_type": "spark", "host": "local[*]"}),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    # The user's own Airflow settings could point at a database that we must not migrate.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("AIRFLOW__")}
    fixed = {
        "DENDROFLOW_HOME": str(home()),
        "AIRFLOW_HOME": str(airflow),
        "AIRFLOW_CONFIG": str(airflow / "airflow.cfg"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(shipped("dags")),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(shipped("plugins")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }
    return defaults | inherited | fixed


class EmbeddedRun:
    """One run of a DAG, in a child process whose output goes to a log file."""

    def __init__(self, dag_id: str, config: Settings) -> None:
        self.dag_id, self._config = dag_id, config
        self._moment = datetime.now(UTC).isoformat()
        self.run_id = f"manual__{self._moment}"
        self.folder = RunFolder.of(dag_id, self.run_id)
        self.log = home() / "logs" / dag_id / f"{safe_name(self.run_id)}.log"
        self.succeeded = False

    def follow(self) -> Generator[Attempt | str, None, None]:
        """Run the DAG. Yield each attempt as it starts and ends, and long fits' progress."""
        ensure_private(self.log)
        make_private_folder(home() / "airflow")
        tidy_killed_commands()
        remove_old(self.log.parent, "manual__*.log")
        with command_lock(self.folder):
            yield from self._run()

    def _run(self) -> Iterator[Attempt | str]:
        command = [sys.executable, "-P", "-m", "dendroflow.orchestration.run_once"]
        command += [self.dag_id, self._moment, self._config.model_dump_json(), str(os.getpid())]
        with self.log.open("w") as log:
            # In a session of its own, so that Ctrl-C is not taken for a failure to retry.
            airflow = subprocess.Popen(
                command,
                env=environment() | {"DENDROFLOW_DATA": ANYWHERE},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield from self._changes(airflow)
        finally:
            airflow.kill()
            self.succeeded = airflow.wait() == 0
            self.folder.close_attempts(self.folder.attempts())

    def _changes(self, airflow: subprocess.Popen[bytes]) -> Iterator[Attempt | str]:
        seen: list[Attempt | str] = []
        running = True
        while running:
            time.sleep(0.5)
            running = airflow.poll() is None
            news: list[Attempt | str] = [self.folder.progress(), *self.folder.attempts()]
            yield from (each for each in news if each and each not in seen)
            seen = news
