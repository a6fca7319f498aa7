"""Reads a spreadsheet into cells of text, as if it had been saved as CSV."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from fuzzsweep.algorithms.parameters import unknown
from fuzzsweep.datasets.files.cells import SAMPLE, Cells, as_columns
from fuzzsweep.datasets.files.limits import check_bytes, check_cells
from fuzzsweep.datasets.files.numbers import DOUBTFUL, looks_numeric


def _check_workbook(path: Path) -> None:
    """A sheet is held in full up to its last cell, however few of the cells are filled."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                last = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if last:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(last[1][::-1]))
                check_cells(width * int(last[2]))


def _text(cell: Any, decimal: str) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A stored 1.234 is never 1234, whatever the cells that hold text may suggest.
    text += "0" if text[-4:-3] == "." and re.match(DOUBTFUL, text) else ""
    return text.replace(".", decimal)


def read_sheet(path: Path, sheet: str | None, decimal: str) -> Cells:
    """By default the one sheet that has several rows with numbers."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_workbook(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(unknown("sheet", sheet, book.sheet_names))
    sheets = {}
    for name in [sheet] if sheet else book.sheet_names:
        # The warning is about merged cells, whose ranges are not used here.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        sheets[name] = [[_text(cell, decimal) for cell in row] for row in rows]
    tables = [
        name
        for name, rows in sheets.items()
        if sum(any(map(looks_numeric, row)) for row in rows[:SAMPLE]) > 1
    ]
    if len(tables) > 1:
        raise ValueError(f"it has several tables; set `sheet` to one of {', '.join(tables)}")
    return as_columns(sheets[tables[0]] if tables else max(sheets.values(), key=len))
