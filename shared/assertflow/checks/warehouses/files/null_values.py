"""SQL that gives NULL in place of a file's `null_values`, in a value of any type."""

import re
from collections.abc import Sequence

from sqlglot import exp

from assertflow.checks import sql
from assertflow.checks.sql import Type
from assertflow.checks.warehouses.files.sql_text import literal, name, packed

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
_ITEM = f"{sql.HIDDEN}item"  # DuckDB would take any other name for a column that has it


def without(nulls: Sequence[str], value: str, kind: exp.DataType) -> str:
    if not nulls:
        return value
    if kind.is_type(Type.STRUCT):
        return packed(value, kind, lambda key, inner: without(nulls, f"{value}.{name(key)}", inner))
    if kind.is_type(Type.ARRAY):
        return f"list_transform({value}, lambda {_ITEM}: {without(nulls, _ITEM, kind.expressions[0])})"
    if kind.is_type(*exp.DataType.NESTED_TYPES):
        return value
    text = value if kind.is_type(Type.TEXT) else f"({value} ->> '$')" if kind.is_type(Type.JSON) else f"{value}::TEXT"
    kept = unless_number(nulls, value, value) if kind.is_type(*exp.DataType.NUMERIC_TYPES) else value
    # Not with IN: DuckDB makes a join of a long list, and a join puts the rows out of order.
    return f"CASE WHEN {' AND '.join(f'{text} <> {literal(null)}' for null in nulls)} THEN {kept} END"


def unless_number(nulls: Sequence[str], number: str, value: str) -> str:
    """Among numbers, -999 stands for -999.0 too."""
    tests = [f"{number} = {null}" for null in nulls if _WHOLE.fullmatch(null)]
    return f"CASE WHEN {' OR '.join(tests)} THEN NULL ELSE {value} END" if tests else value
