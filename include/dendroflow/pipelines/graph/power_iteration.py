"""Power iteration clustering of an edge list, or of a table's nearest-neighbour graph."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from dendroflow.core.graphs import MOST_EDGES, neighbour_graph
from dendroflow.core.rows import Ints, distinct_rows
from dendroflow.errors import InputError
from dendroflow.pipelines.graph.edges import read_edges
from dendroflow.pipelines.graph.settings import PowerIterationConfig
from dendroflow.preparation import table_input
from dendroflow.preparation.settings import TableInput
from dendroflow.spark.mllib.power_iteration import UNLABELLED, GraphPartitioner
from dendroflow.spark.session import default_runner
from dendroflow.storage.arrays import read_columns, read_points, write_columns
from dendroflow.storage.inputs import read_ids, rejects_file
from dendroflow.storage.records import Figure, Fit, Outcome
from dendroflow.storage.runs import RunFolder

ALGORITHM = "power_iteration"
LABELS = "labels.parquet"


class _Input(NamedTuple):
    graph: csr_array
    ids: pa.Array
    nodes: Ints
    """The node that stands for each ID."""
    notes: list[str]


def run(config: PowerIterationConfig, folder: RunFolder) -> Outcome:
    name = Path(config.edges or config.table or "").name
    given = _from_edges(config) if config.edges else _from_table(config, folder)
    edges = given.graph.nnz // 2
    if not 0 < edges <= MOST_EDGES:
        raise InputError(f"{name} has {edges:,} edges: it needs from 1 to {MOST_EDGES:,}")

    started = time.perf_counter()
    partitioner = GraphPartitioner(given.graph, config.ks[-1], config.iterations)
    partitions = {k: partitioner.partition(k) for k in config.ks}
    seconds = time.perf_counter() - started
    chosen = max(partitions, key=lambda k: partitions[k].modularity)
    # Modularity rewards any cut through a neighbour graph, so there a true gap counts for more.
    if config.table and partitioner.component_count in partitions:
        chosen = partitioner.component_count
    labels = partitions[chosen].labels[given.nodes]
    unlabelled = _write_labels(folder, given, labels, has_rejects=not config.edges)

    rows, figures = len(labels), []
    for k, each in partitions.items():
        found = {
            "modularity": each.modularity,
            "actual_k": each.labels.max() + 1,
            "converged": each.convergence == "converged",
        }
        about: dict[str, Any] = {"algorithm": ALGORITHM, "dataset": name, "k": k, "size": rows}
        figures += [Figure(measure=m, value=float(v), **about) for m, v in found.items()]
    details = {
        "k": chosen,
        "nodes": given.graph.shape[0],
        "edges": edges,
        "pieces": partitioner.component_count,
        "sizes": np.bincount(labels[labels >= 0]).tolist(),
        "examples": [
            list(map(str, given.ids.take(np.flatnonzero(labels == cluster)[:5]).to_pylist()))
            for cluster in range(labels.max() + 1)
        ],
        "unlabelled": unlabelled,
        "sources": {str(k): [each.source, each.convergence] for k, each in partitions.items()},
        "notes": given.notes,
    }
    fit = Fit(algorithm=ALGORITHM, dataset=name, rows=rows, seconds=seconds, details=details)
    return Outcome(fits=[fit], figures=figures)


def _from_edges(config: PowerIterationConfig) -> _Input:
    nodes, graph, notes = read_edges(config.edges or "", config.weight)
    return _Input(graph, nodes, np.arange(len(nodes)), notes)


def _from_table(config: PowerIterationConfig, folder: RunFolder) -> _Input:
    table = TableInput.parse({"source": config.table, "preparation": {"ignore": config.ignore}})
    (dataset,) = table_input.run(table, folder).datasets
    if dataset.rows * config.neighbours > 2 * MOST_EDGES:
        raise InputError(
            f"{dataset.rows:,} rows with {config.neighbours} neighbours each give over "
            f"{MOST_EDGES:,} edges, which is the limit"
        )
    distinct = distinct_rows(read_points(folder, dataset), np.ones(dataset.rows))
    if len(distinct.points) < 2:
        raise InputError("all the rows are alike")
    runner = default_runner()
    graph, sigma = neighbour_graph(distinct.points, config.neighbours, config.sigma, runner)
    note = f"Each distinct row is linked to its {config.neighbours} nearest, with σ = {sigma:.3g}."
    return _Input(graph, read_ids(folder, dataset).combine_chunks(), distinct.inverse, [note])


def _write_labels(folder: RunFolder, given: _Input, labels: Ints, has_rejects: bool) -> int:
    """Every row or node, with a cluster or a reason. Returns how many have no cluster."""
    is_alone = np.diff(given.graph.indptr)[given.nodes] == 0
    reasons = np.where(is_alone, "no edge to another node", "in a tiny separate piece")
    is_unlabelled = labels == UNLABELLED
    tables = [
        pa.table(
            {
                "id": given.ids,
                "cluster": pa.array(labels, pa.int32(), mask=is_unlabelled),
                "reason": pa.array(reasons, pa.string(), mask=~is_unlabelled),
            }
        )
    ]
    if has_rejects:
        tables.append(read_columns(folder, rejects_file(), ["id", "reason"]))
    table = pa.concat_tables(tables, promote_options="permissive")
    write_columns(folder, LABELS, table)
    return int(table["cluster"].null_count)
