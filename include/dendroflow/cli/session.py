"""A local Spark session for commands that run stages themselves."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import cast

import pyspark
from pyspark.sql import SparkSession

from dendroflow.orchestration.embedded import java_environment
from dendroflow.spark.jvm import end_jvm
from dendroflow.spark.jvm.session import start_session
from dendroflow.spark.lazy import Lazy
from dendroflow.spark.settings import spark_settings

_MASTER = "local[*]"


def local_spark(master: str = _MASTER, *, large_data: bool = False, **extra: str) -> SparkSession:
    """A session with the settings that the DAGs' jobs get."""
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ |= java_environment()
    settings: dict[str, str] = spark_settings(master, large_data=large_data) | extra
    return start_session({"spark.master": master} | settings)


@contextmanager
def spark_on_demand() -> Iterator[SparkSession]:
    """One session for all stages, whose JVM starts when the first of them needs it."""
    with ExitStack() as stack:

        @cache
        def start() -> SparkSession:
            stack.callback(end_jvm)
            return stack.enter_context(local_spark(large_data=True))

        context = Lazy(lambda: start().sparkContext, master=_MASTER)
        yield cast(SparkSession, Lazy(start, sparkContext=context, version=pyspark.__version__))
