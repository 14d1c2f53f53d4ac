"""Tells each route what has changed. If a job cannot, any later job sends what the route has still not been told."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from assertflow.alerts import outbox
from assertflow.alerts.outbox import BEGAN_KEY, Began, Outbox
from assertflow.jobs.job import Job
from assertflow.jobs.steps import routes
from assertflow.jobs.steps.reminders import remind
from assertflow.model import EPOCH
from assertflow.model.difference import Difference, Scope
from assertflow.model.recorded import Upkeep
from assertflow.model.times import is_ahead
from assertflow.opening import watched_links
from assertflow.record.documents import Change, Packed
from assertflow.record.shapes import INDEX_KEY, Index
from assertflow.record.snapshot import Snapshot


def alert(job: Job, codes: Collection[str], event: str | None = None, index: Index | None = None) -> None:
    """`codes` are the environments that may have changed, and `event` is the run whose event led here.

    With an `index` that the job has read already, finding that nothing has changed takes one round trip.
    """
    if job.routes.all and not job.report.dry_run:
        if index is None or any(index[code].to_migrate for code in job.watched(index)):
            index = job.record.index()  # this migrates the environments, so that their links are known
        links = watched_links(job.settings, index)
        _tell(job, _Reading(job, {near for code in codes for near in links.neighbours(code)}), codes, event)


def alert_all(job: Job, *, by_timer: bool = False) -> None:
    """A sync's alerts: for watched environments, for environments that the deployment dropped, and reminders."""
    if job.report.dry_run:
        return
    index = routes.forget_removed(job, job.record.index(), by_timer=by_timer)
    watched, deployment = job.watched(index), job.settings.deployment_name
    ours = (code for code, listing in index.items() if by_timer and listing.upkeep.deployment == deployment)
    left = [code for code in ours if code not in watched]
    if job.routes.all:
        reading, outboxes = _tell(job, _Reading(job, [*watched, *left]), [*watched, *left], None)
        if not by_timer:
            routes.fail_if_any_is_down(job, reading.health)
        with job.report.isolate_errors("Reminders"):
            remind(job, reading.health, [route for route in job.routes.all if _is_idle(outboxes.get(route.name))])
        left = [code for code in left if not _knows_of(outboxes.values(), code)]
    if left:
        job.record.change_listings(left, lambda code, old: replace(old, upkeep=Upkeep(old.upkeep.read_at)))


class _Reading:
    """Some environments and every route's documents, as they stood at one moment."""

    def __init__(self, job: Job, codes: Iterable[str]) -> None:
        self.codes, self._job = set(codes), job
        keys = [INDEX_KEY, BEGAN_KEY, *(key for route in job.routes.all for key in outbox.keys_of(route.name))]
        snapshots = job.record.look_at_all(self.codes, keys)
        self._found = snapshots[0].found if snapshots else job.record.documents.read(keys)
        self.index = snapshots[0].index if snapshots else self._found[INDEX_KEY].or_new(Index)
        self.links = watched_links(job.settings, self.index)
        readable = [snapshot for snapshot in snapshots if self._is_readable(snapshot)]
        self.suites = {snapshot.code: snapshot.environment.suite for snapshot in readable}
        self.health = job.health(*(snapshot for snapshot in readable if snapshot.code in self.links.parents))
        self.outboxes: dict[str, Outbox] = {}
        for route in job.routes.all:
            with job.report.isolate_errors(f"Route {route.name}"):
                self.outboxes[route.name] = Outbox.of(route.name, self._found)

    def differences(self, codes: Collection[str], event: str | None) -> dict[str, Difference]:
        """The difference for each route that has one, by the route's name."""
        # A command may watch fewer environments than the timer, and must not treat the others as removed.
        kept_by_timer = {code for code, listing in self.index.items() if listing.upkeep.deployment}.difference(codes)
        unread = frozenset(kept_by_timer.union(self.links.codes).difference(self.health.lineage.by_code))
        scope, taken = Scope(frozenset(codes), unread, self._alerts_began, event), self._job.routes.sort(self.health)
        found = {
            name: Difference(box.incidents, self.health, taken[name], scope) for name, box in self.outboxes.items()
        }
        return {name: difference for name, difference in found.items() if difference}

    @cached_property
    def _alerts_began(self) -> datetime:
        job, began = self._job, self._found[BEGAN_KEY].or_new(Began).at
        if began and began <= job.began:
            return began
        return outbox.note_began(job.record.documents, EPOCH if is_ahead(began, job.clock.now()) else job.began)

    def _is_readable(self, snapshot: Snapshot) -> bool:
        """A damaged environment must not hold up the alerts of other environments."""
        with self._job.report.isolate_errors(snapshot.code):
            return bool(snapshot.environment)
        return False


def _tell(job: Job, reading: _Reading, codes: Collection[str], event: str | None) -> tuple[_Reading, dict[str, Outbox]]:
    reading = _queue(job, reading, codes, event)
    outboxes = routes.send_waiting(job, reading.outboxes)
    if routes.note_failures(job, reading.index, outboxes):  # a route works again, which is news for the other routes
        reading = _queue(job, _Reading(job, reading.codes), codes, event)
        working = {name: box for name, box in reading.outboxes.items() if _is_idle(outboxes.get(name))}
        outboxes |= routes.send_waiting(job, working)
    return reading, outboxes


def _queue(job: Job, first: _Reading, codes: Collection[str], event: str | None) -> _Reading:
    """Store each route's new alert. Only an alert needs the environments further up and down the lineage."""
    if not (first_differences := first.differences(codes, event)):
        return first
    documents = job.record.documents

    def attempt(is_repeat: bool) -> _Reading:
        reading = _Reading(job, first.links.around(codes)) if is_repeat else first
        while not (around := reading.links.around(codes)) <= reading.codes:  # each reading may find new links
            reading = _Reading(job, around | reading.codes)
        differences = first_differences if reading is first else reading.differences(codes, event)
        after = {name: difference.applied(reading.suites) for name, difference in differences.items()}

        def store(route: str) -> None:
            old = reading.outboxes[route]
            stored = documents.commit(Change(outbox.incidents_key(route), old.stored, Packed.of(after[route])))
            reading.outboxes[route] = Outbox(stored, after[route], old.sender)

        job.clock.map(store, after)
        return reading

    return documents.until_committed(attempt)


def _is_idle(box: Outbox | None) -> bool:
    return box is not None and not box.unsent


def _knows_of(outboxes: Iterable[Outbox], code: str) -> bool:
    return any(code in told.codes for box in outboxes for told in box.incidents.told.values())
