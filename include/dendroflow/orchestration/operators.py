"""The tasks of Dendroflow's DAGs. The listener knows them by the prefix of their class names."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta, tzinfo
from importlib import import_module
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import BaseOperator, Context
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.exceptions import AirflowFailException

from dendroflow.errors import InputError
from dendroflow.home import shipped
from dendroflow.orchestration.spark_target import (
    SparkTarget,
    driver_variables,
    spark_target,
    without_templates,
)
from dendroflow.pipelines.experiment.study_settings import StudyConfig
from dendroflow.pipelines.form_text import from_text
from dendroflow.pipelines.topics.settings import LdaConfig
from dendroflow.reporting.collect import collect
from dendroflow.reporting.run_set import is_scheduled
from dendroflow.settings import Settings
from dendroflow.spark.settings import is_local, spark_settings
from dendroflow.storage.runs import REPORT, RunFolder
from dendroflow.storage.uploads import open_to_forms

SPARK_CONNECTION = "dendroflow_spark"
_SCHEDULED_NICENESS = 15


def run_folder(context: Context) -> RunFolder:
    return RunFolder.of(context["ti"].dag_id, context["run_id"])


def run_zone(context: Context) -> tzinfo:
    """The time zone of the run's DAG."""
    return context["dag"].timezone


def run_day(context: Context) -> date:
    """The run's date in its DAG's time zone."""
    # A manual run may have no logical date. Neither date changes on a retry.
    run = context["dag_run"]
    return (run.logical_date or run.run_after).astimezone(run_zone(context)).date()


@contextmanager
def no_retry_on_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise AirflowFailException(str(error)) from None


class DendroflowStageOperator(SparkSubmitOperator):
    """Submits `jobs/<job or task_id>.py` with the run's folder, and its Params read as `settings`.

    The arguments are built after templating, so no text from a form is ever rendered.
    """

    def __init__(
        self,
        *,
        task_id: str,
        settings: type[Settings] = StudyConfig,
        job: str | None = None,
        arguments: Sequence[str] = (),
        conn_id: str = SPARK_CONNECTION,
        **kwargs: Any,
    ) -> None:
        # A retry submits anew, and resumes from the run's folder.
        kwargs.setdefault("durable", False)
        super().__init__(
            task_id=task_id,
            conn_id=conn_id,
            application=str(shipped(f"jobs/{job or task_id}.py")),
            name=f"dendroflow-{task_id}",
            **kwargs,
        )
        self.settings, self.arguments, self._was_stopped = settings, arguments, False
        # Taken now, since Airflow writes a run's values into the DAG's own Params.
        self._defaults = ParamsDict(self.params).dump()

    def configure(self, context: Context) -> Settings:
        """This run's settings."""
        return self.settings.parse(from_text(self.settings, context["params"])).for_day(
            run_day(context)
        )

    def execute(self, context: Context) -> None:
        folder = run_folder(context)
        with no_retry_on_bad_input():
            config = self._confined(context).model_dump_json()
            target = self.target()
            folder.begin(self.task_id)
        # LDA's vector BLAS takes three times as long without the JVM's optimising compiler.
        is_heavy = folder.has_large_datasets() or self.settings is LdaConfig
        settings = spark_settings(target.master, large_data=is_heavy)
        self.conf = settings | (self.conf or {})
        if target.is_cluster_mode:
            self.env_vars = driver_variables() | (self.env_vars or {})
            arguments = [f"--config={without_templates(config)}"]
        else:
            arguments = [f"--config={config}", f"--task={socket.gethostname()}:{os.getpid()}"]
        self.application_args = [*self.arguments, f"--folder={folder.uri()}", *arguments]
        if is_local(target.master) and is_scheduled(context["run_id"]):
            # The job inherits it, and so yields this machine's cores to a run that someone awaits.
            os.nice(_SCHEDULED_NICENESS)
        try:
            super().execute(context)
        except Exception as error:
            if reason := folder.refusal(self.task_id):
                raise AirflowFailException(reason) from None
            if self._was_stopped:
                raise RuntimeError(
                    "Stopped by Airflow: the task was marked or cleared, or Airflow shut down"
                ) from error
            # The provider begins with the whole command line, which would hide the cause.
            _, is_exit, ending = str(error).partition(". Error code is: ")
            if is_exit:
                raise RuntimeError(_ending(ending)) from error
            raise

    def _confined(self, context: Context) -> Settings:
        """The DAG's own paths may lie anywhere, but a form's must be in the data folders."""
        try:
            own = self.configure(context | {"params": self._defaults}).paths()
        except InputError:  # The form must supply what the defaults lack.
            own = []
        return self.configure(context).with_paths(
            lambda path: path if path in own else open_to_forms(path)
        )

    def target(self) -> SparkTarget:
        return spark_target(self._conn_id, self._deploy_mode)

    def on_kill(self) -> None:
        self._was_stopped = True
        # The operator would kill a YARN application through a REST API that it was never given.
        if self._hook:
            self._hook.on_kill()


def _ending(exit_code: str) -> str:
    # The JVM gives its own signal as a negative code, and that of the Python driver plus 128.
    if exit_code.partition(".")[0] in ("-9", "137"):
        return "The job was killed, by a person or by the system when memory ran out"
    return f"The job failed with exit code {exit_code}"


class DendroflowReportOperator(BaseOperator):
    """Writes the run's report with `dendroflow.pipelines.<page>.render`, and returns its URI."""

    def __init__(self, *, page: str = "experiment.study_report", **kwargs: Any) -> None:
        kwargs.setdefault("execution_timeout", timedelta(minutes=30))
        super().__init__(**kwargs)
        self.page = page

    def execute(self, context: Context) -> str:
        folder, page = run_folder(context), import_module(f"dendroflow.pipelines.{self.page}")
        folder.write_text(REPORT, page.render(folder, context["run_id"]))
        return folder.uri(REPORT)


class DendroflowBrokenOperator(BaseOperator):
    """The only task of a DAG whose settings file cannot be used."""

    def __init__(self, *, reason: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reason = reason

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.reason)


class DendroflowCollectOperator(BaseOperator):
    """Records whatever the listener could not."""

    def execute(self, context: Context) -> None:
        rows = collect(context["ti"].dag_id, context["run_id"])
        self.log.info("The reporting table holds %d rows of this run", rows)
