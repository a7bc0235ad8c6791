"""Excel and OpenDocument workbooks."""

import os
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from dendroflow.errors import InputError
from dendroflow.sources.blocks import block_rows, marked_typed, typed_columns
from dendroflow.sources.files import File
from dendroflow.sources.numbers import has_decimal_comma, without_decimal_mark
from dendroflow.sources.settings import ReadOptions
from dendroflow.sources.unpacking import check_unpacked_size, decoding

# A sheet with less than this share of the fullest one's cells is taken for notes.
_NOTES_SHARE = 0.25


def sheet_cells(file: File, options: ReadOptions) -> Iterator[pa.Table]:
    """All cells of one sheet as text, header included."""
    with file.open() as stream:
        with decoding():
            members = ZipFile(stream).infolist() if is_zipfile(stream) else []
        check_unpacked_size(sum(each.file_size for each in members), stream.seek(0, os.SEEK_END))
        stream.seek(0)
        try:
            sheet = _choose(CalamineWorkbook.from_filelike(stream), options.sheet)
        except CalamineError as error:
            raise InputError(f"it is no readable workbook ({error})") from None
    if not sheet.height:
        return
    blocks = list(_blocks(sheet))
    typed = {name for block in blocks for name in typed_columns(block)}
    mixed = {name for name in typed if any(has_decimal_comma(block[name]) for block in blocks)}
    yield from _blocks(sheet, mixed) if mixed else blocks


def _blocks(sheet: CalamineSheet, mixed: Container[str] = ()) -> Iterator[pa.Table]:
    """`mixed` columns hold both typed decimals and text with decimal commas."""
    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
    while block := list(islice(rows, block_rows(sheet.width))):
        columns = {str(place): cells for place, cells in enumerate(zip(*block, strict=True))}
        text = {
            name: pa.array(map(_markless_text if name in mixed else _text, cells), pa.string())
            for name, cells in columns.items()
        }
        typed = {name for name, cells in columns.items() if any(map(_has_decimals, cells))}
        yield marked_typed(pa.table(text), typed)


def _choose(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    if name is not None:
        if name not in workbook.sheet_names:
            raise InputError(f"it has no sheet {name!r}, only {_listed(workbook.sheet_names)}")
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    sheets = [
        workbook.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    most = max((sheet.height * sheet.width for sheet in sheets), default=0)
    if not most:
        raise InputError("it is empty")
    tables = [sheet for sheet in sheets if sheet.height * sheet.width >= _NOTES_SHARE * most]
    if len(tables) > 1:
        names = _listed([sheet.name for sheet in tables])
        raise InputError(f"the sheets {names} all hold tables. Name one in source.sheet")
    return tables[0]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _has_decimals(cell: Any) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def _markless_text(cell: Any) -> str:
    return without_decimal_mark(str(cell)) if _has_decimals(cell) else _text(cell)


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)
