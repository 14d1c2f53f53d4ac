import os
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from tests.standins.dataform import BAD_DATA, BROKEN_QUERY, assertion, selection, table
from tests.world import ORDERS, SUITE, elsewhere, manual


def outcomes(status):
    return [(check["name"].removeprefix("checks."), check["outcome"]) for check in status["checks"]]


def run(world, hours_ago, outcomes=None, **options):
    world.ingest(world.repository.run(outcomes, at=world.ago(hours=hours_ago), **options))


def test_failures_come_first_with_since_when_the_reason_and_the_table_from_the_record_alone(world):
    world.repository.release(manual("a", "b", "c", "d"))
    began = world.ago(hours=30)
    run(world, 40)
    world.ingest(world.repository.run({"d": "FAILED"}, at=began))
    run(world, 2.9, {"d": "FAILED", "c": BROKEN_QUERY, "b": "SKIPPED"})
    world.forget_calls()
    status = world.cli_json("status", exit_code=1, BLINDATA_API_KEY="")
    assert outcomes(status) == [("d", "fail"), ("c", "error"), ("b", "skipped"), ("a", "pass")]
    worst = status["checks"][0]
    assert (worst["reason"], worst["tables"], worst["failures"], worst["ageSeconds"] // 1000) == (
        BAD_DATA,
        [ORDERS],
        None,
        10,
    )
    assert abs(datetime.fromisoformat(worst["since"]) - began) < timedelta(seconds=2)
    assert status["suites"][0]["latestRun"]["state"] == "FAILED"
    text = world.cli("status").stdout
    assert text.splitlines()[0] == "acme-analytics/ecommerce-demo (production): latest run FAILED, 2h ago"
    assert (text.index("checks.d") > 0, "checks.a" in text, "checks.a" in world.cli("status", "--all").stdout) == (
        True,
        False,
        True,
    )
    assert text.endswith("Checks: 1 fail, 1 error, 1 skipped, 1 pass.\n")
    assert (world.blindata.calls, world.dataform.calls, world.firestore.writes) == ([], [], 0)


@pytest.mark.parametrize(
    ("history", "options", "exit_code", "outcome"),
    [
        ([{}], [], 0, "pass"),
        ([{"a": "FAILED"}, {}], [], 0, "pass"),
        ([{"a": BROKEN_QUERY}], [], 1, "error"),
        ([{}, {"a": "SKIPPED", "customer_orders": "Division by zero"}], [], 1, "skipped"),
        ([{"a": "SKIPPED", "customer_orders": "Division by zero"}, {}], [], 0, "pass"),
        ([{"a": "FAILED"}, {"a": "SKIPPED", "customer_orders": "Division by zero"}], [], 1, "fail"),
        ([{}, {"a": "SKIPPED"}], [], 0, "pass"),  # nothing failed, so the run did not select it
        ([{}], ["--max-age", "4h"], 1, "pass"),
        ([{}], ["--max-age", "6 Hours"], 0, "pass"),
        ([], [], 0, "skipped"),
        ([], ["--max-age", "7d"], 1, "skipped"),
    ],
)
def test_the_gate(world, history, options, exit_code, outcome):
    world.repository.release(manual("a"))
    world.sync()
    for number, each in enumerate(history):
        run(world, 5 - number, each)
    assert outcomes(world.cli_json("status", *options, exit_code=exit_code)) == [("a", outcome)]


def test_filters_choose_what_is_shown_and_what_gates(world):
    actions = [
        table("s.x"),
        table("s.y"),
        assertion("checks.x", on=["s.x"], tags=["core"]),
        assertion("checks.y", on=["s.y"]),
    ]
    world.repository.release(actions)
    world.repository.run({"checks.y": "FAILED"})
    world.repository.run(compilation=world.repository.release(elsewhere(actions, "staging"), "staging"))
    world.sync()
    assert len(world.cli_json("status", "--environment", "Staging")["checks"]) == 2
    assert outcomes(world.cli_json("status", "--table", "s.x", "--environment", "production")) == [("x", "pass")]
    assert outcomes(world.cli_json("status", "--tag", "core")) == [("x", "pass"), ("checks_staging.x", "pass")]
    both = [("y", "fail"), ("checks_staging.y", "pass")]
    assert outcomes(world.cli_json("status", "--table", "y", exit_code=1)) == both
    assert world.cli("status", "--environment", "prod").stderr.endswith(
        "Did you mean production? The environments are: production, staging.\n"
    )
    assert world.cli("status", "--tag", "kore").stderr.endswith("No tag matches kore. Did you mean core?\n")
    in_staging = world.cli("status", "--table", "s_staging.x", "--environment", "production")
    assert "s_staging.x is in another environment." in in_staging.stderr
    world.environments({"name": "staging", "releaseConfig": "staging"})
    assert len(world.cli_json("status")["checks"]) == 2


def test_a_disabled_check_never_gates(world):
    world.repository.release(manual("a", "b"))
    run(world, 1, {"b": "FAILED"})
    world.repository.release(manual("a"))
    world.sync()
    assert outcomes(world.cli_json("status")) == [("a", "pass")]
    assert outcomes(world.cli_json("status", "--all")) == [("a", "pass"), ("b", "fail")]


def test_a_failure_that_is_parked_still_gates(world):
    world.blindata.add_check(world.blindata.add_suite("other"), f"{SUITE}/checks.a")
    world.repository.release(manual("a"))
    run(world, 1, {"a": "FAILED"})
    run(world, 2)
    assert outcomes(world.cli_json("status", exit_code=1)) == [("a", "fail")]


def test_an_empty_record_does_not_open_the_gate_and_is_not_created(world):
    done = world.cli("status", "--local")
    assert (done.returncode, "assertflow sync" in done.stderr) == (2, True)
    assert not (world.folder / ".assertflow").exists()


def test_a_reason_cannot_steer_the_terminal(world):
    world.repository.release(manual("a"))
    run(world, 1, {"a": "Unrecognized name: `\x1b]0;title\x07\x9b2J\r`"})
    assert all(line.isprintable() for line in world.cli("status").stdout.split("\n"))


def test_one_misspelt_filter_among_several_opens_no_gate(world):
    world.repository.release(manual("a"))
    run(world, 1)
    done = world.cli("status", "--environment", "production", "--environment", "stagng")
    assert (done.returncode, "matches stagng" in done.stderr) == (2, True)


def test_a_new_record_that_skips_late_results_still_knows_the_current_outcome(world):
    world.configure(quality={"lateResults": "skip"})
    world.repository.release(manual("a"))
    run(world, 2)
    run(world, 1, {"a": "FAILED"})
    world.firestore.documents.clear()
    world.forget_calls()
    world.sync()
    assert (outcomes(world.cli_json("status", exit_code=1)), world.blindata.writes) == ([("a", "fail")], [])


def test_an_environment_stays_in_view_when_its_source_changes(world):
    world.repository.release(manual("a"))
    world.environments({"name": "production", "gitCommitish": "main"})
    world.sync()
    world.environments()
    run(world, 1, {"a": "FAILED"})
    assert outcomes(world.cli_json("status", exit_code=1)) == [("a", "fail")]


def test_a_run_that_failed_before_any_step_closes_the_gate_until_each_check_has_run(world):
    world.repository.release(manual("a", "b"))
    run(world, 3)
    run(world, 2, only=True, state="FAILED")
    assert outcomes(world.cli_json("status", exit_code=1)) == [("a", "skipped"), ("b", "skipped")]
    run(world, 1, {"a": "SUCCEEDED"}, only=True)
    assert outcomes(world.cli_json("status", exit_code=1)) == [("b", "skipped"), ("a", "pass")]
    run(world, 0.5)
    assert world.cli_json("status")["problems"] == []


def test_a_new_record_shows_the_catalogs_failure_and_names_the_runs_beyond_its_lookback(world):
    world.repository.release(manual("monthly"), at=world.ago(days=40))
    run(world, 20 * 24, {"monthly": "FAILED"})
    world.firestore.documents.clear()
    [gap] = world.sync()["diagnostics"]
    assert f"replay --since {world.ago(days=20):%Y-%m}" in gap["message"]
    assert outcomes(world.cli_json("status", exit_code=1)) == [("monthly", "fail")]
    run(world, 1)
    assert outcomes(world.cli_json("status")) == [("monthly", "pass")]


def test_a_failure_closes_the_gate_while_the_catalog_is_out_of_reach(world):
    world.repository.release(manual("a"))
    run(world, 9)
    permissions, world.blindata.permissions = world.blindata.permissions, set()
    run(world, 2, {"a": "FAILED"})
    assert outcomes(world.cli_json("status", exit_code=1)) == [("a", "fail")]
    world.blindata.permissions = permissions
    run(world, 1)
    assert outcomes(world.cli_json("status")) == [("a", "pass")]


def test_a_pass_does_not_vouch_for_a_check_whose_later_run_is_left_by_the_cap(world):
    world.configure(limits={"maxInvocationsQueriedPerEnvironment": 1})
    world.repository.release(manual("daily", "hourly"))
    run(world, 30)
    world.repository.run(at=world.ago(hours=5))
    world.repository.run({"hourly": "SUCCEEDED"}, only=True, at=world.ago(hours=1))
    world.sync()
    assert outcomes(world.cli_json("status", exit_code=1)) == [("daily", "skipped"), ("hourly", "pass")]
    world.replay()
    assert outcomes(world.cli_json("status")) == [("daily", "pass"), ("hourly", "pass")]


def test_a_configured_environment_without_checks_is_named(world):
    world.environments(*({"name": name, "releaseConfig": name} for name in ("production", "staging")))
    world.repository.release(manual("a"))
    run(world, 1)
    assert world.cli("status").stderr.startswith("acme-analytics/ecommerce-demo (staging) is configured, but has no")


def test_a_broken_table_is_one_problem_in_a_screenful_however_many_checks_there_are(world):
    world.configure(blindata=None)
    world.dataform.page_size, world.dataform.strict = 1000, False
    blocked, failing = [f"b{n}" for n in range(244)], [f"f{n}" for n in range(300)]
    others = [each for name in failing for each in (table(f"s.{name}"), assertion(f"checks.{name}", on=[f"s.{name}"]))]
    world.repository.release([*manual(*blocked), *others])
    ends = dict.fromkeys(blocked, "SKIPPED") | {f"checks.{name}": "FAILED" for name in failing}
    run(world, 1, ends | {"customer_orders": "Division by zero"})
    lines = world.cli("status").stdout.splitlines()
    assert f"{ORDERS} failed to build: Division by zero" in lines[1]
    assert ("244 checks blocked" in lines[2], len(lines) < 50) == (True, True)
    worst = world.cli_json("status", exit_code=1)["problems"][0]
    assert (
        worst.items() >= {"kind": "table", "subject": ORDERS, "environment": "production", "severity": "error"}.items()
    )
    assert worst["blocks"] == sorted(f"checks.{name}" for name in blocked)


def test_a_table_shows_what_fails_upstream_and_gates_on_it_when_asked(world):
    world.repository.release([*manual("a"), table("s.report", on=[ORDERS]), table("s.other")])
    run(world, 2)
    run(world, 1, {"customer_orders": "SUCCEEDED", "a": "FAILED"}, only=True)  # after s.report was built
    [problem] = world.cli_json("status", "--table", "s.report")["problems"]
    assert (problem["subject"], problem["upstream"], problem["gates"]) == ("checks.a", True, False)
    assert "checks.a" in world.cli("status", "--table", "s.report").stdout
    assert [world.cli("status", "--table", name, "--upstream").returncode for name in ("report", "other")] == [1, 0]


def test_a_filter_keeps_the_schedules_and_tables_that_touch_what_it_selects(world):
    actions = [
        table("s.x"),
        assertion("checks.x", on=["s.x"], tags=["nightly"]),
        assertion("checks.y", tags=["hourly"]),
    ]
    world.repository.release(actions, at=world.ago(days=9))
    world.repository.workflow("nightly", "0 2 * * *", select=selection(tags=["nightly"]), at=world.ago(days=9))
    world.repository.run({"s.x": "Division by zero", "checks.x": "SKIPPED"}, at=world.ago(days=4), scheduled="nightly")
    world.sync()
    assert world.cli_json("status", "--tag", "hourly")["problems"] == []
    problems = world.cli_json("status", "--tag", "nightly", exit_code=1)["problems"]
    assert [(each["kind"], each["subject"]) for each in problems] == [("table", "s.x"), ("schedule", "nightly")]


def test_a_closed_pipe_does_not_look_like_a_failed_check(world):
    world.repository.release(manual("a"))
    run(world, 1)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "assertflow", "status"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def exit_reasons(world, *options):
    found = world.cli_json("status", *options, exit_code=1)["exitReasons"]
    return [(each["kind"], each["reason"], each["subjects"]) for each in found]


@pytest.mark.parametrize("blocker", ["checks.first", ORDERS])
def test_it_says_why_it_exits_1_when_no_error_is_listed(world, blocker):
    checks = [assertion("checks.first", on=[ORDERS]), assertion("checks.second", on=[ORDERS, "checks.first"])]
    world.repository.release([table(ORDERS, tags=["severity:warn"]), *checks])
    run(world, 3)
    assert world.cli_json("status")["exitReasons"] == []
    run(world, 2, {"first": "SKIPPED", "second": "SKIPPED", blocker: "FAILED"})
    run(world, 1, {"first": "SUCCEEDED"}, only=True)
    assert not any(each["gates"] for each in world.cli_json("status", exit_code=1)["problems"])
    assert exit_reasons(world) == [("skipped", f"Blocked by {blocker}.", ["checks.second"])]
    for options in ([], ["--all"]):
        text = world.cli("status", *options).stdout
        assert f"SKIPPED   1 check did not run: checks.second. Blocked by {blocker}." in text
        assert text.splitlines()[-2] == "Exit code 1, because of 1 skipped check."


def test_every_cause_of_exit_1_is_named_once(world):
    waits = assertion("checks.b", on=[ORDERS, "checks.a"])
    world.repository.release([*manual("a"), waits, table("s.report", on=[ORDERS])])
    run(world, 3)
    run(world, 2, {"a": "FAILED", "b": "SKIPPED"})
    assert exit_reasons(world) == [("problem", "An error that nobody has accepted.", ["checks.a"])]
    run(world, 1, dict.fromkeys(["customer_orders", "a", "s.report"], "SUCCEEDED"), only=True)
    options = "--table", "s.report", "--upstream", "--max-age", "1m"
    assert exit_reasons(world, *options) == [
        ("skipped", "Blocked by checks.a.", ["checks.b"]),
        ("stale", "No result or build within --max-age.", ["s.report"]),
    ]
    assert "because of 1 skipped check, 1 result older than --max-age." in world.cli("status", *options).stdout


@pytest.mark.parametrize(("max_age", "exit_code", "word"), [("1m", 1, "TOO OLD"), ("1d", 0, "TRUSTED")])
def test_a_table_that_fails_max_age_is_not_headed_as_trusted(world, max_age, exit_code, word):
    world.repository.release([table(ORDERS)])
    run(world, 2)
    done = world.cli("status", "--table", ORDERS, "--max-age", max_age)
    assert (done.returncode, done.stdout.partition(",")[0]) == (exit_code, f"acme-analytics.{ORDERS}: {word}")
