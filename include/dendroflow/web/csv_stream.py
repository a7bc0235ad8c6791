"""A result's Parquet file as CSV, a batch at a time, so that its size costs no memory."""

import codecs
import io
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dendroflow.reporting.export import FORMULA_STARTS
from dendroflow.storage.folder import Folder

_BATCH_ROWS = 10_000


def csv_chunks(
    folder: Folder, parts: list[str], names: Mapping[int, str] | None
) -> Iterator[bytes]:
    """With `names`, a column `name` follows `cluster`."""
    # Without the mark, Excel reads other letters in the machine's own encoding.
    if not "".join((names or {}).values()).isascii() or not _is_ascii(folder, parts):
        yield codecs.BOM_UTF8
    for place, batch in enumerate(_batches(folder, parts)):
        if names is not None:
            ids = pa.array(list(names), batch["cluster"].type)
            named = pa.array(names.values(), pa.string()).take(pc.index_in(batch["cluster"], ids))
            batch = batch.add_column(batch.column_names.index("cluster") + 1, "name", named)
        if not place:
            yield f"{','.join(batch.column_names)}\n".encode()
        text, cells = io.BytesIO(), list(map(_without_formulas, batch.columns))
        options = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(pa.table(cells, batch.column_names), text, options)
        yield text.getvalue()


def _batches(folder: Folder, parts: list[str]) -> Iterator[pa.RecordBatch]:
    """At least one, so that an empty file still gives its columns."""
    for part in parts:
        with folder.open(part) as opened:
            # Left to itself, Arrow reads a row group of a million rows at once.
            parquet = pq.ParquetFile(opened, buffer_size=2**16, pre_buffer=False)
            if not parquet.metadata.num_rows:
                yield pa.RecordBatch.from_pylist([], parquet.schema_arrow)
            yield from parquet.iter_batches(_BATCH_ROWS, use_threads=False)


def _is_ascii(folder: Folder, parts: list[str]) -> bool:
    columns = (each for batch in _batches(folder, parts) for each in batch.columns)
    texts = filter(_is_text, map(_decoded, columns))
    return all(pc.all(pc.string_is_ascii(each), min_count=0).as_py() for each in texts)


def _without_formulas(cells: pa.Array) -> pa.Array:
    if not _is_text(cells := _decoded(cells)):
        return cells
    is_formula = pc.is_in(pc.utf8_slice_codeunits(cells, 0, 1), pa.array(FORMULA_STARTS))
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))
