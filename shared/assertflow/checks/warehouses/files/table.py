"""Stores a file as a table, in one pass if it can, with no more columns than the project needs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sqlglot import exp

from assertflow.checks import sql
from assertflow.checks.rules.locations import Field, File
from assertflow.checks.sql import Expr
from assertflow.checks.sql.compiler import ROW
from assertflow.checks.warehouses.base import SAMPLE_COLUMNS, Flagger, Loaded, QueryFailed
from assertflow.checks.warehouses.files import Database
from assertflow.checks.warehouses.files.cells import EMPTY_ROW, Cells, lowered
from assertflow.checks.warehouses.files.samples import sample_rows
from assertflow.checks.warehouses.files.sql_text import name
from assertflow.checks.warehouses.files.used_columns import MISFIT, UsedColumns, reference

FLAGS_FOR_A_COLUMN = 4  # cost about as much to store as its values
SMALL_BYTES = 2**26


class Table:
    def __init__(self, db: Database, file: File, cells: Cells) -> None:
        self._db, self._file, self._cells, self._used = db, file, cells, UsedColumns(db, file, cells)
        self._is_null = {path: f"{reference(path)} IS NULL" for path in self._used.valued}  # in the stored table

    def loaded(self, flagger: Flagger | None) -> Loaded:
        db, file, cells, used = self._db, self._file, self._cells, self._used
        # Each query of a Parquet file goes through all its columns' metadata, which is most of the work if it is small.
        is_wide = len(used.kinds) > SAMPLE_COLUMNS and sum(part.stat().st_size for part in file.parts()) < SMALL_BYTES
        stored = file.format != "parquet" or bool(used.columns or file.null_values or (is_wide and not file.whole))
        numbered = stored and not file.whole and not file.reads("rowid")
        native = {column: kind for column, kind in file.types if column.lower() not in used.text_labels}
        flagger = flagger if numbered and not native else None  # only then can a sample's values be had from the file
        with ThreadPoolExecutor(1) as pool:
            lines = pool.submit(cells.count_lines)
            table = self._stored(flagger) if stored else db.stage(exp.Var(this=cells.rows), stored=False)
        used.require_date_format_to_fit()
        if cells.any_case and used.has_points_in_groups:  # the next attempt knows which records hold numbers
            raise QueryFailed("1.125 may be a number of JSON's own.")
        count = db.count(table) if stored else 0
        if cells.any_case and used.valued:
            self._require_keys_in_one_case(table)
        found = cells.explain_lines() if lines.result() > count else []
        notes = tuple(f"{file.path}: {note}" for note in (*cells.notes, *found))
        # A column with no value at all takes whichever type a check compares it with.
        empty = [path[0] for path, column in used.columns.items() if column.empty and len(path) == 1]
        if native or empty:
            changed = [*db.exact_casts(table, native), *(sql.alias(exp.Null(), column) for column in empty)]
            view = sql.select(table, exp.Star(replace=changed), *[sql.column("rowid")] * numbered)
            table = db.stage(view, stored=False)
        samples = partial(sample_rows, db, file, cells, count) if numbered else None
        return Loaded(table, used.doubts, notes, file.spellings, cells.delimiter, tuple(cells.written), samples)

    def _stored(self, flagger: Flagger | None) -> exp.Table:
        db, used = self._db, self._used
        rows = exp.Var(this=f"SELECT {', '.join(map(name, used.kinds)) or 1} FROM ({self._cells.rows})")
        if all(column.is_clear for column in used.columns.values()):
            try:  # one pass is enough, unless a later row differs from the first ones
                typed = used.typed(rows)
                return (flagger and self._flagged(typed, flagger)) or db.stage(typed, stored=True)
            except QueryFailed as error:
                if MISFIT not in error.detail:
                    raise
        texts = db.stage(rows, stored=True)
        used.settle(texts.name)
        table = db.stage(used.typed(texts), stored=True)
        db.execute(f"DROP TABLE {texts.name}")
        return table

    def _flagged(self, typed: Expr, flagger: Flagger) -> exp.Table | None:
        """None if flags would cost more to store than the values, or cannot be worked out row by row."""
        db, used, uses = self._db, self._used, dict(self._file.uses)
        empty = db.stage(sql.select(used.typed(used.head), limit=0), stored=True)
        flags = flagger(empty, used.doubts)
        spent = [name(column) for column in used.kinds if column.lower() not in flags.still_needed]
        if not 0 < len(flags.columns) <= FLAGS_FOR_A_COLUMN * len(spent):
            return None
        # DuckDB would leave out a column that only a setting names, and with it the proof that each value fits.
        counted = (path for path in used.valued if self._cells.any_case or lowered(path) not in uses)
        nulls = {path: f"{sql.HIDDEN}null_{index}" for index, path in enumerate(counted) if name(path[0]) in spent}
        kept = "".join(f"{self._is_null[path]} AS {column}, " for path, column in nulls.items())
        left = exp.Var(this=f"{kept}* EXCLUDE ({', '.join(spent)})")
        trial, query = (sql.select(rows, left, *flags.columns, label=ROW) for rows in (empty, typed))
        try:
            if not db.goes_row_by_row(trial):
                return None
            table = db.stage(query, stored=True)
        except QueryFailed as error:
            if MISFIT in error.detail or EMPTY_ROW in error.detail:
                raise
            return None
        self._is_null |= nulls
        return table

    def _require_keys_in_one_case(self, table: exp.Table) -> None:
        """A record that has Amount for amount reads as NULL, which only a test for NULL would notice."""
        used = self._used
        texts = used.texts | {path: column.text for path, column in used.columns.items() if column.reading}

        def count(tests: dict[Field, str], rows: str) -> dict[Field, int]:
            [counts] = self._db.execute(
                f"SELECT {', '.join(f'count_if({test})' for test in tests.values())} FROM {rows}"
            )
            return {path: found for path, found in zip(tests, counts, strict=True) if found}

        nulls = count(self._is_null, table.name)
        if nulls and nulls != count({path: f"{texts[path]} IS NULL" for path in nulls}, self._cells.any_case):
            raise QueryFailed("Two of its keys differ only in case.")  # the next attempt names them
