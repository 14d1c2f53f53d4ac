"""One job on a clock that is hours fast hides nothing from the jobs after it."""

from datetime import timedelta

import pytest

from assertflow.jobs.handlers import handle, on_completion
from assertflow.jobs.publish import publish
from assertflow.jobs.sync import sync
from assertflow.model import Check, Definitions, Outcome, Result, Run, Suite
from assertflow.model.times import not_after
from tests.functions import pubsub_message
from tests.world import EXAMPLE, ROWS, SUITE, HurriedClock


def fast_job(world, hours):
    clock = HurriedClock(world)
    clock.now = lambda: world.now() + timedelta(hours=hours)
    return world.services.job(clock)


def publish_one(job, outcome):
    at, check = job.clock.now(), Check("not_null", "not_null", "Has an ID")
    results = (Result(check.key, f"run-{at}", outcome, at, at),)
    publish(
        job,
        Suite("checks:shop", "Shop", "default"),
        Run(f"run-{at}", "SUCCEEDED", at, at, Definitions({check.key: check}), results),
    )


@pytest.mark.parametrize("next_sync_after", [1, 40])
@pytest.mark.parametrize("is_first", [True, False])
def test_the_next_sync_finds_a_failure_whose_event_was_lost(world, is_first, next_sync_after):
    hook = world.add_webhook()
    world.configure()
    world.repository.release(EXAMPLE, at=world.ago(days=9))
    world.repository.run(at=world.ago(hours=1))
    if not is_first:
        world.sync()
    sync(fast_job(world, hours=30), by_timer=True)
    world.wait(minutes=5)
    world.repository.run({ROWS: "FAILED"})
    world.wait(hours=next_sync_after)
    world.sync()
    assert (world.problems(), world.blindata.scores(ROWS)) == ([("check", ROWS)], [100, 0])
    # Once the first job's time has passed, nothing shows that its clock was fast.
    assert (is_first and next_sync_after > 30) or len(hook.messages) == 1

    snapshot = world.job().record.look(SUITE)
    for stored in (snapshot.environment, snapshot.listing):
        assert not_after(stored, world.now()) == not_after(stored, world.now() + timedelta(days=9))


def test_a_first_sync_with_no_lookback_does_not_begin_in_the_future(world):
    world.configure(quality={"firstImportLookbackDays": 0})
    world.repository.release(EXAMPLE)
    sync(fast_job(world, hours=9))
    world.repository.run({ROWS: "FAILED"})
    world.wait(minutes=15)
    world.sync()
    assert (world.problems(), world.blindata.scores(ROWS)) == ([("check", ROWS)], [0])


def test_a_release_that_fails_afterwards_is_seen(world):
    world.repository.release(EXAMPLE)
    sync(fast_job(world, hours=9))
    world.wait(minutes=5)
    world.repository.release(EXAMPLE, errors=True)
    world.sync()
    assert [kind for kind, _ in world.problems()] == ["release"]


def test_a_failure_that_is_published_afterwards_is_the_newest_result(world):
    publish_one(fast_job(world, hours=9), Outcome.PASS)
    world.wait(minutes=5)
    publish_one(world.job(), Outcome.FAIL)
    assert (world.status().ok, world.blindata.check("not_null")["lastScore"]) == (False, 0)
    world.wait(minutes=5)
    publish_one(world.job(), Outcome.PASS)
    assert (world.status().ok, world.blindata.check("not_null")["lastScore"]) == (True, 100)


def test_a_sync_lets_a_result_from_the_future_grow_old(world):
    world.repository.release([])
    publish_one(fast_job(world, hours=9), Outcome.PASS)
    world.sync()
    world.wait(hours=2)
    assert not world.status(environments=["default"], max_age=timedelta(hours=1)).ok


def test_a_slow_clock_moves_none_of_dataforms_results(world):
    world.repository.release(EXAMPLE, at=world.ago(days=9))
    world.run({ROWS: "FAILED"})
    before = world.job().record.look(SUITE).environment.state.checks
    sync(fast_job(world, hours=-9))
    assert world.job().record.look(SUITE).environment.state.checks == before


@pytest.mark.parametrize("hours", [3, 160])
def test_a_first_sync_on_a_fast_clock_does_not_shorten_the_lookback(world, hours):
    world.repository.release(EXAMPLE, at=world.ago(days=9))
    world.repository.run({ROWS: "FAILED"}, at=world.ago(days=6, hours=23))
    sync(fast_job(world, hours))
    world.sync()
    assert (world.problems(), world.blindata.scores(ROWS)) == ([("check", ROWS)], [0])


@pytest.mark.parametrize("source", [{}, {"gitCommitish": "hotfix"}])
@pytest.mark.parametrize("job", ["sync", "event"])
def test_a_failure_that_shows_late_is_still_waited_for(world, job, source):
    live = world.repository.release(EXAMPLE, at=world.ago(days=9))
    world.repository.run(at=world.ago(hours=1))
    world.sync()
    run = world.repository.run(
        {ROWS: "FAILED"}, compilation=world.repository.compile(EXAMPLE, **source) if source else live
    )
    ended = world.repository.actions[run]
    world.repository.actions[run] = [
        each | {"state": "RUNNING"} if each["state"] == "FAILED" else each for each in ended
    ]
    if job == "sync":
        sync(fast_job(world, hours=30), by_timer=True)
    else:
        handle(fast_job(world, hours=30), on_completion, pubsub_message(world.repository.completion_entry(run, None)))
    world.repository.actions[run] = ended
    world.wait(minutes=15)
    world.sync()
    assert world.problems() == [("check", ROWS)]


def test_a_timer_that_stops_afterwards_is_a_problem_after_four_of_its_true_intervals(world):
    world.repository.release(EXAMPLE)
    world.sync()
    sync(fast_job(world, hours=30), by_timer=True)
    world.wait(minutes=15)
    world.sync()
    world.wait(minutes=61)
    assert world.problems() == [("record", "production")]
