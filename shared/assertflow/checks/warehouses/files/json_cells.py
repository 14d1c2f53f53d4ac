"""The cells of JSON files. Each value is taken as text, but for those in lists, so DuckDB guesses at no date."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from assertflow.checks.rules.locations import Field, File, Use, suffix_of
from assertflow.checks.sql.spellings import RECORD, hidden
from assertflow.checks.warehouses.base import QueryFailed
from assertflow.checks.warehouses.files import Database
from assertflow.checks.warehouses.files.cells import Cells, lowered
from assertflow.checks.warehouses.files.decoding import as_utf8
from assertflow.checks.warehouses.files.json_shapes import (
    HEAD_RECORDS,
    MAX_KEYS,
    QUICK,
    UNROUNDED,
    USUAL,
    as_text,
    key_name,
    shape_of,
    type_of,
    values_in,
)
from assertflow.checks.warehouses.files.lines import Lines
from assertflow.checks.warehouses.files.sql_text import literal, name, paths, same_digits

MAX_RARE_KEYS = 100  # that the objects of one column have between them, if none has a tenth of them
_LOSSY = (
    "strlen(t) > 15 AND regexp_matches(t, '^-?[0-9]') AND CASE WHEN regexp_full_match(t, '-?[0-9]+') "
    f"THEN TRY_CAST(t AS BIGINT) IS NULL ELSE NOT ({same_digits('TRY_CAST(t AS DOUBLE)', 't')}) END"
)
_TOKENS = r"""regexp_extract_all(json, '"(?:[^"\\]|\\.)*"|-?\d[-+.\deE]*|[^-"\d]+|-')"""
_LONG_NUMBERS = r"regexp_extract_all(json, '[:,\[]\s*(-?\d[.\d]{15,}[-+\deE]*)', 1)"
_LONG_INTEGER = r"'[:,\[]-?\d{16,}[,\]}]'"
_HAS_LOSSY = rf"regexp_matches(json, '[.\d]{{16}}') AND len(list_filter({_LONG_NUMBERS}, lambda t: {_LOSSY})) > 0"
_QUOTED = f"""array_to_string(list_transform({_TOKENS}, lambda t: if({_LOSSY}, '"' || t || '"', t)), '')"""


def attempts(db: Database, file: File) -> Iterator[Cells]:
    """First with the keys of the first records, if those include all that is used. Then with every record's."""
    parts = [as_utf8(file, part, db.scratch_file()) for part in file.parts()]
    layout = "newline_delimited" if all(map(_starts_with_a_whole_record, parts)) else "auto"  # which is slow to start
    records = exact = f"read_json_objects({paths(parts)}, format = '{layout}', hive_partitioning = false)"
    one_line = (
        f", replace(replace(json, chr(10), ' '), chr(13), '') AS {RECORD}" if file.whole and file.spellings else ""
    )
    if file.whole and db.execute(f"SELECT 1 FROM {records} WHERE {_HAS_LOSSY} LIMIT 1"):
        # DuckDB would round a number that no double or BIGINT holds. In quotes it keeps its digits.
        parts, layout = [db.scratch_file()], "unstructured"
        quoted = f"SELECT CASE WHEN {_HAS_LOSSY} THEN {_QUOTED} ELSE CAST(json AS TEXT) END FROM {records}"
        db.execute(f"COPY ({quoted}) TO {literal(str(parts[0]))} (FORMAT csv, HEADER false, QUOTE '')")
        exact = f"read_json_objects({paths(parts)}, format = '{layout}', hive_partitioning = false)"
    lines = Lines(parts if layout == "newline_delimited" else ())

    def has_record(where: str) -> bool:
        return bool(db.execute(f"SELECT 1 FROM {exact} WHERE {where} LIMIT 1"))

    def column_type(key: str, shape: Any) -> str:
        """A list that has fractions is one of doubles, which would round a long integer."""
        usual = type_of(shape, (key,), file, USUAL)
        if not file.whole or usual == (unrounded := type_of(shape, (key,), file, UNROUNDED)):
            return usual
        return unrounded if has_record(f"regexp_matches({_written(key)}, {_LONG_INTEGER})") else usual

    def kinds_at(path: Field) -> set[str]:
        return {kind for (kind,) in db.execute(f"SELECT DISTINCT json_type(json, {_pointer(*path)}) FROM {exact}")}

    def as_read(shape: Any, path: Field) -> Any:
        """With the needed keys alone. An object whose keys are data is text, or each would take room in every row."""
        if not isinstance(shape, dict):
            return shape
        if path and len(shape) > MAX_RARE_KEYS and not file.names_a_key_of(*path):
            is_full = f"10 * len(json_keys(json, {_pointer(*path)})) > {len(shape)}"
            if len(shape) > MAX_KEYS or not (file.null_values or has_record(is_full)):
                return "VARCHAR"
        keys = [key for key in shape if file.reads(*path, key)] or [*shape][: None if path else 1]
        return {key: as_read(shape[key], (*path, key)) for key in keys}

    def cells(shape: dict[str, Any], *, every: bool) -> Cells:
        _refuse_a_table_by_columns(db, file, records, shape)
        read = as_read(shape, ())
        kinds = {
            key: column_type(key, inner) if every else type_of(inner, (key,), file, QUICK)
            for key, inner in read.items()
        }
        columns = ", ".join(f"{key_name(key)}: {literal(kind)}" for key, kind in kinds.items())
        values = (
            "*" if every else ", ".join(f"{as_text(name(key), inner)} AS {name(key)}" for key, inner in read.items())
        )
        rows, any_case = (
            f"(SELECT {values} FROM read_json({paths(parts)}, columns = {{{columns}}}, records = true, "
            f"case_insensitive_keys = {folded}, format = '{layout}', hive_partitioning = false))"
            for folded in (False, True)
        )
        query = f"SELECT r.*{one_line} FROM {rows} r" + f" POSITIONAL JOIN {records}" * bool(one_line)
        # As one type, each object would have the keys of all the others.
        is_as_written = one_line and not file.null_values
        if nested := [key for key, inner in read.items() if is_as_written and not isinstance(inner, str)]:
            texts = ", ".join(f"{_written(key)} AS {name(hidden(key))}" for key in nested)
            query = f"FROM ({query}) POSITIONAL JOIN (SELECT {texts} FROM {exact})"
        mixed = {
            lowered(path): kinds_at(path) for path, kind in values_in(read) if kind == "JSON" and file.reads(*path)
        }
        return Cells(
            rows=query,
            first_rows="" if one_line else query,  # that join would read all of the file
            originals=f"FROM {exact}",
            written={key: _written(key) for key in shape},
            any_case="" if every else any_case,
            lines=lines,
            with_fractions={field for field, found in mixed.items() if "DOUBLE" in found},
            with_nested={field for field, found in mixed.items() if found & {"ARRAY", "OBJECT"}},
            bare={lowered(path) for path, kind in values_in(shape) if kind not in ("VARCHAR", "JSON", "NULL")},
        )

    if not file.whole:
        shape = shape_of(db, lines.only(db, records, range(HEAD_RECORDS)) or records, every=False)
        known = {lowered(path) for path, kind in values_in(shape) if kind not in ("JSON", "NULL")}
        if known.issuperset([*dict(file.uses), *((column.lower(),) for column in file.set_columns)]):
            yield cells(shape, every=False)
    yield cells(shape_of(db, exact, every=True), every=True)


def _refuse_a_table_by_columns(db: Database, file: File, records: str, shape: dict[str, Any]) -> None:
    """As one row, it would pass `not_null` and `unique` whatever it holds."""
    is_tested = any(len(field) == 1 and use & (Use.PRESENCE | Use.MATCH) for field, use in file.uses)
    # Each column is a list, or an object whose keys name the rows.
    rows = {tuple(inner) if isinstance(inner, dict) else ("0",) * isinstance(inner, list) for inner in shape.values()}
    are_columns = len(rows) == 1 and any(keys and (len(shape) > 1 or keys[0].isdigit()) for keys in rows)
    if (
        is_tested
        and are_columns
        and suffix_of(file.path) == ".json"
        and len(db.execute(f"SELECT 1 FROM {records} LIMIT 2")) == 1
    ):
        problem = "It is one record that holds only objects or lists, as a table that is saved by columns is."
        raise QueryFailed(
            f"{problem} Save one object for each row: in pandas, with orient='records'. Or name it .jsonl."
        )


def _starts_with_a_whole_record(part: Path) -> bool:
    with part.open("rb") as handle, suppress(ValueError, RecursionError):
        return isinstance(json.loads(handle.readline(2**16)), dict)
    return False


def _written(key: str) -> str:
    return f"(json ->> {_pointer(key)})"


def _pointer(*keys: str) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))
