"""Reads tables from files as people save them. Text stays text until it is asked for as numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from dendroflow.errors import InputError
from dendroflow.sources.blocks import block_rows, marked_typed, plain, typed_columns
from dendroflow.sources.files import File, files_at
from dendroflow.sources.header import check_names, under_header
from dendroflow.sources.numbers import as_text, is_numeric
from dendroflow.sources.settings import FileFormat
from dendroflow.sources.sheets import sheet_cells
from dendroflow.sources.text import delimited_cells, json_records
from dendroflow.sources.unpacking import decoding

UNAIDED = FileFormat()
_REASON_LETTERS = 400


def read_table(path: Path, form: FileFormat = UNAIDED) -> pa.Table:
    """A file's or folder's rows. All but Parquet give strings, with nulls for empty cells.

    Titles above the header and empty rows and columns are dropped. A column without a name is
    called `column_N`, counting from 1.
    """
    return pa.concat_tables(read_blocks(files_at(LocalFileSystem(), str(path.absolute())), form))


def read_blocks(
    files: Sequence[File], form: FileFormat = UNAIDED, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows of all the files, in blocks of one schema. At least one block comes.

    With `keeps_gaps`, a row of empty cells amid the data of a text file or sheet stays.
    """
    files = [file for file in files if not is_empty_part(file)] or files[:1]
    schema, keys = _shared_schema(files), _keys_of_parts(files, form)
    names = keys
    for file in files:
        with blamed_on(file, form):
            for read in _blocks(file, form, keeps_gaps):
                block = plain(read)
                check_names(block.column_names)
                for key in {*keys} - {*block.column_names}:
                    block = block.append_column(key, pa.nulls(len(block), pa.string()))
                names = names or block.column_names
                if odd := {*names} ^ {*block.column_names}:
                    raise InputError(f"only one of it and {files[0].name} has column {min(odd)!r}")
                block = block.select(names)
                with decoding():
                    block = block.cast(schema) if schema else _all_text(block, typed_columns(read))
                yield block


def is_empty_part(file: File) -> bool:
    """Spark leaves one for a task without rows. Any other empty file may be a failed export."""
    if not file.is_part or file.format not in ("text", "json"):
        return False
    with blamed_on(file), file.open_text("latin-1") as text:
        return not text.read(1)


@contextmanager
def blamed_on(file: File, form: FileFormat = UNAIDED) -> Iterator[None]:
    """Names the file in the faults of its content."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{file.name} is not {form.encoding} text. Save it as UTF-8, or name its encoding in "
            "source.encoding: Excel on Windows writes cp1252, or utf-16 for 'Unicode text'"
        ) from None
    except InputError as error:
        reason = " ".join(str(error).split())
        if reason.startswith(file.path):
            raise
        if len(reason) > _REASON_LETTERS:
            reason = f"{reason[: _REASON_LETTERS // 2]} … {reason[-_REASON_LETTERS // 2 :]}"
        raise InputError(f"{file.name} cannot be read: {reason}") from None


def _blocks(file: File, form: FileFormat, keeps_gaps: bool) -> Iterator[pa.Table]:
    if file.format == "parquet":
        with file.open() as stream, decoding():
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
            yield parquet.schema_arrow.empty_table()
            for batch in parquet.iter_batches(block_rows(len(parquet.schema)), use_threads=False):
                yield pa.Table.from_batches([batch])
    elif file.format == "workbook":
        with file.open() as stream:
            yield from under_header(sheet_cells(stream, form.sheet), form.header, keeps_gaps)
    else:
        with file.open_text(form.encoding) as text:
            if file.format == "json":
                yield from json_records(text)
            else:
                yield from under_header(delimited_cells(text, form), form.header, keeps_gaps)


def _all_text(block: pa.Table, typed: set[str]) -> pa.Table:
    numbers = {field.name for field in block.schema if is_numeric(field.type)}
    text = pa.table(list(map(as_text, block.columns)), names=block.column_names)
    return marked_typed(text, typed | numbers)


def _keys_of_parts(files: Sequence[File], form: FileFormat) -> list[str]:
    """The columns of Spark's JSON, which has no key for a null, so that a part may lack one."""
    if len(files) < 2 or not all(file.is_part and file.format == "json" for file in files):
        return []
    keys: list[str] = []
    for file in files:
        with blamed_on(file, form):
            keys += next(_blocks(file, form, keeps_gaps=False)).column_names
    return list(dict.fromkeys(keys))


def _shared_schema(files: Sequence[File]) -> pa.Schema | None:
    """Types that fit every file, or None if only text does."""
    if any(file.format != "parquet" for file in files):
        return None
    schemas = []
    for file in files:
        with blamed_on(file), file.open() as stream, decoding():
            schemas.append(plain(pq.read_schema(stream).empty_table()).schema)
    if len({frozenset(schema.names) for schema in schemas}) > 1:
        return None
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException:
        return None
