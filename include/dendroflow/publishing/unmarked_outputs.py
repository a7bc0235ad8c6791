"""Recognises the files that version 0.2.0's commands wrote without listing them in a marker."""

import hashlib
from pathlib import Path

from dendroflow.home import runs_uri
from dendroflow.storage.folder import Folder
from dendroflow.storage.runs import HITS, REPORT

_REPORT_TITLE = " · Dendroflow</title>\n<style>\n  :root { color-scheme: light;".encode()
_HITS_HEADER = b"algorithm,index,true_k,hits,datasets\n"
_DAGS_BY_FILE = {
    HITS: "index_study",
    "comparison.csv": "mllib_comparison",
    "iterations.csv": "mllib_comparison",
    "labels": "mllib_comparison",
    "labels.parquet": "power_iteration",
    "topics.parquet": "lda_topics",
    "documents.parquet": "lda_topics",
}
# The start of the SHA-256 of each file that `install` copied.
_INSTALLED = {
    "cluster_table.py": "7defcd23e66e5f52",
    "drifting_example.py": "e5caf62b82f00cac",
    "index_study.py": "5fed3a0295dc14b8",
    "lda_topics.py": "7e57d675ff8cc0f5",
    "mllib_comparison.py": "f5c68ed4ae216e5d",
    "nightly_tables.py": "65dd91834e374c0d",
    "power_iteration.py": "37cb5d124a4b8adc",
    "streaming_kmeans.py": "67ae8ea1fbb684b9",
    "dendroflow_plugin.py": "b921f31cff650a59",
}


def is_unmarked_output(out: Path, name: str) -> bool:
    file = out / name
    if name in _INSTALLED:
        return hashlib.sha256(file.read_bytes()).hexdigest().startswith(_INSTALLED[name])
    if name == REPORT:
        return _REPORT_TITLE in _start(file)
    if name == HITS and _start(file).startswith(_HITS_HEADER):
        return True
    dag_id = _DAGS_BY_FILE.get(name.partition("/")[0])
    return dag_id is not None and _is_copy(file, name, dag_id)


def _start(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(4096)


def _is_copy(file: Path, name: str, dag_id: str) -> bool:
    """Whether one of the DAG's run folders holds the same file."""
    runs, size = Folder(f"{runs_uri().rstrip('/')}/{dag_id}"), file.stat().st_size
    originals = (f"{run}/{name}" for run in reversed(runs.names()))
    paths = (runs.path(each) for each in originals if runs.exists(each))
    return any(
        runs.fs.size(path) == size and runs.fs.cat_file(path) == file.read_bytes() for path in paths
    )
