"""Installs the last commit in fresh environments, outside the checkout: `make test-installs`."""

import json
import os
import subprocess
import sys
import time
import venv
from contextlib import contextmanager

import httpx
import pyarrow.parquet as pq
import pytest

from benchmarks.local_cluster import local_cluster
from dendroflow.spark.settings import java_environment
from tests.service.support import PATIENCE, program, write_shops
from tests.support import BIN, ROOT, free_port, kill_tree, missing, wait_for

SMALL = {"true_ks": [3], "dimensions": [8], "points_per_cluster": 20, "k_max": 4}


class Environment:
    def __init__(self, folder, requirement):
        self.folder, self.bin = folder, folder / "venv/bin"
        venv.create(folder / "venv", with_pip=True, symlinks=True)
        others = [each for each in os.get_exec_path() if each != str(BIN)]
        self.variables = os.environ | java_environment()
        self.variables["PATH"] = os.pathsep.join([str(self.bin), *others])
        self.variables["DENDROFLOW_HOME"] = str(folder / "home")
        self.run("pip", "install", "--quiet", requirement)

    def run(self, *command, status=0, **variables):
        ran = subprocess.run(
            list(map(str, command)),
            env=self.variables | variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert ran.returncode == status, ran.stdout[-5000:]
        return ran.stdout

    def check_commands(self):
        (self.folder / "small.yaml").write_text(json.dumps(SMALL))
        self.run("dendroflow", "study", "--config", "small.yaml", "--out", "study")
        assert "ahc,silhouette,3,1,1" in (self.folder / "study/hits.csv").read_text()
        shops = write_shops(self.folder / "shops.csv")
        self.run("dendroflow", "cluster", shops, "--id", "shop", "--out", "shops")
        labels = pq.read_table(self.folder / "shops/labels.parquet")["cluster"].to_pylist()
        assert (len(set(labels)), labels) == (3, labels[:3] * 40)
        for out in ("study", "shops"):
            assert "<svg" in (self.folder / out / "report.html").read_text()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    # By way of the source distribution, which is so checked too.
    subprocess.run([sys.executable, "-m", "build", folder], check=True, stdout=subprocess.DEVNULL)
    return next(folder.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("wheel"), f"{wheel}[service,s3]")


@pytest.fixture(scope="module")
def library(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("library"), str(wheel))


def test_the_library_needs_neither_airflow_nor_spark(library):
    assert not {"apache-airflow", "pyspark"} & set(library.run("pip", "list").split())
    code = "import dendroflow; print(dendroflow.Clusterer(2).fit_predict([[0], [1], [9]]))"
    assert library.run("python", "-c", code) == "[0 0 1]\n"
    assert "cluster" in library.run("dendroflow", "--help")
    assert "needs the extra `service`" in library.run("dendroflow", "study", status=1)


def test_a_plain_install_clusters_a_table_alike_by_command_and_function(library, shared_data):
    loans = shared_data / "business/loans.csv"

    def run(*command, status=0):
        return library.run(*command, status=status, PATH=str(library.bin), JAVA_HOME="")

    run("dendroflow", "cluster", loans, "--out", "command")
    for name in "pandas", "polars":
        run("pip", "install", "--quiet", name)
        code = f"import dendroflow, {name}; dendroflow.cluster({name}.read_csv({str(loans)!r}))"
        run("python", "-c", f"{code}.save({name!r})")
        labels = (library.folder / each / "labels.parquet" for each in ("command", name))
        assert pq.read_table(next(labels)) == pq.read_table(next(labels))
    run("dendroflow", "cluster", loans, "--k", "4", "--algorithm", "ahc", "--destination", "duckdb")
    assert "what put it there" in run("dendroflow", "explain", "loans", "7")
    refusal = run(
        "dendroflow", "cluster", loans, "--k", "4", "--algorithm", "mllib_kmeans", status=2
    )
    assert "needs the extra `service`" in refusal


def test_the_commands_run_from_a_wheel(from_wheel):
    from_wheel.check_commands()


def test_the_commands_run_from_a_git_url(tmp_path):
    # Older versions of pip refuse a URL that has no host.
    url = ROOT.as_uri().replace("file://", "git+file://localhost")
    Environment(tmp_path, f"dendroflow[service] @ {url}").check_commands()


@contextmanager
def object_store(folder):
    """SeaweedFS on loopback. Yields the variables that lead a client to it."""
    if not program("weed"):
        missing("SeaweedFS is not installed")
    folder.mkdir()
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    command = [
        program("weed"),
        "server",
        "-s3",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
    ]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
    for name, port in ports.items():
        command += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    client = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def answers():
        try:
            return httpx.get(client["AWS_ENDPOINT_URL"], trust_env=False)
        except httpx.TransportError:
            return time.sleep(1)

    with (folder / "log").open("w") as log:
        variables = client | {"PATH": os.environ["PATH"]}
        server = subprocess.Popen(command, env=variables, cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(answers, PATIENCE, "the object store")
        yield client
    finally:
        kill_tree(server)


def test_it_joins_an_airflow_and_a_spark_with_its_runs_on_s3(from_wheel, tmp_path, monkeypatch):
    """The steps for a platform of your own, in docs/guide/service.md."""
    (tmp_path / "configs").mkdir()
    shops = write_shops(tmp_path / "shops.csv")
    (tmp_path / "configs/shops.yaml").write_text(f"source: {shops}\nid: shop\nk: 2..5\n")
    theirs = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "DENDROFLOW_RUNS": "s3://bucket/runs",
        "DENDROFLOW_CONFIGS": str(tmp_path / "configs"),
        "DENDROFLOW_HOME": str(tmp_path / "state"),
    }

    def run(*command, status=0):
        return from_wheel.run(*command, status=status, **theirs)

    study = "airflow", "dags", "test", "index_study", "--conf", json.dumps(SMALL)
    with object_store(tmp_path / "store") as client:
        theirs |= client
        # For the workers, whose executors must find the fresh environment's Python.
        for name, value in (client | {"PATH": from_wheel.variables["PATH"]}).items():
            monkeypatch.setenv(name, value)
        run("python", "-c", "import s3fs; s3fs.S3FileSystem().mkdir('bucket')")
        run("airflow", "db", "migrate")
        run("dendroflow", "install", tmp_path)
        assert "Create the Airflow connection dendroflow_spark" in run(*study, status=1)
        with local_cluster(tmp_path) as cluster:
            connection = "dendroflow_spark", "--conn-type", "spark", "--conn-host", cluster.url
            run("airflow", "connections", "add", *connection)
            run(*study)
            assert ",hits,0,ahc,,silhouette,3,1.0,1," in run("dendroflow", "report", "--csv")
            run("airflow", "dags", "test", "table_shops")
        assert run("dendroflow", "report", "--csv").count(",cluster_size,") == 3
        stored = run("python", "-c", "import s3fs; print(*s3fs.S3FileSystem().find('bucket'))")
    for name in ("report.html", "scores.parquet", "labels.parquet"):
        assert f"/{name}" in stored
    assert not list((tmp_path / "state").glob("r*s"))
