"""An archive of Spark's loaded classes, with which each of the tests' JVMs starts in half the time.

It is the JVM's class data sharing. A JVM that the archive does not suit loads the jars as usual.
"""

import os
import subprocess
from functools import cache
from pathlib import Path

import pyspark
from filelock import FileLock

from dendroflow.spark.settings import java_environment, spark_settings
from tests.support import BIN, ROOT

_ARCHIVE = ROOT / f".pytest_cache/spark-{pyspark.__version__}.jsa"


@cache
def archive_options():
    """The JVM's options for the archive, which the first process to ask makes."""
    with FileLock(_ARCHIVE.with_suffix(".lock")):
        if not _ARCHIVE.exists():
            _make(unfinished := _ARCHIVE.with_suffix(".new"))
            if not unfinished.exists():  # Some builds of Java cannot.
                return ""
            unfinished.rename(_ARCHIVE)
    return f'-XX:SharedArchiveFile="{_ARCHIVE}" -Xlog:cds*=off'


def cluster_jvm_options():
    """A cluster's short-lived JVMs would not repay the optimising compiler."""
    return f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC {archive_options()}"


def archived_class_path():
    """A JVM's class path must begin so. Spark would put a folder of settings first."""
    jars = Path(pyspark.__file__).with_name("jars")
    return os.pathsep.join(map(str, [*jars.glob("slf4j-api-*.jar"), jars / "*"]))


def _make(file):
    command = [BIN / "spark-submit", "--master=local[1]"]
    command += [f"--conf={key}={value}" for key, value in spark_settings("local").items()]
    variables = os.environ | java_environment()
    variables |= {"PYSPARK_PYTHON": str(BIN / "python"), "SPARK_LOCAL_IP": "127.0.0.1"}
    variables["SPARK_SUBMIT_OPTS"] = f'-XX:ArchiveClassesAtExit="{file}" -Xlog:cds*=off'
    subprocess.run([*command, ROOT / "tests/spark_sample_job.py"], env=variables)
