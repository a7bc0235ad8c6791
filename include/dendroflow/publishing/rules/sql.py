"""Pieces of SQL that mean the same in DuckDB and PostgreSQL, whatever type a column was given."""

import re
from collections.abc import Iterable

from dendroflow.storage.inputs import NumberFormat

_NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
# What a backslash means depends on a server's settings, and editors change line ends.
_UNSAFE = re.compile(r"([\\\x01-\x1f\x7f])")
_GROUPING = " '’\xa0\u2009\u202f"


def name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def literal(text: str) -> str:
    pieces = [
        f"chr({ord(piece)})" if place % 2 else "'" + piece.replace("'", "''") + "'"
        for place, piece in enumerate(_UNSAFE.split(text))
        if piece
    ]
    return " || ".join(pieces) or "''"


def literals(texts: Iterable[str]) -> str:
    """A list for IN. PostgreSQL's text cannot hold a NUL, so no cell equals one that has it."""
    return f"({', '.join(literal(each) for each in sorted(texts) if chr(0) not in each) or 'NULL'})"


def word(column: str) -> str:
    return f"lower(trim({name(column)}::text))"


def plain_number(column: str) -> str:
    return f"{name(column)}::float8"


def written_number(column: str, number_format: NumberFormat) -> str:
    """For a column that holds more than plain numbers. Any other text gives NULL."""
    text = f"{name(column)}::text"
    if number_format.decimal == ",":
        # If it was loaded as numbers after all, its point marks the decimals.
        is_text = f"pg_typeof({name(column)})::text ~ '.*(char|text).*'"
        text = f"CASE WHEN {is_text} THEN translate({text}, ',.', '.') ELSE {text} END"
    dropped = f"),{_GROUPING}{number_format.symbol}"
    text = f"translate({text}, {literal('(−' + dropped)}, '--')"
    return f"CASE WHEN {text} ~ '{_NUMBER}' THEN {text}::float8 END"


def day(column: str) -> str:
    text = f"{name(column)}::text"
    return f"CASE WHEN {text} LIKE '____-__-__%' THEN left({text}, 10)::date END"
