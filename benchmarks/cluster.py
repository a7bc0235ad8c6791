"""`dendroflow cluster` from file to report, as whole processes.

    python -m benchmarks.cluster [small] [medium] [huge] [public]

Each run has an empty DENDROFLOW_HOME. A cold run also has no compiled kernels.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import adjusted_rand_score

from benchmarks.timing import peak_memory
from dendroflow.orchestration.embedded import environment
from dendroflow.spark.settings import spark_settings

DATA = Path(__file__).parents[2] / "shared/data"
BARE_SPARK = """
import sys
from pyspark.sql import SparkSession

print(SparkSession.builder.getOrCreate().read.csv(sys.argv[1], header=True).count())
"""
# With the matrix made here, fastcluster needs no second copy of it.
PEER = """
import sys
import fastcluster, pandas as pd
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

X = scale(pd.read_csv(sys.argv[1], index_col="id"))
tree = fastcluster.linkage(pdist(X), "average", preserve_input=False)
print(max(range(2, 21), key=lambda k: silhouette_score(X, fcluster(tree, k, "maxclust"))))
"""


def write_table(file: Path, rows: int, columns: int = 20, k: int = 8) -> np.ndarray:
    """Gaussian clusters with an ID column. Returns the true labels."""
    rng = np.random.default_rng(rows)
    centres, truth = 2 * rng.normal(size=(k, columns)), rng.integers(k, size=rows, dtype=np.int8)

    def block(start: int) -> pa.Table:
        own = truth[start : start + 500_000]
        points = (centres[own] + rng.normal(size=(len(own), columns))).round(4)
        named = {f"m{at}": values for at, values in enumerate(points.T)}
        return pa.table({"id": start + np.arange(len(own))} | named)

    first = block(0)
    if file.suffix == ".csv":
        first.to_pandas().to_csv(file, index=False)
        return truth
    with pq.ParquetWriter(file, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for start in range(len(first), rows, len(first)):
            writer.write_table(block(start))
    return truth


def seconds_of(*command: object, **variables: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=environment() | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started


def ours(file: Path, scratch: Path, *, is_cold: bool = False) -> tuple[float, Path]:
    home = Path(tempfile.mkdtemp(dir=scratch))
    kernels = {"NUMBA_CACHE_DIR": str(home / "kernels")} if is_cold else {}
    command = "dendroflow", "cluster", file, "--out", home / "out"
    return seconds_of(*command, DENDROFLOW_HOME=str(home), **kernels), home / "out"


def ari(out: Path, truth: np.ndarray) -> float:
    return adjusted_rand_score(truth, pd.read_parquet(out / "labels.parquet")["cluster"])


def compare(title: str, rows: int, scratch: Path, peer: list[object], script: str) -> None:
    file = scratch / "table.csv"
    truth = write_table(file, rows)
    (scratch / "peer.py").write_text(script)
    theirs = seconds_of(*peer, scratch / "peer.py", file)
    print(f"{rows:,} x 20. {title}: {theirs:.1f} s")
    for is_cold in True, False:
        seconds, out = ours(file, scratch, is_cold=is_cold)
        kind = "compiling" if is_cold else "compiled"
        print(f"  {kind}: {seconds:.1f} s, {seconds / theirs:.3f} of it, ARI {ari(out, truth):.3f}")


def small(scratch: Path) -> None:
    settings = [f"--conf={key}={value}" for key, value in spark_settings("local[*]").items()]
    submit = ["spark-submit", "--master=local[*]", *settings]
    compare("A Spark job that reads and counts", 500, scratch, submit, BARE_SPARK)


def medium(scratch: Path) -> None:
    compare("pandas, fastcluster and scikit-learn", 50_000, scratch, [sys.executable], PEER)


def huge(scratch: Path) -> None:
    rows = int(os.environ.get("ROWS", 10_000_000))
    truth = write_table(scratch / "table.parquet", rows)
    with peak_memory() as peak:
        seconds, out = ours(scratch / "table.parquet", scratch)
    memory = f"{peak.bytes / 1e9:.2f} GB in all processes"
    print(f"{rows:,} x 20: {seconds:.0f} s, {memory}, ARI {ari(out, truth):.4f}")


def public(scratch: Path) -> None:
    for file in [*sorted(DATA.glob("tables/*")), *sorted(DATA.glob("large/*.gz"))]:
        seconds, out = ours(file, scratch)
        result = json.loads((out / "result.json").read_text())
        sizes = [cluster["rows"] for cluster in result["clusters"]]
        print(
            f"{file.name}: {result['rows']:,} rows, {seconds:.1f} s, {result['algorithm']}, "
            f"k = {len(sizes)}, largest {max(sizes) / sum(sizes):.0%}, smallest {min(sizes):,}",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, medium, huge, public)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
