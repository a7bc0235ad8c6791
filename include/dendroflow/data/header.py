"""Finds the table in a grid of text cells: below any title, without empty rows and columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.data.blocks import is_filled
from dendroflow.data.numbers import MISSING, NUMBER
from dendroflow.errors import InputError

_HEADER_WITHIN = 50

Row = list[str | None]


def under_header(
    grid: Iterable[pa.Table], has_header: bool | None, keeps_gaps: bool = False
) -> Iterator[pa.Table]:
    """The rows below the header, trimmed. A column without a name is `column_N`, from 1.

    A gap is a row of empty cells with data below it.
    """
    blocks = _without_last_gaps(map(_trimmed, grid))
    if (top := next(blocks, None)) is None:
        raise InputError("it is empty")
    kept = [place for place, column in enumerate(top.columns) if column.null_count < len(column)]
    places = np.flatnonzero(is_filled(top))[: 2 * _HEADER_WITHIN]
    opening = top.select(kept).take(places).to_pydict()
    rows = [list(row) for row in zip(*opening.values(), strict=True)]
    first = _first_row(rows)
    names, start = [f"column_{place + 1}" for place in range(len(kept))], places[first]
    if has_header or (has_header is None and not _is_data(rows[first], rows[first + 1 :])):
        names = _names(rows[first], names)
        kept, start = kept[: len(names)], start + 1
    read = 0
    for block in chain([top.slice(start)], blocks):
        block = block if keeps_gaps else block.filter(is_filled(block))
        for stray in block.drop_columns(block.select(kept).column_names).columns:
            if (row := pc.index(stray.is_valid(), True).as_py()) >= 0:
                raise InputError(f"data row {read + row + 1} has more cells than the header")
        read += len(block)
        yield block.select(kept).rename_columns(names)


def check_names(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}")


def _trimmed(block: pa.Table) -> pa.Table:
    trimmed = map(pc.utf8_trim_whitespace, block.columns)
    blank, nothing = pa.scalar(""), pa.scalar(None, pa.string())
    columns = [pc.if_else(pc.equal(column, blank), nothing, column) for column in trimmed]
    table = pa.table(columns, names=block.column_names)
    # A line of spaces is a blank line, and no row.
    is_spaces = (
        ~is_filled(table) & np.asarray(block[0].is_valid()) & ~is_filled(block.remove_column(0))
    )
    return table.filter(~is_spaces) if is_spaces.any() else table


def _without_last_gaps(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Empty rows wait until a filled one follows."""
    waiting: list[pa.Table] = []
    for block in blocks:
        if len(filled := np.flatnonzero(is_filled(block))):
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
    last_named = max(place for place, name in enumerate(header) if name)
    names = [name or default for name, default in zip(header, defaults, strict=True)]
    check_names(names)
    return names[: last_named + 1]


def _is_data(first: Row, below: list[Row]) -> bool:
    """Whether the first row is no header: it has numbers, and no word above a column of them."""
    words = [place for place, cell in enumerate(first) if _is_word(cell)]
    numbers = [cell or "" for cell in first if _is_number(cell)]
    numeric = [
        place for place in range(len(first)) if _holds_numbers([row[place] for row in below])
    ]
    if {*words} & {*numeric}:
        return False
    if not numbers:
        return any(first[place] for place in numeric)  # All of them are marked as missing.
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
