"""The DAGs of users' tables: one for each YAML file, and one behind a form."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, AssetAlias, BaseOperator, Context
from airflow.sdk.exceptions import (
    AirflowFailException,
    AirflowSkipException,
    AirflowTimetableInvalid,
)

from dendroflow.errors import InputError
from dendroflow.orchestration.announce import asset_name
from dendroflow.orchestration.destination_connection import with_url
from dendroflow.orchestration.operators import (
    DendroflowStageOperator,
    no_retry_on_bad_input,
    run_day,
    run_folder,
    run_zone,
)
from dendroflow.orchestration.source_connection import source_connection
from dendroflow.orchestration.wiring import broken_dag, dendroflow_dag, finish
from dendroflow.pipelines.form_text import from_text
from dendroflow.pipelines.table import head_start
from dendroflow.pipelines.table.form import K_FIELD, NightForm, TableForm
from dendroflow.pipelines.table.settings import (
    EXAMPLE,
    Night,
    TableConfig,
    free_name,
)
from dendroflow.sources.settings import Source
from dendroflow.spark.settings import is_local
from dendroflow.storage.folder import Folder
from dendroflow.storage.table_names import checked_name
from dendroflow.storage.tidy import tidy_runs_beside

FROM_FORM = AssetAlias("dendroflow_form_tables")
# For the tasks that need the reporting database: they outlast five minutes without it.
_LONG_RETRIES: dict[str, Any] = {"retries": 5, "retry_exponential_backoff": 2}
_ABOUT = """### Clusters the table `{name}`

`prepare` reads the input and holds it to the gates. `cluster` fits a model, or keeps the saved one,
and labels every row. `publish` writes the labels, model and report, and makes them current in one
step. `announce` then updates the Asset `dendroflow_{name}`. If a gate fails, the last result stays.
"""


def table_asset(name: str) -> Asset:
    """What a DAG that reads a table's labels is scheduled on."""
    return Asset(asset_name(name))


def _late(module: str) -> Any:
    """A module of a table's pipeline, imported on use, since parsing a DAG must stay quick."""
    return import_module(f"dendroflow.pipelines.table.{module}")


class DendroflowPrepareOperator(DendroflowStageOperator):
    """Settles the night's settings, from `table` or else from the form, and submits `prepare`."""

    def __init__(self, *, table: tuple[str, TableConfig] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = table

    def configure(self, context: Context) -> Night:
        plan = partial(_late("planning").plan_night, zone=run_zone(context))
        if self.table:
            name, config = self.table
            asked = NightForm.parse(from_text(NightForm, context["params"]))
            config = _late("chosen_k").with_chosen_k(name, config)
            config = config.model_copy(update={"k": asked.k or config.k})
            return plan(config, name, asked.date or run_day(context), asked)
        form = TableForm.parse(from_text(TableForm, context["params"]))
        given = form.name and free_name(form.name)
        return plan(form.as_absolute_config(), given, form.date or run_day(context), form)

    def execute(self, context: Context) -> None:
        with no_retry_on_bad_input():
            night = self.configure(context)
        self._check_query(night.source)
        # Here and not after publishing, so that a table that fails each night fills no disk.
        tidy_runs_beside(run_folder(context), night.keep_working_days)
        head_start.drop(run_folder(context))
        # A local job reaches the reporting database, as its task does.
        option = head_start.OPTION if is_local(self.target().master) else head_start.DRAFT_OPTION
        self.arguments = [option, context["ti"].dag_id, context["run_id"]]
        with source_connection(night.source):
            super().execute(context)

    def _check_query(self, source: Source) -> None:
        # Without a connection it would reach whatever database the worker's environment names.
        if source.query and not source.connection and not self.table:
            raise AirflowFailException("connection: a form's query needs one")
        if source.connection and self.target().is_cluster_mode:
            raise AirflowFailException(
                "A query needs Spark's client deploy mode: in cluster mode its password would "
                "stand in the job's command line"
            )


class DendroflowClusterOperator(DendroflowStageOperator):
    def configure(self, context: Context) -> Night:
        """Those of `prepare`, whatever has become of their file since."""
        return Night.parse(run_folder(context).result("prepare").config)

    def execute(self, context: Context) -> None:
        if head_start.take(run_folder(context), self.task_id) is None:
            if not is_local(self.target().master):
                self.arguments = [head_start.DRAFT_OPTION, context["ti"].dag_id, context["run_id"]]
            super().execute(context)
        else:
            self.log.info("The job of prepare has clustered the table")


class DendroflowPublishOperator(BaseOperator):
    """Returns the result's table, date and folder, and whether it is the current one."""

    def __init__(self, *, table: tuple[str, TableConfig] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = table

    def execute(self, context: Context) -> dict[str, Any]:
        with no_retry_on_bad_input():
            published = head_start.take(run_folder(context), self.task_id) or head_start.about(
                _late("publish").publish(context["ti"].dag_id, context["run_id"])
            )
            if self.table and (k := NightForm.parse({"k": context["params"].get("k")}).k):
                _late("chosen_k").keep_k(*self.table, k)
            if self.table and (destination := self.table[1].destination):
                sync = import_module("dendroflow.warehouse.sync").sync
                sync(self.table[0], with_url(destination))
        return published


class DendroflowAnnounceOperator(BaseOperator):
    """Updates the table's Asset. A backfill leaves the current result alone, and so is skipped."""

    def execute(self, context: Context) -> None:
        published = dict(context["ti"].xcom_pull(task_ids="publish"))
        if not published.pop("is_current"):
            raise AirflowSkipException("A later date's result stays current")
        asset, events = table_asset(published["table"]), context["outlet_events"]
        if FROM_FORM in self.outlets:
            events[FROM_FORM].add(asset, extra=published)
        else:
            events[asset].extra = published


class DendroflowExampleOperator(BaseOperator):
    """Writes the example table's file for the run's date into the folder `data`."""

    def __init__(self, *, data: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data = data

    def execute(self, context: Context) -> None:
        write_night = import_module("dendroflow.sources.drifting").write_night
        asked = NightForm.parse({"date": context["params"].get("date")})
        write_night(Folder(self.data), asked.date or run_day(context))


def table_tasks(table: tuple[str, TableConfig] | None = None) -> BaseOperator:
    """Wire a table's tasks into the open DAG, and return the first."""
    prepare = DendroflowPrepareOperator(task_id="prepare", table=table, **_LONG_RETRIES)
    cluster = DendroflowClusterOperator(task_id="cluster")
    publish = DendroflowPublishOperator(task_id="publish", table=table, **_LONG_RETRIES)
    outlet = table_asset(table[0]) if table else FROM_FORM
    announce = DendroflowAnnounceOperator(task_id="announce", outlets=[outlet])
    prepare >> cluster >> publish >> announce
    finish(publish)
    return prepare


def table_dag(name: str, config: TableConfig, first: Callable[[], Any] | None = None) -> DAG:
    """`first` makes a task that comes before the others."""
    about: dict[str, Any] = {
        "description": f"Clusters the table {name}",
        "doc_md": _ABOUT.format(name=name),
    }
    try:
        dag = dendroflow_dag(
            f"table_{name}",
            NightForm.parse({}),
            fields={"k": K_FIELD},
            schedule=config.schedule,
            **about,
        )
        dag.validate()
    except (AirflowTimetableInvalid, ValueError) as error:
        raise InputError(f"schedule: {config.schedule!r} is no cron expression: {error}") from None
    with dag:
        prepare = table_tasks((name, config))
        if first:
            first() >> prepare
    return dag


def table_dags(files: list[Path]) -> list[DAG]:
    """A DAG for each file. That of a broken file says what is wrong, and fails each night."""
    dags = {}
    for file in files:
        try:
            if file.stem == EXAMPLE or sum(each.stem == file.stem for each in files) > 1:
                raise InputError(f"another table has the name {file.stem}: rename this file")
            dags[file.stem] = table_dag(checked_name(file.stem), TableConfig.of_file(file))
        except Exception as error:  # Whatever one file holds, the others' DAGs must load.
            reason = f"{file}: {str(error).removeprefix(f'{file}: ')}"
            name = file.name if file.stem == EXAMPLE else file.stem
            schedule = TableConfig.model_fields["schedule"].default
            dags[file.stem] = broken_dag("table", name, reason, NightForm.parse({}), schedule)
    return list(dags.values())
