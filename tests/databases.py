"""The fixtures for a PostgreSQL server, which all of a process's tests share."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support import free_port, missing


@pytest.fixture(scope="session")
def postgres():
    """The URL of a PostgreSQL server of our own."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        missing("PostgreSQL's server is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found).with_name(program), "-D", folder, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "--username=test",
            "--auth=trust",
            "--no-sync",
            "--encoding=UTF8",
            "--no-locale",
        )
        run("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "-l", f"{folder}/log")
        yield f"postgresql+psycopg://test@127.0.0.1:{port}"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    """Points the reporting table at an empty database."""
    if request.param == "postgresql":
        server, name = request.getfixturevalue("postgres"), f"test_{uuid.uuid4().hex}"
        engine = sa.create_engine(
            f"{server}/postgres", isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        )
        with engine.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        monkeypatch.setenv("DENDROFLOW_REPORTING_URL", f"{server}/{name}")
