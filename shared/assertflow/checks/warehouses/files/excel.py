"""An Excel sheet, as a CSV file of its values."""

import csv
import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import coordinate_to_tuple

from assertflow.checks.dialects.problems import suggest
from assertflow.checks.rules.locations import Field, File
from assertflow.checks.warehouses.base import QueryFailed

_NO_DATE = re.compile(r"Cell (\w+) is marked as a date but the serial value (\S+) is outside")


class _Text(str):
    """A cell that Excel holds as text, which 1.10 and 4711 can be."""


class Sheets:
    """What a CSV file cannot say of the sheets that it has been made from."""

    def __init__(self, file: File) -> None:
        self.notes: list[str] = []
        self._file = file
        self._last_text: dict[int, int] = {}  # by column: the row
        self._with_fractions: set[int] = set()

    def as_csv(self, part: Path, copy: Path) -> Path:
        file = self._file
        titles, rows = _read(part, file.sheet, results=False)
        if any(cell.startswith("=") for row in rows for cell in row if cell):
            # A script saves formulas without their results. Those stay text, so that they do not pass for empty cells.
            results = _read(part, file.sheet, results=True)[1]
            pairs = (zip(*both, strict=True) for both in zip(rows, results, strict=True))
            rows = [[typed if result is None else result for typed, result in row] for row in pairs]
        if len(titles) > 1 and not file.sheet:
            self.notes.append(f"only its first sheet, {titles[0]}, is read. Set `sheet` to choose.")
        width = height = 0
        for number, row in enumerate(rows):
            for index, cell in ((index, cell) for index, cell in enumerate(row) if cell):
                width, height = max(width, index + 1), number + 1
                if isinstance(cell, _Text) and cell.strip() and cell not in file.null_values:
                    self._last_text[index] = max(number, self._last_text.get(index, 0))
                elif not isinstance(cell, _Text) and "." in cell:
                    self._with_fractions.add(index)
        with copy.open("w", encoding="utf-8", newline="") as target:
            csv.writer(target).writerows((row + [None] * width)[:width] for row in rows[:height])
        return copy

    def with_strings(self, names: Sequence[str], header: int) -> set[Field]:
        return {(each.lower(),) for index, each in enumerate(names) if self._last_text.get(index, 0) > header}

    def with_fractions(self, names: Sequence[str]) -> set[Field]:
        return {(each.lower(),) for index, each in enumerate(names) if index in self._with_fractions}


def _read(part: Path, title: str, *, results: bool) -> tuple[list[str], list[list[str | None]]]:
    try:
        with (
            warnings.catch_warnings(record=True, action="always") as said,
            closing(openpyxl.load_workbook(part, read_only=True, data_only=results)) as book,
        ):
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if sheet := sheets.get(title or next(iter(sheets))):
                sheet.reset_dimensions()  # some programs save a wrong size
                rows = [[*map(_text, row)] for row in sheet.rows]
    except Exception as error:  # whatever its zip or XML reader raises
        raise QueryFailed("It is not an Excel workbook, or is damaged or encrypted.") from error
    if not sheet:
        raise QueryFailed(f"It has no sheet {title}. {suggest(title, sheets)}")
    # openpyxl gives #VALUE! for a number such as 20260131 in a cell for dates. Only its warning has the number.
    for found in filter(None, (_NO_DATE.match(str(each.message)) for each in said)):
        row, column = coordinate_to_tuple(found[1])
        rows[row - 1][column - 1] = found[2]
    return [*sheets], rows


def _text(cell: Any) -> str | None:
    """Excel keeps 15 digits, a date is a time at midnight, and a postcode's first zeros are in its format."""
    value, kind = cell.value, cell.data_type
    if value is None:
        return "" if kind == "str" else None  # a formula's result may be empty text
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) is int and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format) + (value < 0))
    if isinstance(value, timedelta):  # as [h]:mm:ss shows it
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
    if isinstance(value, str) or kind == "f":
        return _Text(value.replace("_x000D_", "\r") if isinstance(value, str) else "={an array formula}")
    return f"{value:.15g}" if isinstance(value, float) else str(value)
