"""Finds the table in a grid of text cells: below any title, without empty rows and columns."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.errors import InputError
from dendroflow.sources.blocks import is_filled
from dendroflow.sources.numbers import MISSING, NUMBER

log = logging.getLogger(__name__)

_HEADER_WITHIN = 50
_WIDTH = "width"

Row = list[str | None]


class _Layout(NamedTuple):
    start: int
    """The first row of data."""
    columns: list[int]
    names: list[str]
    width: int
    """How many cells the header has, with its empty ones."""


def under_header(
    grid: Iterable[pa.Table], has_header: bool | None, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows below the header, trimmed. A column without a name is `column_N`, from 1.

    A row of the grid ends with its last cell that is not null, which may be an empty string.
    A gap is a row of empty cells with data below it.
    """
    blocks = _without_last_gaps(map(_trimmed, grid), _has_content)
    if (top := next(blocks, None)) is None:
        raise InputError("it is empty")
    layout = _layout(top, has_header)
    rows = _table_rows(chain([top.slice(layout.start)], blocks), layout, keeps_gaps)
    yield top.slice(0, 0).select(layout.columns).rename_columns(layout.names)
    yield from _without_last_gaps(rows)


def _layout(top: pa.Table, has_header: bool | None) -> _Layout:
    cells = top.drop_columns(_WIDTH)
    kept = [place for place, column in enumerate(cells.columns) if column.null_count < len(column)]
    places = np.flatnonzero(is_filled(cells))[: 2 * _HEADER_WITHIN]
    opening = cells.select(kept).take(places).to_pydict()
    rows = [list(row) for row in zip(*opening.values(), strict=True)]
    is_sparse = [2 * sum(map(bool, column)) <= len(rows) for column in opening.values()]
    # Sparse columns beyond an empty one may be notes, which say nothing of where the table starts.
    apart = (at for at in range(1, len(kept)) if kept[at] > kept[at - 1] + 1)
    end = next((at for at in apart if all(is_sparse[at:]) and not all(is_sparse)), len(kept))
    first = _first_row([row[:end] for row in rows])
    names, start = [f"column_{place + 1}" for place in range(len(kept))], int(places[first])
    if not has_header and (has_header is False or _is_data(rows[first], rows[first + 1 :])):
        return _Layout(start, kept, names, width=0)
    header, width = rows[first], top[_WIDTH][start].as_py()
    names = _names(header, names)
    end = max(at for at, name in enumerate(header) if name) + 1
    # An unnamed column that adjoins the last name may be data. The rest is notes.
    while end < len(kept) and kept[end - 1] + 1 == kept[end] < width:
        if is_sparse[end] or not _is_column([row[end] for row in rows[first + 1 :]]):
            break
        end += 1
    if end < len(kept) and kept[end] < width:
        log.warning("Cells right of the header's last name are taken for notes, and left out")
    return _Layout(start + 1, kept[:end], names[:end], width)


def _is_column(cells: Row) -> bool:
    return any(cells[:1]) or _holds_numbers(cells)


def _table_rows(
    blocks: Iterable[pa.Table], layout: _Layout, keeps_gaps: bool
) -> Iterator[pa.Table]:
    read = 0
    for block in blocks:
        block = block if keeps_gaps else block.filter(_has_content(block))
        cells = block.drop_columns(_WIDTH)
        beside = cells.drop_columns(cells.select(layout.columns).column_names)
        # In a row that is longer than the header, an extra delimiter may have shifted the cells.
        is_shifted = is_filled(beside) & (np.asarray(block[_WIDTH]) > layout.width)
        if is_shifted.any():
            row = read + is_shifted.argmax() + 1
            raise InputError(f"data row {row} has more cells than the header")
        read += len(block)
        cells = cells.select(layout.columns).rename_columns(layout.names)
        yield cells if keeps_gaps else cells.filter(is_filled(cells))


def check_names(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}")


def _trimmed(block: pa.Table) -> pa.Table:
    """Empty cells become null, and a further column says how many cells each row has."""
    trimmed = map(pc.utf8_trim_whitespace, block.columns)
    blank, nothing = pa.scalar(""), pa.scalar(None, pa.string())
    columns = [pc.if_else(pc.equal(column, blank), nothing, column) for column in trimmed]
    table = pa.table(columns, schema=block.schema)
    widths = np.zeros(len(block), np.int64)
    for count, column in enumerate(block.columns, 1):
        widths[np.asarray(column.is_valid())] = count
    # A line of spaces is a blank line, and no row.
    is_spaces = ~is_filled(table) & np.asarray(pc.not_equal(block[0], "").fill_null(False))
    is_spaces &= widths == 1
    table = table.append_column(_WIDTH, pa.array(widths))
    return table.filter(~is_spaces) if is_spaces.any() else table


def _has_content(block: pa.Table) -> np.ndarray:
    return is_filled(block.drop_columns(_WIDTH))


def _without_last_gaps(
    blocks: Iterable[pa.Table], has_content: Callable[[pa.Table], np.ndarray] = is_filled
) -> Iterator[pa.Table]:
    """Empty rows wait until a filled one follows."""
    waiting: list[pa.Table] = []
    for block in blocks:
        if len(filled := np.flatnonzero(has_content(block))):
            yield pa.concat_tables([*waiting, block.slice(0, filled[-1] + 1)])
            waiting = [block.slice(filled[-1] + 1)]
        else:
            waiting.append(block)


def _first_row(rows: list[Row]) -> int:
    """Where the table starts."""
    filled = np.array([sum(map(bool, row)) for row in rows[:_HEADER_WITHIN]])
    fullest = int(filled.argmax())
    below = chain.from_iterable(rows[fullest + 1 : fullest + 3])
    if all(map(_is_word, filter(None, rows[fullest]))) and any(map(_is_number, below)):
        return fullest
    # A title fills a cell or two. A header fills most, though an index column has no name.
    return int(np.argmax(filled * 2 > filled.max()))


def _names(header: Row, defaults: list[str]) -> list[str]:
    if len(header) == 1 and re.search(r"[,;\t]", header[0] or ""):
        raise InputError("its rows do not split into columns. Is a quote left open?")
    names = [name or default for name, default in zip(header, defaults, strict=True)]
    check_names(names)
    return names


def _is_data(first: Row, below: list[Row]) -> bool:
    """Whether the first row is no header: it has numbers, and no word above a column of them."""
    words = [place for place, cell in enumerate(first) if _is_word(cell)]
    numbers = [cell or "" for cell in first if _is_number(cell)]

    def any_above_numbers(places: Iterable[int]) -> bool:
        return any(_holds_numbers([row[place] for row in below]) for place in places)

    if any_above_numbers(words):
        return False
    if not numbers:  # But there may be cells that are marked as missing.
        return any_above_numbers(place for place, cell in enumerate(first) if cell)
    if not all(map(str.isdecimal, numbers)):
        return True
    # Columns named by consecutive years, or by pandas' 0, 1, 2.
    counts_up = all(int(after) == int(before) + 1 for before, after in pairwise(numbers))
    if words:
        return not (counts_up and len(numbers) >= 3)
    has_fractions = any(re.search(r"\d[.,]\d", cell or "") for row in below for cell in row)
    return not (counts_up and numbers[0] == "0" and len(numbers) > 1 and has_fractions)


def _holds_numbers(cells: Row) -> bool:
    return sum(map(_is_number, cells)) >= max(sum(map(_is_word, cells)), 1)


def _is_number(cell: str | None) -> bool:
    return re.match(NUMBER, re.sub(r"[,.\s](?=\d)|[$€£¥%]", "", cell or "").strip()) is not None


def _is_word(cell: str | None) -> bool:
    return bool(cell) and str(cell).lower() not in MISSING and not _is_number(cell)
