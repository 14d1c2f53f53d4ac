"""Reads a local file into DuckDB. Each format offers its cells the quick way first, and then the thorough way."""

from pathlib import Path

from msgspec.structs import replace

from assertflow.checks.rules.locations import FORMATS, File, suffix_of
from assertflow.checks.warehouses.base import Doubt, Flagger, Loaded, QueryFailed
from assertflow.checks.warehouses.files import Database, csv_cells, json_cells, parquet_cells
from assertflow.checks.warehouses.files.cells import partition_folder
from assertflow.checks.warehouses.files.decoding import reading
from assertflow.checks.warehouses.files.table import Table
from assertflow.support.errors import UsageError


def load(db: Database, file: File, flagger: Flagger | None) -> Loaded:
    if not (parts := file.parts()):
        raise UsageError(f"There is no file {file.path}.")
    attempts = {"parquet": parquet_cells.attempts, "json": json_cells.attempts}.get(file.format, csv_cells.attempts)
    with reading(file):
        for part in set(parts) - {file.path}:
            if FORMATS.get(suffix_of(part), file.format) != file.format:
                raise QueryFailed(f"Its part {part.name} is of another format. Choose the parts with a glob.")
        if (file.path / "_delta_log").exists():
            raise QueryFailed("It is a Delta table, whose files hold deleted rows too. Export it first.")
        failure = QueryFailed("")
        for cells in attempts(db, file):
            try:
                loaded = Table(db, file, cells).loaded(flagger)
                return replace(loaded, notes=(*loaded.notes, *_notes_on(file, parts)))
            except Doubt:
                raise
            except QueryFailed as error:
                failure = error
        raise failure


def _notes_on(file: File, parts: list[Path]) -> list[str]:
    folder = file.format != "parquet" and partition_folder(file, parts)
    return [f"{file.path}: a folder such as {folder} adds a column only to Parquet files."] if folder else []
