"""Reads an edge list: any table, or text in the dialect of graph collections."""

import re
from io import StringIO
from itertools import dropwhile

import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.sources.file_splits import DEFAULT_OPTIONS, is_empty_part, naming_file_in_errors
from dendroflow.sources.files import File, Location, find_files, locate, table_format_at
from dendroflow.sources.header import under_header
from dendroflow.sources.settings import ReadOptions
from dendroflow.sources.tables import read_blocks, read_table
from dendroflow.sources.text import delimited_cells

_COMMENT = re.compile(r"[#%](\s|%|$)|\s*$")


def read_edge_table(location: Location) -> pa.Table:
    if table_format_at(location):
        return read_table(location)
    files = find_files(location)
    if any(file.format not in (None, "text") for file in files):
        return pa.concat_tables(read_blocks(files))
    tables = [_read_text(file) for file in files if not is_empty_part(file)]
    if len({tuple(table.column_names) for table in tables}) != 1:
        name = locate(location).name
        raise InputError(f"{name}: its files must hold edges, under the same columns")
    return pa.concat_tables(tables)


def _read_text(file: File) -> pa.Table:
    """Graph collections put comments on top, and often spaces between the columns."""
    with naming_file_in_errors(file):
        with file.open_text("utf-8") as text:
            body = "\n".join(dropwhile(_COMMENT.match, text.read().split("\n", 1000)))
        options = DEFAULT_OPTIONS
        if not re.search(r"[,;\t|]", body.rstrip().rpartition("\n")[2]):
            body = re.sub(r"(?m)^ +| +$|(?<= ) +", "", body)
            options = ReadOptions.parse({"delimiter": " "})

        def read(has_header: bool | None) -> pa.Table:
            # Without a header, the first column is never taken for R's row names.
            cells = delimited_cells(StringIO(body), options.model_copy(update={"header": False}))
            return pa.concat_tables(under_header(cells, has_header))

        table = read(None)
        # With words for nodes, the first edge looks like a header.
        is_edge = any(_holds(column, table.column_names[:2]) for column in table.columns[:2])
        return read(False) if is_edge else table


def _holds(column: pa.ChunkedArray, words: list[str]) -> bool:
    return bool(pc.any(pc.is_in(column, pa.array(words))).as_py())
