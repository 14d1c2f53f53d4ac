"""Answers that say nothing clear, and routes that stay down."""

import time
from datetime import timedelta

import pytest

import assertflow
from tests.alerts.conftest import told
from tests.standins.http_server import HangUp, Reply
from tests.world import codes, manual

FAILED_A, RECOVERED_A = ["1 check began to fail", "checks.a"], ["1 check recovered", "checks.a"]
FAILED_B = ["1 check began to fail", "checks.b"]


@pytest.fixture(autouse=True)
def project(world):
    world.configure(blindata=None, state="record")
    world.repository.release(manual("a", "b"))


def always(service, error, when):
    def fault(request, phase):
        if phase == when:
            raise error

    service.fault = fault


def mend(service):
    service.fault = lambda request, phase: None


def sync_for(world, minutes):
    for _ in range(minutes // 15):
        world.wait(minutes=15)
        world.sync()


def test_a_webhook_that_redirects_gets_every_alert_once_and_is_a_problem_after_an_hour(world, route):
    team = route("team")
    always(team, Reply(302, b"", {"Location": "/done"}), "after")
    assert codes(world.run({"a": "FAILED"})) == codes(world.run()) == ["ALERT_NOT_CONFIRMED"]
    sync_for(world, 60)
    assert told(team) == [FAILED_A, RECOVERED_A]
    assert world.problems() == [("delivery", "route team")]


@pytest.mark.parametrize("silence", ["too slow", "hangs up"])
def test_a_webhook_that_never_answers_is_tried_three_times_and_then_gets_each_alert_once(
    world, route, monkeypatch, silence
):
    team = route("team")
    if silence == "hangs up":
        always(team, HangUp(), "after")
    else:
        monkeypatch.setattr("assertflow.alerts.webhooks.TIMEOUT_SECONDS", 0.5)
        team.fault = lambda request, phase: time.sleep(2 * (phase == "after"))
    world.run({"a": "FAILED"})
    sync_for(world, 45)
    world.run()
    world.run({"b": "FAILED"})
    assert told(team) == [FAILED_A] * 3 + [RECOVERED_A, FAILED_B]


def test_what_went_unanswered_is_sent_again_in_order_once_the_route_answers(world, route):
    team = route("team")
    always(team, HangUp(), "before")
    world.run({"a": "FAILED"})
    sync_for(world, 30)
    world.run()
    mend(team)
    world.run({"b": "FAILED"})
    sync_for(world, 60)
    assert (told(team)[1:], world.problems()) == ([FAILED_A, RECOVERED_A, FAILED_B], [("check", "checks.b")])


def test_pagerduty_is_tried_until_it_answers(world, route):
    pager = route("pager", "pagerduty")
    always(pager, HangUp(), "before")
    world.run({"a": "FAILED"})
    sync_for(world, 45)
    mend(pager)
    world.sync()
    assert len(pager.incidents) == 1


@pytest.mark.parametrize("status", [404, 408])
def test_a_message_that_always_draws_one_error_holds_up_no_later_message(world, route, status):
    def refuse(request, phase):
        if b"checks.a` LIMIT" in request.body:
            raise Reply(status)

    team = route("team")
    team.fault = refuse
    world.run({"a": "FAILED"})
    world.run({"a": "FAILED", "b": "FAILED"})
    sync_for(world, 15)
    assert told(team)[-1] == FAILED_B


def test_google_chat_gets_a_pause_after_a_429_that_does_not_say_how_long(world, route):
    chat = route("chat", "google-chat")
    chat.fail("POST", Reply(429), Reply(429))
    world.run({"a": "FAILED"})
    began = world.now()
    assert len(chat.calls) == 2 and max(world.pauses) > 1
    world.sync()
    assert len(chat.calls) == 2
    sync_for(world, 15)
    assert chat.times[0] - began > timedelta(seconds=30)


@pytest.mark.parametrize("ending", ["recovered", "removed"])
def test_the_other_routes_hear_of_a_route_that_has_been_failing_for_an_hour(world, route, ending):
    ops, team = route("ops", kind="delivery"), route("team")
    world.sync()
    always(team, Reply(503), "before")
    world.run({"a": "FAILED"})
    sync_for(world, 45)
    assert ops.messages == []
    sync_for(world, 30)
    assert "Route team has not confirmed an alert since" in ops.messages[0].splitlines()[0]
    assert ("delivery", "route team") in world.problems()
    mend(team)
    if ending == "removed":
        world.configure(alerts={"routes": world.config["alerts"]["routes"][:1]})
    world.sync()
    assert told(ops)[1:] == [[f"1 destination {ending}", "route team"]]
    assert told(team) == [FAILED_A] * (ending == "recovered")


def test_the_sync_command_fails_while_a_route_has_been_failing_for_an_hour(world, route, cli):
    team = route("team")
    cli("sync")
    always(team, Reply(503), "before")
    world.wait(minutes=1)
    world.repository.run({"a": "FAILED"})
    for minutes in (1, 50):
        world.wait(minutes=minutes)
        assert codes(cli("sync", "--json")) == ["ALERT_NOT_SENT"]
    world.wait(minutes=15)
    assert "ROUTE_DOWN: Route team has not confirmed an alert since" in cli("sync", exit_code=3)
    with pytest.raises(assertflow.Unfinished, match="ROUTE_DOWN"):
        assertflow.connect().sync()
    mend(team)
    world.wait(minutes=15)
    cli("sync")
    assert told(team) == [FAILED_A]


def test_a_route_that_is_down_fails_neither_the_timer_nor_a_command_once_it_is_muted(world, route, cli):
    always(route("team"), Reply(503), "before")
    world.run({"a": "FAILED"})
    sync_for(world, 75)
    assert world.sync()["finished"]
    cli("sync", exit_code=3)
    cli("mute", "route team", "--until", "1d", "--reason", "The chat service is down")
    cli("sync")


def test_a_clock_that_was_ahead_holds_up_no_alert_and_makes_no_failure_history(world, route):
    slack = route("team", "slack")
    world.wait(hours=9)
    slack.fail("POST", Reply(429, b"", {"Retry-After": 600}))
    world.run({"a": "FAILED"}, only=True)
    world.wait(hours=-9)
    world.sync()
    world.wait(minutes=1)
    world.repository.run({"a": "FAILED", "b": "FAILED"})
    world.wait(minutes=1)
    world.sync()
    assert "checks.a" in str(slack.messages[0]) and "checks.b" in str(slack.messages[-1])


def test_a_probe_that_is_answered_has_the_unanswered_alerts_sent_again(world, route, cli):
    team = route("team")
    always(team, HangUp(), "before")
    world.run({"a": "FAILED"})
    sync_for(world, 75)
    cli("doctor", "--probe", exit_code=3)
    mend(team)
    sync_for(world, 15)
    assert (team.messages, world.problems()) == ([], [("check", "checks.a"), ("delivery", "route team")])
    assert "The next sync repeats the alerts that route team did not confirm." in cli("doctor", "--probe")
    sync_for(world, 15)
    assert (told(team)[1:], world.problems()) == ([FAILED_A], [("check", "checks.a")])
