from copy import deepcopy
from datetime import timedelta

import pytest

from assertflow.jobs.sync import sync
from tests.record.test_fast_clock import fast_job
from tests.standins.bigquery import MAX_REQUEST_BYTES, error
from tests.standins.dataform import BAD_DATA, BROKEN_QUERY, assertion, table
from tests.standins.http_server import HangUp, Reply
from tests.world import EXAMPLE, ORDERS, ROWS, UNIQUE, codes, manual

VIEWS = ("checks", "check_results", "table_builds", "runs")


def outcomes(bigquery):
    rows = sorted(bigquery.rows("check_results"), key=lambda row: (row["run_started_at"], row["check_name"]))
    return [(row["check_name"], row["outcome"]) for row in rows]


def counts(bigquery):
    return [len(bigquery.rows(view)) for view in VIEWS]


def column(bigquery, name):
    return {row["check_name"]: row[name] for row in bigquery.rows("checks")}


def test_an_event_takes_one_statement_and_a_repeat_takes_none(world, bigquery):
    world.run()
    bigquery.calls.clear()
    run = world.repository.run({UNIQUE: BAD_DATA}, at=world.now() + timedelta(minutes=1))
    assert world.ingest(run)["qualityResults"]["imported"] == 2
    world.ingest(run)
    assert outcomes(bigquery) == [(ROWS, "pass"), (UNIQUE, "pass"), (ROWS, "pass"), (UNIQUE, "fail")]
    assert [call.path.rpartition("/")[2] for call in bigquery.calls] == ["queries"]


def test_an_idle_sync_runs_no_statement(world, bigquery):
    world.run()
    world.sync()
    bigquery.calls.clear()
    assert codes(world.sync()) == []
    assert len(bigquery.calls) == 8 and not bigquery.writes


def test_checks_that_a_failed_build_blocked_are_skipped(world, bigquery):
    world.run({ORDERS: BROKEN_QUERY, UNIQUE: "SKIPPED", ROWS: "SKIPPED"})
    assert [(row["outcome"], row["blocked_by"]) for row in bigquery.rows("check_results")] == [
        ("skipped", [f"acme-analytics.{ORDERS}"])
    ] * 2
    assert [(row["outcome"], row["reason"]) for row in bigquery.rows("table_builds")] == [("error", BROKEN_QUERY)]


def test_a_late_result_takes_the_place_of_its_skip(world, bigquery):
    world.sync()
    world.wait(minutes=1)
    run = world.repository.run({UNIQUE: "RUNNING"}, state="CANCELLED")
    world.ingest(run)
    assert outcomes(bigquery) == [(ROWS, "pass"), (UNIQUE, "skipped")]
    world.repository.actions[run][1] |= {"state": "FAILED", "failureReason": BAD_DATA}
    world.wait(minutes=15)
    world.sync()
    assert outcomes(bigquery) == [(ROWS, "pass"), (UNIQUE, "fail")]
    assert counts(bigquery) == [2, 2, 1, 1]


def test_added_later_it_takes_the_whole_record_beside_blindata(world, bigquery):
    world.configure(bigquery=None)
    for days in (1, 20, 60):
        world.repository.run(at=world.ago(days=days))
    world.replay(days=80)
    world.repository.invocations.clear()
    tenant = {"url": world.blindata.url, "tenant": "acme", "user": "user"}
    world.configure(bigquery=bigquery.settings, blindata=tenant)
    assert "BLINDATA_SIGN_IN_FAILED" in codes(world.sync())
    assert counts(bigquery) == [2, 6, 3, 3]


@pytest.mark.parametrize("fault", [HangUp(), Reply(503)])
def test_lost_replies_show_nothing_twice(world, bigquery, fault):
    bigquery.fail("/queries", fault, fault, fault, phase="after")
    world.run()
    assert counts(bigquery) == [2, 2, 1, 1]
    assert sum(map(len, bigquery.stored.values())) > 6


def test_a_run_that_bigquery_does_not_confirm_stays_pending(world, bigquery):
    def refuse_results(request, phase):
        if b"INTO `acme-analytics.data_quality.raw_history" in request.body:
            raise Reply(200, {"jobComplete": True, "errors": [{"message": "Backend error"}]})

    bigquery.fault = refuse_results
    report = world.run({UNIQUE: BAD_DATA})
    assert report["finished"] and "Backend error" in report["diagnostics"][0]["message"]
    assert bigquery.rows("runs") == []
    bigquery.fail("")
    world.sync()
    assert counts(bigquery) == [2, 2, 1, 1]


def test_a_stalled_write_that_lands_last_does_not_bring_old_definitions_back(world, bigquery):
    world.sync()
    [stalled] = [call for call in bigquery.calls if call.path.endswith("/queries")]
    world.repository.release(EXAMPLE[:2])
    world.sync()
    bigquery.handle(stalled)
    assert column(bigquery, "removed") == {UNIQUE: False, ROWS: True}


def test_the_checks_of_a_writer_that_died_on_a_fast_clock_do_not_outrank_later_checks(world, bigquery):
    world.sync()
    first = world.repository.live()
    world.repository.release(EXAMPLE[:2])
    before_the_write = {}

    def note_the_record(request, phase):
        if request.path.endswith("/queries"):
            before_the_write.update(deepcopy(world.firestore.documents))

    bigquery.fault = note_the_record
    sync(fast_job(world, hours=30))
    bigquery.fault = lambda request, phase: None
    world.firestore.documents.update(before_the_write)  # as if the writer had died there
    world.repository.release(first)
    world.sync()
    world.wait(minutes=30)
    world.sync()
    assert column(bigquery, "removed") == {UNIQUE: False, ROWS: False}


def test_a_rollback_after_an_unanswered_write_is_written(world, bigquery):
    world.sync()
    first = world.repository.live()
    world.repository.release(EXAMPLE[:2])
    bigquery.fail("/queries", *[HangUp()] * 6, phase="after")
    world.release_changed()
    assert column(bigquery, "enabled")[ROWS] is False
    world.repository.release(first)
    world.release_changed()
    assert column(bigquery, "enabled")[ROWS] is True


def test_only_changed_checks_are_written_and_rules_change_them_too(world, bigquery):
    world.sync()
    world.configure(rules=[{"match": {"check": "*rowConditions"}, "owner": "finance", "severity": "warn"}])
    world.sync()
    assert column(bigquery, "owner") == {UNIQUE: None, ROWS: "finance"}
    assert column(bigquery, "severity") == {UNIQUE: "error", ROWS: "warn"}
    assert [row["shown_in"] for row in bigquery.stored["raw_checks"]].count("checks") == 3


def test_a_slow_statement_is_waited_for_and_not_sent_again(world, bigquery):
    bigquery.polls_needed = 3
    world.run()
    assert [len(rows) for rows in bigquery.stored.values()] == [3, 4, 0]


def test_many_environments_at_once_keep_to_the_rate(world, bigquery):
    for number in range(40):
        world.repository.run(compilation=world.repository.release(EXAMPLE, f"e{number}"), at=world.ago(hours=1))
    assert world.sync()["finished"]
    assert world.pauses
    assert counts(bigquery) == [82, 80, 40, 40]


def test_large_definitions_go_in_requests_that_fit(world, bigquery):
    world.dataform.page_size = 1000
    sql = "SELECT " + '"\\é' * 50_000
    world.repository.release([table(ORDERS), *(assertion(f"c.c{n}", on=[ORDERS], sql=sql) for n in range(40))])
    assert world.sync()["finished"]
    assert set(column(bigquery, "query").values()) == {sql[:100_000]} and counts(bigquery)[0] == 40
    assert sum(len(call.body) for call in bigquery.calls) > MAX_REQUEST_BYTES


def test_a_run_that_takes_several_statements_does_not_show_before_its_results(world, bigquery, monkeypatch):
    monkeypatch.setattr("assertflow.destinations.bigquery.dataset.BATCH_BYTES", 1)
    seen = set()
    bigquery.fault = lambda request, phase: seen.add(tuple(counts(bigquery)[1:]))
    world.run()
    assert sorted(seen) == [(0, 0, 0), (1, 0, 0), (2, 0, 0), (2, 1, 0), (2, 1, 1)]


def test_a_dry_run_writes_nothing(world, bigquery):
    world.repository.run(at=world.ago(hours=1))
    job = world.job(dry_run=True)
    sync(job)
    assert job.report.finished and job.report.runs["imported"] == 1
    assert bigquery.calls and not bigquery.writes


@pytest.mark.parametrize("name", ["raw_checks", "raw_history", "runs"])
@pytest.mark.parametrize("met_by_event", [True, False])
def test_what_is_deleted_is_made_again_and_filled(world, bigquery, name, met_by_event):
    world.run()
    world.run()
    bigquery.delete(name)
    if met_by_event:
        assert codes(world.run()) == []
    assert codes(world.sync()) == (["HISTORY_REFILLED"] if name.startswith("raw_") else [])
    runs = 2 + met_by_event
    assert counts(bigquery) == [2, 2 * runs, runs, runs]
    bigquery.calls.clear()
    assert codes(world.sync()) == [] and not bigquery.writes


def test_a_deleted_dataset_holds_runs_until_it_is_back(world, bigquery):
    world.run()
    bigquery.delete()
    [diagnostic] = world.run()["diagnostics"]
    assert "bq mk --dataset --location=LOCATION acme-analytics:data_quality" in diagnostic["message"]
    report = world.sync()
    assert not report["finished"] and codes(report) == ["DATASET_NOT_FOUND"]
    bigquery.dataset = {"location": "US"}
    world.sync()
    assert counts(bigquery) == [2, 4, 2, 2]


@pytest.mark.parametrize(("labels", "said"), [({}, "did not make it"), ({"assertflow": "2"}, "Upgrade")])
def test_a_table_that_is_not_ours_is_left_alone(world, bigquery, labels, said):
    bigquery.tables["runs"] = {"tableReference": {"tableId": "runs"}, "labels": labels}
    [diagnostic] = world.sync()["diagnostics"]
    assert diagnostic["code"] == "TABLE_NOT_OURS" and said in diagnostic["message"]
    assert not bigquery.writes


def test_a_missing_role_is_reported_once(world, bigquery):
    world.repository.release(manual("a"), "staging")
    bigquery.denied.add("bigquery.jobs.create")
    [diagnostic] = world.sync()["diagnostics"]
    assert "roles/bigquery.jobUser on acme-analytics" in diagnostic["message"]


def test_a_spent_quota_is_not_called_a_missing_role(world, bigquery):
    bigquery.fail("/queries", error(403, "quotaExceeded", "Quota exceeded"))
    [diagnostic] = world.sync()["diagnostics"]
    assert "Quota exceeded" in diagnostic["message"] and "roles/" not in diagnostic["message"]


@pytest.mark.parametrize("kept", [[UNIQUE], []])
def test_a_new_record_removes_the_checks_that_only_the_lost_one_knew(world, bigquery, kept):
    world.repository.release(manual("a"), "staging")
    world.sync()
    world.firestore.documents.clear()
    world.repository.release(EXAMPLE[: 1 + len(kept)], errors=True)
    world.sync()
    assert column(bigquery, "enabled") == {UNIQUE: True, ROWS: True, "checks.a": True}
    world.repository.release(EXAMPLE[: 1 + len(kept)])
    world.sync()
    assert column(bigquery, "enabled") == {UNIQUE: bool(kept), ROWS: False, "checks.a": True}
    assert column(bigquery, "removed") == {UNIQUE: not kept, ROWS: True, "checks.a": False}
    world.repository.release(EXAMPLE)
    world.sync()
    assert column(bigquery, "enabled") == {UNIQUE: True, ROWS: True, "checks.a": True}


@pytest.mark.parametrize("has_the_rest", [False, True])
def test_a_step_from_a_branch_stays_with_the_environment_that_first_took_it(world, bigquery, has_the_rest):
    def run_on_main(actions):
        world.wait(minutes=1)
        world.ingest(world.repository.run(compilation=world.repository.compile(actions, gitCommitish="main")), None)

    world.environments({"name": "production", "releaseConfig": "production"}, {"name": "air", "gitCommitish": "main"})
    world.sync()
    if has_the_rest:
        run_on_main(EXAMPLE[:2])
    run = world.repository.run(compilation=world.repository.compile(EXAMPLE, gitCommitish="hotfix"))
    ended = world.repository.actions[run]
    world.repository.actions[run] = [*ended[:-1], {"target": ended[-1]["target"], "state": "RUNNING"}]
    world.ingest(run, None)
    run_on_main(EXAMPLE)
    world.repository.actions[run] = ended
    world.sync()
    rows = [row for row in bigquery.rows("check_results") if row["run_id"].endswith(run)]
    assert sorted((row["check_name"], row["environment"], row["outcome"]) for row in rows) == [
        (ROWS, "production", "pass"),
        (UNIQUE, "air" if has_the_rest else "production", "pass"),
    ]
