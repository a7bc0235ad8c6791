"""Runs docker-compose.yaml's services as processes, with the file's own commands and settings.

Only what a container engine would supply differs: host names and 0.0.0.0 become 127.0.0.1, ports
become free ones, volumes become temporary folders, and this environment stands in for the image.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pyspark

from dendroflow.home import shipped
from dendroflow.spark.settings import java_environment
from tests.class_archive import archived_class_path, cluster_jvm_options
from tests.service.support import PATIENCE, program
from tests.support import BIN, ROOT, free_port, kill_tree, missing, wait_for

_KEPT = ("NUMBA_CACHE_DIR", "OMP_", "OPENBLAS", "PYTHONPATH")


def compose(*arguments):
    command = [program("docker-compose")]
    if not command[0]:
        command = ["docker", "compose"]
        if subprocess.run("docker compose version", shell=True, capture_output=True).returncode:
            missing("Docker Compose is not installed")
    command += ["--file", ROOT / "docker-compose.yaml", *arguments]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


def configuration(folder):
    """The file as Compose reads it, with new secrets, which are also returned."""
    secrets = subprocess.check_output([sys.executable, ROOT / "scripts/make-env"], text=True)
    (folder / "env").write_text(secrets)
    read = compose("--env-file", folder / "env", "config", "--format", "json")
    assert (read.returncode, read.stderr) == (0, "")
    return json.loads(read.stdout.replace("$$", "$")), dict(re.findall(r"(\w+)=(.*)", secrets))


class Stack:
    def __init__(self, folder, postgres_port):
        self.folder, self.processes = folder, {}
        self.file, self.secrets = configuration(folder)
        self.ports = {"5432": postgres_port} | {
            port: free_port() for port in ("7077", "8080", "8081")
        }
        shutil.copytree(shipped("dags"), folder / "dags")
        self._paths = {}
        for volume in self.file["services"]["spark-worker"]["volumes"]:
            self._paths[volume["target"]] = folder / Path(volume["target"]).name
            self._paths[volume["target"]].mkdir()

    def variables(self, name):
        image = {
            "PATH": os.pathsep.join([str(BIN), os.environ["PATH"]]),
            "HOME": str(self.folder),
            "SPARK_HOME": str(Path(pyspark.__file__).parent),
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.folder / "dags"),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(shipped("plugins")),
        }
        machine = {key: value for key, value in os.environ.items() if key.startswith(_KEPT)}
        network = {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "dendroflow.orchestration.server.hostname",
        }
        # Two cores hold this whole stack, and cannot spare one for parsing DAGs again.
        thrift = {
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "JAVA_TOOL_OPTIONS": cluster_jvm_options(),
            "SPARK_DAEMON_CLASSPATH": archived_class_path(),
        }
        own = self._local(self.file["services"][name]["environment"])
        return image | machine | java_environment() | network | thrift | own

    def start(self, name):
        """Start each replica of a service once those that it depends on are ready."""
        service = self.file["services"][name]
        for other in service.get("depends_on", {}).keys() - {"postgres-db"}:
            self.await_ready(other)
        self.processes[name] = []
        for replica in range(service.get("deploy", {}).get("replicas", 1)):
            own = {"8082": free_port(), "/tmp/spark-work": self.folder / f"{name}-{replica}"}
            with (self.folder / f"{name}-{replica}.log").open("a") as log:
                process = subprocess.Popen(
                    self._local(service["command"], own),
                    env=self.variables(name),
                    cwd=self.folder,
                    stdout=log,
                    stderr=log,
                )
            self.processes[name].append((process, own))

    def await_ready(self, name):
        check = self.file["services"][name].get("healthcheck")
        for process, own in self.processes[name]:
            if not check:
                assert process.wait(PATIENCE) == 0, f"see {self.folder}/{name}-0.log"
                continue
            command = self._local(check["test"][1], own)

            def is_healthy(command=command, process=process):
                assert process.poll() is None, f"see {self.folder}/{name}-0.log"
                return not self.run(name, "sh", "-c", command).returncode or time.sleep(1)

            wait_for(is_healthy, PATIENCE, f"{name} to be healthy")

    def use_class_archive(self):
        """Add to the settings that first-setup wrote, so that jobs' JVMs start sooner too."""
        self.await_ready("first-setup")
        folder = Path(self.variables("spark-master")["SPARK_CONF_DIR"])
        with (folder / "spark-defaults.conf").open("a") as file:
            for role in ("driver", "executor"):
                print(f"spark.{role}.extraClassPath", archived_class_path(), file=file)

    def run(self, name, *command):
        """As `docker compose exec`."""
        return subprocess.run(command, env=self.variables(name), capture_output=True, text=True)

    def kill(self, name):
        for process, _ in self.processes.pop(name):
            kill_tree(process)

    def _local(self, value, own=None):
        hosts = dict.fromkeys([*self.file["services"], "0.0.0.0"], "127.0.0.1")
        swaps = hosts | self.ports | self._paths | (own or {})
        pattern = rf"(?<![\w-])({'|'.join(map(re.escape, swaps))})(?![\w-])"
        return json.loads(re.sub(pattern, lambda found: str(swaps[found[1]]), json.dumps(value)))
