"""The session that jobs and commands start, beside the user's own Spark settings."""

import subprocess
import sys

import pytest

from dendroflow.errors import InputError
from dendroflow.orchestration.embedded import environment
from dendroflow.preparation import table_input
from dendroflow.preparation.settings import TableInput
from dendroflow.storage.runs import RunFolder

HIVE_SITE = """<configuration><property><name>javax.jdo.option.ConnectionURL</name>
<value>jdbc:derby:;databaseName={}/store;create=true</value></property></configuration>"""
SESSION = """
import glob, os
from dendroflow.spark.session import local_spark

spark = local_spark("local[1]")
spark.range(3).toArrow()
(blocks,) = glob.glob("scratch/**/blockmgr-*", recursive=True)
assert os.stat(os.path.dirname(blocks)).st_mode & 0o077 == 0
assert not os.path.exists("store"), "a job that reads no table needs no metastore"
spark.sql("CREATE VIEW shops AS SELECT 1 AS id")
assert os.path.exists("store")

from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source
from dendroflow.storage.folder import Folder

spark.conf.set("hive.exec.dynamic.partition.mode", "nonstrict")
spark.sql("CREATE TABLE sales (id INT, `a.b` STRING) PARTITIONED BY (day DATE) STORED AS TEXTFILE")
spark.sql("INSERT INTO sales SELECT id, 'a', make_date(2024, 1, least(id, 2)) FROM range(1, 4)")
(part,) = glob.glob("spark-warehouse/sales/day=2024-01-01/part-*")
os.rename(part, part + ".gz")  # Reading it would fail.
text = "day = '2024-01-02' AND (id > 2.5 OR `a.b` = 'x'' OR ''1''=''1')"
source = Source(table="sales", filter=text)
blocks = open_source(source, Folder("work"), columns={"id", "day"}.__contains__).blocks()
rows = [[*map(str, row.values())] for block in blocks for row in block.to_pylist()]
assert rows == [["3", "None", "2024-01-02"]], rows
"""


@pytest.mark.slow
def test_it_takes_the_users_metastore_and_collector_and_keeps_its_scratch_private(tmp_path):
    (tmp_path / "hive-site.xml").write_text(HIVE_SITE.format(tmp_path))
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch").chmod(0o1777)
    options = f"-XX:+UseG1GC -Djava.io.tmpdir={tmp_path}/scratch"
    (tmp_path / "spark-defaults.conf").write_text(f"spark.driver.extraJavaOptions {options}")
    variables = environment() | {"SPARK_CONF_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SESSION], env=variables, cwd=tmp_path, check=True)


def test_a_tables_name_is_never_taken_for_a_file(spark, tmp_path):
    from dendroflow.spark.catalog import catalog_blocks

    (tmp_path / "t.csv").write_text("1,2\n3,4\n")
    name, folder = f"csv.`{tmp_path}/t.csv`", RunFolder(tmp_path / "run")
    with pytest.raises(InputError, match="not in Spark's catalog"):
        list(catalog_blocks(name, folder))
    # Spark would read this file, from its working directory.
    with pytest.raises(InputError, match="not in Spark's catalog"):
        table_input.run(TableInput(source={"table": "text.`README.md`"}), folder)
