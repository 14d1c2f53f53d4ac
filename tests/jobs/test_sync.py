"""Which runs a sync pass or a replay takes."""

import pytest
import yaml

from tests.standins.http_server import Reply
from tests.world import EXAMPLE, ROWS, SUITE, codes, elsewhere, manual


@pytest.fixture(autouse=True)
def released(world):
    world.repository.release(EXAMPLE, at=world.ago(days=100))


def imported(report):
    return report["runs"]["imported"]


@pytest.mark.parametrize(
    ("quality", "runs"), [({}, 2), ({"firstImportLookbackDays": 10}, 3), ({"firstImportLookbackDays": 0}, 0)]
)
def test_the_first_import_reaches_back_by_the_lookback_and_later_runs_all_count(world, quality, runs):
    world.configure(quality=quality)
    for days in (0.1, 6.9, 7.1, 11):
        world.repository.run(at=world.ago(days=days))
    assert imported(world.sync()) == runs
    world.repository.run()
    world.wait(days=30)
    assert imported(world.sync()) == 1


def test_a_pass_takes_the_newest_50_runs_and_the_next_takes_the_rest(world):
    for hours in range(1, 61):
        world.repository.run({ROWS: "FAILED"} if hours == 1 else {}, at=world.ago(hours=hours))
    assert world.sync()["runs"].items() >= {"imported": 50, "left": 10}.items()
    oldest = world.blindata.history(ROWS)[0]["startedAt"]
    assert world.ago(hours=51).isoformat() < oldest < world.ago(hours=49).isoformat()
    world.wait(days=20)
    assert world.sync()["runs"].items() >= {"imported": 10, "left": 0}.items()
    assert (len(world.blindata.scores(ROWS)), world.blindata.check(ROWS)["lastScore"]) == (60, 0)


def test_a_replay_has_no_cap_and_reaches_past_the_lookback(world):
    world.configure(limits={"maxInvocationsQueriedPerEnvironment": 2})
    for days in range(1, 40, 2):
        world.repository.run(at=world.ago(days=days))
    assert imported(world.replay(days=30)) == 15


def test_a_replay_of_the_past_does_not_bury_a_newer_result_that_another_ledger_delivered(world):
    for days in (30, 3):
        world.repository.run(at=world.ago(days=days))
    world.ingest(world.repository.run({ROWS: "FAILED"}, at=world.ago(days=2)))
    world.repository.run(at=world.ago(days=1))
    world.firestore.documents.clear()
    world.cli_json("replay", "--since", "40d", "--until", "20d")
    assert (world.blindata.scores(ROWS), world.blindata.check(ROWS)["lastScore"]) == ([100, 0], 0)


def test_the_cursor_waits_for_a_run_that_is_still_going(world):
    slow = world.repository.run(at=world.ago(days=1), state="RUNNING")
    world.repository.run(at=world.ago(hours=12))
    assert world.sync()["runs"].items() >= {"imported": 1, "running": 1}.items()
    world.wait(days=3)
    world.sync()
    world.repository.invocations[slow]["state"] = "SUCCEEDED"
    assert imported(world.sync()) == 1


def test_the_cursor_trails_for_a_run_that_appears_late(world):
    world.repository.run(at=world.ago(days=1))
    world.sync()
    world.repository.run(at=world.ago(hours=5))
    assert imported(world.sync()) == 1


def test_a_gap_beyond_dataforms_retention_is_reported(world):
    world.sync()
    world.wait(days=95)
    assert codes(world.sync()) == ["HISTORY_GAP"]
    assert codes(world.sync()) == []


def test_an_idle_pass_costs_the_same_however_many_runs_were_imported(world):
    world.dataform.hints = "honour"
    costs = []
    for runs in (3, 40):
        for minutes in range(runs):
            world.repository.run(at=world.ago(minutes=minutes))
        world.wait(days=1)
        world.sync()
        world.forget_calls()
        world.sync()
        costs.append((len(world.dataform.calls), len(world.blindata.calls), world.firestore.reads))
    assert costs[0] == costs[1]


@pytest.mark.parametrize("hints", ["ignore", "refuse", "honour", "order"])
def test_every_run_is_found_whatever_dataform_makes_of_the_undocumented_hints(world, hints):
    world.dataform.hints = hints
    for days in range(80):
        world.repository.run(at=world.ago(days=days + 0.5))
    assert imported(world.replay(days=25)) == 25
    pages = [call for call in world.dataform.calls if call.path.endswith("workflowInvocations")]
    assert (len(pages) <= 5) == (hints in ("honour", "order"))


def test_a_list_with_unreachable_parts_moves_no_cursor(world):
    world.repository.run(at=world.ago(days=2))
    world.dataform.fail("/workflowInvocations", Reply(200, {"unreachable": ["us"]}))
    assert not world.sync()["finished"]
    assert imported(world.sync()) == 1


def test_a_run_that_cannot_be_read_holds_up_no_other_and_is_not_passed(world):
    broken = world.repository.run(at=world.ago(days=3))
    world.repository.run(at=world.ago(days=2))
    world.dataform.fail(broken, *[Reply(500)] * 6)
    report = world.sync()
    assert (report["finished"], imported(report), report["runs"]["left"]) == (False, 1, 1)
    assert imported(world.sync()) == 1


def test_a_broken_environment_or_repository_does_not_hold_up_the_others(world):
    world.configure(dataform={"repositories": ["projects/p/locations/us/repositories/missing", world.repository.name]})
    staging = world.repository.release(EXAMPLE, "staging")
    world.dataform.fail(staging, *[Reply(500)] * 99)
    world.repository.run(compilation=staging)
    world.repository.run()
    report = world.sync()
    assert (report["finished"], imported(report)) == (False, 1)
    assert set(codes(report)) == {"REPOSITORY_NOT_FOUND", "SERVICE_UNAVAILABLE"}


def test_only_the_environments_own_runs_count_whatever_the_event_says(world):
    world.environments({"name": "live", "releaseConfig": "production"})
    staging = world.repository.run({ROWS: "FAILED"}, compilation=world.repository.release(EXAMPLE, "staging"))
    report = world.ingest(staging, "production")
    assert (report["finished"], codes(report), report["runs"]["unmatched"]) == (True, ["RUN_NOT_MATCHED"], 1)
    for claimed in ("staging", None):
        world.wait(minutes=1)
        world.ingest(world.repository.run(), claimed)
    world.sync()
    assert world.blindata.scores(f"/live/{ROWS}") == [100, 100]


def test_dev_and_production_runs_of_one_branch_never_mix(world):
    world.environments(
        {"name": "airflow", "gitCommitish": "main"}, {"name": "dev", "gitCommitish": "main", "schemaSuffix": "dev"}
    )
    configs = [{}, {"defaultDatabase": "acme-analytics"}, {"schemaSuffix": "dev"}]
    configs += [{"tablePrefix": "x"}, {"databaseSuffix": "x"}, {"defaultDatabase": "other"}]
    for hours, config in enumerate(configs):
        actions = elsewhere(EXAMPLE, hours) if hours >= 2 else EXAMPLE
        compilation = world.repository.compile(actions, gitCommitish="main", codeCompilationConfig=config)
        world.repository.run(compilation=compilation, at=world.ago(hours=hours))
    assert world.sync()["runs"]["unmatched"] == 3
    codes = f"/airflow/{ROWS}", f"/dev/{ROWS.replace('.', '_2.')}"
    assert [len(world.blindata.scores(code)) for code in codes] == [2, 1]


def test_the_yaml_printed_for_unmatched_runs_includes_them_and_keeps_the_rest(world):
    world.repository.run()
    world.blindata.add_table("reporting_dev.customer_orders")
    sources = [
        {"gitCommitish": "feature/x", "codeCompilationConfig": {"schemaSuffix": "007"}},
        {"gitCommitish": "production"},
    ]
    for source in [*sources, {"workspace": f"{world.repository.name}/workspaces/dev"}]:
        world.repository.run(compilation=world.repository.compile(elsewhere(EXAMPLE, "dev"), **source))
    report = world.sync()
    assert (report["runs"]["unmatched"], codes(report)) == (3, ["RUN_NOT_MATCHED"])
    world.configure(**yaml.safe_load(report["diagnostics"][0]["message"].partition("\n")[2]))
    report = world.sync()
    assert (imported(report), report["runs"]["unmatched"], codes(report)) == (2, 1, [])
    assert SUITE in report["suites"]


def test_a_run_is_sorted_once_even_across_processes(world):
    world.repository.run(
        compilation=world.repository.compile(EXAMPLE, workspace=f"{world.repository.name}/workspaces/w")
    )
    world.sync()
    world.configure()
    world.forget_calls()
    assert world.sync()["runs"]["unmatched"] == 1
    assert all(
        world.repository.live() in call.path for call in world.dataform.calls if "compilationResults" in call.path
    )


def test_a_backfill_keeps_to_its_pace_and_finishes_while_events_do_not_wait(world):
    world.configure(limits={"backfillRequestsPerMinute": 30})
    world.dataform.page_size, times = 1000, []
    world.dataform.fault = lambda call, phase: (
        phase == "before" and "Invocations" in call.path and times.append(world.now())
    )
    for days in range(90):
        world.repository.run(at=world.ago(days=days + 0.5))
    began = world.now()
    assert imported(world.replay(days=90)) == 90
    assert (world.now() - began).total_seconds() >= 180
    for minute in (1, 2, 3):
        assert sum((time - began).total_seconds() < 60 * minute for time in times) <= 30 * minute
    world.pauses.clear()
    for _ in range(20):
        world.ingest(world.repository.run())
    assert world.pauses == []


def test_a_pass_stops_before_its_deadline_with_progress_saved_and_the_next_goes_on(world):
    world.configure(limits={"backfillRequestsPerMinute": 10})
    world.dataform.page_size = 1000
    for hours in range(25):
        world.repository.run(at=world.ago(hours=hours + 10))
    counts = []
    for _ in range(3):
        began = world.now()
        report = world.sync(seconds=48)
        assert report["finished"]
        assert (world.now() - began).total_seconds() < 48
        counts.append((imported(report), codes(report)))
        world.wait(minutes=15)
    assert counts == [(9, ["OUT_OF_TIME"]), (9, ["OUT_OF_TIME"]), (7, [])]


def test_a_first_reconcile_that_runs_out_of_time_goes_on_from_where_it_stopped(world):
    world.repository.release(manual(*(f"c{number}" for number in range(40))))
    world.blindata.fault = lambda request, phase: request.method == "POST" and world.wait(seconds=0.5)
    first = world.sync(seconds=20)
    assert (codes(first), first["qualityChecks"]["created"] < 40) == (["OUT_OF_TIME"], True)
    assert first["qualityChecks"]["created"] + world.sync()["qualityChecks"]["created"] == 40


def test_a_remote_replay_stays_in_the_ledger_until_it_is_finished(world):
    world.configure(limits={"backfillRequestsPerMinute": 10})
    world.dataform.page_size = 1000
    for days in range(20, 40):
        world.repository.run(at=world.ago(days=days))
    assert codes(world.request_replay(days=60, seconds=48)) == ["OUT_OF_TIME"]
    for _ in range(2):
        world.wait(minutes=15)
        world.sync(seconds=48)
    assert len(world.blindata.scores(ROWS)) == 20
    world.repository.run(at=world.ago(days=50))
    assert imported(world.sync()) == 0


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({"releaseConfig": "prdo"}, {"releaseConfig": "production"}),
        ({"gitCommitish": "main"}, {"gitCommitish": "main", "defaultDatabase": "other"}),
    ],
)
def test_correcting_an_environment_brings_in_the_runs_that_it_had_missed(world, wrong, right):
    config = {"defaultDatabase": "other"}
    world.repository.run(at=world.ago(days=3))
    world.repository.run(
        compilation=world.repository.compile(EXAMPLE, gitCommitish="main", codeCompilationConfig=config),
        at=world.ago(days=3),
    )
    world.environments({"name": "live", **wrong})
    assert imported(world.sync()) == 0
    world.environments({"name": "live", **right})
    assert imported(world.sync()) == 1
    assert world.blindata.check(ROWS)["enabled"]


@pytest.mark.parametrize("path", ["workflowInvocations/", "compilationResults/"])
def test_a_run_that_is_still_listed_stays_due_after_a_404(world, path):
    world.sync()
    compilation = world.repository.compile(EXAMPLE)
    run = world.repository.run(compilation=compilation, at=world.ago(hours=1))
    world.wait(days=2)
    world.dataform.fail(path + (run if "workflow" in path else compilation), Reply(404))
    assert codes(world.sync()) == ["RUN_NOT_FOUND"]
    assert imported(world.sync()) == 1


@pytest.mark.parametrize("first", ["event", "timer"])
def test_an_outcome_that_shows_only_after_its_run_has_ended_is_still_imported(world, first):
    run = world.repository.run({ROWS: "FAILED"}, at=world.ago(hours=9))  # longer than the cursor trails
    world.repository.invocations[run]["invocationTiming"]["endTime"] = world.now().isoformat()
    final = world.repository.actions[run]
    world.repository.actions[run] = [a | {"state": "RUNNING"} if a["state"] == "FAILED" else a for a in final]
    assert (world.ingest(run) if first == "event" else world.sync())["qualityResults"]["imported"] == 1
    assert world.sync()["qualityResults"]["imported"] == 0
    world.repository.actions[run] = final
    world.wait(hours=3)
    assert (world.sync()["qualityResults"]["imported"], world.blindata.scores(ROWS)) == (1, [0])


def test_an_outcome_that_never_shows_is_given_up_on(world):
    world.run({ROWS: "PENDING"}, state="CANCELLED")
    world.wait(hours=2)
    world.sync()  # one job's clock may be fast, so the next sync is the one that gives up
    world.sync()
    world.forget_calls()
    world.sync()
    assert not [call for call in world.dataform.calls if "workflowInvocations/" in call.path]


def test_a_pass_that_runs_out_of_time_having_done_nothing_is_a_failure(world):
    world.sync()
    world.repository.run()
    world.dataform.fault = lambda request, phase: world.wait(seconds=10)
    report = world.sync(seconds=48)
    assert (report["finished"], codes(report)) == (False, ["OUT_OF_TIME"])


def test_a_remote_replay_is_left_to_its_own_deployment(world):
    world.repository.run(at=world.ago(days=20))
    world.dataform.fail("releaseConfigs", Reply(400))
    assert not world.request_replay(days=30)["finished"]
    for name, runs in (("other", 0), ("assertflow", 1)):
        world.configure(deployment={"project": "acme-ops", "name": name})
        assert imported(world.sync()) == runs


def test_a_run_that_is_read_again_does_not_keep_a_newer_one_out_of_the_news(world):
    world.sync()
    world.run({ROWS: "RUNNING"})
    world.wait(minutes=5)
    world.repository.run()
    world.sync()
    assert world.recorded().upkeep.timer_at > world.ago(minutes=1)


def test_runs_from_branches_share_their_reads_of_the_record_and_their_commits(world):
    world.sync()
    calls = []
    for runs in (1, 8):
        compilation = world.repository.compile(EXAMPLE, gitCommitish="fix")
        for _ in range(runs):
            world.wait(minutes=1)
            world.repository.run(compilation=compilation)
        world.forget_calls()
        assert imported(world.sync()) == runs
        calls.append(world.firestore.rpcs)
    assert calls[1] <= calls[0] + 8  # each thread may read the environment


def test_a_default_branch_that_does_not_reach_blindata_is_reported_with_the_yaml_that_names_it(world):
    world.repository.releases.clear()
    world.repository.run(compilation=world.repository.compile(EXAMPLE, gitCommitish="main"))
    report = world.sync()
    assert (imported(report), codes(report), world.blindata.checks) == (1, ["RUN_NOT_MATCHED"], {})
    world.configure(**yaml.safe_load(report["diagnostics"][0]["message"].partition("\n")[2]))
    assert (codes(world.sync()), world.blindata.scores(ROWS)) == ([], [100])
