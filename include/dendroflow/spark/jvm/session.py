"""Starts a Spark session that sees the user's tables."""

from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

CATALOG = "spark.sql.catalogImplementation"


def start_session(settings: dict[str, str]) -> SparkSession:
    """If a Hive metastore is set up, it is the catalog, as in Spark's own shell.

    Left to itself, a job's catalog is in memory, and so is empty.
    """
    # Only the JVM knows spark-defaults.conf, and the catalog is fixed once a context exists.
    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(settings.items())))
    known = dict(SparkConf().getAll()) | settings
    if CATALOG not in known and _has_metastore(known):
        settings = settings | {CATALOG: "hive"}
    _use_private_scratch()
    return SparkSession.builder.config(map=dict(settings)).getOrCreate()


def _use_private_scratch() -> None:
    """In the shared temporary folder, every user could read the rows that Spark shuffles."""
    jvm = SparkContext._jvm
    assert jvm
    system, utils = jvm.java.lang.System, jvm.org.apache.spark.util.Utils
    shared = Path(system.getProperty("java.io.tmpdir"))
    if shared.stat().st_mode & 0o077:
        own = utils.createTempDir(str(shared), "spark").getPath()  # Spark removes it at exit.
        Path(own).chmod(0o700)
        system.setProperty("java.io.tmpdir", own)


def _has_metastore(settings: dict[str, str]) -> bool:
    """Without one, Hive would create an empty one in the working directory."""
    assert SparkContext._jvm
    return (
        any("hive.metastore" in key or "javax.jdo" in key for key in settings)
        or bool(SparkContext._jvm.java.lang.ClassLoader.getSystemResource("hive-site.xml"))
        or Path("metastore_db").is_dir()
    )
