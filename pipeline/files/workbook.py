"""One sheet of an xlsx workbook."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from pipeline.errors import WardflowError, closest
from pipeline.files.header import SAMPLE_ROWS, Row, find_header
from pipeline.files.numbers import written
from pipeline.files.options import FileOptions, check_limit, setting
from pipeline.files.table_file import TextFile

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_SHEET_CELLS = 100_000_000
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


class WorkbookSheet(TextFile):
    def __init__(self, path: Path, options: FileOptions) -> None:
        self._sheet, self.options = _choose_sheet(path, options.sheet), options
        head = list(islice(self._rows(), (options.header_row or 0) + SAMPLE_ROWS))
        self._header, names = find_header(path, head, options.header_row)
        super().__init__(path, options, names)

    def _cells(self) -> Iterator[list[pa.Array]]:
        return self._transposed(islice(enumerate(self._rows(), 1), self._header + 1, None))

    def _rows(self) -> Iterator[Row]:
        for row in self._sheet.iter_rows() if self._sheet.height else ():
            yield [_text(cell, self.options) for cell in row]


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as workbook:
        return workbook.sheet_names


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            yield workbook
    except (CalamineError, zipfile.BadZipFile):
        raise WardflowError(
            f"{path}: this is not an xlsx workbook, or it is damaged or has a password."
        ) from None


def _check_size(path: Path) -> None:
    """A sheet is unpacked whole, as a grid that reaches to its last cell."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        check_limit(path, sum(p.file_size for p in parts), MAX_UNPACKED_BYTES, "bytes unpacked")
        for part in parts:
            with archive.open(part) as content:
                if last := _LAST_CELL.search(content.read(4096)):
                    width = sum((c - 64) * 26**place for place, c in enumerate(last[1][::-1]))
                    check_limit(path, width * int(last[2]), MAX_SHEET_CELLS, "cells in a sheet")


def _choose_sheet(path: Path, name: str | None) -> CalamineSheet:
    with _opened(path) as workbook:
        if name is not None:
            if name not in workbook.sheet_names:
                hint = closest(name, workbook.sheet_names)
                raise WardflowError(f'{path}: there is no sheet "{name}"{hint}.')
            return workbook.get_sheet_by_name(name, load_merged_cells=False)
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
    if len(tables) != 1:
        names = ", ".join(f'"{sheet.name}"' for sheet in tables)
        raise WardflowError(f"{path}: choose among the sheets {names} with {setting('sheet')}.")
    return tables[0]


def _text(cell: object, options: FileOptions) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # Beyond 15 digits a spreadsheet has rounded it, which the exponent goes on showing.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14e}"
    if isinstance(cell, float):
        return written(cell, options)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
