"""What reaches the deployment: events, which Pub/Sub drops, repeats and delays, the timer, and people's commands."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from assertflow.alerts.outbox import send_unconfirmed_again
from assertflow.jobs.handlers import handle, on_change_or_timer, on_completion
from assertflow.jobs.replay import Window, replay
from assertflow.model.facts import Muted
from assertflow.model.state import Mute
from assertflow.support.errors import AssertflowError
from tests.functions import pubsub_message
from tests.simulation import promises
from tests.simulation.steps import CORE

FUNCTION_SECONDS = 510
TIMER_SECONDS = 900
MUTE_PATTERNS = ["checks.core", "checks.b", "checks.*", CORE, "reporting.*", "mart.*", "daily", "nightly", "*"]
MUTE_SECONDS = [60, 600, 1500, 7 * 86400]


class Functions:
    def __init__(self, scenario):
        self.are_deployed = False  # until then, events go nowhere
        self._scenario, self._scheduler, self._random = scenario, scenario.scheduler, scenario.random

    def run_ended(self, run_id, entry):
        self._publish(partial(self._event, run_id, entry))

    def release_changed(self, entry):
        self._publish(partial(self._push, "release", on_change_or_timer, entry))

    def timer(self, attempts=3):
        watch = self._scenario.watch
        if began := self._push("timer", on_change_or_timer, {}, attempts):
            watch.synced_at, watch.first_synced_at = max(watch.synced_at, began), watch.first_synced_at or began
            promises.after_sync(self._scenario, began)

    def job_on_a_fast_clock(self):
        """A sync, or the event of the last run once more."""
        chance, project = self._random, self._scenario.projects[0]
        handler, body = on_change_or_timer, {}
        if project.runs and chance.random() < 0.3:
            handler, body = on_completion, project.repository.completion_entry(list(project.runs)[-1], None)
        work = partial(handle, handler=handler, event_data=pubsub_message(body))
        self._scenario.deployment.work(
            "fast", work, FUNCTION_SECONDS, ahead=timedelta(hours=chance.choice([3, 30, 160]))
        )

    def replay(self):
        now = self._scheduler.now()
        self.command("replay", lambda job: replay(job, Window(now - timedelta(days=30), now)))

    def mute(self):
        chance, scenario = self._random, self._scenario
        until = self._scheduler.now() + timedelta(seconds=chance.choice(MUTE_SECONDS))
        mute = Mute(chance.choice(MUTE_PATTERNS), until, "Known", accepts=chance.random() < 0.5)

        def add(job):
            if (seen := job.record.look(chance.choice(scenario.codes))).exists:
                job.change(
                    seen, seen.environment.suite, lambda draft: draft.apply(Muted(mute, draft.now, draft.definitions))
                )
                scenario.counts["accepting mutes" if mute.accepts else "plain mutes"] += 1

        self.command("mute", add)

    def probe_silent_routes(self):
        """On a quiet route, an alert that was given up as unanswered waits for `doctor --probe`."""
        for route in sorted(self._scenario.faults.silent_routes):
            self._scenario.counts["routes probed"] += 1
            self.command("probe", lambda job, route=route: send_unconfirmed_again(job.record.documents, route))

    def command(self, author, work):
        """Nobody repeats a command that fails."""
        with suppress(AssertflowError):
            self._scenario.deployment.work(author, work)

    def sync_later(self):
        self._scheduler.run(partial(self.timer, 1), after=TIMER_SECONDS)

    def drain(self):
        """Sync until no run is to be read again, and a sync writes only its time, to the record or anywhere else."""
        scenario, deployment = self._scenario, self._scenario.deployment

        def writes():
            servers = scenario.blindata, scenario.bigquery, *scenario.chats.values()
            return deployment.store.changes, [len(server.writes) for server in servers]

        for _ in range(14):
            before = writes()
            self.sync_later()
            assert deployment.last_report.finished, deployment.last_report.to_json()
            if before == writes() and not scenario.watch.awaits_outcomes():
                return
        raise AssertionError(f"sync never stops writing: {deployment.last_report.to_json()}")

    def _publish(self, deliver):
        if self.are_deployed:
            copies = 1 if self._scenario.warehouse.is_healthy else self._random.choice([0, 1, 1, 1, 1, 1, 2, 3])
            self._scenario.counts["dropped events" if not copies else "repeated events"] += abs(copies - 1)
            for _ in range(copies):
                self._scheduler.spawn(deliver, after=self._random.choice([0.2, 1, 5, 200]) * self._random.random())

    def _event(self, run_id, entry):
        if began := self._push("event", on_completion, entry):
            promises.after_event(self._scenario, run_id, began)

    def _push(self, author, handler, body, attempts=3):
        """Returns when the attempt began that finished, if one did."""
        work = partial(handle, handler=handler, event_data=pubsub_message(body))
        for _ in range(attempts):  # and then it is a dead letter, which nobody redrives
            began = self._scheduler.now()
            if self._scenario.deployment.work(author, work, FUNCTION_SECONDS):
                return began
            self._scheduler.sleep(self._random.uniform(10, 60))
        return None
