"""Tables' DAGs and their form. tests/service runs them."""

import json
import subprocess
import sys

import pytest

from dendroflow.errors import InputError
from dendroflow.orchestration.embedded import environment
from dendroflow.pipelines.table.form import TableForm
from dendroflow.pipelines.table.settings import TableConfig

FILES = {
    "good.yaml": "source: good.csv\nschedule: '@daily'",
    "typo.yaml": "source: x.csv\ngates: {mising_jump: 0.1}",
    "cron.yml": "source: x.csv\nschedule: every night",
    "torn.yaml": "source: [x.csv",
    "list.yaml": "- source",
    "my table.yaml": "source: x.csv",
    "twin.yaml": "source: x.csv",
    "twin.yml": "source: y.csv",
}
PARSE = """
import json
from airflow.dag_processing.dagbag import DagBag
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

bag = DagBag()
assert not bag.import_errors, bag.import_errors
jobs = lambda dag: [each.task_id for each in dag.tasks if isinstance(each, SparkSubmitOperator)]
print(json.dumps({name: [dag.description, jobs(dag)] for name, dag in bag.dags.items()}))
"""


def write(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


@pytest.mark.slow
def test_a_broken_file_names_its_key_and_harms_no_other(dendroflow_home):
    write(dendroflow_home / "configs", FILES)
    printed = subprocess.check_output([sys.executable, "-c", PARSE], env=environment())
    dags = json.loads(printed.splitlines()[-1])
    for name in "table_good", "table_drifting_example", "cluster_table":
        assert dags[name][1] == ["prepare", "cluster"]
    assert "typo.yaml: gates.mising_jump" in dags["table_typo"][0]
    assert "cron.yml: schedule: 'every night'" in dags["table_cron"][0]
    assert "another table has the name twin" in dags["table_twin"][0]
    assert sum(about.startswith("Broken") for about, _ in dags.values()) == 6


def test_the_form_takes_every_setting_of_a_file():
    files_only = {"schedule", "aggregate", "destination", "keep_rows"}
    assert set(TableConfig.model_fields) - set(TableForm.model_fields) - files_only == {"source"}
    assert files_only.isdisjoint(TableForm.model_fields)
    nested = {"names": {"0": "A"}, "gates": {"row_drop": None}, "tree": {"linkage": "ward"}}
    form = TableForm(path="t.csv", table="", format={"sheet": "May"}, k=3, **nested)
    source = {"path": "t.csv", "sheet": "May"}
    assert form.as_config().model_dump() == TableConfig(source=source, k="3", **nested).model_dump()


def test_the_form_reaches_only_connections_that_are_meant_for_it():
    assert TableForm(query="SELECT 1", connection="dendroflow_shop").as_config().source.query
    with pytest.raises(InputError, match="only those named dendroflow_"):
        TableForm(query="SELECT 1", connection="airflow_db").as_config()
