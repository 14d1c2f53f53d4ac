"""A file's rows before any text in them is given a type."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from assertflow.checks.rules.locations import Field, File
from assertflow.checks.warehouses.files.lines import Lines

MAX_ROW_BYTES = 2_000_000  # DuckDB's limit for CSV
EMPTY_ROW = "A row may be empty."  # an error that ends the quick way to read a file


class Cells(Struct, frozen=True, kw_only=True):
    rows: str  # a query, with a column for each that is to be read
    originals: str  # a query for the same rows, without the checks that `rows` may hold
    first_rows: str = ""  # of a text file: `rows`, in a form that is quick to start
    first_originals: str = ""  # the same for `originals`, if there is such a form
    written: Mapping[str, str]  # each of the file's columns: its text in `originals`
    null_values: tuple[str, ...] = ()  # the texts in `rows` that the format itself means as NULL
    bare: Collection[Field] | None = None  # those not marked as strings by the format. None: all, as in CSV
    with_fractions: Collection[Field] = ()  # in which the format holds some fractions as numbers, with a point
    with_strings: Collection[Field] = ()  # of a sheet: in which some cells are text, which a sink must keep
    with_nested: Collection[Field] = ()  # of JSON: read as text, since only some records hold a list or an object
    any_case: str = ""  # `rows` with each key in any letter case, if the file may have keys that were not looked at
    lines: Lines = Lines()  # those behind these queries, if rows are lines as a rule
    delimiter: str = ""
    notes: Sequence[str] = ()
    count_lines: Callable[[], int] = int  # if rows can be lost without an error. Then there are more lines than rows
    explain_lines: Callable[[], list[str]] = list  # notes for that case


def lowered(path: Field) -> Field:
    return tuple(map(str.lower, path))


def partition_folder(file: File, parts: Iterable[Path]) -> str:
    """The name of a folder such as day=2026-01-31 that holds a part, if there is one."""
    folders = (part.parent for part in parts if part.parent not in file.path.parents)
    return next((folder.name for folder in folders if "=" in folder.name), "")
