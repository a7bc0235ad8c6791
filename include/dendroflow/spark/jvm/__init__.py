"""Every call into Spark's JVM, which is no public API. docs/how-it-works/mllib.md says why."""

from typing import Any

from pyspark import SparkContext

Handle = Any  # An object in the JVM. Other packages only pass it back to this one.


def end_jvm() -> None:
    """A stopped session's JVM keeps its heap until this process ends, or its input closes."""
    if gateway := SparkContext._gateway:
        gateway.shutdown()
        gateway.proc.stdin.close()
        SparkContext._gateway = SparkContext._jvm = None
