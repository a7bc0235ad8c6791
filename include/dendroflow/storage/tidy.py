"""Removes the working files of runs that have ended. Their records and reports stay."""

from datetime import UTC, datetime, timedelta

from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import REPORT, RunFolder

RECORDS = frozenset({"attempts", "refusals", "results", REPORT})


def drop_working_files(run: Folder, keep: frozenset[str] = RECORDS) -> None:
    for name in set(run.names()) - keep:
        run.remove(name)


def tidy_runs_beside(own: RunFolder, days: int) -> None:
    """Tidy the other runs of this run's DAG that have been still for `days` days."""
    runs = Folder(own.uri().rpartition("/")[0])
    for name in runs.names():
        run = Folder(runs.uri(name))
        try:
            is_other = run.uri() != own.uri() and runs.fs.isdir(run.path())
            if is_other and set(run.names()) - RECORDS and is_still(run, timedelta(days=days)):
                drop_working_files(run)
        except FileNotFoundError:  # That run is at work, or a third is tidying it.
            continue


def is_still(folder: Folder, period: timedelta) -> bool:
    """Whether it has files, and none has changed for that long."""
    times = [folder.fs.modified(path) for path in folder.fs.find(folder.path())]
    return bool(times) and max(times) < datetime.now(UTC) - period
