"""Keys, conditions, columns and tables, read back from what Dataform's own compiler writes."""

import json
from importlib import import_module

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assertflow.dataform import columns, sql
from assertflow.dataform.api import Compilation, CompiledAction
from assertflow.dataform.mapping import to_definitions
from tests.dataform_compiler import compile_project
from tests.googlesql import GoogleSQL
from tests.standins.dataform import assertion, row_conditions_sql, table, unique_key_sql

SCHEMA = """id INT64, total FLOAT64, cap FLOAT64, code STRING, `order` INT64, date DATE, month INT64, day INT64,
    zone STRING, format STRING, ts TIMESTAMP, address STRUCT<zip STRING>, items ARRAY<STRUCT<qty INT64>>"""
CONDITIONS = {
    "total >= 1e3 AND total < Cap + 0x1F + .5": "total Cap",
    "LENGTH(code) = 2 OR code IN ('paid late', \"it's\", r'\\d', '''a ' id''', 'a\\'id')": "code",
    "address.zip != '' AND ts > CURRENT_TIMESTAMP - INTERVAL 1 DAY": "address ts",
    "EXTRACT(DAYOFWEEK FROM ts AT TIME ZONE 'Europe/Rome') < 7": "ts",
    "EXTRACT(WEEK(MONDAY) FROM ts AT TIME ZONE zone) = month": "ts zone month",
    "DATE_TRUNC(date, MONTH) <= DATE_SUB(DATE '2026-01-01', INTERVAL day DAY)": "date day",
    "DATE_DIFF(LAST_DAY(date, WEEK(SUNDAY)), DATE(ts, zone), day) >= 0": "date ts zone",
    "TIMESTAMP_TRUNC(ts, ISOWEEK, zone) > TIMESTAMP '2020-01-01' + INTERVAL '1:2' HOUR TO MINUTE": "ts zone",
    "CAST(date AS STRING FORMAT format) = SAFE_CAST(id AS STRING)": "date format id",
    "SAFE.PARSE_DATE('%F', code) IS NOT NULL AND NORMALIZE(zone, NFKC) = NET.HOST(code)": "code zone",
    "id NOT IN (SELECT c.id FROM `acme.shop.customers` c WHERE vip UNION ALL SELECT 1)": "id",
    "EXISTS(SELECT 1 FROM shop.customers AS c WHERE c.id = orders.month)": "month",
    "(SELECT COUNT(*) FROM UNNEST(items) AS item WHERE item.qty < 0 OR qty > 9) = 0": "items",
    "items[SAFE_OFFSET(0)].qty BETWEEN `order` AND orders.id": "items order id",
    "CASE WHEN id IS DISTINCT FROM day THEN TRUE END IS NOT UNKNOWN": "id day",
    "id IN UNNEST(ARRAY<INT64>[1, month]) AND STRUCT(day AS n).n > 0": "id month day",
    "id > 0 /* total */ -- cap's\n AND code != ')UNION ALL'": "id code",
}
KEYS = [
    ["id"],
    ["date", "`order`"],
    ["LOWER(code)"],
    ["UPPER(code)"],
    ["DATE_TRUNC(date, MONTH)", "IF(id > 0, ',', zone)"],
]
PROJECT = f"""
declare({{schema: "shop", name: "customers", columns: {{id: "", vip: "", day: "", c: "", note: ""}}}});
publish("orders", {{schema: "shop", assertions: {json.dumps({"uniqueKeys": KEYS, "rowConditions": [*CONDITIONS], "nonNull": ["date", "month"]})}}}).query("SELECT 1");
assert("by_name", "SELECT c.ID, 'note' FROM `acme.shop.customers` c WHERE vip AND CURRENT_DATE - INTERVAL 1 DAY > NULL");
assert("both", ctx => `SELECT 1 FROM ${{ctx.ref("orders")}} JOIN shop.customers USING (id)`);
"""  # noqa: E501


def checks_of(actions):
    definitions = to_definitions(Compilation("c"), msgspec.convert(actions, list[CompiledAction]))
    return {check.name.rpartition("assertions")[2].lstrip("._"): check for check in definitions.checks.values()}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "workflow_settings.yaml").write_text(
        "{defaultProject: acme, defaultLocation: US, defaultDataset: shop, defaultAssertionDataset: assertions}"
    )
    (folder / "definitions").mkdir()
    (folder / "definitions" / "all.js").write_text(PROJECT)
    return checks_of(
        import_module("examples.ecommerce-demo.simulation.compilations").to_actions(compile_project(folder))
    )


def test_conditions_come_back_as_they_were_written(compiled):
    check = compiled["rowConditions"]
    assert check.conditions == (*CONDITIONS, "date IS NOT NULL", "month IS NOT NULL")
    assert " ".join(check.columns) == "total Cap code address ts zone month date day format id items order"


def test_keys_come_back_as_they_were_written(compiled):
    checks = [compiled[f"uniqueKey_{place}"] for place in range(len(KEYS))]
    assert [list(check.unique_key) for check in checks] == KEYS
    assert [" ".join(check.columns) for check in checks] == ["id", "date order", "code", "code", "date id zone"]
    assert len({check.identity for check in checks} - {""}) == len(KEYS)


def test_the_stand_in_writes_what_the_compiler_does(compiled):
    rows = compiled["rowConditions"]
    assert row_conditions_sql("acme.shop.orders", *rows.conditions) == str(rows.sql)
    assert unique_key_sql("acme.shop.orders", *KEYS[1]) == str(compiled["uniqueKey_1"].sql)


def test_a_table_named_without_ref_is_the_checks_own_but_not_in_its_description(compiled):
    by_name, both = compiled["by_name"], compiled["both"]
    assert [*map(str, by_name.tables)] == [*map(str, by_name.undeclared)] == ["shop.customers"]
    assert (by_name.description, by_name.depends_on) == ("Manual assertion", ())
    assert by_name.columns == ("id", "vip")
    assert ([*map(str, both.tables)], both.undeclared) == (["shop.customers", "shop.orders"], by_name.tables)
    assert both.description == "Manual assertion on shop.orders"


@pytest.fixture(scope="module")
def database():
    database = GoogleSQL(project="acme")
    database.create("shop.orders", SCHEMA)
    database.create("shop.customers", "id INT64, vip BOOL")
    return database


@pytest.mark.parametrize(("condition", "expected"), CONDITIONS.items())
def test_a_conditions_columns_are_those_that_googlesql_reads(database, condition, expected):
    assert " ".join(columns.columns_of([condition], "orders")) == expected
    read = database.analyze(f"SELECT 1 FROM shop.orders WHERE NOT ({condition})")
    assert read["acme.shop.orders"] == set(expected.lower().split())


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ("select 1 from `acme-analytics`.shop.`orders`", ["acme-analytics.shop.orders"]),
        (
            "SELECT 1 FROM acme-analytics.shop.orders, shop.items i",
            ["acme-analytics.shop.items", "acme-analytics.shop.orders"],
        ),
        (
            "SELECT 1 FROM -- it's\n (shop.orders JOIN other.shop.items USING (id))",
            ["acme-analytics.shop.orders", "other.shop.items"],
        ),
        ("SELECT 1 FROM raw.events", ["other.raw.events"]),
        ("SELECT 'FROM shop.orders' /* FROM shop.items */ FROM orders # JOIN shop.items", []),
        ("SELECT id, shop.orders FROM places AS shop", []),
        ("SELECT 1 FROM elsewhere.shop.orders, shop.orders_old, shop.items(1)", []),
    ],
)
def test_only_a_known_table_that_the_query_reads_counts(query, tables):
    known = map(table, ["shop.orders", "shop.items", "other.shop.items", "other.raw.events"])
    assert [each.key for each in checks_of([*known, assertion("assertions.a", sql=query)])["a"].tables] == tables


def test_a_keys_identity_is_its_parts_however_they_are_ordered_or_spelt():
    def identity(place, *key):
        made = assertion(f"assertions.t_uniqueKey_{place}", parent="s.t", sql=unique_key_sql("s.t", *key))
        return checks_of([table("s.t"), made])[f"t_uniqueKey_{place}"].key

    assert identity(0, "a", "TRIM(b, 'x')") == identity(1, "trim( `B`,'x' )", "A") != identity(0, "a", "TRIM(b, 'X')")


NASTY = st.lists(
    st.sampled_from([*"'\"`\\()[],\n .<ab1#@é", "UNION ALL", "WHERE NOT (", "SELECT", "--", "/*", "'''"])
).map("".join)


@given(st.lists(NASTY, min_size=1, max_size=4))
def test_any_conditions_come_back_whole(conditions):
    assert columns.row_conditions(row_conditions_sql("p.s.t", *conditions)) == tuple(conditions)


@given(NASTY | st.text())
def test_no_text_gives_a_name_that_it_does_not_hold(text):
    assert all(name in text for name in columns.columns_of([text], "t"))
    assert all(part in text for part in columns.unique_key(f"GROUP BY {text}"))
    assert all(name[-1] in text for name in sql.table_names(text))
    assert columns.row_conditions(text) == ()


NAMES = st.sampled_from(["date", "month", "day", "zone", "format", "time", "string", "offset", "unknown", "r", "b"])
FORMS = [
    "({}) + ({})",
    "DATE_DIFF({}, {}, DAY)",
    "DATE_ADD({}, INTERVAL ({}) MONTH)",
    "EXTRACT(DATE FROM {} AT TIME ZONE {})",
    "CAST({} AS STRING FORMAT {})",
    "IF({} IS UNKNOWN, r'day', {})",
    "CASE {} WHEN DATE '2026-01-01' THEN {} END",
    "({})[OFFSET({})].time",
    "({} IN (SELECT zone FROM s.other WHERE b) OR {})",
]


def joined(form, left, right):
    return form.format(left[0], right[0]), [*left[1], *right[1]]


@given(
    st.recursive(
        NAMES.map(lambda name: (name, [name])), lambda each: st.builds(joined, st.sampled_from(FORMS), each, each)
    )
)
def test_an_expression_gives_the_columns_that_it_was_built_from(built):
    expression, names = built
    assert columns.columns_of([expression], "t") == tuple(dict.fromkeys(names))
