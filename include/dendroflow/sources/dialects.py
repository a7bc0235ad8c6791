"""The kinds of delimited text that DuckDB's sniffer gets wrong."""

import csv
import os
import re
from typing import IO

from dendroflow.errors import InputError

# R's own name for the column that its `write.table` gives no header cell.
ROW_NAMES = "row.names"
_END_BYTES, _END_LINES = 2**16, 20
_ONE_COLUMN = re.compile(rb"[^\d\s,;|#%-][^\n\t,;|]*(\n(-?\d*|-?\d+,\d*|NA))+")
_QUOTED_WORDS = re.compile(r'"[^"]*"( "[^"]*")+\n')
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")


def row_names_delimiter(lines: list[str], given: str | None) -> str | None:
    """The delimiter, if the header is one cell short since each row starts with its name."""
    is_quoted = all(line.startswith('"') for line in lines)
    # Unquoted, a comma too many may be a decimal one, and a single cell on top is a title.
    for delimiter in given or ("\t;, " if is_quoted else "\t; "):
        try:
            header, *rows = csv.reader(lines, delimiter=delimiter, escapechar="\\")
        except (csv.Error, ValueError):
            return None
        rows = list(filter(None, rows))
        if not rows or any(len(row) != len(header) + 1 for row in rows):
            continue
        is_header = len(header) > 1 and all(re.fullmatch(r"[^\d\W][^\t,;|]*", c) for c in header)
        names = {row[0] for row in rows if row[0] and not _FRACTION.fullmatch(row[0])}
        if (is_quoted or is_header) and len(names) == len(rows) and any(row[-1] for row in rows):
            return delimiter
    return None


def is_split_by_spaces(header: str) -> bool:
    return bool(_QUOTED_WORDS.fullmatch(header))


def delimiter_around_commas(lines: list[str]) -> str | None:
    """The header's, if it has no comma. Those of vectors or texts below may outnumber it."""
    if "," in lines[0] or not any("," in line for line in lines):
        return None
    filled = [line for line in lines if line.strip()]
    is_steady = (each for each in "\t;|" if len({line.count(each) for line in filled}) == 1)
    return next((each for each in is_steady if each in lines[0]), None)


def is_one_column_of_text(lines: list[str]) -> bool:
    """Its texts may hold any other delimiter unquoted, and the sniffer would cut them there."""
    try:
        rows = [row for row in csv.reader(lines) if row]
    except csv.Error:
        return False
    if len(rows) < 2 or any(len(row) > 1 for row in rows):
        return False
    has_marks = [bool(re.search(r"[;\t|]", cell)) for (cell,) in rows]
    has_words = [bool(re.search(r"[^\W\d]{2} [^\W\d]", cell)) for (cell,) in rows]
    # Under a title, or under lines about the file, nearly all the rest would have marks.
    is_table = has_marks[0] or all(has_marks[-2:])
    return not is_table and sum(has_marks) < len(rows) / 2 < sum(has_words)


def has_empty_last_cells(lines: list[str]) -> bool:
    return any(re.search(r'[,;\t|]("")?$', line[-4:]) for line in lines)


def check_ends(file: IO[bytes], may_be_one_column: bool) -> None:
    """Refuses two kinds of file that would be read without complaint, but wrongly."""
    file.seek(0)
    opening = file.read(_END_BYTES)
    file.seek(max(0, file.seek(0, os.SEEK_END) - _END_BYTES))
    *before, last = file.read().split(b"\n")
    if may_be_one_column and _ONE_COLUMN.fullmatch(opening) and b"," in opening:
        raise InputError(
            'it may be one column with decimal commas (set source.delimiter to ";"), '
            "or two columns under a title (set source.header to false)"
        )
    lines = list(filter(None, before[1:][-_END_LINES:]))
    counts = [({line.count(mark) for line in lines}, last.count(mark)) for mark in b",;\t|"]
    steady = [(max(usual), own) for usual, own in counts if len(usual) == 1 and max(usual)]
    if steady and all(0 < own < usual for usual, own in steady):
        raise InputError("it ends in the middle of a row. If it is whole, add a final line break")


def missed_delimiter(rows: list[tuple[str | None, ...]]) -> str | None:
    """The sniffer tries no spaces, and decimal commas can outnumber the delimiters."""
    lines = ["".join(filter(None, row)) for row in rows if any(row)]
    is_unsplit = all(len(row) == 1 for row in rows)
    for delimiter in ";\t " if is_unsplit else ";\t":
        # Cut in the wrong places, cells hold the end of one number and the start of the next.
        join = re.compile(rf"\d{delimiter}[-+\d]")
        with_joins = sum(bool(join.search(line)) for line in lines)
        counts = [count for line in lines if (count := line.count(delimiter))]
        if with_joins * 2 > len(lines) and len(set(counts)) == 1 and _opens_table(rows, delimiter):
            return delimiter
    return None


def _opens_table(rows: list[tuple[str | None, ...]], delimiter: str) -> bool:
    """False where the delimiter only occurs in lists, under a header that has none."""
    first = next((row for row in rows if sum(map(bool, row)) > 1), rows[0])
    return any(delimiter in (cell or "") for cell in first)
