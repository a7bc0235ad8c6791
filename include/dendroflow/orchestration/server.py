"""The Airflow of `dendroflow up`: its settings and secrets, and its processes."""

import json
import os
import secrets
import socket
import sys
import time
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from configparser import Error as ConfigError
from configparser import RawConfigParser
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from dendroflow.errors import InputError
from dendroflow.home import home, make_private_folder
from dendroflow.orchestration.embedded import environment, server_home
from dendroflow.orchestration.logs import remove_old, rotate
from dendroflow.orchestration.supervisor import SupervisedProcess
from dendroflow.storage.tidy import tidy_killed_commands

HOST = "127.0.0.1"
USER = "admin"
# The log server would listen on every interface. No task defers, so there is no triggerer.
_COMMANDS = {
    "db": ["migrate"],
    "api-server": [],
    "dag-processor": [],
    "scheduler": ["--skip-serve-logs"],
}
_MOST_RESTARTS, _WITHIN_SECONDS = 3, 600
_TIDY_SECONDS = 3600


class ComponentFailed(RuntimeError):
    pass


def hostname() -> str:
    """Where the UI looks for a task's log server. This machine's name may lead elsewhere."""
    return HOST


class Server:
    def __init__(self, port: int) -> None:
        self.port, self.url = port, f"http://{HOST}:{port}"
        self.folder = server_home()
        self.passwords = self.folder / "passwords.json"
        self.logs = home() / "logs/server"
        self._variables = environment(self.folder) | {
            "AIRFLOW__API__HOST": HOST,
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": f"{__name__}.hostname",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.passwords),
            "AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_SERVER_HOST": HOST,
            # Tasks talk to the API server, and must not do so through a proxy.
            "no_proxy": f"{HOST},{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}",
        }
        self._running: dict[str, SupervisedProcess] = {}
        self._deaths: list[float] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start every component and wait until all are healthy. On leaving, end them."""
        for folder in (self.folder, self.logs):
            make_private_folder(folder)
        with ExitStack() as stack:
            self._claim(stack)
            self._write_settings()
            self._write_password()
            # Ended in reverse, so that tasks can still tell the API server of their end.
            for name in _COMMANDS:
                stack.callback(self._end, name)
            self._start("db")
            if self._running["db"].wait():
                raise ComponentFailed(f"Airflow's database did not migrate. See {self.log('db')}")
            self._end("db")
            self._start("api-server")
            # A task that started before the API server would use up a try.
            self._await("metadatabase")
            self._start("dag-processor")
            self._start("scheduler")
            self._await("scheduler", "dag_processor")
            yield

    def password(self) -> str:
        return str(json.loads(self.passwords.read_text())[USER])

    def restart_failed(self) -> Iterator[str]:
        """Restart each component that dies, and yield its name. Ends only by raising."""
        for second in count():
            time.sleep(1)
            for name in _COMMANDS:
                rotate(self.log(name))
            if second % _TIDY_SECONDS == 0:
                self._tidy()
            for name in self._dead():
                now = time.monotonic()
                self._deaths = [at for at in self._deaths if now - at < _WITHIN_SECONDS] + [now]
                if len(self._deaths) > _MOST_RESTARTS:
                    raise ComponentFailed(f"the {name} keeps stopping. See {self.log(name)}")
                self._end(name)
                self._start(name)
                yield name

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def _tidy(self) -> None:
        with suppress(OSError):  # A store that is out of reach must not stop the server.
            remove_old(self.folder / "logs", "**/*.log")
            tidy_killed_commands()

    def _claim(self, stack: ExitStack) -> None:
        try:
            stack.enter_context(FileLock(self.folder / "up.lock", blocking=False))
        except Timeout:
            raise InputError(f"`dendroflow up` is already running in {home()}") from None
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise InputError(f"Port {self.port}: {reason}. Choose another with --port") from None

    def _write_settings(self) -> None:
        """Add whatever airflow.cfg lacks. The user may change all of it."""
        file, settings = self.folder / "airflow.cfg", RawConfigParser()
        settings.read_dict(_first_settings())
        own = RawConfigParser()
        try:
            own.read(file)
        except ConfigError as error:
            raise InputError(str(error)) from None
        settings.read_dict(own)
        for private in (file, self.folder / "airflow.db"):
            _make_private(private)
        if settings != own:
            with file.open("w") as text:
                settings.write(text)

    def _write_password(self) -> None:
        # Left to itself, Airflow would write a file that all can read, and log the password.
        _make_private(self.passwords)
        try:
            known = json.loads(self.passwords.read_text() or "{}")
        except ValueError as error:
            raise InputError(f"{self.passwords}: {error}. Delete it for a new password") from None
        if USER not in known:
            self.passwords.write_text(json.dumps(known | {USER: secrets.token_urlsafe(15)}) + "\n")

    def _start(self, name: str) -> None:
        command = [sys.executable, "-P", "-m", "airflow", name, *_COMMANDS[name]]
        self._running[name] = SupervisedProcess(command, self._variables, self.log(name))

    def _end(self, name: str) -> None:
        if name in self._running:
            self._running.pop(name).end()

    def _dead(self) -> list[str]:
        return [name for name, process in self._running.items() if process.has_ended()]

    def _await(self, *parts: str) -> None:
        while not self._healthy().issuperset(parts):
            for name in self._dead():
                raise ComponentFailed(f"the {name} did not start. See {self.log(name)}")
            time.sleep(0.5)

    def _healthy(self) -> set[str]:
        url = f"{self.url}/api/v2/monitor/health"
        try:
            parts = httpx.get(url, timeout=10, trust_env=False).json()
        except (httpx.HTTPError, ValueError):
            return set()
        return {name for name, part in parts.items() if part["status"] == "healthy"}


def _first_settings() -> dict[str, dict[str, str]]:
    return {
        "core": {
            "dags_are_paused_at_creation": "False",
            # The shipped nightly DAGs take up to four, which leaves one for a person's run.
            "parallelism": "5",
            "fernet_key": urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        },
        "api": {"instance_name": "Dendroflow", "secret_key": secrets.token_hex(32)},
        "api_auth": {"jwt_secret": secrets.token_hex(64)},
        "dag_processor": {"print_stats_interval": "0"},
        # A killed scheduler's tasks wait for this check.
        "scheduler": {"orphaned_tasks_check_interval": "15"},
    }


def _make_private(file: Path) -> None:
    """For secrets, which not even a group that shares the home may read."""
    file.touch(mode=0o600)
    file.chmod(0o600)
