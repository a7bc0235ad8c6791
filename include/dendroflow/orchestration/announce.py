"""Updates a table's Asset from a command, outside any task."""

import json
import os
import subprocess
import sys
from pathlib import Path

from dendroflow.orchestration.embedded import airflow_environment, server_home

NO_DATABASE = 3
"""The exit code of `asset_event` in an Airflow home that has never been used."""
_DATABASE = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"
_WAIT_SECONDS = 180


def asset_name(table: str) -> str:
    return f"dendroflow_{table}"


def announce(table: str, extra: dict[str, str | None]) -> list[str]:
    """Record an event of the table's Asset in each Airflow that there is, and say which they were.

    If one cannot be told, the other still is, and then an OSError gives the cause.
    """
    told, failures = [], []
    for airflow, variables in _airflows().items():
        try:
            if _record(asset_name(table), extra, variables):
                told.append(airflow)
        except OSError as error:
            failures.append(f"Could not tell {airflow}: {error}")
    if failures:
        raise OSError(". ".join(failures + [f"Told {airflow}" for airflow in told]))
    return told


def _airflows() -> dict[str, dict[str, str]]:
    """The variables of each Airflow, by its description."""
    found = {}
    if _is_airflow_home(server_home()):
        found["the Airflow of `dendroflow up`"] = airflow_environment(server_home())
    own = Path(os.environ.get("AIRFLOW_HOME") or server_home()).expanduser().resolve()
    if any(os.environ.get(_DATABASE + ending) for ending in ("", "_CMD", "_SECRET")):
        found[f"the Airflow of {_DATABASE}"] = dict(os.environ)
    elif own != server_home().resolve() and _is_airflow_home(own):
        found[f"the Airflow in {own}"] = dict(os.environ)
    return found


def _is_airflow_home(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("airflow.cfg", "airflow.db"))


def _record(asset: str, extra: dict[str, str | None], variables: dict[str, str]) -> bool:
    # In a process of its own, since Airflow reads its settings once, on import.
    command = [sys.executable, "-P", "-m", "dendroflow.orchestration.asset_event", asset]
    try:
        child = subprocess.run(
            command,
            input=json.dumps(extra),
            env=variables,
            capture_output=True,
            text=True,
            timeout=_WAIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"its database gave no answer in {_WAIT_SECONDS} seconds") from None
    if child.returncode not in (0, NO_DATABASE):
        cause = child.stderr.strip().rpartition("\n")[2]
        raise OSError(cause or f"exit code {child.returncode}")
    return child.returncode == 0
