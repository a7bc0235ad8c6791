"""The JVM behind this process's Spark session: its classes, values to and from it, and its end."""

from typing import Any

from pyspark import SparkContext
from pyspark.mllib.common import _java2py
from pyspark.serializers import CPickleSerializer

Handle = Any
"""An object in the JVM. Other packages only pass it back to this one."""


def java() -> Any:
    return SparkContext._jvm


def mllib() -> Any:
    return java().org.apache.spark.mllib


def to_java(value: Any) -> Handle:
    """In one call, where PySpark would send a list an element at a time."""
    return mllib().api.python.SerDe.loads(CPickleSerializer().dumps(value))


def to_python(value: Handle) -> Any:
    return _java2py(SparkContext.getOrCreate(), value)


def end_jvm() -> None:
    """A stopped session's JVM keeps its heap until this process ends, or its input closes."""
    if gateway := SparkContext._gateway:
        gateway.shutdown()
        gateway.proc.stdin.close()
        SparkContext._gateway = SparkContext._jvm = None
