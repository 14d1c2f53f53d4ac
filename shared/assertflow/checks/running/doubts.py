"""Tells each file what the project does with its columns, and refuses to order those that could only be read as text.

As text, 100 is less than 25 and 25/01/2020 is after 2026-01-01, so bad rows would pass.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace
from sqlglot import exp

from assertflow.checks import sql
from assertflow.checks.rules import OTHER, Exists
from assertflow.checks.rules.graph import Checks, Model, Node, Source, inputs
from assertflow.checks.rules.locations import Field, File, Use
from assertflow.checks.sql import Columns, Expr
from assertflow.checks.sql.comparing import MOMENTS, family
from assertflow.checks.sql.uses import EVERY_COLUMN, Uses, renames, uses_in, with_old_names
from assertflow.checks.warehouses.base import Doubt, Doubts, Warehouse

_LOCAL_DATE = re.compile(r"\s*\d{1,3}([-/. ])\d\d?\1\d{1,4}([T ].*)?", re.ASCII)


def sources_with_uses(nodes: Sequence[Node], *, whole: bool) -> dict[str, File]:
    """`nodes` are in running order. With `whole`, every column is read, used or not."""
    files = {node.name: node.location for node in nodes if isinstance(node, Source) and isinstance(node.location, File)}
    wanted = defaultdict[str, dict[Field, Use]](dict)

    def add(name: str, uses: Uses) -> None:
        wanted[name] |= {field: use | wanted[name].get(field, 0) for field, use in uses.items()}

    for node in reversed(nodes) if files else ():
        later = {field: use for field, use in wanted[node.name].items() if field}
        if isinstance(node, Checks):
            add(node.input, wanted[node.name] | ({EVERY_COLUMN: Use.COPY} if node.interval else {}))
            for rule in node.rules:
                trees = [*rule.expressions(), *rule.sample_of]
                if isinstance(rule.test, Exists):
                    keys = [*rule.test.on.find_all(exp.Column)]
                    add(rule.test.other.name, uses_in(key for key in keys if key.table == OTHER))
                    trees[:2] = (key for key in keys if key.table != OTHER)
                for name in {node.input, *(name for tree in trees for name in sql.refs(tree))}:
                    add(name, uses_in(trees))
        elif isinstance(node, Model):
            # Only a check says what a column is: a query that merely hands one on must not change it.
            own = uses_in([node.query])
            own = {
                field: (Use.COMPUTE if use >= Use.COMPUTE else Use.COPY) | use & Use.TRY_DATE
                for field, use in own.items()
            }
            downstream = {field: use for field, use in with_old_names(node.query, later).items() if use >= Use.COMPUTE}
            for name in sql.refs(node.query):
                add(name, own)
                add(name, downstream)
        else:
            for name in inputs(node):
                add(name, later | {EVERY_COLUMN: Use.COPY})
    for name in files if whole else ():
        add(name, {EVERY_COLUMN: Use.COPY})
    return {
        name: file if file.text else replace(file, uses=tuple(wanted[name].items())) for name, file in files.items()
    }


def about(trees: Iterable[Expr], doubts: Doubts, least: Use = Use.ORDER) -> Doubt | None:
    """The doubt about a column that the trees order or, unless it holds words, use in at least that way."""
    uses = uses_in(trees) if doubts else {}
    used = ((doubts[field], use) for field, use in uses.items() if field in doubts)
    named = (doubt for doubt, use in used if use & doubt.stops or (use >= least and not doubt.is_words))
    unnamed = (doubt for doubt in doubts.values() if Use.ORDER in uses.get(EVERY_COLUMN, Use.COPY))
    return next(named, None) or next((doubt for doubt in unnamed if not doubt.is_words), None)


def local_dates(trees: Iterable[Expr]) -> list[exp.Literal]:
    """Constants such as 15/03/26, which DuckDB would take for a day of the year 15."""
    found = (each for tree in trees for each in tree.find_all(exp.Literal))
    return [each for each in found if each.is_string and _LOCAL_DATE.fullmatch(each.name)]


def about_dates(trees: Iterable[Expr], columns: Callable[[], Columns]) -> Doubt | None:
    for constant in local_dates(trees):
        parent = constant.parent
        sides = [*parent.iter_expressions()] if isinstance(parent, exp.Predicate) else []
        kinds = [each.to for each in (parent, *sides) if isinstance(each, exp.Cast)]
        beside = (found for side in sides if isinstance(found := _origin(side), exp.Column))
        kinds += filter(None, (sql.type_of(column.name, columns()) for column in beside))
        if any(family(kind) in MOMENTS for kind in kinds):
            return Doubt(f"{constant.name} is compared with a date. Write it as YYYY-MM-DD.")
    return None


def about_spelling(trees: Iterable[Expr], columns: Callable[[], Columns]) -> Doubt | None:
    """As text, a list starts with a bracket and is never empty."""
    for cast in (each for tree in trees for each in tree.find_all(exp.Cast) if sql.is_built_in(each)):
        if (kind := sql.type_of(cast.this.name, columns())) and kind.is_type(*exp.DataType.NESTED_TYPES):
            return Doubt("A check of text cannot test a list or an object. Test what is in it, with `forall`.")
    return None


def _origin(value: Expr) -> Expr:
    """What gives it its type."""
    return (
        _origin(value.this)
        if isinstance(value, (exp.Paren, exp.Min, exp.Max, exp.Coalesce, exp.Add, exp.Sub))
        else value
    )


def after(query: Expr, doubts: Doubts, warehouse: Warehouse, rows: Expr) -> Doubts:
    """The doubts about the columns that are still text in a query's rows."""
    if not doubts:
        return {}
    found = dict(doubts)
    for old, new in reversed(renames(query)):
        found |= {new + field[len(old) :]: doubt for field, doubt in found.items() if field[: len(old)] == old}
    text = {name.lower() for name, kind in warehouse.columns(rows).items() if kind.is_type(*exp.DataType.TEXT_TYPES)}
    return {field: doubt for field, doubt in found.items() if len(field) > 1 or text.intersection(field)}
