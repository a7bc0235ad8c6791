"""One pass that sets a plan's rejects aside, and draws a sample of the rows that it accepts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.features import PreparedPart, Preparer, record_dataset
from dendroflow.preparation.hashing import hash_features, hash_rows, repeated
from dendroflow.preparation.plan import Ordered, Plan, read_plan
from dendroflow.preparation.sampling import Ranked, sampled_places, write_keys
from dendroflow.storage.arrays import read_groups, write_tables
from dendroflow.storage.buckets import Buckets, temporary_buckets
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import read_profile
from dendroflow.storage.parts import Part, Parts
from dendroflow.storage.records import DataSet


class Screened(NamedTuple):
    dataset: DataSet
    """Its features are not stored."""
    sample: pa.Table
    """Rows as they were read."""


def screen(table: Parts, plan: Plan, size: int, seed: int = 0) -> Screened:
    folder, preparer = table.folder, Preparer.of(plan, read_profile(table.folder))
    with temporary_buckets(table) as buckets:
        rows = sum(table.map_batches(partial(_screen, preparer, buckets)))
        files = (f"rejects/{name}" for name in buckets.folder.names("rejects"))
        rejects = (group for file in files for group in read_groups(buckets.folder, file))
        dataset = record_dataset(folder, preparer.plan, rows, rejects)
        places = sampled_places(table, buckets, rows, size, seed)
    return Screened(dataset, table.take(places))


def keyed(part: PreparedPart) -> Ranked:
    """The accepted rows by their features, so that their spelling does not decide a sample."""
    return Ranked(_keys(part.prepared.points), part.places[part.prepared.accepted])


def points_to_fit(folder: Folder, sample: pa.Table) -> np.ndarray:
    """The features of accepted rows, as a fit should see them.

    Rows that are alike in all their known cells share one completion, and would make a cluster.
    Here each has its own.
    """
    plan, missing = read_plan(folder), read_profile(folder).missing
    points = np.ascontiguousarray(apply_plan(plan, sample).points)
    has_gaps = (
        missing.get(each.name) or (isinstance(each, Ordered) and each.others)
        for each in plan.features
        if plan.imputes(each)
    )
    if any(has_gaps) and len(copies := repeated(_keys(points))):
        rows = sample.select(plan.used).take(copies)
        keys = pd.Series(hash_rows([rows]))
        points[copies] = apply_plan(plan, rows, keys.groupby(keys).cumcount().to_numpy()).points
    return points


def _keys(points: np.ndarray) -> np.ndarray:
    return hash_features(pa.table(list(points.T), names=list(map(str, range(points.shape[1])))))


def _screen(preparer: Preparer, buckets: Buckets, parts: Sequence[Part]) -> int:
    groups = list[Ranked]()

    def rejects() -> Iterator[pa.Table]:
        for part in map(preparer.prepare, parts):
            groups.append(keyed(part))
            if part.prepared.reasons or len(groups) == 1:
                yield part.rejects()

    write_tables(buckets.folder, f"rejects/{parts[0].start:015d}.parquet", rejects())
    write_keys(buckets, parts[0].start, groups)
    return sum(len(each.keys) for each in groups)
