"""Where a job is submitted to, and what must differ when its driver runs on the cluster."""

import os
import re
from typing import NamedTuple

from airflow.providers.apache.spark.hooks import spark_submit
from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class SparkTarget(NamedTuple):
    master: str
    is_cluster_mode: bool


def spark_target(conn_id: str, deploy_mode: str | None) -> SparkTarget:
    """What the provider's hook will make of the connection."""
    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        # Left to itself, the provider would submit to YARN.
        raise AirflowFailException(
            f"Create the Airflow connection {conn_id}, of type spark, with the Spark "
            "master as its host, such as local[*] or spark://master:7077"
        ) from None
    master = connection.host or ""
    if connection.conn_type != "spark" or (connection.port and "://" not in master):
        master = f"{connection.conn_type}://{master}"
    is_cluster_mode = (deploy_mode or connection.extra_dejson.get("deploy-mode")) == "cluster"
    if "k8s" in master and not getattr(spark_submit, "kube_client", None):
        raise AirflowFailException(
            f"To submit to {master}, Airflow's workers need its Kubernetes provider: "
            "pip install apache-airflow-providers-cncf-kubernetes"
        )
    if is_cluster_mode and master.startswith(("spark://", "local")):
        raise AirflowFailException(
            "Spark runs Python in cluster mode only on YARN and Kubernetes: set the "
            f"deploy-mode of the connection {conn_id} to client"
        )
    return SparkTarget(master, is_cluster_mode)


def driver_variables() -> dict[str, str]:
    """What a driver on the cluster does not inherit: where results and the streams' state lie."""
    names = "DENDROFLOW_HOME", "DENDROFLOW_RUNS", "DENDROFLOW_RESULTS"
    return {name: os.environ[name] for name in names if name in os.environ}


def without_templates(json: str) -> str:
    """The same JSON, with none of the marks that a cluster expands in a driver's arguments.

    YARN replaces {{, }} and <LOG_DIR>, and Kubernetes $(NAME).
    """

    def escaped(string: re.Match[str]) -> str:
        return re.sub(r"[{}<$]", lambda mark: f"\\u{ord(mark[0]):04x}", string[0])

    return _JSON_STRING.sub(escaped, json).replace("}", " }")
