"""The DAGs of MLlib's algorithms, parsed in a process of their own as Airflow does."""

import json
import subprocess
import sys

from dendroflow.orchestration.embedded import environment

DESCRIBE = """
import json, runpy, sys
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG
from dendroflow.home import shipped

found = {}
for name in sys.argv[1:]:
    for dag in runpy.run_path(str(shipped(f"dags/{name}.py"))).values():
        if isinstance(dag, DAG):
            found[dag.dag_id] = {
                "schedule": dag.schedule,
                "params": dag.params.validate(),
                "jobs": [t.task_id for t in dag.tasks if isinstance(t, SparkSubmitOperator)],
                "after": {t.task_id: sorted(t.upstream_task_ids) for t in dag.tasks},
                "reasons": [t.reason for t in dag.tasks if hasattr(t, "reason")],
            }
print(json.dumps(found))
"""


def test_each_algorithm_is_a_spark_job_and_a_broken_stream_spares_the_rest(dendroflow_home):
    streams = dendroflow_home / "configs/streams"
    streams.mkdir(parents=True)
    (streams / "clicks.yaml").write_text("folder: clicks\nk: 4\nschedule: '*/10 * * * *'\n")
    (streams / "typo.yaml").write_text("folder: clicks\ndecay: 2\n")
    (streams / "never.yaml").write_text("folder: clicks\nschedule: often\n")
    files = ["mllib_comparison", "power_iteration", "lda_topics", "streaming_kmeans"]
    printed = subprocess.check_output([sys.executable, "-c", DESCRIBE, *files], env=environment())
    dags = json.loads(printed.splitlines()[-1])

    sweeps = ["kmeans", "bisecting_kmeans", "gaussian_mixture", "ahc"]
    jobs = [job for name in files for job in dags[name]["jobs"]]
    assert jobs == ["prepare", *sweeps, "power_iteration", "lda", "streaming_kmeans"]
    # A failed sweep still gets its report, and must fail the run all the same.
    assert dags["mllib_comparison"]["after"]["succeeded"] == sorted([*sweeps, "report"])

    clicks = dags["stream_clicks"]
    assert clicks["schedule"] == "*/10 * * * *"
    assert clicks["params"]["folder"] == str(dendroflow_home / "data/clicks")
    assert (clicks["params"]["name"], clicks["params"]["k"]) == ("clicks", 4)
    assert "decay" in dags["stream_typo"]["reasons"][0]
    assert "never.yaml" in dags["stream_never"]["reasons"][0]
