"""Folders named key=value, whose keys are columns of the files below them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from glob import has_magic
from itertools import compress, takewhile
from urllib.parse import unquote

import pyarrow as pa

from dendroflow.sources.file_splits import file_splits
from dendroflow.sources.files import File, Location, locate
from dendroflow.sources.filtering import may_match
from dendroflow.sources.filters import Condition, renamed
from dendroflow.sources.scans import Columns, NoRows, Split
from dendroflow.sources.settings import ReadOptions

_NULL = ("__HIVE_DEFAULT_PARTITION__", "")
Partition = dict[str, str | None]


@dataclass(frozen=True)
class PartitionSplit:
    split: Split
    partition: Partition

    @property
    def rows(self) -> int:
        return self.split.rows

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        stored = columns and [name for name in columns if name not in self.partition]
        for block in self.split.blocks(stored):
            rows = len(block)
            for key, value in self.partition.items():
                block = block.append_column(key, pa.repeat(pa.scalar(value, pa.string()), rows))
            yield block if columns is None else block.select(columns)


def partitions_of(location: Location, files: Sequence[File]) -> list[Partition]:
    """Each file's values of all keys. As in Spark, a folder that the path spells out has none."""
    named = locate(location)
    steps = named.path.rstrip("/").split("/")
    if not files[0].path.startswith(named.path):
        steps = [*takewhile(lambda step: not has_magic(step), steps)]
    found = []
    for file in files:
        pairs = (folder.partition("=") for folder in file.path.split("/")[len(steps) : -1])
        found.append({unquote(key): value for key, sign, value in pairs if key and sign})
    keys = dict.fromkeys(key for each in found for key in each)
    return [
        {key: None if each.get(key, "") in _NULL else unquote(each[key]) for key in keys}
        for each in found
    ]


def partition_splits(
    files: Sequence[File],
    partitions: Sequence[Partition],
    options: ReadOptions,
    condition: Condition | None,
) -> list[Split]:
    """Of the files that the filter leaves. A column of the files goes before a key."""
    kept = list(compress(files, _may_match(condition, partitions))) if condition else files
    splits = file_splits(kept or files[:1], options, keeps_gaps=False)
    own = {name.casefold() for name in next(splits[0].blocks()).column_names}
    if any(key.casefold() in own for key in partitions[0]):
        others = [{k: v for k, v in it.items() if k.casefold() not in own} for it in partitions]
        return partition_splits(files, others, options, condition)
    by_path = {file.path: each for file, each in zip(files, partitions, strict=True)}
    keyed: list[Split] = [PartitionSplit(each, by_path[each.file.path]) for each in splits]
    return keyed if kept else [NoRows(next(keyed[0].blocks()).schema)]


def _may_match(condition: Condition, partitions: Sequence[Partition]) -> list[bool]:
    values = {
        key.casefold(): pa.array([each[key] for each in partitions], pa.string())
        for key in partitions[0]
    }
    return may_match(renamed(condition, str.casefold), len(partitions), values, {}).tolist()
