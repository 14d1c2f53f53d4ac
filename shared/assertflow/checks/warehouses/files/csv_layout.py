"""Finds a CSV file's separator and header. DuckDB's own guess may skip rows of data to make a file look regular."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from assertflow.checks.rules.locations import File, suffix_of
from assertflow.checks.warehouses.base import QueryFailed
from assertflow.checks.warehouses.files.cells import MAX_ROW_BYTES
from assertflow.checks.warehouses.files.decoding import open_text

HEAD_CHARS = 2**20
HEAD_ROWS = 100
_LINE_BREAK = re.compile(r" ?[\r\n]+ ?")
_LINE_END = re.compile(r"\r\n?|\n")
_EMPTY = "It is empty: a header row is needed."
_VALUE = re.compile(r"-?\d[\d.,/: -]*")
_SEPARATOR_HINT = re.compile(r"sep=(.)[\r\n]")  # Excel's


class Layout(Struct, frozen=True):
    delimiter: str
    quote: str
    rows_above: int  # before the header
    top_lines: int  # that those rows and the header take
    names: list[str]
    note: str  # why the header may be the wrong row
    padded: bool  # a space follows each separator
    skippable: bool  # DuckDB can tell where the header ends
    has_quotes: bool  # one of the first cells starts with a quote
    trailing: bool  # a separator ends each row but the header
    quoted: bool  # the header is, so the file's writer quotes any text


def find(file: File, part: Path) -> Layout:
    with open_text(file, part) as handle:
        lines = handle.readlines(HEAD_CHARS)[: 10 * HEAD_ROWS]
    if any(len(line) > MAX_ROW_BYTES for line in lines):
        raise too_long(next(number for number, line in enumerate(lines, 1) if len(line) > MAX_ROW_BYTES))
    if "\0" in "".join(lines[:1]):  # UTF-16 without its mark
        raise UnicodeError
    if not any(line.strip(' \t\r\n,;|"') for line in lines):
        raise QueryFailed(_EMPTY)
    hint, suffix = _SEPARATOR_HINT.match(lines[0]), suffix_of(part)
    tabbed = suffix == ".tsv" and any("\t" in line for line in lines)
    delimiters = file.delimiter or (hint[1] if hint else "\t" if tabbed else ",;\t|" if suffix == ".csv" else "\t,;|")
    if file.decimal == "," and not (file.delimiter or hint):  # last, so that it does not split a single column
        delimiters = delimiters.replace(",", "") + "," * ("," in delimiters)
    wanted = {field[0] for field, _ in file.uses if field} | {column.lower() for column, _ in file.types}

    def split(delimiter: str) -> tuple[tuple[int, ...], str, str, list[list[str]], int]:
        quote = _quote(lines, delimiter) if file.quote is None else file.quote
        rows = [*islice(reader(lines, delimiter, quote), HEAD_ROWS)]
        above = file.header_row - 1 if file.header_row else _header_index(rows, wanted, bool(hint))
        header = rows[above] if above < len(rows) else []
        alike = sum(len(row) == len(header) for row in rows)
        rank = (
            (_named(header, wanted), alike, delimiter == "\t", len(header))
            if len(header) > 1
            else (_named(header, wanted),)
        )
        return rank, delimiter, quote, rows, above

    _, delimiter, quote, rows, above = max(map(split, delimiters), key=lambda found: found[0])
    if above >= len(rows):
        raise QueryFailed(f"It has no row {above + 1} among its first {HEAD_ROWS}.")
    header, note = rows[above], ""
    titled = any(map(filled, rows[bool(hint) : above]))
    if titled and not (file.header_row or _named(header, wanted)) and _may_be_data(rows, above):
        raise QueryFailed(f"Its header may be row {above + 1} or one above it. Set `header_row`.")
    if not file.header_row and (titled or 2 * filled(header) < len(header) or not _reads_as_names(header)):
        note = f"row {above + 1} is taken as the header. If it is not, add one, or set `header_row`."
    if not file.header_row and (other := _earlier_header(rows, above) or _later_header(rows, above, wanted)):
        first, second = sorted((above + 1, other))
        raise QueryFailed(f"Its header may be row {first} or row {second}. Set `header_row`.")
    padded = len(header) > 1 and not file.text and all(cell.startswith(" ") for cell in header[1:])
    if padded:  # a quote may follow the space
        rows = [*islice(reader(lines, delimiter, quote, padded=True), HEAD_ROWS)]
        header = next(iter(rows[above:]), header)
    top = rows[: above + 1]
    top_lines = len(top) + sum(len(_LINE_END.findall(cell)) for row in top for cell in row)
    skippable = top_lines == len(top) and _is_skippable(lines, top, delimiter)
    quoted = lines[above].startswith(delimiter.join(quote + cell + quote for cell in header))
    trailing = {tuple(row[len(header) :]) for row in rows[above + 1 :] if any(map(str.strip, row))} == {("",)}
    has_quotes = any(delimiter + '"' in delimiter + line for line in lines)
    return Layout(
        delimiter, quote, above, top_lines, _names(header), note, padded, skippable, has_quotes, trailing, quoted
    )


def shared(layouts: Mapping[Path, Layout]) -> Layout:
    """One that reads each part as its own would."""
    if not layouts:
        raise QueryFailed(_EMPTY)
    (first, layout), every = next(iter(layouts.items())), layouts.values()
    quote = min(each.quote for each in every)
    for part, other in layouts.items():
        if any(getattr(other, field) != getattr(layout, field) for field in ("names", "delimiter", "padded")):
            raise QueryFailed(f"The header of {part} differs from that of {first}.")
        if other.rows_above != layout.rows_above:
            raise QueryFailed(f"The header of {part} is on another row than that of {first}.")
        if other.has_quotes and other.quote != quote:
            raise QueryFailed(f"{part} puts cells in quotes, but another part has a lone quote. Set `quote`.")
    quoted, trailing = all(each.quoted for each in every), any(each.trailing for each in every)
    return replace(layout, quote=quote, quoted=quoted, trailing=trailing)


def reader(
    lines: Iterable[str], delimiter: str, quote: str, *, padded: bool = False, strict: bool = False
) -> Iterator[list[str]]:
    csv.field_size_limit(2**30)
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote or None, quoting=quoting, skipinitialspace=padded, strict=strict
    )


def filled(row: list[str]) -> int:
    return len([*filter(str.strip, row)])


def too_long(row: int) -> QueryFailed:
    return QueryFailed(f"Row {row} is longer than the limit of {MAX_ROW_BYTES // 10**6} MB.")


def _quote(lines: list[str], delimiter: str) -> str:
    """Most programs write tabs without quoting. Then each line is a row, and a cell may start with a lone quote."""
    rows = [line.rstrip("\r\n").split("\t") for line in lines if line.strip()] if delimiter == "\t" else []
    lone = any(cell.startswith('"') and not re.fullmatch('"([^"]|"")*" *', cell) for row in rows for cell in row)
    return "" if lone and len({*map(len, rows)}) == 1 and len(rows[0]) > 1 else '"'


def _header_index(rows: list[list[str]], wanted: set[str], hinted: bool) -> int:
    """A title fills few cells or has a blank row under it. So may a header, which wins if nothing parts them."""
    counts = [0 if hinted and not index else filled(row) for index, row in enumerate(rows)]
    fullest, tops = max(counts), [index for index, count in enumerate(counts) if count] or [0]

    def set_apart(index: int) -> bool:
        return counts[index] < fullest and 0 in counts[index : counts.index(fullest)]

    def is_title(index: int) -> bool:
        return set_apart(index) and not counts[index + 1]

    last = next(index for index in tops if not set_apart(index) and counts[index] >= min(fullest, 2 + (fullest > 4)))
    tops = tops[: tops.index(last) + 1]
    best = max(tops, key=lambda index: (_named(rows[index], wanted), not is_title(index)))
    if _named(rows[best], wanted):
        return best
    # A title may be wider than the table. But several rows of that width may be a table of their own.
    if (row := _later_header(rows, best, wanted)) and not counts[row - 2] and counts[: row - 1].count(fullest) == 1:
        return row - 1
    narrow = _reads_as_names(rows[last]) and all(len(rows[index]) < len(rows[last]) for index in tops[:-1])
    return last if narrow else next(index for index in tops if not set_apart(index))


def _earlier_header(rows: list[list[str]], above: int) -> int:
    """The number of a row that shares names with the header and has rows of its own under it, or 0."""
    names = {cell.strip().lower() for cell in rows[above]} - {""}
    return next((row for row in range(1, above) if _named(rows[row - 1], names) > 1 and filled(rows[row])), 0)


def _later_header(rows: list[list[str]], above: int, wanted: set[str]) -> int:
    """The number of a row that names as many of the checked columns and may start a table, or 0."""
    named = max(_named(rows[above], wanted), 1)
    for index, row in enumerate(rows):
        if index > above and _reads_as_names(row) and row != rows[above] and _named(row, wanted) >= named:
            counts = [*map(filled, rows[above:index])]
            is_unlike = filled(row) not in counts or len(row) != len(rows[above])
            is_apart = not counts[-1] and (is_unlike or not any(counts[1:]))
            if is_apart or filled(row) > max(counts):
                return index + 1
    return 0


def _may_be_data(rows: list[list[str]], index: int) -> bool:
    """A row of names is a header if a blank row parts it from the title, or if values come under it."""
    is_like_the_rest = filled(rows[index - 1]) > 0 and all(map(_reads_as_names, rows[index + 1 :]))
    return is_like_the_rest or not _reads_as_names(rows[index])


def _named(row: list[str], wanted: set[str]) -> int:
    return len(wanted.intersection(_as_name(cell).lower() for cell in row))


def _as_name(cell: str) -> str:
    return _LINE_BREAK.sub(" ", cell.strip()) if "\n" in cell or "\r" in cell else cell.strip()


def _reads_as_names(row: list[str]) -> bool:
    return not any(_VALUE.fullmatch(cell.strip()) for cell in row)


def _is_skippable(lines: list[str], top: list[list[str]], delimiter: str) -> bool:
    """DuckDB skips by the first line break that it meets, even in quotes, and misses a quote that follows a BOM.

    Either can make it skip rows of data too, and without an error.
    """
    row_ends = {line[len(line.rstrip("\r\n")) :] for line in lines[: len(top)]}
    needs_quotes = any(mark in cell for cell in top[0][:1] for mark in (delimiter, '"'))
    return not (len(row_ends) > 1 or needs_quotes)


def _names(header: list[str]) -> list[str]:
    names = [_as_name(cell) or f"column{index}" for index, cell in enumerate(header, 1)]
    counts = Counter(name.lower() for name in names)
    if repeated := next((name for name in names if counts[name.lower()] > 1), None):
        raise QueryFailed("Its header repeats a name.", f"Its header has {repeated} twice. Rename one.")
    return names
