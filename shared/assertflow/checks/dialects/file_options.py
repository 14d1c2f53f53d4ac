"""How to read a file, as YAML says it."""

import codecs
from typing import Any

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.errors import SqlglotError

from assertflow.checks.dialects.problems import Mistake
from assertflow.checks.dialects.yaml_tree import Value
from assertflow.checks.rules.locations import File

_ANY = ("csv", "json", "parquet", "xlsx")
_FORMATS_OF = {
    "delimiter": ("csv",),
    "quote": ("csv",),
    "encoding": ("csv", "json"),
    "date_format": _ANY,
    "decimal": ("csv", "json", "parquet"),
    "null_values": _ANY,
    "header_row": ("csv", "xlsx"),
    "sheet": ("xlsx",),
}
CSV_KEYS = tuple(_FORMATS_OF)
FILE_KEYS = ("types", *CSV_KEYS)


def with_options(file: File, options: dict[str, Value], types: Value | None) -> File:
    given: dict[str, Any] = {}
    for key, value in options.items():
        if file.format not in _FORMATS_OF.get(key, _ANY):
            raise Mistake(f"{key} does not apply to {file.path.name}, which is {file.format}. Remove it.", value.line)
        if key == "null_values":
            given[key] = tuple(item.text("Each of null_values", empty=True) for item in value.items())
        elif key in ("date_format", "decimal") and isinstance(value.content, dict):
            given[f"{key}s"] = tuple((column, _setting(key, item)) for column, item in value.content.items())
        elif key in CSV_KEYS:
            given[key] = _setting(key, value)
    if given.get("quote", '"') == given.get("delimiter"):
        raise Mistake("delimiter and quote must differ.", options["delimiter"].line)
    declared = tuple((name, _type(value)) for name, value in types.mapping("The column types").items()) if types else ()
    texts = {name.lower() for name, kind in declared if kind.is_type(*exp.DataType.TEXT_TYPES)}
    for key in ("date_format", "decimal"):
        if both := next((column for column, _ in given.get(f"{key}s", ()) if column.lower() in texts), None):
            raise Mistake(f"{both} is declared text, so its {key} would do nothing. Remove one.", options[key].line)
    return replace(file, **given, types=declared)


def _setting(key: str, value: Value) -> str | int:
    text = value.text(key, empty=key == "quote" and value.quoted)
    if (key, text) == ("delimiter", r"\t"):  # YAML makes a tab of it in double quotes only
        return "\t"
    if key in ("delimiter", "quote") and (len(text) > 1 or text in ("\r", "\n")):
        raise Mistake(f'{key} must be one character, such as ";" or "\\t".', value.line)
    if key == "decimal" and text not in (".", ","):
        raise Mistake("decimal must be '.' or ','.", value.line)
    if key == "date_format" and "%" not in text:
        raise Mistake("date_format is spelled as for strptime, such as '%d/%m/%Y'.", value.line)
    if key == "header_row" and not (text.isascii() and text.isdigit() and int(text) > 0):
        raise Mistake("header_row is the number of the row that names the columns, from 1.", value.line)
    if key == "encoding":
        try:
            "a".encode(text)
        except (LookupError, ValueError):
            raise Mistake(
                f"Unknown encoding {text}. Use one that Python knows, such as windows-1252.", value.line
            ) from None
        return codecs.lookup(text).name
    return int(text) if key == "header_row" else text


def _type(value: Value) -> exp.DataType:
    text = value.text("A type")
    try:
        # DuckDB's bare DECIMAL keeps three places, and its FLOAT seven digits: either would round.
        wide = {"decimal": "decimal(38, 9)", "numeric": "decimal(38, 9)", "float": "double"}
        return exp.DataType.build(wide.get(text.lower(), text), dialect="duckdb")
    except SqlglotError:
        choices = "text, bigint, double, decimal(12,2), boolean, date or timestamp"
        raise Mistake(f"Unknown type {text}. Use {choices}.", value.line) from None
