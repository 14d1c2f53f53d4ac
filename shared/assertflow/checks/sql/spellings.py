"""A typed column of a text file keeps its cells as they were written, in a hidden column beside it.

Checks of spelling, samples and text sinks use those, so 1.5 is never measured, shown or written as 1.50.
"""

from collections.abc import Iterable, Mapping
from itertools import permutations

from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from assertflow.checks import sql
from assertflow.checks.rules import Predicate, Query, Rule
from assertflow.checks.rules.locations import Use
from assertflow.checks.sql import Columns, Expr
from assertflow.checks.sql.uses import use_of

ANY_FORMAT = "any"  # for a column that has a type only for the sake of its checks
KEY = "key"  # for a match with text, where a cast would not understand it
RECORD = f"{sql.HIDDEN}record"  # a JSON record as it was written
ROW_NUMBER = f"{sql.HIDDEN}row"


def hidden(column: str, format: str = "csv") -> str:
    """The column that holds a cell's text, for a sink of that format."""
    return f"{sql.HIDDEN}{format}_{column}"


class Spellings(Struct, frozen=True):
    columns: Columns = {}  # all of the stream's, if any may have a spelling

    def hidden_columns(self) -> list[Expr]:
        return [sql.column(name) for name in self.columns if sql.is_hidden(name)]

    def restored(self, format: str) -> list[Expr]:
        """For SELECT * REPLACE, in a sink of that format."""
        texts = {
            name: hidden(name, each)
            for name in self.columns
            for each in (ANY_FORMAT, format)
            if hidden(name, each) in self.columns
        }
        return [sql.alias(sql.column(text), name) for name, text in texts.items()]

    def applied(self, rules: Iterable[Rule]) -> list[Rule]:
        unseen, texts = self.hidden_columns(), {name.lower() for name in self.columns}

        def as_written(tree: Expr) -> Expr:
            tree = tree.copy()
            for column in [] if tree.find(exp.Select) else [*tree.find_all(exp.Column)]:
                if not column.table and hidden(column.name).lower() in texts and use_of(column) is Use.TEXT:
                    column.set("this", sql.name(hidden(column.name)))
            return tree

        def changed(rule: Rule) -> Rule:
            test = rule.test
            if isinstance(test, Query):  # its SELECT * must not see them
                plain = sql.select(sql.ref(sql.THIS), exp.Star(except_=unseen))
                test = Query(sql.resolve(test.failing, lambda node: plain if node == sql.THIS else sql.ref(node)))
            elif isinstance(test, Predicate):
                test = replace(test, holds=as_written(test.holds))
            return replace(rule, test=test, where=rule.where and as_written(rule.where))

        return [*map(changed, rules)] if unseen else [*rules]


def keys_as_written(on: Expr, own: Columns, other: Columns) -> Expr | None:
    """A join in which each typed key that faces text is its own text. None if there is no such key."""
    written = on.copy()
    for pair in written.find_all(exp.EQ):
        for (key, columns), (facing, its_columns) in permutations([(pair.this, own), (pair.expression, other)]):
            kind = sql.type_of(facing.name, its_columns)
            if kind and kind.is_type(*exp.DataType.TEXT_TYPES) and sql.type_of(hidden(key.name, KEY), columns):
                key.set("this", sql.name(hidden(key.name, KEY)))
    return None if written == on else written


def as_written(row: Mapping[str, str | None]) -> dict[str, str | None]:
    return {name: row.get(hidden(name), value) for name, value in row.items() if not sql.is_hidden(name)}
