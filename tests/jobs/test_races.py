"""Orders of events that the simulation has found to matter, each played by hand."""

from unittest.mock import patch

import pytest

from assertflow.jobs import ingest
from assertflow.jobs.imports.branches import BranchRuns
from assertflow.jobs.steps import deliveries
from assertflow.model.difference import Difference
from tests.standins.bigquery import BigQuery
from tests.standins.dataform import BROKEN_QUERY, rfc3339, table
from tests.world import ORDERS, SUITE, codes, manual


@pytest.mark.parametrize("shows_at", ["second read", "next sync"])
def test_a_build_that_still_shows_as_running_is_read_again(world, shows_at):
    bigquery = world.enter_context(BigQuery(world.now))
    world.configure(bigquery=bigquery.settings)
    world.repository.release([table(ORDERS)])
    world.run({ORDERS: BROKEN_QUERY})
    world.wait(minutes=1)
    run = world.repository.run()
    actions = world.repository.actions
    ended, actions[run] = actions[run], [{"target": each["target"], "state": "RUNNING"} for each in actions[run]]

    def show_the_end(request, phase):
        if phase == "after" and request.path.endswith(f"{run}:query") and shows_at == "second read":
            actions[run] = ended

    world.dataform.fault = show_the_end
    world.ingest(run)
    if shows_at == "next sync":
        assert world.problems() == [("table", ORDERS)]
        actions[run] = ended
        world.sync()
    assert world.problems() == []
    assert sorted(row["outcome"] for row in bigquery.rows("table_builds")) == ["error", "pass"]


def test_held_results_go_up_when_the_newest_is_not_in_the_run_that_started_last(world):
    world.repository.release(manual("a"))
    long, _ = (world.repository.run(at=world.ago(minutes=minutes)) for minutes in (30, 20))
    ran_at = rfc3339(world.ago(minutes=10))
    world.repository.actions[long][-1]["invocationTiming"] = {"startTime": ran_at, "endTime": ran_at}
    world.ingest(long)
    world.firestore.documents.clear()  # so Blindata shows a result that this record has not delivered
    world.blindata.discards = lambda row: True
    world.sync()
    world.blindata.discards = lambda row: False

    assert "NEWER_RESULTS_UNKNOWN" not in codes(world.sync())
    assert world.blindata.scores("checks.a") == [100, 100]


@pytest.mark.parametrize(
    ("state", "outcomes", "subject"),
    [("FAILED", {ORDERS: BROKEN_QUERY, "a": "SUCCEEDED"}, ORDERS), ("CANCELLED", {"a": "SUCCEEDED"}, "daily")],
)
def test_a_run_is_judged_afresh_once_its_last_outcome_shows(world, state, outcomes, subject):
    world.repository.release(manual("a"))
    world.repository.workflow("daily")
    run = world.repository.run(outcomes, only=True, state=state, scheduled=True)
    actions = world.repository.actions[run]
    ended, actions[0] = actions[0], {"target": actions[0]["target"], "state": "RUNNING"}
    world.ingest(run)
    assert world.problems() == [("table", "daily")]
    actions[0] = ended
    world.sync()
    assert world.problems() == [("table", subject)]


def test_a_late_result_is_delivered_by_a_job_that_read_its_run_before_it_showed(world):
    world.repository.release(manual("a"))
    run = world.repository.run({"a": "FAILED"})
    ended = world.repository.actions[run]
    world.repository.actions[run] = [a | {"state": "RUNNING"} if a["state"] == "FAILED" else a for a in ended]
    with patch.object(deliveries, "deliver_after", wraps=deliveries.deliver_after) as deliver:
        world.ingest(run)
    job, _, _, read_early = deliver.call_args.args

    world.repository.actions[run] = ended
    world.blindata.discards = lambda row: True
    world.sync()  # records the late result, which stays pending
    world.blindata.discards = lambda row: False
    deliveries.deliver(job, [job.record.look(SUITE, to_deliver=True)], read_early, deliveries.Retry.ALL)

    assert world.blindata.scores("checks.a") == [0]


def test_an_event_that_read_its_run_early_takes_back_no_result_that_a_sync_has_recorded_since(world):
    world.repository.release(manual("a"))
    world.run()
    world.wait(minutes=1)
    run = world.repository.run({"a": "FAILED"})
    ended = world.repository.actions[run]
    world.repository.actions[run] = [a | {"state": "RUNNING"} if a["state"] == "FAILED" else a for a in ended]

    def after_a_sync(job, repository, read_early, seen):
        world.repository.actions[run] = ended
        world.sync()
        return read_early

    with patch.object(ingest, "with_counts", after_a_sync):
        world.ingest(run)

    seen = world.job().record.look(SUITE)
    assert [entry.unfinished for entry in seen.entries(seen.environment.days).values()] == [(), ()]
    assert world.blindata.scores("checks.a") == [100, 0]


def test_a_late_outcome_from_a_branch_is_imported_though_an_earlier_reading_had_finished_with_the_run(world):
    world.environments({"name": "production", "releaseConfig": "production"}, {"name": "air", "gitCommitish": "main"})
    world.repository.release(manual("a"))
    world.repository.run(compilation=world.repository.compile(manual("a"), gitCommitish="main"))
    world.sync()
    world.wait(minutes=1)
    run = world.repository.run(
        {"b": "FAILED"}, compilation=world.repository.compile(manual("a", "b"), gitCommitish="x")
    )
    ended = world.repository.actions[run]
    world.repository.actions[run] = [a | {"state": "RUNNING"} if a["state"] == "FAILED" else a for a in ended]
    world.ingest(run, None)
    world.repository.release(manual("a", "b"))
    world.release_changed()
    world.ingest(run, None)
    world.repository.actions[run] = ended
    world.sync()
    assert world.problems() == [("check", "checks.b")]


def test_two_jobs_that_split_a_run_from_a_branch_differently_lose_no_result(world):
    bigquery = world.enter_context(BigQuery(world.now))
    world.repository.release(manual("a"))
    world.sync()
    world.wait(minutes=1)
    branch = world.repository.compile(manual("a", "b", "c"), gitCommitish="x")
    run = world.repository.run({"b": "FAILED", "c": "FAILED"}, compilation=branch)
    ended, record = world.repository.actions[run], BranchRuns.record

    def let_another_job_record_first(branches, runs):
        world.repository.release(manual("a", "b", "c"))
        world.release_changed()
        world.repository.actions[run] = [*ended[:-1], ended[-1] | {"state": "RUNNING"}]
        with patch.object(BranchRuns, "record", record):
            world.ingest(run, None)
        world.repository.actions[run] = ended
        record(branches, runs)

    with patch.object(BranchRuns, "record", let_another_job_record_first):
        world.ingest(run, None)
    world.configure(bigquery=bigquery.settings)
    world.sync()
    outcomes = sorted((row["check_name"], row["outcome"]) for row in bigquery.rows("check_results"))
    assert outcomes == [("checks.a", "pass"), ("checks.b", "fail"), ("checks.c", "fail")]


def test_a_release_that_fails_in_the_instant_of_the_live_compilation_is_a_problem(world):
    now = world.now()
    with patch.object(world.repository, "now", lambda: now):
        world.repository.release(manual("a"))
        world.repository.scheduled_release(error="No such branch")
    world.sync()
    assert world.problems() == [("release", "production")]


def test_an_alert_that_is_made_again_reads_an_environment_that_has_appeared_meanwhile(world):
    hook, applied = world.add_webhook(), Difference.applied
    world.environments(
        {"name": "production", "releaseConfig": "production"}, {"name": "airflow", "gitCommitish": "main"}
    )
    world.repository.release(manual("a", "b"))
    world.sync()

    def let_other_jobs_alert_first(difference, suites):
        with patch.object(Difference, "applied", applied):
            if not hook.messages:
                world.run({"a": "FAILED", "b": "FAILED"})
                world.wait(minutes=1)
                main = world.repository.compile(manual("a", "b"), gitCommitish="main")
                world.ingest(world.repository.run(compilation=main), None)
                world.sync()
        return applied(difference, suites)

    with patch.object(Difference, "applied", let_other_jobs_alert_first):
        world.run({"a": "FAILED"})
    assert world.problems() == []
    assert ["began to fail" in message for message in hook.messages] == [True, False]
