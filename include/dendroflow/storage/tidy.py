"""Removes the working files of runs that have ended. Their records and reports stay."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dendroflow.storage.commands import killed_runs
from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import REPORT, RunFolder

RECORDS = frozenset({"attempts", "refusals", "results", REPORT})


def drop_working_files(run: RunFolder, keep: frozenset[str] = RECORDS) -> None:
    if run.is_run():
        for name in set(run.names()) - keep:
            run.remove(name)


def tidy_killed_commands() -> None:
    """Nothing resumes a command's run, so its working files go as soon as it is found dead."""
    for run in killed_runs():
        with suppress(FileNotFoundError):  # Another run is tidying it.
            drop_working_files(run)


def tidy_runs_beside(own: RunFolder, days: int) -> None:
    """Tidy the other runs of this run's DAG that have been idle for `days` days."""
    tidy_killed_commands()
    runs = Folder(own.uri().rpartition("/")[0])
    for name in runs.names():
        run = RunFolder(runs.uri(name))
        try:
            is_other = run.uri() != own.uri() and runs.fs.isdir(run.path())
            if is_other and set(run.names()) - RECORDS and is_idle(run, timedelta(days=days)):
                drop_working_files(run)
        # That run is at work, a third is tidying it, or it is another user's.
        except (FileNotFoundError, PermissionError):
            continue


def is_idle(folder: Folder, period: timedelta) -> bool:
    """Whether it has files, and none has changed for that long."""
    times = [folder.fs.modified(path) for path in folder.fs.find(folder.path())]
    return bool(times) and max(times) < datetime.now(UTC) - period
