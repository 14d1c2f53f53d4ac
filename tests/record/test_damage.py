"""A document that cannot be read never opens a gate, and `doctor --repair` mends it."""

import json

import pytest
from click.testing import CliRunner

from assertflow.cli.doctor import doctor as doctor_command
from assertflow.support.errors import Damaged
from tests.standins.dataform import assertion, table
from tests.world import EXAMPLE, ROWS, SUITE, UNIQUE, HurriedClock, codes

NEEDED = ["index", "environment", "day", "definitions"]  # to record a run


def keys(world, kind):
    found = (document.fields["key"].string_value.removeprefix("record/") for document in stored(world))
    return sorted(key for key in found if key.partition("/")[0] == kind)


def stored(world):
    return world.firestore.documents.values()


def damage(world, kind, garble=lambda value: value[:-9] + b"?" * 9):
    """Returns the key. Jobs then run in a new process, which has cached nothing."""
    key = keys(world, kind)[-1]
    (field,) = (each.fields["value"] for each in stored(world) if each.fields["key"].string_value == f"record/{key}")
    field.bytes_value = garble(field.bytes_value)
    world.configure()
    return key


def delete(world, key):
    documents = world.firestore.documents
    del documents[next(name for name in documents if documents[name].fields["key"].string_value == f"record/{key}")]
    world.configure()


def is_green(world):
    try:
        return world.status().ok
    except Damaged:
        return False


@pytest.fixture
def doctor(world, monkeypatch):
    def run(*options):
        done = CliRunner().invoke(doctor_command, [*options, "--json"], catch_exceptions=False)
        (step,) = (step for step in json.loads(done.stdout)["steps"] if step["name"] == "Record")
        return step["status"], " ".join(finding["message"] for finding in step["findings"])

    monkeypatch.setattr("assertflow.cli.doctor.Clock", lambda: HurriedClock(world))
    return run


@pytest.fixture(autouse=True)
def passing(world):
    world.wait(hours=(36 - world.now().hour) % 24)  # about noon, so that all runs are on one day
    world.repository.release(EXAMPLE, at=world.ago(days=30))
    world.sync()
    world.run()
    assert is_green(world)


@pytest.mark.parametrize("kind", [*NEEDED, "page", "directory", "memory"])
def test_a_failed_run_is_never_green_and_a_repair_loses_nothing(world, doctor, kind):
    key = damage(world, kind)
    world.run({ROWS: "FAILED"})
    world.sync()
    assert not is_green(world)
    status, message = doctor()
    assert (status, key in message, "--repair" in message) == ("failed", True, True)

    assert doctor("--repair")[0] == "ok"
    assert (world.problems(), keys(world, "damaged")) == ([("check", ROWS)], [f"damaged/{key}"])
    assert (world.sync()["finished"], world.blindata.scores(ROWS)) == (True, [100, 0])
    record = world.job().record
    assert len(list(record.history(record.look(SUITE)))) == 2
    assert world.run()["finished"]
    assert (is_green(world), doctor()[0]) == (True, "ok")


@pytest.mark.parametrize("kind", ["index", "environment", "definitions"])
def test_a_document_that_was_deleted_is_damaged(world, doctor, kind):
    world.run({UNIQUE: "FAILED"})
    world.repository.invocations.clear()
    key = keys(world, kind)[-1]
    delete(world, key)
    world.run({ROWS: "SUCCEEDED"}, only=True)
    done = world.cli("status")
    assert (done.returncode, f"{key} cannot be read: it is missing" in done.stderr) == (3, True)
    assert (key in doctor()[1], doctor("--repair")[0]) == (True, "ok")
    assert world.problems() == [("check", UNIQUE)]


def test_a_repair_reads_the_runs_of_a_deleted_day_again(world, doctor):
    key = keys(world, "day")[0]
    world.wait(days=2)
    world.run()
    world.sync()
    delete(world, key)
    assert (key in doctor()[1], doctor("--repair")[0]) == (True, "ok")
    record = world.job().record
    assert len(list(record.history(record.look(SUITE)))) == 2


@pytest.mark.parametrize("garble", [lambda value: b"", lambda value: value[:2], lambda value: b"not a document"])
def test_status_says_which_document_keeps_a_run_from_being_recorded(world, garble):
    key = damage(world, "day", garble)
    report = world.run({ROWS: "FAILED"})
    assert (report["finished"], codes(report)) == (False, ["LEDGER_DAMAGED"])
    done = world.cli("status")
    assert (done.returncode, key in done.stdout, "could not be recorded" in done.stdout) == (1, True, True)
    assert not world.status("reporting.customer_orders").ok


def test_no_delivered_result_is_pending_again_after_a_destinations_memory_is_repaired(world, doctor):
    world.ingest(world.repository.run(at=world.ago(minutes=30)))  # a run that is older than Blindata's newest result
    damage(world, "memory")
    doctor("--repair")
    world.sync()
    world.wait(hours=2)
    assert (codes(world.sync()), world.problems()) == ([], [])


@pytest.mark.parametrize("kind", ["compilation", "lease"])
def test_a_cache_or_a_lease_heals_itself(world, doctor, kind):
    damage(world, kind)
    world.repository.run({ROWS: "FAILED"})
    report = world.sync()
    assert (report["finished"], world.problems(), world.blindata.scores(ROWS)) == (True, [("check", ROWS)], [100, 0])
    assert all(document.fields["value"].bytes_value[-9:] != b"?" * 9 for document in stored(world))


def test_a_state_is_rebuilt_from_the_journal_when_dataform_no_longer_has_the_runs(world, doctor):
    world.run({UNIQUE: "FAILED"})
    world.run({ROWS: "SUCCEEDED"}, only=True)
    before = world.verdicts()
    world.repository.invocations.clear()
    damage(world, "environment")
    doctor("--repair")
    assert (world.problems(), world.verdicts()) == ([("check", UNIQUE)], before)


@pytest.mark.parametrize(
    ("outcomes", "state"),
    [
        ({"core.a": "Division by zero", "core.b": "SKIPPED"}, "FAILED"),
        ({"core.b": "SKIPPED"}, "FAILED"),
        ({"core.b": "CANCELLED"}, "CANCELLED"),
    ],
)
def test_a_skipped_build_outlasts_a_repair_and_ends_when_the_table_is_built(world, doctor, outcomes, state):
    world.repository.workflow("daily")
    world.repository.release([table("core.a"), table("core.b", on=["core.a"]), *EXAMPLE])
    world.run()
    world.run(outcomes, state=state)
    before = world.problems(), world.verdicts()
    assert world.verdicts()["core.b"] == "not_verified"
    damage(world, "environment")
    doctor("--repair")
    assert (world.problems(), world.verdicts()) == before
    world.run(scheduled=False)
    assert is_green(world)


def test_a_check_that_only_an_orchestrators_compilation_has_outlasts_a_repair(world, doctor):
    world.run({"checks.new": "FAILED"}, compilation=world.repository.compile([*EXAMPLE, assertion("checks.new")]))
    assert world.problems() == [("check", "checks.new")]
    damage(world, "environment")
    doctor("--repair")
    world.sync()
    assert world.problems() == [("check", "checks.new")]


def test_definitions_that_dataform_cannot_give_again_cost_their_runs_and_open_no_gate(world, doctor):
    world.run({ROWS: "FAILED"})
    damage(world, "definitions")
    world.repository.release([*EXAMPLE, assertion("checks.new")])
    world.repository.expire(next(iter(world.repository.compilations)))
    assert doctor("--repair")[0] == "ok"
    assert not world.status("reporting.customer_orders").ok


def test_a_damaged_environment_holds_up_no_other(world):
    staging = world.repository.release([assertion("checks.other")], "staging")
    damage(world, "environment")
    world.repository.run({"other": "FAILED"}, compilation=staging)
    report = world.sync()
    assert (report["finished"], report["runs"]["imported"], world.blindata.scores("checks.other")) == (False, 1, [0])


@pytest.mark.parametrize("kind", ["incidents", "sender", "alerts-began"])
def test_alerts_go_on_once_a_routes_document_is_repaired(world, doctor, kind):
    hook = world.add_webhook()
    world.configure()
    world.run({UNIQUE: "FAILED"})
    key = damage(world, kind)
    assert not world.run({UNIQUE: "FAILED", ROWS: "FAILED"})["finished"]
    world.wait(minutes=5)
    assert (key in doctor()[1], doctor("--repair")[0]) == (True, "ok")
    hook.messages.clear()
    assert world.sync()["finished"]
    assert "rowConditions" in "".join(hook.messages)


def test_a_sync_keeps_the_gate_closed_while_a_run_from_another_repositorys_branch_cannot_be_recorded(world, doctor):
    other = world.dataform.repository("projects/acme-analytics/locations/us/repositories/other")
    other.release([assertion("checks.other")])
    world.configure(dataform={"repositories": [world.repository.name, other.name]})
    world.wait(hours=7)
    world.sync()  # the cursor passes the environment's own run
    damage(world, "day")
    other.run({ROWS: "FAILED"}, compilation=other.compile(EXAMPLE, gitCommitish="fix"))
    assert not world.sync()["finished"]
    assert not world.status("reporting.customer_orders").ok
    doctor("--repair")
    assert world.problems() == [("check", ROWS)]


def test_a_repair_reads_the_runs_from_branches_again(world, doctor):
    world.wait(minutes=1)
    branch = world.repository.compile(EXAMPLE, gitCommitish="hotfix")
    run = world.repository.run({"rowConditions": "FAILED"}, compilation=branch)
    world.ingest(run, None)
    damage(world, "environment")
    damage(world, "day")
    doctor("--repair")
    world.sync()
    assert world.verdicts() == {"reporting.customer_orders": "bad_data"}
