"""The Spark settings that the DAGs, the tests and the benchmarks share."""

import os
import shutil
import sys
from pathlib import Path

from dendroflow.errors import InputError

_EVERYWHERE = {
    "spark.log.level": "WARN",
    "spark.ui.showConsoleProgress": "false",
    "spark.broadcast.compress": "false",  # Rows of measurements hardly compress.
}
_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    # Nothing crosses a network, and MLlib runs thousands of tiny jobs.
    "spark.shuffle.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
}
# On small data the JVM's optimising compiler takes more time from the cores than it gives back.
# Without it the code cache shrinks to 48 MB, which a few hundred fits fill.
# The first option gives the serial collector unless the user names one: the JVM refuses two.
_SMALL_DATA = {
    "spark.driver.defaultJavaOptions": (
        "-XX:+NeverActAsServerClassMachine -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
    )
}


def is_local(master: str) -> bool:
    # A host may be named localhost, or local-spark.
    return master.partition("[")[0] in ("local", "local-cluster")


def spark_settings(master: str, *, large_data: bool = False) -> dict[str, str]:
    if not is_local(master):
        return dict(_EVERYWHERE)
    return _EVERYWHERE | _ONE_MACHINE | ({} if large_data else _SMALL_DATA)


def java_environment() -> dict[str, str]:
    """Points Spark at the Java that `make` installed, if it had to."""
    installed_by_make = Path(sys.prefix) / "java"
    if installed_by_make.exists():
        return {"JAVA_HOME": str(installed_by_make)}
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise InputError("Spark needs Java 17 or later: put java on the PATH, or set JAVA_HOME")
    return {}
