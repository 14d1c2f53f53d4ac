"""The columns of a file that the project uses, and the type that each one's use calls for."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from sqlglot import exp

from assertflow.checks import sql
from assertflow.checks.dialects.problems import suggest
from assertflow.checks.rules.locations import Field, File, Use
from assertflow.checks.sql import Expr, Type, spellings
from assertflow.checks.warehouses.base import Doubt, QueryFailed
from assertflow.checks.warehouses.files import Database, null_values
from assertflow.checks.warehouses.files.cells import Cells, lowered
from assertflow.checks.warehouses.files.readings import (
    DATE,
    JSON_NUMBERS,
    NUMBER,
    PROOFS,
    Reading,
    as_declared,
    formatted,
    is_all_digits,
    readings,
)
from assertflow.checks.warehouses.files.samples import rows_at
from assertflow.checks.warehouses.files.sql_text import matches, members_of, name, packed
from assertflow.checks.warehouses.files.text_columns import TextColumn

HEAD_ROWS = 200
MISFIT = "A value does not fit the type of its column."
_LIKE_A_DATE = re.compile(r"\d[-/. ]\w+[-/., ]+\d|^\d{6,8}$")


class UsedColumns:
    def __init__(self, db: Database, file: File, cells: Cells) -> None:
        self._db, self._file, self._cells, self._uses = db, file, cells, dict(file.uses)
        self._declared = {column.lower(): kind for column, kind in file.types}
        self._marks = {column.lower(): mark for column, mark in file.decimals}
        self._formats = {column.lower(): format for column, format in file.date_formats}
        self._nulls = (*cells.null_values, *file.null_values)
        self.doubts: dict[Field, Doubt] = {}
        self._is_proven = cache(self._find_proof)
        self.head: Expr = exp.Var(this=cells.rows)
        if cells.first_rows:  # stored, since each query of a text file reads megabytes
            first = cells.lines.only(db, cells.first_rows, range(HEAD_ROWS)) or cells.first_rows
            self.head = db.stage(exp.Var(this=f"{first} LIMIT {HEAD_ROWS}"), stored=True)
        kinds = db.columns(self.head)
        self.kinds = {column: kind for column, kind in kinds.items() if file.reads(column)}
        self.texts = dict(found for column, kind in self.kinds.items() for found in self._texts_in(kind, (column,)))
        self.valued = [path for path in self.texts if self._uses.get(lowered(path)) is not Use.PRESENCE]
        self.text_labels = {".".join(path).lower() for path in self.texts}
        known = self.text_labels | {column.lower() for column in cells.written}
        for column in file.set_columns:
            if column.lower() not in known:
                missing = f"It has no column {column}."
                raise QueryFailed(missing, f"{missing} {suggest(column, cells.written)}")
        holders = {lowered(path): path for path in self.texts}
        for field in self._uses:
            if path := next((holders[field[:n]] for n in range(1, len(field)) if field[:n] in holders), None):
                self.doubts[field] = Doubt(f"{'.'.join(path)} is not an object in every record, so it has no keys.")
        for path in (holders[field] for field in cells.with_nested if ".".join(field) not in self._declared):
            problem = f"{'.'.join(path)} is a list or an object in only some records."
            doubt = self.doubts[lowered(path)] = Doubt(f"{problem} To test its JSON as text, declare it so in `types`.")
            doubt.stops = ~(Use.COPY | Use.PRESENCE | Use.MATCH)
        ways = {path: found for path in self.texts if (found := self._readings(path))}
        texts = [exp.Var(this=self.texts[path]) for path in ways]
        head = db.fetch(sql.select(self.head, *texts, limit=HEAD_ROWS)) if ways else []
        in_parts = len(file.parts()) > 1
        self.columns = {
            path: TextColumn(".".join(path), self.texts[path], *found, [row[index] for row in head], in_parts=in_parts)
            for index, (path, found) in enumerate(ways.items())
        }

    @property
    def has_points_in_groups(self) -> bool:
        return any(each.reading and each.reading.groups_by_points for each in self.columns.values())

    def settle(self, table: str) -> None:
        """By every value, in a table of the cells as text."""
        for path, column in self.columns.items():
            column.settle(self._db, table, self._cells.delimiter, self._is_proven)
            if column.doubt and column.label.lower() in {*self._declared, *self._formats, *self._marks}:
                raise column.doubt
            if column.doubt:
                self.doubts.setdefault(lowered(path), column.doubt)

    def typed(self, rows: Expr) -> Expr:
        """A query that fails at the first value that does not fit its column's reading."""
        values, casts, kept, nulls = dict(self.texts), ["*"], [], self._nulls
        for index, (path, column) in enumerate(self.columns.items()):
            if way := column.reading:
                # Empty text fits no reading, so it need not be made NULL first.
                text = column.text if self._file.null_values or column.trimmed or way.declared else reference(path)
                value, rewritten = f"{sql.HIDDEN}{index}", f"{sql.HIDDEN}rewritten_{index}"
                casts.append(f"{way.value(text)} AS {value}")
                if way.rewrites:
                    casts.append(f"{way.rewritten(text)} AS {rewritten}")
                numbers = nulls if way.what == NUMBER else ()
                result, cell = (null_values.unless_number(numbers, value, each) for each in (value, column.cell))
                fitting = " ".join(f"WHEN {proof} THEN {result}" for proof in way.proofs(text, value, rewritten))
                checked = f"CASE {fitting} WHEN {column.text} IS NOT NULL THEN error('{MISFIT}') END"
                # Wide, so that products do not overflow; but DuckDB parses narrow decimals many times faster.
                widened = way.type.startswith("DECIMAL(18") and not way.declared
                values[path] = f"CAST({checked} AS {way.type.replace('18', '28', 1)})" if widened else checked
                if self._file.spellings and len(path) == 1:
                    formats = self._formats_that_need_text(path, column, way)
                    kept += [f"{cell} AS {name(spellings.hidden(path[0], each))}" for each in formats]
        columns = [f"{_rebuilt((each,), kind, values, nulls)} AS {name(each)}" for each, kind in self.kinds.items()]
        with_casts = sql.select(rows, exp.Var(this=", ".join(casts)))
        return sql.select(with_casts, exp.Var(this=", ".join(columns + kept) or "1"))

    def require_date_format_to_fit(self) -> None:
        if not self._file.date_format:
            return
        wanted = formatted(self._file.date_format)
        dated = [column for column in self.columns.values() if column.reading == wanted]
        if self._file.whole and is_all_digits(self._file.date_format) and any(c.use < Use.COMPUTE for c in dated):
            alike = [column.label for column in self.columns.values() if column.looks_like(wanted)]
            if len(alike) > 1:  # a sink could get an ID as a date
                problem = f"{' and '.join(alike)} look like `date_format`, which a number may fit by chance."
                raise Doubt(f"{problem} Set it by column, as in {{{alike[-1]}: '{self._file.date_format}'}}.")
        if dated or not (head := rows_at(self._db, self._cells.originals, self._cells.written, range(20))):
            return
        if not self._has_cell(lambda cell: wanted.fits(cell, wanted.value(cell))):
            problem = f"No value in it fits `date_format: '{self._file.date_format}'`"
            cells = (item for row in head.values() for item in row.items())
            dates = (f": {column} holds {cell[:100]!r}" for column, cell in cells if cell and _LIKE_A_DATE.search(cell))
            raise Doubt(f"{problem}.", f"{problem}{next(dates, '')}.")

    def _formats_that_need_text(self, path: Field, column: TextColumn, way: Reading) -> Iterator[str]:
        if column.use & Use.MATCH and way.is_local:
            yield spellings.KEY
        if self._file.whole or column.use & Use.TEXT:
            yield "csv"
            is_plain = way.needs is Use.COPY and not (column.trimmed or lowered(path) in self._cells.with_strings)
            if not (is_plain or (column.use >= Use.ORDER and not way.cuts)):  # else a check says what it is
                yield spellings.ANY_FORMAT
            if way.type == "TIMESTAMPTZ" and not (way.formats or way.declared):
                yield "json"  # or its offset would be lost

    def _texts_in(self, kind: exp.DataType, path: Field, *, listed: bool = False) -> Iterator[tuple[Field, str]]:
        """Each column of text, and each text in an object, with its SQL."""
        if kind.is_type(Type.STRUCT):
            self._refuse_to_order(path, "is an object. Order one of its keys, after a dot.")
            for key, inner in members_of(kind):
                yield from self._texts_in(inner, (*path, key), listed=listed)
        elif kind.is_type(Type.ARRAY):
            yield from self._texts_in(kind.expressions[0], path, listed=True)
        elif listed and kind.is_type(Type.TEXT, Type.JSON):
            self._refuse_to_order(path, "is text in a list. Say what it is with TRY_CAST.")
        elif kind.is_type(Type.TEXT) and not sql.is_hidden(path[0]):
            yield path, null_values.without(self._nulls, reference(path), kind)

    def _refuse_to_order(self, path: Field, why: str) -> None:
        doubt = self.doubts[lowered(path)] = Doubt(f"{'.'.join(path)} {why}")
        doubt.is_words = True

    def _readings(self, path: Field) -> tuple[Use, list[Reading]] | None:
        """How it is used and the ways to read it, unless it is to stay text."""
        file, bare, field, label = self._file, self._cells.bare, lowered(path), ".".join(path).lower()
        mark = self._marks.get(label, file.decimal)
        use = self._uses.get(field, Use.COPY)
        known = [formatted(self._formats[label])] if label in self._formats else readings(mark, file.date_format)
        if bare and field in bare:
            known = [*(known if label in self._formats else readings(".", file.date_format)), *JSON_NUMBERS]
        if field in self._cells.with_fractions:  # the number 1.125 is not 1,125
            known = [each for each in known if not each.groups_by_points]
        as_set = Use.ORDER | use & Use.TEXT
        if kind := self._declared.get(label):
            return None if kind.is_type(*exp.DataType.TEXT_TYPES) else (as_set, as_declared(kind, known, mark))
        if label in self._formats or label in self._marks:
            return as_set, [each for each in known if label in self._formats or each.what == NUMBER]
        use |= self._uses.get((), 0) | Use.MATCH * (Use.PRESENCE in use)  # a blank among numbers is NULL
        if bare is not None and field not in bare and use < Use.ORDER:
            # The format says that it is text. But JSON has no other way to write a date.
            dates = [each for each in known if each.what.startswith(DATE)] if len(path) == 1 else []
            known = dates if file.format == "json" else dates[: bool(file.date_format)]
        known = known if use >= Use.COPY else []
        return (Use(use), known) if (known or use & Use.TRY_DATE) and not (file.text and bare is None) else None

    def _has_cell(self, test: Callable[[str], str]) -> bool:
        """In any column that has no format of its own and is not declared text."""
        texts = (label for label, kind in self._declared.items() if kind.is_type(*exp.DataType.TEXT_TYPES))
        apart = {*self._formats, *self._marks, *texts}
        cells = (f"trim({cell})" for column, cell in self._cells.written.items() if column.lower() not in apart)
        where = " OR ".join(f"({test(cell)})" for cell in cells) or "false"
        return bool(self._db.execute(f"SELECT 1 FROM ({self._cells.originals}) WHERE {where} LIMIT 1"))

    def _find_proof(self, choice: str) -> bool:
        return self._has_cell(lambda cell: matches(cell, PROOFS[choice]))


def reference(path: Field) -> str:
    return ".".join(map(name, path))


def _rebuilt(path: Field, kind: exp.DataType, values: dict[Field, str], nulls: Sequence[str]) -> str:
    """A column or an object's member, with these values in place of its texts."""
    if kind.is_type(Type.STRUCT):
        return packed(
            reference(path), {key: _rebuilt((*path, key), inner, values, nulls) for key, inner in members_of(kind)}
        )
    return values.get(path) or null_values.without(() if sql.is_hidden(path[0]) else nulls, reference(path), kind)
