import random
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from assertflow.model import Action, Check, Definitions, Suite, Table
from assertflow.model.health import Health
from assertflow.model.monitors.history import Load, TableHistory
from assertflow.model.rules import Rules
from assertflow.model.sql import compress_if_long
from assertflow.report import contents, monitors, queries, timings
from assertflow.report.packing import fair_share, pack_what_fits
from assertflow.report.page import digest_of
from tests.report.records import HOUR, START, check, fill, table, unpack


def judge(record, now=START):
    snapshots = record.look_at_all(record.index())
    return contents.Judged(Health(record.recorded(snapshots), Rules(), now), snapshots)


def gather(record, **options):
    return contents.gather(record, judge(record), **options)


def shown(gathered, what="checks"):
    return {each["key"]: each for each in unpack(gathered.overview["present"])[what]}


def notes(gathered):
    return {(row, age): reason for age, of_run in unpack(gathered.details["notes-0"]) for row, reason, *_ in of_run}


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [("F..", "pass"), (".FEF", "fail"), ("F.F E", "error"), (".Fs", "fail"), (".c ", "skipped"), ("   ", "none")],
)
def test_a_check_has_the_status_that_health_gives_it(tmp_path, outcomes, status):
    assert shown(gather(fill(tmp_path, {"check": outcomes})))["check"]["status"] == status


def test_names_are_as_short_as_still_tells_them_apart(tmp_path):
    tables = [Action(each) for each in (Table("a", "s", "t"), Table("b", "s", "t"), Table("", "", "bare"))]
    checks = [Check(name, "manual", "", "p") for name in ("x", "s.y", "t.y", "s.z")]
    checks += [
        check("key_0", "s.u", kind="uniqueKey", unique_key=("shop_id", "order_no")),
        check("key_1", "s.u", kind="uniqueKey", unique_key=("id",)),
        check("key_2", "s.v", kind="uniqueKey", unique_key=("id",)),
        check("rows", "s.v", kind="rowConditions", conditions=("id >\n 0",)),
    ]
    fill(tmp_path, {}, *tables, *checks, suite=Suite("us", "shop (prod)", "prod"))
    gathered = gather(fill(tmp_path, {"a": ""}, suite=Suite("eu", "shop (prod)", "prod")))
    assert [each["label"] for each in unpack(gathered.overview["present"])["environments"]] == ["eu", "us"]
    assert [each["name"] for each in shown(gathered, "tables").values()] == ["a.s.t", "b.s.t", "bare", "s.u", "s.v"]
    assert [each["rule"] for each in shown(gathered).values()] == [
        *("a", "unique: shop_id, order_no", "unique: id", "unique: id"),
        *("s.y", "z", "t.y", "x", "condition: id > 0"),
    ]


@settings(max_examples=25)
@given(
    st.lists(st.text(" .FEscd", min_size=8, max_size=8), min_size=1, max_size=6),
    st.text(" .Es", min_size=8, max_size=8),
)
def test_every_outcome_reason_and_duration_arrives_in_its_place(tmp_path_factory, of_checks, of_table):
    named = {f"c{index}": each for index, each in enumerate(of_checks)} | {"s.t": of_table}
    record = fill(tmp_path_factory.mktemp("record"), named, table("s.t"), seconds=lambda name, place: 3**place)
    gathered, signs = gather(record), "".join(named.values())
    assert "".join(" .FEscd"[cell] for cell in zlib.decompress(gathered.overview["cells-0"])) == signs
    assert {place: reason for place, reason in notes(gathered).items() if "failed in" in reason} == {
        (row, 7 - place): f"{name} failed in run {place}"
        for row, (name, outcomes) in enumerate(named.items())
        for place, sign in enumerate(outcomes)
        if sign in "FE"
    }
    levels = b"".join(zlib.decompress(gathered.details[f"timings-of-{kind}-0"]) for kind in ("checks", "tables"))
    seconds = [level and timings.SHORTEST_MILLISECONDS * timings.STEP ** (level - 1) / 1000 for level in levels]
    assert seconds == pytest.approx([3 ** (at % 8) * (sign in ".F") for at, sign in enumerate(signs)], rel=0.035)


def test_timings_that_do_not_fit_are_the_oldest_and_the_page_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_CHECK_TIMINGS", 6)
    gathered = gather(fill(tmp_path, {"a": "." * 10, "b": "........ .", "s.t": "." * 10}, table("s.t")))
    assert list(map(bool, zlib.decompress(gathered.details["timings-of-checks-0"]))) == [1, 1, 1, 1, 0, 1]
    assert gathered.summary.left_out == ["The times of checks are charted for the newest 3 runs."]


def test_loads_that_do_not_fit_are_each_table_s_oldest_and_the_page_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(monitors, "MAX_LOADS", 5)
    health = judge(fill(tmp_path, {}, table("p.s.often"), table("p.s.seldom"))).health
    loads = [Load(START + rows * HOUR, rows, 1) for rows in range(9)]
    histories = {"p.s.often": TableHistory().with_loads(loads), "p.s.seldom": TableHistory().with_loads(loads[:2])}
    block, left_out = monitors.pack_monitors(health, histories, 10_000)
    assert [[load[1] for load in listed] for _, listed in unpack(block)] == [[6, 7, 8], [0, 1]]
    assert left_out == ["Each table's newest 3 loads are charted."]


def test_a_run_s_steps_that_are_gone_shift_no_other(tmp_path):
    fill(tmp_path, {"s.a": "E", "s.b": ".", "s.c": "E"}, table("s.a"), table("s.b"), table("s.c"))
    gathered = gather(fill(tmp_path, {}, table("s.a"), table("s.c")))
    assert notes(gathered) == {(0, 0): "s.a failed in run 0", (1, 0): "s.c failed in run 0"}


def test_a_failure_older_than_the_runs_that_fit_still_stands(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_CELLS", 8)
    gathered = gather(fill(tmp_path, {"old": "E", "long": "F" * 60}))
    assert gathered.summary.left_out == ["The newest 4 of 60 runs are shown."]
    problem = unpack(gathered.overview["present"])["problems"][shown(gathered)["old"]["problem"]]
    assert "old failed in run 0" in problem["reason"]


def test_a_verdict_does_not_depend_on_how_many_runs_the_page_reads(tmp_path, monkeypatch):
    histories = {"s.a": "." * 80, "on_a": ".F" + "." * 78, "s.b": ".."}
    record = fill(tmp_path, histories, table("s.a"), table("s.b", "s.a"), check("on_a", "s.a"))
    whole = shown(gather(record), "tables")
    assert [each["verdict"] for each in whole.values()] == ["passing", "bad_input"]
    assert shown(gather(record, days=1), "tables") == whole
    monkeypatch.setattr(contents, "MAX_CELLS", 3)
    assert shown(gather(record), "tables") == whole


def test_a_check_is_stale_though_its_last_result_is_older_than_the_runs_that_the_page_reads(tmp_path):
    gathered = gather(fill(tmp_path, {"hourly": "." * 96, "stopped": ".."}), days=1)
    assert unpack(gathered.overview["runs-0"])["stale"] == [1]


def test_a_table_that_holds_bad_rows_of_a_removed_table_is_shown_without_that_table(tmp_path):
    steps = table("p.s.old"), table("p.s.t", "p.s.old"), check("a", "p.s.old")
    fill(tmp_path, {"p.s.old": ".", "a": "F", "p.s.t": "."}, *steps)
    tables = shown(gather(fill(tmp_path, {}, table("p.s.t"))), "tables")
    assert {key: (each["verdict"], each["parents"]) for key, each in tables.items()} == {"p.s.t": ("bad_input", [])}


def test_text_that_does_not_compress_is_cut_to_the_room_and_each_cut_is_told(tmp_path):
    rng = random.Random(1)
    checks = [check(f"c{index:02}", sql=rng.randbytes(index * 4000).hex()) for index in range(30)]

    def with_samples(run, place):
        return replace(run, samples={each.key: ({"value": rng.randbytes(500).hex()},) for each in run.results})

    histories = {each.name: "F" * 80 for each in checks} | {"c00": "F"}
    record = fill(tmp_path, histories, *checks, reason=lambda *_: rng.randbytes(500).hex(), edit=with_samples)
    gathered = gather(record, room=2_000_000)
    assert 1_800_000 < sum(map(len, (gathered.overview | gathered.details).values())) <= 2_001_000
    assert [cut.split()[0] for cut in gathered.summary.left_out] == ["Reasons", "Sample", "The"]
    assert {(0, 79), *((row, 0) for row in range(1, 30))} <= notes(gathered).keys()
    texts = unpack(gathered.details["sql-0"])["texts"]
    assert (texts[1], texts[29][1]) == ([checks[1].sql, False], True)


def test_runs_give_way_when_they_alone_would_fill_the_page(tmp_path):
    gathered = gather(fill(tmp_path, {"a": "." * 2000}), room=8000)
    assert sum(map(len, gathered.overview.values())) <= 8000
    assert unpack(gathered.overview["runs-0"])["runs"][-1]["id"] == "r1999"
    assert gathered.summary.left_out[0].endswith("of 2,000 runs are shown.")


@pytest.mark.parametrize(("limit", "value"), [("MAX_OLDER_VERSIONS", 1), ("MAX_OLDER_CHARS", 7)])
def test_sql_that_was_not_read_is_not_known(tmp_path, monkeypatch, limit, value):
    def edited(run, place):
        return replace(run, definitions=Definitions({"a": check("a", sql=f"SELECT {place}")}))

    monkeypatch.setattr(queries, limit, value)
    gathered = gather(fill(tmp_path, {"a": "..."}, check("a", sql="SELECT 2"), edit=edited))
    assert unpack(gathered.details["sql-0"]) == {
        "texts": [["SELECT 2", False], ["SELECT 1", False]],
        "versions": [{}, {"0": 1}, None],
    }
    assert "versions of the code" in gathered.summary.left_out[0]


@given(st.lists(st.integers(1, 50), min_size=1), st.integers(0, 500))
def test_a_fair_share_is_the_largest_cap_that_fits(sizes, total):
    fitting = [cap for cap in range(1, max(sizes) + 1) if sum(min(size, cap) for size in sizes) <= total]
    assert fair_share(sizes, total) == max(fitting, default=1)


@given(st.lists(st.text(max_size=300), max_size=40), st.integers(20, 3000))
def test_what_fits_is_within_its_room_and_reads_back(records, room):
    block, kept = pack_what_fits(records, room)
    assert len(block) <= room
    assert unpack(block) == kept


def test_a_page_is_due_for_renewal_before_it_is_a_day_old_even_if_nothing_runs(tmp_path):
    record = fill(tmp_path, {"a": "."})

    def digest(hours):
        return digest_of(judge(record, START + hours * HOUR))

    assert digest(0) == digest(11) != digest(13) == digest(23) != digest(25)


def test_long_sql_is_shown_as_text_and_is_the_same_whether_or_not_it_was_stored_compressed(tmp_path):
    old, new = (f"SELECT {'x, ' * 1000}{number}" for number in range(2))
    stored = [compress_if_long(old), new, compress_if_long(new)]

    def edited(run, place):
        return replace(run, definitions=Definitions({"a": check("a", sql=stored[place])}))

    gathered = gather(fill(tmp_path, {"a": "..."}, check("a", sql=stored[2]), edit=edited))
    assert unpack(gathered.details["sql-0"]) == {"texts": [[new, False], [old, False]], "versions": [{}, {}, {"0": 1}]}
