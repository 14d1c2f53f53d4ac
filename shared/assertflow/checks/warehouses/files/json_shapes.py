"""The keys that JSON records have, and the types to read them as.

A shape is as DuckDB's json_structure gives it: a dict of shapes, a list of one, or a type's name.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from assertflow.checks.rules.locations import Field, File, Use
from assertflow.checks.warehouses.base import QueryFailed
from assertflow.checks.warehouses.files import Database
from assertflow.checks.warehouses.files.cells import lowered
from assertflow.checks.warehouses.files.sql_text import name, packed

HEAD_RECORDS = 1000
MAX_KEYS = 1000  # that the objects of one column have between them


class Types(NamedTuple):
    """What to read in place of the types that DuckDB finds."""

    in_lists: Mapping[str, str]  # others stay as they are
    outside_lists: Mapping[str, str]  # others are text


USUAL = Types({"UBIGINT": "BIGINT", "HUGEINT": "BIGINT", "NULL": "VARCHAR"}, {})
UNROUNDED = Types({**USUAL.in_lists, "DOUBLE": "JSON"}, {})
# DuckDB hands over a number quicker as JSON than as text.
QUICK = Types(USUAL.in_lists, dict.fromkeys(("UBIGINT", "BIGINT", "DOUBLE"), "JSON"))


def shape_of(db: Database, records: str, *, every: bool) -> dict[str, Any]:
    """The first records set the order of the keys. One of each structure stands for the rest."""
    examples = f"SELECT any_value(json) FROM {records} GROUP BY json_structure(json)"
    first = f"(SELECT json FROM {records} LIMIT {HEAD_RECORDS})"
    [(found,)] = db.execute(f"SELECT json_group_structure(json) FROM ({first}{f' UNION ALL ({examples})' * every})")
    shape = json.loads(found or "null", object_pairs_hook=_with_distinct_keys)
    if not isinstance(shape, dict):
        raise QueryFailed("Not every record in it is an object with keys." if found else "It is empty.")
    return shape


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for key, _ in pairs:
        if seen.setdefault(key.lower(), key) != key:
            problem = "differ only in case, which the names of columns ignore. Rename one."
            raise QueryFailed(f"Two of its keys {problem}", f"Its keys {seen[key.lower()]} and {key} {problem}")
    return dict(pairs)


def values_in(shape: Any, field: Field = ()) -> Iterator[tuple[Field, str]]:
    if isinstance(shape, dict):
        for key, inner in shape.items():
            yield from values_in(inner, (*field, key))
    elif isinstance(shape, str):
        yield field, shape


def _is_checked(file: File, path: Field) -> bool:
    """Only plain YAML has spellings, which its sinks then get."""
    tested = (used for used, use in file.uses if used and use & ~(Use.COPY | Use.PRESENCE))
    return file.spellings and any(lowered(path)[: len(used)] == used for used in tested)


def type_of(shape: Any, field: Field, file: File, types: Types, *, listed: bool = False) -> str:
    if isinstance(shape, list):
        return type_of(shape[0], field, file, types, listed=True) + "[]"
    if not isinstance(shape, dict):
        if not listed:
            return types.outside_lists.get(shape, "VARCHAR")
        # Of several kinds. As JSON, a string would keep its quotes.
        return "VARCHAR" if shape == "JSON" and _is_checked(file, field) else types.in_lists.get(shape, str(shape))
    if len(shape) > MAX_KEYS and listed and not file.names_a_key_of(*field):
        return "JSON"
    members = (
        f"{key_name(key)} {type_of(inner, (*field, key), file, types, listed=listed)}" for key, inner in shape.items()
    )
    return f"STRUCT({', '.join(members)})"


def as_text(value: str, shape: Any) -> str:
    """For a value that was read with QUICK. A later record may have a string in place of a number."""
    if isinstance(shape, dict):
        return packed(value, {key: as_text(f"{value}.{name(key)}", inner) for key, inner in shape.items()})
    is_number = isinstance(shape, str) and shape in QUICK.outside_lists
    return f"CASE WHEN {value}::TEXT < '#' THEN {value} ->> '$' ELSE {value}::TEXT END" if is_number else value


def key_name(key: str) -> str:
    if not key:
        raise QueryFailed("One of its keys is empty, and a column needs a name.")
    return name(key)
