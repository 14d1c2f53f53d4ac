"""Rows of a file as they were written, by number: its table holds only what the checks need."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from assertflow.checks.rules.locations import File
from assertflow.checks.sql.spellings import ROW_NUMBER
from assertflow.checks.warehouses.base import SAMPLE_COLUMNS, QueryFailed, Rows
from assertflow.checks.warehouses.files import Database
from assertflow.checks.warehouses.files.cells import Cells


def sample_rows(db: Database, file: File, cells: Cells, count: int, numbers: Collection[int]) -> Rows:
    read = {column: cell for column, cell in cells.written.items() if file.reads(column)}
    shown = dict([*cells.written.items()][:SAMPLE_COLUMNS]) | read
    originals, ordered = cells.first_originals or cells.originals, sorted(numbers)
    if picked := cells.lines.only(db, originals, ordered, count):
        with suppress(QueryFailed):
            return {ordered[index]: row for index, row in rows_at(db, picked, shown, range(len(ordered))).items()}
    with suppress(QueryFailed):  # as when a column that no check uses is not UTF-8
        return rows_at(db, originals, shown, numbers)
    return rows_at(db, originals, read, numbers)


def rows_at(db: Database, originals: str, shown: Mapping[str, str], numbers: Collection[int]) -> Rows:
    """In one pass that ends at the last of them."""
    numbered = f"SELECT row_number() OVER () - 1 AS {ROW_NUMBER}, * FROM ({originals})"
    rows = db.execute(
        f"SELECT {ROW_NUMBER}, {', '.join(shown.values())} FROM ({numbered}) "
        f"WHERE {ROW_NUMBER} IN ({', '.join(map(str, numbers))}) LIMIT {len(numbers)}"
    )
    return {number: dict(zip(shown, row, strict=True)) for number, *row in rows}
