"""The cells of CSV files and Excel sheets. No row is skipped for being malformed: that is an error which names it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from assertflow.checks.rules.locations import File
from assertflow.checks.warehouses.base import SAMPLE_COLUMNS, Doubt, QueryFailed
from assertflow.checks.warehouses.files import Database, csv_layout
from assertflow.checks.warehouses.files.cells import EMPTY_ROW, MAX_ROW_BYTES, Cells
from assertflow.checks.warehouses.files.csv_copies import tidied, with_plain_top
from assertflow.checks.warehouses.files.csv_layout import Layout
from assertflow.checks.warehouses.files.decoding import as_utf8, reading
from assertflow.checks.warehouses.files.lines import Lines
from assertflow.checks.warehouses.files.sql_text import literal, name, paths


def attempts(db: Database, file: File) -> Iterator[Cells]:
    """First as if the file were clean, which needs only the used columns. Then with a look at every cell."""
    notes, sheets = list[str](), None
    if file.format == "xlsx":
        from assertflow.checks.warehouses.files.excel import Sheets

        sheets = Sheets(file)
        file, notes = replace(file, delimiter=","), sheets.notes
    copies, layouts = {}, {}
    for part in file.parts():
        with reading(file, part):
            text = sheets.as_csv(part, db.scratch_file()) if sheets else part
            if (copy := as_utf8(file, text, db.scratch_file())).stat().st_size:
                found = layouts[part] = csv_layout.find(file, text)
                copies[part] = copy if found.skippable else with_plain_top(copy, found, db.scratch_file())
    layout, parts = csv_layout.shared(layouts), [*copies.values()]
    trimmed = "spaces around cells are dropped, as the header has one after each separator."
    notes += filter(None, [layout.note, trimmed * layout.padded])
    texts = {column: f"trim({name(column)})" if layout.padded else name(column) for column in layout.names}
    written = {column: f"nullif({text}, '')" for column, text in texts.items()}
    read = [column for column in layout.names if file.reads(column)] or layout.names[:1]
    select = ", ".join(f"{texts[column]} AS {name(column)}" for column in read)
    # In a file of one column, an empty row is the only way to write NULL.
    any_filled, used_filled = (
        _any_filled(each) if len(written) > 1 else "true" for each in (written, [*written][:1] + read)
    )

    def cells(where: str = "true", clause: str = "") -> Cells:
        rows = f"(FROM {_reader(parts, layout)} {clause})"
        shown = layout.names if clause else layout.names[: max(SAMPLE_COLUMNS, layout.names.index(read[-1]) + 1)]
        first = f"(FROM {_quick_reader(parts, layout, shown)} {clause})"
        lines = Lines(parts, layout.rows_above + 1, layout.quote)
        return Cells(
            rows=f"SELECT {select} FROM {rows} WHERE {where}",
            first_rows=f"SELECT {select} FROM {first}",
            originals=f"FROM {rows}",
            first_originals=f"FROM {first}",
            written=written,
            null_values=("",),
            with_fractions=sheets.with_fractions(layout.names) if sheets else (),
            with_strings=sheets.with_strings(layout.names, layout.rows_above) if sheets else (),
            lines=lines,
            delimiter=layout.delimiter,
            notes=notes,
            count_lines=partial(_lines_if_quoted, lines, layout),
            explain_lines=partial(_swallowed_rows, db, file, parts, layout),
        )

    # DuckDB takes neither mixed line ends nor a line of only spaces, and misses a quote after several spaces.
    # Python's reader does better, or says what else is wrong.
    counting, counts = f"SELECT count(*), count(*) FILTER ({any_filled}) FROM ", None
    if not (layout.padded and layout.quote and Lines(parts).holds(f"  {layout.quote}")):
        yield cells(f"CASE WHEN {used_filled} THEN true ELSE error('{EMPTY_ROW}') END")
        with suppress(QueryFailed):
            counts = db.execute(counting + _reader(parts, layout))
    if counts is None:
        for part, copy in copies.items():
            with reading(replace(file, encoding=""), part):
                copies[part] = tidied(copy, layout, db.scratch_file())
        parts, layout = [*copies.values()], replace(layout, quote='"')
    rows = _reader(parts, layout)
    [(total, kept)] = counts or db.execute(counting + rows)
    if file.text and kept < total:  # a data flow accounts for every row, so only those that trail the data are not rows
        numbered = f"SELECT row_number() OVER () n, {any_filled} filled FROM {rows}"
        [(kept,)] = db.execute(f"SELECT coalesce(max(n), 0) FROM ({numbered}) WHERE filled")
    if empty := total - kept:
        notes.append(f"skipped {empty:,} row{'s' * (empty != 1)} with every cell empty.")
    yield cells(clause=(f"LIMIT {kept}" if file.text else f"WHERE {any_filled}") * bool(empty))


def _reader(parts: list[Path], layout: Layout, more: str = "") -> str:
    columns, quote = ", ".join(f"{name(column)}: 'TEXT'" for column in layout.names), literal(layout.quote)
    # DuckDB lets a row have one cell too many if that is NULL, so no cell is. But a blank line is a row only as NULL.
    more += "" if layout.trailing or len(layout.names) == 1 else ", nullstr = chr(0)"
    return (
        f"read_csv({paths(parts)}, columns = {{{columns}}}, auto_detect = false, header = true, "
        f"hive_partitioning = false, skip = {layout.rows_above}, delim = {literal(layout.delimiter)}, "
        f"quote = {quote}, escape = {quote}, max_line_size = {MAX_ROW_BYTES}{more})"
    )


def _quick_reader(parts: list[Path], layout: Layout, names: list[str]) -> str:
    """For a few rows. DuckDB fills a buffer for each core, and makes room for every column, before it gives one."""
    options = f", parallel = false, buffer_size = {MAX_ROW_BYTES + 2**16}, strict_mode = {names == layout.names}"
    return _reader(parts, replace(layout, names=names), options)


def _any_filled(columns: Iterable[str]) -> str:
    """Stops at the first, and trims only a cell that may need it."""
    tests = (f"WHEN {cell} >= '!' THEN true WHEN trim({cell}) <> '' THEN true" for cell in map(name, columns))
    return f"CASE {' '.join(tests)} ELSE false END"


def _lines_if_quoted(lines: Lines, layout: Layout) -> int:
    """0 where no quote can be a stray one: among quoted text, it is an error."""
    may_stray = len(layout.names) > 1 and layout.quote and not layout.quoted
    return lines.count() if may_stray and lines.holds(layout.quote) else 0


def _swallowed_rows(db: Database, file: File, parts: list[Path], layout: Layout) -> list[str]:
    """For a file with more lines than rows. Two stray quotes make one cell of all the rows between them."""
    split = f"len(split(cell, {literal(layout.delimiter)}))"
    whole_rows = f"CASE WHEN contains(cell, chr(10)) THEN {split} >= {len(layout.names)} END"
    tests = (f"WHEN {whole_rows.replace('cell', name(column))} THEN {literal(column)}" for column in layout.names)
    rows, lines = (_reader(parts, each) for each in (layout, replace(layout, quote="")))
    found = db.execute(f"FROM (SELECT CASE {' '.join(tests)} END c FROM {rows}) WHERE c IS NOT NULL LIMIT 1")
    # Most programs write tabs without quoting. With other separators, quotes mean what they say.
    if found and layout.delimiter == "\t" and file.quote is None and _is_readable(db, lines):
        problem = f"A quoted cell of {found[0][0]} holds lines that are whole rows too, so it can be read two ways."
        raise Doubt(f"{problem} Set `quote: ''` if its quotes are part of the text, or else `quote: '\"'`.")
    advice = "If its quote is part of the text, those rows were not checked: set `quote: ''`."
    return [f"a quoted cell of {column} seems to hold whole rows. {advice}" for (column,) in found]


def _is_readable(db: Database, rows: str) -> bool:
    with suppress(QueryFailed):
        return bool(db.execute(f"SELECT count(*) FROM {rows}"))
    return False
