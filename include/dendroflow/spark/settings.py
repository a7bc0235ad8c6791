"""The Spark settings that the DAGs, the tests and the benchmarks share."""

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
