"""Every type of check on every type of column: GoogleSQL must count as DuckDB does, in `test` and in `to-dataform`."""

import json
from contextlib import closing
from functools import cache
from itertools import permutations

import duckdb
import pytest

from assertflow.checks.dialects.check_list import PLAIN_TYPES
from tests.checks.bigquery_server import DATABASE, bigquery_server
from tests.checks.support import cli, exported_queries, query, report, write
from tests.googlesql import Refused, Sql

DAY, NEXT, NOON = "2026-01-01", "2026-01-02", "2026-01-01 12:00:00.5"
# Each column's type on DuckDB and on BigQuery, and its values. The first is repeated, and NULLs fill up the rest.
COLUMNS = {
    "whole": ("BIGINT", "INT64", ["1", "0", "7", "-12", "12345"]),
    "real": ("DOUBLE", "FLOAT64", ["1", "0", "-0.0", "2.5", "12345", "1e15"]),
    "exact": ("DECIMAL(10, 2)", "NUMERIC", ["1", "0.5", "2.5", "7", "-12.25", "100"]),
    "wide": ("DECIMAL(38, 12)", "BIGNUMERIC", ["1", "0", "2.5", "0.000000000001"]),
    "word": ("TEXT", "STRING", ["1", "007", "2.50", "", "TRUE", DAY, "12:00:00", "a@b.co"]),
    "flag": ("BOOLEAN", "BOOL", ["true", "false"]),
    "day": ("DATE", "DATE", [DAY, NEXT, "2026-01-04"]),
    "naive": ("TIMESTAMP", "DATETIME", [DAY, NOON, NEXT]),
    "zoned": ("TIMESTAMPTZ", "TIMESTAMP", [f"{DAY} 00:00:00+00", f"{NOON}+00", f"{DAY} 23:00:00-01"]),
    "clock": ("TIME", "TIME", ["12:00:00", "00:00:00.25"]),
    "raw": ("BLOB", "BYTES", ["1", "ab"]),
}
NESTED = {
    "list": ("BIGINT[]", "ARRAY<INT64>", ["[1]", "[1, 2]"], ["[1]", "[1, 2]"]),
    "record": ("STRUCT(a BIGINT)", "STRUCT<a INT64>", ["{a: 1}", "{a: 2}"], ["STRUCT(1)", "STRUCT(2)"]),
    "document": ("JSON", "JSON", ["'{}'", "'[1]'"], ["JSON '{}'", "JSON '[1]'"]),
}
HEIGHT = 10
NUMBERS, MOMENTS = ["whole", "real", "exact", "wide"], ["day", "naive", "zoned"]


def on_any_column(c):
    yield from ({kind: c} for kind in ("not_null", "at_least_one", "unique", "unique_values"))
    yield {"not_null_proportion": {"column": c, "threshold": 0.55}}
    yield {"unique_combination_of_columns": [c, "half"]}
    yield {"chi_square": {"column_a": c, "column_b": "half", "critical_value": 1.1}}
    yield {"mutually_exclusive_ranges": {"lower_bound_column": "id", "upper_bound_column": "until", "partition_by": c}}


def on_a_plain_column(c):
    yield from ({kind: c} for kind in ("not_constant", "not_empty_string", "valid_uuid", "valid_email", "valid_url"))
    yield {"unique_values": [c, "half"]}
    yield {"accepted_values": {"column": c, "values": [1, 2.5, "true", DAY]}}
    yield {"references": {"column": c, "table": "shop.few"}}
    yield {"forall": f"{c} IS NOT NULL OR id > 8"}


def on_its_spelling(c):
    yield from ({"string_length_equal": {"column": c, "v": length}} for length in (1, 3))
    yield {"string_length_between": {"column": c, "min": 2, "max": 10}}
    yield {"string_length_between": {"column": c, "min": 16, "max": 21}}
    yield from ({f"{no}match_regex_pattern_list": {"column": c, "patterns": ["0$", "^-"]}} for no in ("", "not_"))
    yield from ({f"{no}match_like_pattern_list": {"column": c, "patterns": "%.5%"}} for no in ("", "not_"))


def with_constants(columns, *lists):
    for c in columns:
        for values in lists:
            yield from ({f"{no}accepted_values": {"column": c, "values": values}} for no in ("", "not_"))
            if not isinstance(values[0], bool) and (c not in ("word", "flag") or str(values[0]).startswith(DAY)):
                yield {"accepted_range": {"column": c, "min": values[0], "inclusive": False}}


def between_columns(pairs, *, ordered):
    for a, b in pairs:
        yield {"references": {"column": a, "table": "shop.few", "to": b}}
        yield {"kl_divergence": {"source_column": a, "target_column": b, "threshold": 0.1}, "where": "id < 3"}
        if ordered:
            yield {"accepted_range": {"column": a, "max": {"sql": b}}}
            yield {"mutually_exclusive_ranges": {"lower_bound_column": a, "upper_bound_column": b}}


def on_numbers(c):
    yield from ({kind: {"column": c, "max": 3}} for kind in ("mean_in_range", "stddev_in_range"))
    yield {"z_score": {"column": c, "threshold": 0.9}}
    yield {"sequential_values": c}


def on_moments(c):
    yield from ({"freshness": {"column": c, "max_age": age}} for age in ("1500ms", "365000d"))
    yield {"sequential_values": {"column": c, "interval": {"sql": "INTERVAL 1 DAY"}}}
    for bound in ("now()", "current_date", "localtimestamp - INTERVAL 9000 DAY", f"DATE '{NEXT}'", "day + 1"):
        yield {"accepted_range": {"column": c, "min": {"sql": bound}}}
    yield {"forall": f"{c} BETWEEN '{DAY} 06:00' AND zoned"}


CHECKS = {
    "any": [check for c in [*COLUMNS, "list", "record"] for check in on_any_column(c)],
    "plain": [check for c in COLUMNS for check in on_a_plain_column(c)],
    "spelling": [check for c in COLUMNS for check in on_its_spelling(c)],
    "constants": [
        *with_constants([*NUMBERS, "word"], [1, 7], ["1", "7"], [2.5, -12], ["2.50"]),
        *with_constants(["flag", "word", "whole"], [True], [0, 1]),
        *with_constants(["flag"], ["TRUE"]),
        *with_constants([*MOMENTS, "word"], [DAY], [NOON, NEXT], [f"{DAY}T12:00"]),
        *with_constants(MOMENTS, [f"{DAY}T23:00:00-01:00"]),
        *with_constants(["clock"], ["12:00:00"]),
    ],
    "pairs": [
        *between_columns([*permutations(NUMBERS[:3], 2), ("wide", "exact"), ("flag", "whole")], ordered=True),
        *between_columns(permutations(MOMENTS, 2), ordered=True),
        *between_columns([("word", c) for c in COLUMNS if c not in ("word", "raw")], ordered=False),
        *between_columns([(c, "word") for c in ("whole", "day", "flag")], ordered=False),
    ],
    "others": [
        *(check for c in NUMBERS for check in on_numbers(c)),
        *(check for c in MOMENTS for check in on_moments(c)),
        *({kind: "document"} for kind in ("not_null", "at_least_one")),
        *({"valid_http_method": c} for c in ("word", "whole", "day")),
        {"row_count": {"max": 3}},
        {"number_of_rows": {"threshold": 10}},
        {"custom_sql": "SELECT COUNT(*) FROM this GROUP BY half"},
    ],
}
# These have no meaning on BigQuery, if anywhere. Each is an error that names the column's type, and is not exported.
MEANINGLESS = [
    {"accepted_range": {"column": "word", "min": 0}},
    {"accepted_range": {"column": "day", "min": 0}},
    {"accepted_values": {"column": "whole", "values": ["a"]}},
    {"accepted_values": {"column": "list", "values": [5]}},
    {"mean_in_range": {"column": "word", "min": 0}},
    {"z_score": {"column": "day", "threshold": 1}},
    {"freshness": {"column": "whole", "max_age": "1d"}},
    {"sequential_values": "word"},
    {"references": {"column": "day", "table": "shop.few", "to": "whole"}},
    {"valid_email": "record"},
    {"not_constant": "document"},
    {"unique": "document"},
    {"unique_values": ["list", "id"]},
]


def table(dialect):
    """The columns as CREATE TABLE lists them, and the rows in SQL."""
    kinds = {name: column[dialect] for name, column in (COLUMNS | NESTED).items()}
    values = [[f"CAST('{text}' AS {kinds[name]})" for text in column[2]] for name, column in COLUMNS.items()]
    values += [column[2 + dialect] for column in NESTED.values()]
    rows = zip(*([column[0], *column, *["NULL"] * HEIGHT][:HEIGHT] for column in values), strict=True)
    listed = ", ".join(f"{name} {kind}" for name, kind in kinds.items())
    return f"id INT64, until INT64, half INT64, {listed}", [
        [str(n), str(n + 2), str(n % 2), *row] for n, row in enumerate(rows)
    ]


FEW = "CREATE TABLE shop.few AS SELECT * FROM shop.t WHERE id IN (0, 3, 9)"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    path, (columns, rows) = tmp_path_factory.mktemp("types") / "acme.duckdb", table(0)
    listed = ", ".join(f"({', '.join(row)})" for row in rows)
    with closing(duckdb.connect(str(path))) as connection:
        connection.execute(f"CREATE SCHEMA shop; CREATE TABLE shop.t ({columns}); INSERT INTO shop.t VALUES {listed}")
        connection.execute(FEW)
    return path


@pytest.fixture(scope="module")
def server():
    with bigquery_server() as server:
        columns, rows = table(1)
        server.database.create("shop.t", columns, [map(Sql, row) for row in rows])
        server.database.run(FEW)
        yield server


def saved(folder, checks):
    named = [{**check, "name": f"c{index}"} for index, check in enumerate(checks)]
    return write(folder, {"c.yml": json.dumps({"table": "shop.t", "dialect": "duckdb", "checks": named})}) / "c.yml"


@cache
def count_rows(server, text):
    return len(server.database.run(text))


def exported(server, path, *options):
    """The failures that each assertion finds, or GoogleSQL's refusal, and what the command said."""
    folder = path.with_name("out")
    done, counts = cli("to-dataform", path, "--output", folder, *options), []
    assert done.code == 0, done.text
    queries = exported_queries(folder)
    for body in (queries[f"c{index}"] for index in range(len(queries))):
        try:
            counts.append(count_rows(server, body))
        except Refused as refusal:
            counts.append(str(refusal))
    return counts, done.text


def assert_same(checks, found, expected):
    compared = zip(checks, found, expected, strict=True)
    wrong = [f"{check}: {ours}, not {theirs}" for check, ours, theirs in compared if ours != theirs]
    assert not wrong, "\n".join(wrong)


def test_every_type_of_check_is_here():
    assert {next(iter(check)) for checks in CHECKS.values() for check in checks} == set(PLAIN_TYPES)


@pytest.mark.parametrize("topic", CHECKS)
def test_googlesql_counts_as_duckdb_does(local, server, tmp_path, topic):
    checks, path = CHECKS[topic], saved(tmp_path, CHECKS[topic])
    expected = report("test", path, "--database", local, "--no-samples").failures
    assert [(check, count) for check, count in zip(checks, expected, strict=True) if isinstance(count, str)] == []
    assert len(set(expected)) > 3

    done = report("test", path, *DATABASE)
    assert_same(checks, done.failures, expected)
    assert [name for name, check in done.checks.items() if check["failures"] and not check["samples"]] == []
    assert_same(checks, exported(server, path, "--database", local)[0], expected)

    # Without types, an assertion is right, or else comes with what it needs to know.
    counts, said = exported(server, path)
    for index, (check, count) in enumerate(zip(checks, counts, strict=True)):
        if isinstance(count, str):
            assert f"\nc{index} runs only if" in said, check
        elif topic != "spelling":  # BigQuery then prints -0, 1e+15 and fractions of a second in its own way
            assert count == expected[index], check


def test_a_check_that_has_no_meaning_for_its_column_is_an_error_and_is_not_exported(server, tmp_path):
    path = saved(tmp_path, MEANINGLESS)
    for check in report("test", path, *DATABASE).checks.values():
        assert check["outcome"] == "error"
        assert f"({check['columns'][0]} is " in check["message"]
    done = cli("to-dataform", path, "--output", tmp_path / "out", *DATABASE)
    assert (done.code, done.text.count("BigQuery refuses")) == (2, len(MEANINGLESS))
    assert not (tmp_path / "out").exists()


def test_nan_lies_in_no_range(tmp_path, server):
    table = "CREATE TABLE shop.t AS SELECT 1 id, CAST('{}' AS {}) x"
    checks = [
        {"accepted_range": {"column": "x", "min": 0}},
        {"accepted_range": {"column": "x", "max": 0}},
        {"accepted_range": {"column": "id", "max": {"sql": "x"}}},
        {"accepted_range": {"column": "id", "max": {"sql": "x * 2"}}},
        {"mean_in_range": {"column": "x", "min": 0}},
        {"mutually_exclusive_ranges": {"lower_bound_column": "id", "upper_bound_column": "x"}},
    ]
    query("CREATE SCHEMA shop;" + table.format("NaN", "DOUBLE"), tmp_path / "w.duckdb")
    assert report("test", saved(tmp_path, checks), "--database", tmp_path / "w.duckdb").failures == [1] * 6
    server.database.run(table.replace("shop.t", "shop.nan").format("NaN", "FLOAT64"))
    assert report("test", saved(tmp_path, checks), *DATABASE, "--source", "shop.t=shop.nan").failures == [1] * 6
