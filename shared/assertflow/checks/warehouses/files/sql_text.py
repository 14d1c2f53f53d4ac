"""Pieces of DuckDB's SQL."""

import glob
from collections.abc import Callable, Iterable
from pathlib import Path

from sqlglot import exp


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def paths(parts: Iterable[Path]) -> str:
    return f"[{', '.join(literal(glob.escape(str(part.absolute()))) for part in parts)}]"


def packed(value: str, kind: exp.DataType, member: Callable[[str, exp.DataType], str]) -> str:
    """An object of that type, with a new value for each key."""
    members = (f"{name(each.name)} := {member(each.name, each.args['kind'])}" for each in kind.expressions)
    return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(members)}) END"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def same_digits(double: str, text: str) -> str:
    """Whether a double is the number that it was read from."""
    shortest = f"CAST({double} AS TEXT)"
    digits = (f"trim(regexp_replace({each}, '[-+.]|[eE].*', '', 'g'), '0')" for each in (shortest, text))
    return f"{shortest} = {text} OR {' = '.join(digits)}"
