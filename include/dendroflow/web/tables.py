"""Finds the tables that a viewer may see, each with its results and its runs."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

import sqlalchemy as sa

from dendroflow.errors import InputError
from dendroflow.pipelines.form_text import from_text
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.settings import EXAMPLE, TableConfig, table_files
from dendroflow.publishing import registry
from dendroflow.publishing.history import History, HistoryEntry
from dendroflow.publishing.results import DamagedResult, Manifest, Result, table_folder
from dendroflow.reporting.run_set import in_utc
from dendroflow.reporting.table import results
from dendroflow.storage.table_names import is_given_name, is_table_name, source_of
from dendroflow.web.responses import Refusal
from dendroflow.web.run_summary import RunSummary, summarise_known
from dendroflow.web.source_names import source_name
from dendroflow.web.viewer import AirflowRun, Viewer

FORM_DAG = "cluster_table"
RECENT_RUNS = 100


@dataclass
class Table:
    history: History
    is_nightly: bool

    @property
    def name(self) -> str:
        return self.history.table

    @property
    def title(self) -> str:
        """Without the hash that tells unnamed tables apart. Their sources do that here."""
        return self.name.partition(".")[0]

    @property
    def dag(self) -> str:
        """The DAG whose rights govern the table."""
        return f"table_{self.name}" if self.is_nightly else self.history.entries[-1].dag_id

    @property
    def running_dag(self) -> str:
        return self.dag if self.is_nightly else FORM_DAG

    @cached_property
    def current(self) -> HistoryEntry | None:
        return self.history.current

    @cached_property
    def manifest(self) -> Manifest | None:
        """That of the current result, or else of the last. None if it is damaged."""
        with suppress(DamagedResult):
            if entry := self.current or next(reversed(self.history.entries), None):
                return self.history.result(entry).manifest
        return None

    @cached_property
    def file_settings(self) -> TableConfig | None:
        """None also if the file is broken, which its DAG's runs then say."""
        with suppress(InputError):
            for file in (each for each in table_files() if each.stem == self.name):
                return TableConfig.of_file(file)
        return None

    @property
    def source(self) -> str:
        if self.name == EXAMPLE:
            return "generated example data"
        if self.file_settings:
            return source_name(self.file_settings.source.model_dump())
        return source_name(self.manifest.config["source"]) if self.manifest else ""

    def has_own_input(self, entry: HistoryEntry) -> bool:
        """False if other dates read the same source, which then holds only the latest's rows."""
        aggregate = self.file_settings and self.file_settings.aggregate
        return "{date" in (aggregate or "") or self._days_by_source[entry.source] == {entry.day}

    def may_run_again(self, entry: HistoryEntry) -> bool:
        return entry.day == max(self._days_by_source[entry.source]) or self.has_own_input(entry)

    @cached_property
    def _days_by_source(self) -> dict[str, set[date]]:
        days = defaultdict(set)
        for entry in self.history.entries:
            days[entry.source].add(entry.day)
        return days

    @cached_property
    def to_rebuild(self) -> list[date]:
        outdated = (each for each in self.history.standing if each.state == "outdated")
        return sorted({each.day for each in outdated if self.may_run_again(each)})

    def is_open_to(self, viewer: Viewer, entry: HistoryEntry) -> bool:
        """A table without a file may have results of several DAGs."""
        return self.is_nightly or viewer.may_read(entry.dag_id)

    def result(self, viewer: Viewer, number: int | None = None) -> Result:
        return self.history.result(self.entry(viewer, number))

    def entry(self, viewer: Viewer, number: int | None = None) -> HistoryEntry:
        """That of this number, or the current one."""
        numbered = (each for each in self.history.entries if each.number == number)
        entry = self.current if number is None else next(numbered, None)
        if not entry or not self.is_open_to(viewer, entry):
            raise Refusal(404, f"{self.title} has no such result.")
        return entry

    def owns(self, run: AirflowRun) -> bool:
        if self.is_nightly or run.dag != FORM_DAG:
            return run.dag == self.dag
        if self.history.is_named or run.conf.get("name"):
            return run.conf.get("name") == self.name
        with suppress(InputError):
            config = TableForm.parse(from_text(TableForm, run.conf)).as_absolute_config()
            last = self.history.entries[-1]
            return source_of(config.for_day(last.day).model_dump(mode="json")) == last.source
        return False


@dataclass
class TableStatus:
    table: Table
    last_run: RunSummary | None
    active: list[RunSummary]
    failed: RunSummary | None
    """The latest failure that no run or result has made good."""

    @property
    def to_rebuild(self) -> list[date]:
        under_way = {each.airflow.day for each in self.active if each.airflow}
        return sorted({*self.table.to_rebuild} - under_way)


def find_table(viewer: Viewer, name: str) -> Table:
    table = _load(name, _nightly_names()) if is_table_name(name) else None
    if not table or not viewer.may_read(table.dag):
        raise Refusal(404, "There is no such table, or it is not yours to see.")
    return table


def all_tables(viewer: Viewer, connection: sa.Connection) -> list[Table]:
    nightly, listed = _nightly_names(), sa.select(results.c.table_name).distinct()
    names = {*nightly, *registry.table_names(), *connection.scalars(listed).all()}
    tables = filter(None, (_load(name, nightly) for name in sorted(names, key=str.lower)))
    return [table for table in tables if viewer.may_read(table.dag)]


def table_of_run(viewer: Viewer, connection: sa.Connection, run: RunSummary) -> Table | None:
    with suppress(Refusal):
        if run.published:
            return find_table(viewer, run.published[0])
        if run.run.dag.startswith("table_"):
            return find_table(viewer, run.run.dag.removeprefix("table_"))
    if run.airflow and run.run.dag == FORM_DAG:
        one_off = (each for each in all_tables(viewer, connection) if not each.is_nightly)
        return next((each for each in one_off if each.owns(run.airflow)), None)
    return None


def statuses(viewer: Viewer, connection: sa.Connection, tables: list[Table]) -> list[TableStatus]:
    dags = filter(viewer.may_read, {table.running_dag for table in tables})
    recent = {dag: viewer.latest_runs(dag, RECENT_RUNS) for dag in dags}
    return [
        _status(connection, table, list(filter(table.owns, recent.get(table.running_dag, []))))
        for table in tables
    ]


def _status(connection: sa.Connection, table: Table, runs: list[AirflowRun]) -> TableStatus:
    def is_made_good(run: AirflowRun) -> bool:
        later: list[Any] = [each for each in runs if each.queued_at > run.queued_at]
        if (now := table.current) and in_utc(now.published_at) > run.queued_at:
            later += [now] if now.run_id != run.id and now.original == now.number else []
        return any(each.day >= run.day for each in later)

    def summary(found: list[AirflowRun]) -> RunSummary | None:
        return next(iter(summarise_known(connection, found[:1])), None)

    failed = [each for each in runs if each.state == "failed" and not is_made_good(each)]
    active = summarise_known(connection, (each for each in reversed(runs) if each.is_active))
    return TableStatus(table, summary(runs), active, summary(failed))


def _nightly_names() -> set[str]:
    return {EXAMPLE, *(file.stem for file in table_files() if is_given_name(file.stem))}


def _load(name: str, nightly: set[str]) -> Table | None:
    folder, history = table_folder(name), None
    with suppress(FileNotFoundError, NotADirectoryError):
        history = _parsed(name, folder.fs.ukey(folder.path(registry.HISTORY)))
    if history is None and folder.exists(""):
        history = registry.load(name)  # Release 0.2.0 wrote no file.
    history = history or History(table=name)
    return Table(history, name in nightly) if history.entries or name in nightly else None


@lru_cache(16)
def _parsed(name: str, version: str) -> History | None:
    """Years of nights take longer to parse than to show. Pages never change a history."""
    return registry.read_file(name)
