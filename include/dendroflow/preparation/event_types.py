"""Gives the text of a log's columns the types that a query needs: numbers, dates and truths."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.preparation.column_profiles import ColumnProfile
from dendroflow.preparation.roles import holds_codes
from dendroflow.sources.dates import date_formats, parse_dates
from dendroflow.sources.numbers import blank_missing, parse_numbers

_EXACT = 2**53


@dataclass
class EventColumn:
    """Converts one column of text, a block at a time."""

    profile: ColumnProfile
    kind: Literal["text", "number", "truth value", "date"]
    date_format: str = ""
    note: str = ""
    """Why it stays text, if it looks like more."""
    is_whole: bool = True
    """Whether no block so far had a fraction or a time of day."""

    def convert(self, text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
        """The typed cells, and where one could not be read."""
        profile = self.profile
        text = blank_missing(text, profile.missing_words, profile.usual_missing)
        if self.kind == "text":
            return text, np.zeros(len(text), bool)
        if self.kind == "date":
            times = parse_dates(text, self.date_format)
            self.is_whole &= times.equals(pc.floor_temporal(times, unit="day"))
            return times, np.asarray(pc.and_(text.is_valid(), times.is_null()))
        values, is_invalid = parse_numbers(text, profile.number_format, profile.missing_words)
        known = values[~np.isnan(values)]
        self.is_whole &= bool(((known % 1 == 0) & (np.abs(known) <= _EXACT)).all())
        cells = pa.chunked_array([pa.array(values, from_pandas=True)])
        return cells.cast(pa.bool_()) if self.kind == "truth value" else cells, is_invalid

    @property
    def type(self) -> pa.DataType:
        """The narrowest that holds the converted blocks."""
        return {
            "text": pa.string(),
            "truth value": pa.bool_(),
            "number": pa.int64() if self.is_whole else pa.float64(),
            "date": pa.date32() if self.is_whole else pa.timestamp("us"),
        }[self.kind]


def event_column(column: ColumnProfile) -> EventColumn:
    if column.truth_kind == "text":
        return EventColumn(column, "truth value")
    if column.kind == "number" and not holds_codes(column):
        return EventColumn(column, "number")
    formats = date_formats(column.text) if column.kind == "date" else []
    if len(formats) == 1:
        return EventColumn(column, "date", formats[0])
    note = ""
    if formats:
        note = (
            f"Column {column.name!r} is text, since its dates may be written {formats[0]} or "
            f"{formats[1]}: read it with strptime."
        )
    return EventColumn(column, "text", note=note)
