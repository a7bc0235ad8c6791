"""Runs a server in a session of its own, so that it can be ended with all that it started.

The session's leader is this module, as a program. It waits on a pipe from its parent, so the
server ends even when the parent is killed outright.
"""

import os
import select
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_GRACE_SECONDS = 5


class SupervisedProcess:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str], log: Path) -> None:
        with log.open("a") as file:
            self._leader = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *command],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    def has_ended(self) -> bool:
        return self._leader.poll() is not None

    def wait(self) -> int:
        return self._leader.wait()

    def end(self) -> None:
        self._leader.communicate()
        _end_session(self._leader.pid)  # In case the session's leader itself was killed.


def _end_session(session: int) -> None:
    ending = psutil.Process.terminate
    while members := _members(session):
        for member in members:
            with suppress(psutil.NoSuchProcess):
                ending(member)
        _await_end(members)
        ending = psutil.Process.kill


def _members(session: int) -> list[psutil.Process]:
    """Orphans stay in their session, and so do tasks, which leave their process group."""
    members = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if os.getsid(process.pid) == session and process.pid != os.getpid():
                members.append(process)
    return list(filter(_is_alive, members))


def _await_end(processes: list[psutil.Process]) -> None:
    for _ in range(10 * _GRACE_SECONDS):
        if not any(map(_is_alive, psutil.wait_procs(processes, timeout=0.1)[1])):
            return


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _supervise(command: Sequence[str]) -> int:
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    while server.poll() is None and not select.select([sys.stdin], [], [], 0.5)[0]:
        pass
    _end_session(os.getpid())
    return server.wait()


if __name__ == "__main__":
    sys.exit(_supervise(sys.argv[1:]))
