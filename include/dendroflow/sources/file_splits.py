"""Files as splits. What they have in common is settled first, so that each is read alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pkgutil import resolve_name

import pyarrow as pa

from dendroflow.errors import InputError
from dendroflow.sources import FORMATS, Format
from dendroflow.sources.blocks import (
    marked_ordered,
    marked_typed,
    ordered_columns,
    plain,
    typed_columns,
)
from dendroflow.sources.files import File
from dendroflow.sources.header import check_names, under_header
from dendroflow.sources.listing import storage_errors
from dendroflow.sources.numbers import as_text, has_decimal_comma, is_numeric, without_decimal_marks
from dendroflow.sources.row_groups import (
    RowGroups,
    fields_with,
    open_parquet,
    read_row_groups,
    row_group_ranges,
)
from dendroflow.sources.scans import Columns
from dendroflow.sources.settings import ReadOptions
from dendroflow.sources.unpacking import decoding

DEFAULT_OPTIONS = ReadOptions()
_REASON_LETTERS = 400
_BYTES_A_ROW = 100


@dataclass(frozen=True)
class SharedColumns:
    names: list[str]
    """Empty for a single file of text, which is not read twice to learn them."""
    first_file: str
    schema: pa.Schema | None
    """Types that fit every file, or None if only text does."""
    may_lack_some: bool
    with_commas: set[str]


@dataclass(frozen=True)
class FileSplit:
    file: File
    options: ReadOptions
    keeps_gaps: bool
    shared: SharedColumns
    row_groups: RowGroups | None = None

    @property
    def rows(self) -> int:
        if self.row_groups:
            return self.row_groups.rows
        with storage_errors(self.file.fs, self.file.path):
            return (self.file.fs.size(self.file.path) or 0) // _BYTES_A_ROW

    def blocks(self, columns: Columns = None) -> Iterator[pa.Table]:
        with naming_file_in_errors(self.file, self.options):
            if not self.row_groups:
                for read in _blocks(self.file, self.options, self.keeps_gaps):
                    yield self._conformed(read, self._names(read, columns))
                return
            with open_parquet(self.file) as parquet:
                names = self._names(parquet.schema_arrow.empty_table(), columns)
                fields = None if columns is None else fields_with(parquet.schema_arrow, names)
                for read in read_row_groups(parquet, self.row_groups.groups, fields):
                    yield self._conformed(read, names)

    def _names(self, read: pa.Table, columns: Columns) -> list[str]:
        check_names(own := plain(read[:0]).column_names)
        names = self.shared.names or own
        if odd := {*own} - {*names} if self.shared.may_lack_some else {*own} ^ {*names}:
            raise InputError(f"only one of it and {self.shared.first_file} has column {min(odd)!r}")
        return names if columns is None else list(columns)

    def _conformed(self, read: pa.Table, names: list[str]) -> pa.Table:
        block, shared = plain(read), self.shared
        for key in {*names} - {*block.column_names} if shared.may_lack_some else ():
            block = block.append_column(key, pa.nulls(len(block), pa.string()))
        block, orders = block.select(names), ordered_columns(block)
        with decoding():
            if shared.schema:
                block = block.cast(pa.schema(map(shared.schema.field, names)))
            else:
                block = _all_text(block, typed_columns(read) & {*names}, shared.with_commas)
        return marked_ordered(block, orders)


def file_splits(files: Sequence[File], options: ReadOptions, keeps_gaps: bool) -> list[FileSplit]:
    """With `keeps_gaps`, a row of empty cells amid the data of a text file or sheet stays."""
    files = [file for file in files if not is_empty_part(file)] or files[:1]
    schema, keys = _shared_schema(files, options), _keys_of_parts(files, options)
    names = keys or (schema or (_schema(files[0], options) if files[1:] else pa.schema([]))).names
    with_commas = set[str]() if schema else _columns_with_commas(files, options)
    shared = SharedColumns(names, files[0].name, schema, bool(keys), with_commas)
    return [
        FileSplit(file, options, keeps_gaps, shared, groups)
        for file in files
        for groups in _ranges(file)
    ]


def _ranges(file: File) -> Sequence[RowGroups | None]:
    with naming_file_in_errors(file):
        return row_group_ranges(file) if file.format == "parquet" else [None]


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
