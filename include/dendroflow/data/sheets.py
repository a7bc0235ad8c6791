"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from dendroflow.data.blocks import block_rows
from dendroflow.errors import InputError

# A sheet with less than this share of the fullest one's cells is taken for notes.
_NOTES_SHARE = 0.25


def sheet_cells(file: IO[bytes], name: str | None) -> Iterator[pa.Table]:
    """All cells of one sheet as text, header included."""
    try:
        sheet = _choose(CalamineWorkbook.from_filelike(file), name)
    except CalamineError as error:
        raise InputError(f"it is no readable workbook ({error})") from None
    if not sheet.height:
        return
    rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
    while block := list(islice(rows, block_rows(sheet.width))):
        columns = [pa.array(map(_text, cells), pa.string()) for cells in zip(*block, strict=True)]
        yield pa.table(columns, names=[str(place) for place in range(len(columns))])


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


def _text(cell: Any) -> str | None:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return None if cell is None else str(cell)
