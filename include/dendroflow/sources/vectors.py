"""Vectors in a column: typed lists of numbers, or text such as [0.1, 0.2]."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dendroflow.sources.numbers import NUMBER, as_text, find_missing, is_numeric

_BRACKETS = "[]{}() \t\r\n"
_WRITTEN = r"^\s*[\[{(]"
_PARSED_ROWS = 2048


class Vectors(NamedTuple):
    values: np.ndarray
    """Each of length 1, or all zeros where it is at fault."""
    faults: dict[int, str]
    """What each of these rows holds instead."""


def is_list(kind: pa.DataType) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests)


def numeric_lengths(cells: pa.ChunkedArray) -> np.ndarray:
    """The length of each list that is mostly numbers, and 0 for any other cell."""
    lengths, values = _elements(cells)
    rows = np.arange(len(cells)).repeat(lengths)
    numbers = np.bincount(rows, np.isfinite(values), len(cells))
    return np.where(numbers > lengths / 2, lengths, 0)


def read_vectors(cells: pa.ChunkedArray, dimensions: int) -> Vectors:
    """The cells as unit vectors of so many numbers.

    Example:
        >>> found = read_vectors(pa.chunked_array([["[3, 4]", "[1]"]]), 2)
        >>> found.values.tolist(), found.faults
        ([[0.6, 0.8], [0.0, 0.0]], {1: 'a vector of length 1, not 2'})
    """
    vectors, faults = np.zeros((len(cells), dimensions)), {}
    for start in range(0, len(cells), _PARSED_ROWS):
        part, own = cells.slice(start, _PARSED_ROWS), vectors[start : start + _PARSED_ROWS]
        lengths, values = _elements(part)
        fits = lengths == dimensions
        own[fits] = values[fits.repeat(lengths)].reshape(-1, dimensions)
        largest = np.abs(own).max(axis=1, keepdims=True)
        is_sound = np.isfinite(largest) & (largest > 0)
        np.divide(own, largest, out=own, where=is_sound)  # Their squares must be finite.
        own[~is_sound[:, 0]] = 0
        own /= np.maximum(np.linalg.norm(own, axis=1, keepdims=True), 1)
        for row in np.flatnonzero(~is_sound).tolist():
            faults[start + row] = _fault(
                part[row : row + 1], lengths[row], dimensions, largest[row]
            )
    return Vectors(vectors, faults)


def _fault(cell: pa.ChunkedArray, length: int, dimensions: int, largest: np.ndarray) -> str:
    if length == dimensions:
        return (
            "a vector of zeros"
            if largest == 0
            else "a vector with a value that is no finite number"
        )
    if length:
        return f"a vector of length {length}, not {dimensions}"
    if find_missing(cell).all():
        return "no vector"
    text = as_text(cell)[0].as_py()
    return f"{text[:40]!r}, which is no vector" if text.strip(_BRACKETS) else "an empty vector"


def _elements(cells: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number of elements, and all of them in turn. NaN stands for any other value."""
    lists = _split(cells) if pa.types.is_string(cells.type) else cells
    kind = lists.type.value_type if is_list(lists.type) else pa.null()
    if not (is_numeric(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind)):
        return np.zeros(len(cells), np.int64), np.empty(0)
    elements = pc.list_flatten(lists)
    try:
        values = elements.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        elements = pc.ascii_trim(elements, "\"'")
        is_number = pc.match_substring_regex(elements, NUMBER)
        values = pc.if_else(is_number, elements, None).cast(pa.float64())
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64), values.to_numpy()


def _split(text: pa.ChunkedArray) -> pa.ChunkedArray:
    inside = pc.ascii_trim(text, _BRACKETS)
    is_written = pc.and_(pc.match_substring_regex(text, _WRITTEN), pc.not_equal(inside, ""))
    has_semicolons = pc.match_substring(inside, ";")
    if pc.any(has_semicolons).as_py():  # Between those, a comma is the decimal mark.
        pointed = pc.replace_substring(pc.replace_substring(inside, ",", "."), ";", " ")
        inside = pc.if_else(has_semicolons, pointed, inside)
    spaced = pc.ascii_rtrim_whitespace(pc.replace_substring(inside, ",", " "))
    return pc.ascii_split_whitespace(pc.if_else(is_written, spaced, None))
