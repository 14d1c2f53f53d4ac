"""What must hold of each route's alerts and incidents.

A message does not carry the IDs of its problems. So each alert is noted as it is stored, with the problems that are
then in an incident, and a route counts as knowing of those once its service has received the alert.
"""

import json
from collections import Counter
from datetime import timedelta
from typing import NamedTuple

from assertflow.alerts.outbox import incidents_key
from assertflow.model.incidents import Heard, Incidents
from tests.simulation.chat import PAGERDUTY, routes_of
from tests.simulation.recorded import key_of

LONGEST_STALL = timedelta(minutes=15)  # between a writer's look at the record and its commit
LONGEST_BACKOFF = timedelta(minutes=1)  # that Pub/Sub waits after a failed sync, before we look at the record
HOUR = timedelta(hours=1)
OPENED_BY_TIME = ("record", "delivery")  # so no commit shows them first


class Moment(NamedTuple):
    """The record after one commit."""

    at: object
    problems: dict  # by ID
    watched: set  # the keys of steps
    runs: set  # the IDs of those that are recorded


class RouteWatch:
    def __init__(self, scenario, route, moments):
        self.route, self._scenario, self._moments = route, scenario, moments
        self._alerts = {}  # by number
        self._adopted = frozenset()
        self._told = {}  # by problem ID, as of the newest alert that is stored

    @property
    def _members(self):
        """The problems that are in an incident."""
        return {key: told for key, told in self._told.items() if told.heard is Heard.ALERTED}

    def after_commit(self, author):
        """Each alert is true, is news, and names all that has changed."""
        stored = self._scenario.deployment.record.documents.get(incidents_key(self.route)).unpack(Incidents)
        gone = [told.name for key, told in self._told.items() if key not in stored.told and not told.incidents]
        before, self._told = self._members, stored.told
        if stored.adopted != self._adopted:  # a migration has brought what the old release had told, or had yet to send
            self._adopted = stored.adopted
            self._alerts |= {alert.number: alert for alert in stored.waiting}
        elif not stored.made or stored.made in self._alerts:
            changed = before.keys() ^ self._members.keys()
            assert not changed, f"{self.route} gets no alert of {changed}"
        else:
            alert = self._alerts[stored.made] = stored.waiting[-1]
            assert author not in ("replay", "mute"), f"a {author} announced {alert}"
            moments = self._since(min(alert.at, self._scenario.scheduler.now()) - LONGEST_STALL)
            self._names_the_news(alert, before, self._members, moments)
            self._names_the_endings(alert, before, self._members, gone)
            if self._scenario.watch.can_read:
                self._is_true(alert, before, self._members, moments)

    def _names_the_news(self, alert, before, after, moments):
        """A problem that has grown worse may be told again. Bad data must be, if the route takes the problem."""
        worse = [key for key in before.keys() & after.keys() if _has_grown_worse(before[key], after[key])]
        own = [key for key in worse if all(self._takes(moment.problems.get(key), alert.at) for moment in moments)]
        own = [key for key in own if self._scenario.watch.can_read and before[key].outcome != after[key].outcome]
        told, new = Counter(problem.name for problem in alert.opened), after.keys() - before.keys()
        least, most = (Counter(after[key].name for key in (*new, *keys)) for keys in (own, worse))
        assert least <= told <= most, f"{self.route} was told of {told}, and the news is {least}"

    def _names_the_endings(self, alert, before, after, gone):
        """The end of a problem that was history, or was muted, is told too. Those are the ones that are `gone`."""
        told = Counter(problem.name for problem in alert.closed)
        ended = Counter(before[key].name for key in before.keys() - after.keys())
        assert ended <= told <= ended + Counter(gone), f"{self.route} was told of the end of {told}, not {ended}"

    def _is_true(self, alert, before, after, moments):
        opened, closed = after.keys() - before.keys(), before.keys() - after.keys()
        for key in (key for key in opened if after[key].kind not in OPENED_BY_TIME):
            seen = [moment.problems[key] for moment in moments if key in moment.problems]
            assert any(self._takes(problem, alert.at) for problem in seen), f"{self.route} was wrongly told of {key}"
            has_lasted = all(key in moment.problems and not moment.problems[key].mute for moment in self._moments)
            is_repeat = has_lasted and self._was_told_before(key)
            assert not is_repeat, f"{self.route} was told twice of {key}, because of the upgrade"
        for key in (key for key in closed if before[key].kind not in OPENED_BY_TIME):
            endings = {problem.ending for problem in alert.closed if problem.name == before[key].name}
            is_true = any(_may_end(key, ending, moment) for ending in endings for moment in moments)
            assert is_true, f"{self.route} was wrongly told that {key} is {endings}"

    def after_event(self, run, began):
        """The event of a run announces each failure in its environment that the run was the first to show.

        Of a run from a branch, the event answers for the steps that were watched when the event began.
        """
        watched = next((moment.watched for moment in reversed(self._moments) if moment.at <= began), ())
        moments = [moment for moment in self._moments if run.id in moment.runs]
        starts = {attempt.started_at for attempt in run.attempts.values()}
        codes = {code for code, runs in self._scenario.watch.recorded.runs.items() if run in runs}
        for key, problem in moments[0].problems.items() if moments else ():
            is_new = problem.outcome and problem.since in starts and problem.run and run.id in problem.run.id
            is_own = is_new and any(suite.code in codes for suite in problem.suites)
            is_own = is_own and (run.environment or key_of(problem.subject.key) in watched)
            if is_own and all(self._must_hear(moment.problems.get(key), problem.run) for moment in moments):
                assert key in self._members, f"the event of {run} did not announce {key} to {self.route}"

    def once_quiet(self, history_ends_at):
        """Each problem that the route should hear of is in exactly one open incident there, and no other problem is."""
        members, problems, now = self._received(), self._moments[-1].problems, self._moments[-1].at
        for key, problem in problems.items():
            is_since_last_sync = problem.kind == "delivery" and now - problem.since < HOUR + LONGEST_BACKOFF
            if self._must_hear(problem, problem.run) and problem.since >= history_ends_at and not is_since_last_sync:
                assert key in members, f"{self.route} was not told of {key}"
                is_current = (members[key].outcome, problem.outcome) != ("error", "fail")
                assert is_current, f"{self.route} was not told of bad data: {key}"
        for key, told in members.items():
            # The old release paged once for each environment.
            assert len(told.incidents) in (1, len(self._adopted) or 1), (
                f"{key} is in the incidents {told.incidents} on {self.route}"
            )
            is_open = key in problems and not problems[key].mute
            assert is_open or told.is_flaky, f"{self.route} was not told of the end of {key}"
        if self.route == PAGERDUTY:
            paged, expected = self._open_in_pagerduty(), {name for told in members.values() for name in told.incidents}
            assert paged == expected, f"PagerDuty has the open incidents {paged}, not {expected}"

    def has_open_incidents(self):
        return bool(self._received() or (self.route == PAGERDUTY and self._open_in_pagerduty()))

    def _takes(self, problem, at):
        is_muted = problem and problem.mute and problem.mute.until > at
        return problem and not is_muted and self.route in routes_of(problem, self._scenario.routes)

    def _must_hear(self, problem, run):
        """A step that is enabled again has its next result for news."""
        if problem is None or problem.run != run or problem.mute or problem.is_from_before_enabling:
            return False
        return self.route in routes_of(problem, self._scenario.routes)

    def _since(self, earliest):
        first = max((place for place, moment in enumerate(self._moments) if moment.at < earliest), default=0)
        return self._moments[first:]

    def _posts(self):
        return [post for post in self._scenario.chats[self.route].posts if post.alert.at >= self._scenario.watch.since]

    def _first_posts(self):
        """Even a post that lands late, or twice, is first made only once the post before it has been answered."""
        return list({(post.alert.number, post.body): post for post in self._posts()}.values())

    def _received(self):
        """The problems in an incident, given that the service has had every alert, in order."""
        faults, posts, is_chat = self._scenario.faults, self._first_posts(), self.route != PAGERDUTY
        arrived = [post.alert.number for post in posts]
        sizes = {n: 1 if is_chat else len(alert.triggered) + len(alert.resolved) for n, alert in self._alerts.items()}
        stored = [number for number, size in sizes.items() for _ in range(size)]
        assert sorted(arrived) == stored, f"alerts lost or made up on {self.route}: {arrived}, not {stored}"
        may_overtake = is_chat and faults.struck["time out"]  # a message that is never answered holds up no other
        assert arrived == stored or may_overtake, f"alerts arrived out of turn on {self.route}: {arrived}"
        assert faults.may_repeat_alerts or self._posts() == posts, f"an alert was sent twice on {self.route}"
        for alert, body in posts if is_chat else ():
            unnamed = [problem.name for problem in (*alert.opened, *alert.closed) if problem.name.encode() not in body]
            assert not unnamed or b" more" in body, f"a message on {self.route} does not name {unnamed}"
        heard = {problem.name for post in posts for problem in post.alert.opened}
        for key, told in self._members.items() if is_chat else ():
            is_heard = told.name in heard or self._was_told_before(key) or (self._adopted and not told.outcome)
            assert is_heard, f"{self.route} never received word of {key}"
        return self._members

    def _was_told_before(self, key):
        """By the release that the seed upgrades from."""
        return key.partition(".")[2] in self._scenario.inherited.told.get(self.route, ())

    def _open_in_pagerduty(self):
        """A trigger that we gave up on can land after its resolve, and nothing can be done about that."""
        posts = self._first_posts() if self._scenario.faults.disorderly else self._posts()
        events = [*self._scenario.inherited.pages, *(json.loads(post.body) for post in posts)]
        last = {event["dedup_key"]: event["event_action"] for event in events}
        return {incident for incident, action in last.items() if action == "trigger"}


def _has_grown_worse(before, after):
    is_worse = (before.outcome, after.outcome) == ("error", "fail") or after.blocked > before.blocked
    is_more_severe = (before.severity, after.severity) == ("warn", "error")
    return is_more_severe or (not after.is_flaky if before.is_flaky else is_worse)


def _may_end(key, ending, moment):
    if key in moment.problems:
        return ending == "muted" and moment.problems[key].mute
    subject = key.partition(" ")[2]
    if subject.startswith("dataform:"):  # it is not about a step
        return True
    return (ending == "recovered") == (key_of(subject) in moment.watched)
