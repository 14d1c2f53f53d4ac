"""Copies of CSV files that DuckDB would refuse or misread as they are. The files are in UTF-8 by now."""

import csv
import shutil
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from assertflow.checks.warehouses.base import QueryFailed
from assertflow.checks.warehouses.files import csv_layout
from assertflow.checks.warehouses.files.cells import MAX_ROW_BYTES
from assertflow.checks.warehouses.files.csv_layout import Layout, filled


def with_plain_top(part: Path, layout: Layout, copy: Path) -> Path:
    """A copy whose title and header are rows that DuckDB can skip."""
    with part.open(encoding="utf-8-sig", newline="") as source, copy.open("w", encoding="utf-8", newline="") as target:
        *_, last = top = [*islice(source, layout.top_lines)]
        rows = [*_numbered_rows(top, layout)]  # or rows of data could lie within a stray quote
        row = layout.delimiter.join("x" * len(layout.names)) + (last[len(last.rstrip("\r\n")) :] or "\n")
        target.write(row * len(rows))
        shutil.copyfileobj(source, target)
    return copy


def tidied(part: Path, layout: Layout, copy: Path) -> Path:
    """A copy with one kind of line end, every empty row at full width, and no text before the data."""
    width = len(layout.names)
    with part.open(encoding="utf-8-sig", newline="") as source, copy.open("w", encoding="utf-8", newline="") as target:
        writer = csv.writer(target, delimiter=layout.delimiter)
        for number, row in _numbered_rows(source, layout):
            is_data = number > layout.rows_above + 1
            if layout.trailing and row[width:] == [""]:
                row.pop()
            if len("".join(row).encode()) + width > MAX_ROW_BYTES:
                raise csv_layout.too_long(number)
            if len(row) != width and is_data and filled(row):
                more = f"more cells than the header's {width}. Quote the separator, or set `delimiter`"
                fewer = f"fewer cells than the header's {width}"
                raise QueryFailed(f"Row {number} has {more if len(row) > width else fewer}.")
            if row or width == 1 or not is_data:
                writer.writerow(row if is_data and len(row) == width else [""] * width)
    return copy


def _numbered_rows(lines: Iterable[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    number, rows = 0, csv_layout.reader(lines, layout.delimiter, layout.quote, padded=layout.padded, strict=True)
    try:
        for number, row in enumerate(rows, 1):
            yield number, row
    except csv.Error:
        problem = f"Row {number + 1} opens a quote and does not close it properly."
        advice = "Within quotes, a quote must be doubled: a backslash does not escape it."
        settings = "Or set `delimiter`, or `quote: ''` if no cell is in quotes."
        raise QueryFailed(f"{problem} {advice} {settings}") from None
