"""Writes the features of the copied rows, and the rejects."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from dendroflow.core.thread_map import thread_map
from dendroflow.errors import InputError
from dendroflow.preparation.apply import apply_plan
from dendroflow.preparation.hashing import hash_features, hash_rows, repeated
from dendroflow.preparation.plan import LeftOut, Ordered, Plan, read_plan
from dendroflow.sources.blocks import regrouped
from dendroflow.storage import inputs as stored
from dendroflow.storage.arrays import BLOCK_ROWS, write_columns, write_part
from dendroflow.storage.folder import Folder
from dendroflow.storage.inputs import ID, ROW, TABLE, InputProfile
from dendroflow.storage.records import DataSet

log = logging.getLogger(__name__)


def featurize(folder: Folder, plan: Plan, name: str = TABLE) -> DataSet:
    """Apply a plan to the copied rows. Each goes to the data set or to its rejects."""
    profile = stored.read_profile(folder)
    if not plan.used:
        left_out = [each for each in plan.columns if isinstance(each, LeftOut)]
        listed = ", ".join(f"{each.name[:40]!r}: {each.reason}" for each in left_out[:10])
        advice = "Check source.delimiter, or name columns in preparation.use"
        if any(each.reason == "nested" for each in left_out):
            advice = "Lists cannot be clustered: give each of their elements a column of its own"
        warnings = " ".join(plan.warnings[:3])
        raise InputError(f"No column is left to cluster ({listed}). {advice}. {warnings}".strip())
    plan = plan.reading(profile.number_formats).model_copy(update={"id_column": profile.id_column})
    names = [f"x{place + 1}" for place in range(len(plan.feature_names))]
    folder.remove(f"tables/{name}")
    rejects: list[pa.Table] = []

    def accepted() -> Iterator[pa.Table]:
        blocks = _numbered(stored.read_rows(folder, _needed(plan, profile)))
        for kept, its_rejects in thread_map(lambda at: _split(plan, profile, names, *at), blocks):
            rejects.append(its_rejects)
            yield kept

    def write(part: tuple[int, pa.Table]) -> int:
        write_part(folder, name, *part)
        return len(part[1])

    rows = sum(thread_map(write, enumerate(regrouped(accepted(), BLOCK_ROWS))))
    rejected = pa.concat_tables(rejects)
    write_columns(folder, stored.rejects_file(name), rejected)
    if not rows:
        raise InputError(f"Every row was rejected. The first because {rejected['reason'][0]}")
    folder.write_text(stored.plan_file(name), plan.model_dump_json(indent=1))
    for warning in plan.warnings:
        log.info(warning)  # For a job's log. The command prints them itself.
    return DataSet(name=name, table=name, columns=names, rows=rows, dimensions=len(names))


def with_copies_redrawn(
    folder: Folder, dataset: DataSet, picks: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """The `points` of these rows of the data set, as a fit should see them.

    Rows that are alike in all their known cells share one completion, and would make a cluster.
    Here each has its own.
    """
    plan, missing = read_plan(folder, dataset.table), stored.read_profile(folder).missing
    has_gaps = (
        missing.get(each.name) or (isinstance(each, Ordered) and each.others)
        for each in plan.features
        if plan.imputes(each)
    )
    if not any(has_gaps):
        return points
    if not len(copies := repeated(hash_features(pa.table(pd.DataFrame(points))))):
        return points
    rows = stored.take_rows(folder, stored.read_places(folder, dataset)[picks[copies]], plan.used)
    keys = pd.Series(hash_rows([rows]))
    points = points.copy()
    points[copies] = apply_plan(plan, rows, keys.groupby(keys).cumcount().to_numpy()).points
    return points


def _needed(plan: Plan, profile: InputProfile) -> list[str]:
    wanted = {*plan.used, profile.id_column}
    return [name for name in profile.columns if name in wanted]


def _numbered(blocks: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    start = 0
    for block in blocks:
        yield start, block
        start += len(block)


def _split(
    plan: Plan, profile: InputProfile, names: list[str], start: int, block: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """A block's features, and its rejects."""
    places = np.arange(start, start + len(block))
    ids = block[profile.id_column] if profile.id_column else pa.chunked_array([places + 1])
    is_last = profile.ends_in_totals and start + len(block) == profile.rows
    points, accepted, reasons, _ = apply_plan(plan, block.slice(0, len(block) - is_last))
    if is_last:
        accepted, reasons = np.append(accepted, False), [*reasons, "it is a row of totals"]
    kept = dict(zip(names, points.T, strict=True)) | {
        ID: ids.filter(accepted),
        ROW: places[accepted],
    }
    rejects = {ID: ids.filter(~accepted), ROW: places[~accepted] + 1}
    return pa.table(kept), pa.table(rejects | {"reason": pa.array(reasons, pa.string())})
