"""Delivers one environment from the record to one destination: upload, then mark as delivered."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Generic, TypeVar

from msgspec.structs import replace

from assertflow.destinations.lease import Lease
from assertflow.destinations.port import Destination, Refusals
from assertflow.model import Definitions, Result, Run
from assertflow.record import shapes
from assertflow.record.documents import wait_turn
from assertflow.record.record import Record
from assertflow.record.shapes import Pending
from assertflow.record.snapshot import Snapshot
from assertflow.support.work import Work

M = TypeVar("M")

WAITING = "Waiting for another writer's lease"
# The lease is given back after each batch, so that events get it.
BATCH_ROWS = 10_000
BATCH_RUNS = 200
BATCH_BYTES = 32 * 2**20  # of definitions, since each run may have its own
# Whoever has held the lease for longer may have outlasted an event's wait for it, and looks for its run.
LONG_HOLD = timedelta(seconds=5)


class Retry(Enum):
    """Which of the results that were refused before to try again."""

    NONE = auto()
    NEWEST = auto()  # each check's, and the rest once that is taken
    ALL = auto()


class Delivery(Generic[M]):
    def __init__(
        self, work: Work, record: Record, destination: Destination[M], snapshot: Snapshot, term: timedelta
    ) -> None:
        self.seen = snapshot
        self.destination = destination
        self._work, self._record, self._term = work, record, term

    def deliver(self, at_hand: Sequence[Run] = (), retry: Retry = Retry.NONE) -> None:
        """Make the definitions so, and send every pending run. Those at hand need not be read from the journal."""
        runs, again, recheck = _final(at_hand), self._to_retry(retry), retry is not Retry.NONE

        def is_needed() -> bool:
            return not self.seen.is_defined(self.destination.id) or bool(self._due(again))

        while self.seen.exists and is_needed():
            with self._leased(is_needed) as lease:
                if lease:
                    self._define(lease, recheck=recheck)
                    recheck = False
                    self._send_batch(lease, runs, again)

    def deliver_after(self, recorded: Callable[[], Snapshot], at_hand: Sequence[Run]) -> None:
        """Deliver once a commit that is under way has ended. A free lease is taken meanwhile, to save a round trip."""
        target, lease = self.destination.id, self._new_lease()
        is_free = not self.seen.delivered(target).is_leased(self._work.clock.now())
        if at_hand and self.seen.exists and target in self.seen.environment.queues and is_free and lease.take():
            with self._holding(lease):
                self.seen = recorded()
                self._define(lease, recheck=False)
                self._send_batch(lease, _final(at_hand), set())
        else:
            self.seen = recorded()
        if self.seen.exists and target in self.seen.environment.queues:
            self.deliver(at_hand)

    def set_back_edits(self, since: datetime | None) -> None:
        destination, began = self.destination, self._work.clock.now()
        settles_at = self.seen.delivered(destination.id).settles_at(began)
        # Only a look begun after the stalled writer's deadline sees all that it can have done.
        settling = settles_at is not None and settles_at <= began
        suite = self.seen.environment.suite
        repair = destination.find_edits(self._memory(), suite, self._definitions(), since, settling=settling)
        if repair or settling:
            with self._leased(lambda: True) as lease:
                assert lease is not None
                if repair:
                    repair(lease, self._definitions())
                if settling and lease.unsettled_until and lease.unsettled_until <= began:
                    lease.unsettled_until = None

    def emptied_at(self) -> int:
        return self.destination.emptied_at(self._memory())

    def adopted(self) -> list[Result]:
        return self.destination.adopted(self._memory(), self._definitions()) if self.seen.exists else []

    def _define(self, lease: Lease[M], *, recheck: bool) -> None:
        environment = self.seen.environment
        if recheck or lease.definitions_id != environment.definitions_id:
            lease.definitions_id = ""  # until all of it is so
            self.destination.define(lease, environment.suite, self._definitions(), recheck=recheck)
            lease.definitions_id = environment.definitions_id

    def _send_batch(self, lease: Lease[M], at_hand: Mapping[str, Run], again: set[int]) -> None:
        pending, definitions = self._take_up(lease), self._definitions()
        most = max(_runs_per_batch(definitions), len(at_hand))
        batch = sorted(self._due(again), key=lambda each: each.started_at)[:most]
        if not batch:
            return
        missing = {each.run: each.started_at for each in batch if each.run not in at_hand}
        found = {**at_hand, **(self._record.runs(self.seen.code, missing) if missing else {})}
        tried = {key for each in batch for key in lease.left[each.number]}
        runs = [_cut(found[each.run], lease.left[each.number] or each.only) for each in batch if each.run in found]
        refused = self.destination.take(lease, self.seen.environment.suite, definitions, runs)
        self._mark(lease, batch, refused)
        again.difference_update(each.number for each in batch)
        if taken_now := tried.difference(*refused.values()):
            again.update(each.number for each in pending if not taken_now.isdisjoint(lease.left.get(each.number, ())))

    def _take_up(self, lease: Lease[M]) -> list[Pending]:
        """Put the runs that were queued since the last delivery on the lease's list, and return all that are on it."""
        queue = self.seen.environment.queues.get(self.destination.id)
        queued = queue.pending if queue else []
        lease.left.update((each.number, ()) for each in queued if each.number > lease.through)
        lease.through = max([lease.through, *lease.left])
        return [each for each in queued if each.number in lease.left]

    def _mark(self, lease: Lease[M], batch: Sequence[Pending], refused: Refusals) -> None:
        for each in batch:
            del lease.left[each.number]
            if keys := refused.get(each.run):
                lease.left[each.number] = tuple(sorted(keys))

    def _due(self, again: Collection[int]) -> list[Pending]:
        left = self.seen.delivered(self.destination.id).left
        pending = self.seen.pending(self.destination.id)
        return [each for each in pending if not left.get(each.number) or each.number in again]

    def _to_retry(self, retry: Retry) -> set[int]:
        left = self.seen.delivered(self.destination.id).left
        if retry is not Retry.NEWEST:
            return set(left) if retry is Retry.ALL else set()
        oldest_first = sorted(self.seen.pending(self.destination.id), key=lambda each: each.started_at)
        refused = [(key, each) for each in oldest_first for key in left.get(each.number, ())]
        # Where runs overlap, a check's newest result need not be in the one that started last.
        newest = {key: self.seen.environment.state.of_check(key).result for key, _ in refused}
        return {
            *{key: each.number for key, each in refused}.values(),
            *(each.number for key, each in refused if (result := newest[key]) and result.run == each.run),
        }

    @contextmanager
    def _leased(self, is_needed: Callable[[], bool]) -> Iterator[Lease[M] | None]:
        """Wait for the lease. None once the work is no longer needed, because someone else did it."""
        clock, progress = self._work.clock, self._work.progress
        began, lease = clock.now(), None
        clock.require()
        progress.expect(WAITING, 1)
        try:
            while lease is None and is_needed():
                is_held = self.seen.delivered(self.destination.id).is_leased(clock.now())
                if is_held and not self._work.report.dry_run:  # a dry run only pretends to take it
                    wait_turn(clock, clock.now() - began, self.seen.code)
                elif (free := self._new_lease()).take():
                    lease = free
                    break
                self._look_again()
        finally:
            progress.advance(WAITING)
        if lease is None:
            yield None
        else:
            with self._holding(lease):
                yield lease

    @contextmanager
    def _holding(self, lease: Lease[M]) -> Iterator[None]:
        began = self._work.clock.now()
        try:
            with lease:
                yield
        finally:
            self.seen = self.seen.with_documents(lease.documents())
        if self._work.clock.now() - began > LONG_HOLD:
            self._look_again()

    def _look_again(self) -> None:
        self.seen = self._record.look(self.seen.code, to_deliver=True)

    def _new_lease(self) -> Lease[M]:
        destination = self.destination
        return Lease(
            self._record.documents, self._work.clock, self.seen, destination.id, destination.memory, self._term
        )

    def _memory(self) -> M:
        return self.seen.packed(shapes.memory_key(self.seen.code, self.destination.id)).or_new(self.destination.memory)

    def _definitions(self) -> Definitions:
        return self._record.definitions(self.seen.code, self.seen.environment.definitions_id)


def _runs_per_batch(definitions: Definitions) -> int:
    by_rows, by_memory = BATCH_ROWS // max(1, len(definitions.checks)), BATCH_BYTES // definitions.size()
    return max(1, min(BATCH_RUNS, by_rows, by_memory))


def _final(runs: Sequence[Run]) -> dict[str, Run]:
    """By ID. Of a run that was read with unfinished steps, the journal may have gained late results since."""
    return {run.id: run for run in runs if not run.unfinished}


def _cut(run: Run, keys: Collection[str] | None) -> Run:
    wanted = set(keys or ())
    return run if keys is None else replace(run, results=tuple(each for each in run.results if each.key in wanted))
