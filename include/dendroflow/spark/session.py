"""The process's Spark session. Work that never asks for it imports no PySpark."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dendroflow.core.runner import Runner, Threads
from dendroflow.spark.settings import is_local, java_environment, spark_settings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def get_spark() -> "SparkSession":
    """The job's session, or else a local one that starts now."""
    return _active() or local_spark(large_data=True)


def local_spark(
    master: str = "local[*]", *, large_data: bool = False, **extra: str
) -> "SparkSession":
    """A session with the settings that the DAGs' jobs get."""
    from dendroflow.spark.jvm.session import start_session

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ |= java_environment()
    settings: dict[str, str] = spark_settings(master, large_data=large_data) | extra
    return start_session({"spark.master": master} | settings)


@contextmanager
def ending_new_session() -> Iterator[None]:
    """If the block starts a session, its JVM ends with it, and gives its memory back."""
    before = _active()
    try:
        yield
    finally:
        if not before and (started := _active()):
            from dendroflow.spark.jvm import end_jvm

            started.stop()
            end_jvm()


def has_cluster() -> bool:
    """False if tasks would get the driver's own cores, which threads use with less overhead."""
    spark = _active()
    return spark is not None and not is_local(str(spark.sparkContext.master))


def default_runner() -> Runner:
    return spark_runner() if has_cluster() else Threads()


def spark_runner() -> Runner:
    from dendroflow.spark.runner import SparkRunner

    return SparkRunner(get_spark())


def _active() -> "SparkSession | None":
    if not sys.modules.get("pyspark"):
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None
