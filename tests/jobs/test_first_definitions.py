"""Runs that come while the record knows none, or only some, of an environment's steps."""

from unittest.mock import patch

from assertflow.record.documents import Documents
from assertflow.record.shapes import environment_key
from assertflow.support.errors import Unavailable
from tests.standins.dataform import BROKEN_QUERY, assertion, table
from tests.world import SUITE

STEPS = [table("core.orders"), table("mart.revenue", on=["core.orders"]), assertion("checks.a", on=["mart.revenue"])]


def test_a_table_that_a_compilation_with_errors_hides_is_judged_by_its_runs(world):
    world.repository.release(STEPS, at=world.ago(hours=3))
    world.repository.run(at=world.ago(hours=2), scheduled=True)
    world.repository.run({"revenue": BROKEN_QUERY}, at=world.ago(hours=1), only=True, scheduled=True)
    world.repository.release(STEPS[:1], errors=True)
    world.sync()
    assert world.verdicts() == {"core.orders": "no_checks", "mart.revenue": "build_failed"}


def test_the_first_sync_reads_a_run_from_a_branch_whose_event_came_before_it(world):
    world.repository.release(STEPS, at=world.ago(hours=3))
    world.repository.run(at=world.ago(hours=2), scheduled=True)
    branch = world.repository.compile(STEPS, gitCommitish="hotfix")
    world.ingest(world.repository.run({"a": "FAILED"}, compilation=branch, at=world.ago(hours=1)), None)
    world.sync()
    assert world.verdicts()["mart.revenue"] == "bad_data"


def test_a_run_from_a_branch_is_not_written_off_while_the_first_definitions_are_on_their_way(world):
    world.repository.release(STEPS, at=world.ago(hours=3))
    world.repository.run(at=world.ago(hours=2), scheduled=True)
    commit = Documents.commit

    def die_before_the_environment(documents, guard, *others):
        if guard.key == environment_key(SUITE):
            raise Unavailable("The record is busy.")
        return commit(documents, guard, *others)

    with patch.object(Documents, "commit", die_before_the_environment):
        world.sync()
    branch = world.repository.compile(STEPS, gitCommitish="hotfix")
    world.ingest(world.repository.run({"a": "FAILED"}, compilation=branch, at=world.ago(hours=1)), None)
    world.sync()
    assert world.verdicts()["mart.revenue"] == "bad_data"
