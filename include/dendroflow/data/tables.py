"""Reads tables from files as people save them. Text stays text until it is asked for as numbers."""

import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from dendroflow.config.source import FileFormat
from dendroflow.data.blocks import block_rows, plain
from dendroflow.data.files import File
from dendroflow.data.header import check_names, under_header
from dendroflow.data.numbers import as_text
from dendroflow.data.sheets import sheet_cells
from dendroflow.data.text import delimited_cells, json_records
from dendroflow.errors import InputError

UNAIDED = FileFormat()
_FAULTS = (
    duckdb.Error,
    pa.ArrowException,
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    InputError,
)


def read_table(path: Path, form: FileFormat = UNAIDED) -> pa.Table:
    """The file's rows. All but Parquet give strings, with nulls for empty cells.

    Titles above the header and empty rows and columns are dropped. A column without a name is
    called `column_N`, counting from 1.
    """
    return pa.concat_tables(read_blocks([File(LocalFileSystem(), str(path))], form))


def read_blocks(
    files: Sequence[File], form: FileFormat = UNAIDED, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows of all the files, in blocks of one schema. At least one block comes.

    With `keeps_gaps`, a row of empty cells amid the data of a text file or sheet stays.
    """
    schema = _shared_schema(files)
    names: list[str] = []
    for file in files:
        with _blamed_on(file, form):
            for block in map(plain, _blocks(file, form, keeps_gaps)):
                check_names(block.column_names)
                names = names or block.column_names
                if odd := {*names} ^ {*block.column_names}:
                    raise InputError(f"only one of it and {files[0].name} has column {min(odd)!r}")
                block = block.select(names)
                if schema is None:
                    yield pa.table(list(map(as_text, block.columns)), names=names)
                else:
                    yield block.cast(schema)


def _blocks(file: File, form: FileFormat, keeps_gaps: bool) -> Iterator[pa.Table]:
    if file.format == "parquet":
        with file.open() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
            yield parquet.schema_arrow.empty_table()
            for batch in parquet.iter_batches(block_rows(len(parquet.schema)), use_threads=False):
                yield pa.Table.from_batches([batch])
    elif file.format == "workbook":
        with file.open() as stream:
            yield from under_header(sheet_cells(stream, form.sheet), form.header, keeps_gaps)
    else:
        with file.open_text("utf-8-sig" if form.encoding == "utf-8" else form.encoding) as text:
            if file.format == "json":
                yield from json_records(text)
            else:
                yield from under_header(delimited_cells(text, form), form.header, keeps_gaps)


def _shared_schema(files: Sequence[File]) -> pa.Schema | None:
    """Types that fit every file, or None if only text does."""
    if any(file.format != "parquet" for file in files):
        return None
    schemas = []
    for file in files:
        with _blamed_on(file, UNAIDED), file.open() as stream:
            schemas.append(plain(pq.read_schema(stream).empty_table()).schema)
    if len({frozenset(schema.names) for schema in schemas}) > 1:
        return None
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException:
        return None


@contextmanager
def _blamed_on(file: File, form: FileFormat) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{file.name} is not {form.encoding} text. Save it as UTF-8, or name its encoding in "
            "source.encoding: Excel on Windows writes cp1252, or utf-16 for 'Unicode text'"
        ) from None
    except _FAULTS as error:
        reason = re.split(r"\n\s*(?:Possible|The search space|Try |LINE )", str(error))[0]
        reason = re.sub(r' in file "[^"]*"', "", " ".join(reason.split()))
        if "sniffing" in reason:
            reason = "its rows do not split into columns. Is a quote left open?"
        raise InputError(f"{file.name} cannot be read: {reason}") from None
