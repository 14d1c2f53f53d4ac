"""One route's incidents over several environments, and what a job reads for them."""

import pytest

from assertflow.alerts.adopting import adopt_alerts
from assertflow.jobs import sync
from assertflow.model.incidents import Heard, Told
from assertflow.model.problems import Kind
from assertflow.model.subjects import OfCheck
from assertflow.record.documents import PREFIX
from tests.alerts.conftest import told
from tests.standins.dataform import action, assertion, table
from tests.world import ORDERS, SUITE, manual

STAGING = SUITE.replace("production", "staging")


@pytest.fixture(autouse=True)
def project(world):
    world.configure(blindata=None, state="record")
    world.repository.release(manual("a"))


def release(world, name, inputs=()):
    sources = [action(source, declaration={}) for source in inputs]
    world.repository.release([*sources, table(f"{name}.t", on=inputs), assertion(f"{name}.a", on=[f"{name}.t"])], name)


def run(world, name, fails=False):
    world.wait(minutes=1)
    run_id = world.repository.run({"a": "FAILED"} if fails else {}, compilation=world.repository.live(name))
    world.ingest(run_id, name)


def spy_on_store(world, monkeypatch):
    """Each round trip, as "read" or "commit" with its keys."""
    store, trips = world.services.store, []
    read, commit = store.read, store.commit
    monkeypatch.setattr(store, "read", lambda keys: trips.append(("read", keys)) or read(keys))
    monkeypatch.setattr(
        store, "commit", lambda first, *rest: trips.append(("commit", [first.key])) or commit(first, *rest)
    )
    return trips


def test_one_table_in_two_environments_pages_once_and_recovers_in_either(world, route):
    chat, pager = route("chat"), route("pager", "pagerduty")
    world.repository.release(manual("a"), "staging")
    world.sync()
    run(world, "production", fails=True)
    run(world, "staging", fails=True)
    world.sync()
    assert (len(chat.messages), len(pager.messages)) == (1, 1)
    run(world, "staging")
    assert (told(chat)[1:], pager.incidents) == ([["1 check recovered", "checks.a"]], {})


def test_a_failure_in_another_environment_downstream_joins_the_incident_and_its_table_is_named(world, route):
    chat, pager = route("chat"), route("pager", "pagerduty")
    release(world, "core", [ORDERS])
    release(world, "mart", ["core.t"])
    world.sync()
    run(world, "production", fails=True)
    run(world, "mart", fails=True)
    assert "feeds `core.t, mart.t`" in chat.messages[0]
    assert (f"Joins the open incident of `{ORDERS}`" in chat.messages[1], len(pager.messages)) == (True, 1)


def test_an_event_ends_no_problem_of_an_environment_that_it_has_not_read(world, route):
    chat = route("chat")
    release(world, "other")
    run(world, "other", fails=True)
    run(world, "production", fails=True)
    run(world, "production")
    assert [each[-1] for each in told(chat)] == ["other.a", "checks.a", "checks.a"]


def test_a_command_that_watches_less_than_the_timer_ends_no_problem_that_it_cannot_see(world, route, cli):
    pager = route("pager", "pagerduty")
    world.repository.release(manual("a"), "staging")
    world.sync()
    run(world, "production")
    run(world, "staging", fails=True)
    world.environments({"name": "production", "releaseConfig": "production"})
    cli("sync")
    assert len(pager.incidents) == 1
    world.sync()
    assert pager.incidents == {}


@pytest.mark.parametrize("neighbours", [0, 5])
def test_alerts_add_one_round_trip_to_a_quiet_event_and_it_reads_only_the_neighbours(
    world, route, monkeypatch, neighbours
):
    names = [f"input{number}" for number in range(neighbours)]
    for name in names:
        release(world, name, ["far.t"])
    release(world, "far")
    release(world, "mart", [f"{name}.t" for name in names])
    release(world, "reader", ["mart.t"])
    world.sync()

    def quiet_event():
        run(world, "mart", fails=True)
        trips = spy_on_store(world, monkeypatch)
        run(world, "mart", fails=True)
        return trips

    without = len(quiet_event())
    route("chat"), route("pager", "pagerduty")
    world.sync()
    trips = quiet_event()
    read = {key.rpartition("/")[2] for _, keys in trips for key in keys if key.startswith(PREFIX + "environment/")}
    assert (len(trips) - without, read) == (1, {"mart", *names})


def test_a_job_that_read_before_another_wrote_does_not_page_again(world, route, monkeypatch):
    pager, store = route("pager", "pagerduty"), world.services.store
    world.sync()
    commit, rivals = store.commit, [world.sync]

    def after_a_rival(first, *rest):
        if "incidents/" in first.key and rivals:
            rivals.pop()()
        return commit(first, *rest)

    monkeypatch.setattr(store, "commit", after_a_rival)
    run(world, "production", fails=True)
    assert (rivals, len(pager.messages)) == ([], 1)


@pytest.mark.parametrize("is_first_sync", [True, False])
@pytest.mark.parametrize("same_run", [True, False])
def test_an_event_between_a_syncs_import_and_its_alerts_in_a_new_environment_is_announced(
    world, route, monkeypatch, is_first_sync, same_run
):
    chat = route("chat")
    if not is_first_sync:
        world.sync()
    world.wait(minutes=1)
    release(world, "new")
    failed = world.repository.run({"a": "FAILED"}, compilation=world.repository.live("new"))
    world.wait(minutes=1)
    alert = sync.alert

    def after_the_event(*arguments):
        world.ingest(failed, "new") if same_run else run(world, "new", fails=True)
        alert(*arguments)

    monkeypatch.setattr(sync, "alert", after_the_event)
    world.sync()
    assert told(chat) == [["1 check began to fail", "new.a"]]


def test_a_route_that_is_added_later_hears_of_what_is_open_but_not_of_history(world, route):
    world.repository.release(manual("a", "b"))
    world.repository.run({"a": "FAILED"}, at=world.ago(hours=1))
    route("first")
    world.sync()
    world.run({"b": "FAILED"}, only=True)
    later = route("later")
    world.sync()
    assert told(later) == [["1 check began to fail", "checks.b"]]


def test_incidents_that_an_older_release_opened_for_one_table_all_resolve_and_none_pages_again(world, route):
    world.repository.release(manual("a"), "staging")
    world.sync()
    run(world, "production", fails=True)
    pager = route("pager", "pagerduty")
    record = world.job().record

    def adopt(code):
        definitions = record.definitions(code, record.look(code).environment.definitions_id)
        [key] = definitions.checks
        old = Told(Kind.CHECK, OfCheck(key), "checks.a", (code,), world.now(), Heard.ALERTED, (f"old {code}",))
        adopt_alerts(record.documents, code, definitions, world.ago(days=9), {"pager": [old]}, {})

    for code in (SUITE, STAGING, SUITE):
        adopt(code)
    world.sync()
    run(world, "staging", fails=True)
    assert pager.messages == []
    run(world, "staging")
    adopt(SUITE)  # a migration that was slow
    world.sync()
    assert [(each["event_action"], each["dedup_key"]) for each in pager.messages] == [
        ("resolve", f"old {code}") for code in (SUITE, STAGING)
    ]


def test_an_event_announces_a_failure_of_its_run_that_only_another_environment_still_checks(world, messages):
    world.environments({"name": "production", "releaseConfig": "production"}, {"name": "air", "gitCommitish": "main"})
    world.sync()
    earlier = world.repository.run(
        {"c": "FAILED"}, compilation=world.repository.compile(manual("a", "c"), gitCommitish="main")
    )
    world.wait(minutes=1)
    world.ingest(world.repository.run(compilation=world.repository.compile(manual("a"), gitCommitish="main")), None)
    world.ingest(earlier, None)
    assert told(world.hook) == [["1 check began to fail", "checks.c"]]
