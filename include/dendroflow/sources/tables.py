"""Reads tables from files as people save them. Text stays text until it is asked for as numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name

import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources import DATABASES, FORMATS, Format
from dendroflow.sources.blocks import (
    marked_ordered,
    marked_typed,
    ordered_columns,
    plain,
    typed_columns,
)
from dendroflow.sources.files import File, Location, find_files
from dendroflow.sources.header import check_names, under_header
from dendroflow.sources.numbers import as_text, has_decimal_comma, is_numeric, without_decimal_marks
from dendroflow.sources.settings import ReadOptions, Source
from dendroflow.sources.unpacking import decoding
from dendroflow.storage.folder import Folder

DEFAULT_OPTIONS = ReadOptions()
_REASON_LETTERS = 400


def read_table(location: Location, options: ReadOptions = DEFAULT_OPTIONS) -> pa.Table:
    """A file's or folder's rows. All but typed formats give strings, with nulls for empty cells.

    Titles above the header and empty rows and columns are dropped. A column without a name is
    called `column_N`, counting from 1.
    """
    return pa.concat_tables(read_blocks(find_files(location), options))


def read_source(
    source: Source, work: Folder, keeps_gaps: bool
) -> tuple[list[File], Iterator[pa.Table]]:
    """The files of a table's `source`, if it has any, and its rows."""
    if source.path:
        return (files := find_files(source.path)), read_blocks(files, source, keeps_gaps)
    key = next(key for key in DATABASES if getattr(source, key))
    return [], resolve_name(DATABASES[key])(getattr(source, key), work)


def read_blocks(
    files: Sequence[File], options: ReadOptions = DEFAULT_OPTIONS, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows of all the files, in blocks of one schema. At least one block comes.

    With `keeps_gaps`, a row of empty cells amid the data of a text file or sheet stays.
    """
    files = [file for file in files if not is_empty_part(file)] or files[:1]
    schema, keys = _shared_schema(files, options), _keys_of_parts(files, options)
    names, with_commas = keys, set[str]() if schema else _columns_with_commas(files, options)
    for file in files:
        with naming_file_in_errors(file, options):
            for read in _blocks(file, options, keeps_gaps):
                block = plain(read)
                check_names(block.column_names)
                for key in {*keys} - {*block.column_names}:
                    block = block.append_column(key, pa.nulls(len(block), pa.string()))
                names = names or block.column_names
                if odd := {*names} ^ {*block.column_names}:
                    raise InputError(f"only one of it and {files[0].name} has column {min(odd)!r}")
                block, orders = block.select(names), ordered_columns(block)
                with decoding():
                    block = (
                        block.cast(schema)
                        if schema
                        else _all_text(block, typed_columns(read), with_commas)
                    )
                yield marked_ordered(block, orders)


def is_empty_part(file: File) -> bool:
    """Spark leaves one for a task without rows. Any other empty file may be a failed export."""
    if not file.is_part or file.format not in ("text", "json"):
        return False
    with naming_file_in_errors(file), file.open_text("latin-1") as text:
        return not text.read(1)


@contextmanager
def naming_file_in_errors(file: File, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[None]:
    """Names the file in the faults of its content."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{file.name} is not {options.encoding} text. Save it as UTF-8, or name its encoding "
            "in source.encoding: Excel on Windows writes cp1252, or utf-16 for 'Unicode text'"
        ) from None
    except InputError as error:
        reason = " ".join(str(error).split())
        if reason.startswith(file.path):
            raise
        if len(reason) > _REASON_LETTERS:
            reason = f"{reason[: _REASON_LETTERS // 2]} … {reason[-_REASON_LETTERS // 2 :]}"
        raise InputError(f"{file.name} cannot be read: {reason}") from None


def format_of(file: File) -> Format:
    """A file that the user names is delimited text, unless its suffix says otherwise."""
    return FORMATS[file.format or "text"]


def _blocks(file: File, options: ReadOptions, keeps_gaps: bool = False) -> Iterator[pa.Table]:
    entry = format_of(file)
    blocks = resolve_name(entry.code)(file, options)
    return under_header(blocks, options.header, keeps_gaps) if entry.gives == "cells" else blocks


def _schema(file: File, options: ReadOptions) -> pa.Schema:
    with naming_file_in_errors(file, options):
        return plain(next(_blocks(file, options))).schema


def _all_text(block: pa.Table, typed: set[str], with_commas: set[str]) -> pa.Table:
    typed = typed | {field.name for field in block.schema if is_numeric(field.type)}
    text = {name: as_text(block[name]) for name in block.column_names}
    text |= {name: without_decimal_marks(text[name]) for name in typed & with_commas}
    return marked_typed(pa.table(text), typed)


def _columns_with_commas(files: Sequence[File], options: ReadOptions) -> set[str]:
    """Those that a file's first rows write with decimal commas, if another file may type them."""
    if len(files) < 2 or all(file.format in (None, "text") for file in files):
        return set()
    found = set()
    for file in files:
        with naming_file_in_errors(file, options):
            block = plain(next(filter(len, _blocks(file, options)), pa.table({})))
        written = (field.name for field in block.schema if pa.types.is_string(field.type))
        found |= {name for name in written if has_decimal_comma(block[name])}
    return found


def _keys_of_parts(files: Sequence[File], options: ReadOptions) -> list[str]:
    """The columns of Spark's JSON, which has no key for a null, so that a part may lack one."""
    if len(files) < 2 or not all(file.is_part and file.format == "json" for file in files):
        return []
    return list(dict.fromkeys(key for file in files for key in _schema(file, options).names))


def _shared_schema(files: Sequence[File], options: ReadOptions) -> pa.Schema | None:
    """Types that fit every file, or None if only text does."""
    if any(format_of(file).gives != "typed" for file in files):
        return None
    schemas = [_schema(file, options) for file in files]
    if len({frozenset(schema.names) for schema in schemas}) > 1:
        return None
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException:
        return None
