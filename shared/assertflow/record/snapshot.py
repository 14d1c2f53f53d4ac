"""An environment's documents, as they stood at one moment."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property

from assertflow.record import shapes
from assertflow.record.documents import Documents, Packed
from assertflow.record.shapes import Day, Delivered, Entry, Environment, Index, Listing, Pending
from assertflow.support.errors import Damaged


class Snapshot:
    """A document that was not read with the snapshot is read when it is first asked for, and so may be newer."""

    def __init__(self, documents: Documents, code: str, found: Mapping[str, Packed]) -> None:
        self.code = code
        self.found = dict(found)
        self._documents = documents

    @property
    def exists(self) -> bool:
        """An environment whose document was deleted still exists, and is damaged."""
        return bool(self.packed(shapes.environment_key(self.code))) or (self.listing or Listing()).has_environment

    @cached_property
    def environment(self) -> Environment:
        """Only for reading. A Draft has a copy to change."""
        return self.packed(shapes.environment_key(self.code)).unpack(Environment)

    @cached_property
    def index(self) -> Index:
        return self.packed(shapes.INDEX_KEY).or_new(Index)

    @property
    def listing(self) -> Listing | None:
        return self.index.get(self.code)

    @property
    def needs_migration(self) -> bool:
        """With no index, there may be a ledger of format 1."""
        index, own = self.packed(shapes.INDEX_KEY), self.packed(shapes.environment_key(self.code))
        return not index or index.is_old or own.is_old or self.index.get(self.code, Listing()).to_migrate

    def with_documents(self, written: Mapping[str, Packed]) -> "Snapshot":
        """This snapshot after a write to a destination's own documents."""
        after = Snapshot(self._documents, self.code, {**self.found, **written})
        after.environment = self.environment
        return after

    def with_delivery(self, other: "Snapshot", destination: str) -> "Snapshot":
        """This snapshot with the destination's lease and memory from `other`, the snapshot after a delivery."""
        # The delivery has read the environment again, so `other` is newer.
        if other.environment is not self.environment:
            return other
        keys = shapes.lease_key(self.code, destination), shapes.memory_key(self.code, destination)
        return self.with_documents({key: other.found[key] for key in keys if key in other.found})

    def packed(self, key: str) -> Packed:
        self.fetch([key])
        return self.found[key]

    def fetch(self, keys: Iterable[str]) -> None:
        self.found.update(self._documents.read(key for key in keys if key not in self.found))

    def day(self, day: date) -> Day:
        is_known = self.exists and day in self.environment.days
        return self.packed(shapes.day_key(self.code, day)).or_new(Day) if is_known else {}

    def entries(self, days: Iterable[date]) -> dict[str, Entry]:
        """The runs that started on these days and have been recorded."""
        known = sorted(self.environment.days.keys() & set(days)) if self.exists else []
        self.fetch(shapes.day_key(self.code, day) for day in known)
        return {run_id: entry for day in known for run_id, entry in self.day(day).items()}

    def delivered(self, destination: str) -> Delivered:
        """A damaged lease counts as a new lease. The queue is then delivered again, which does no harm."""
        with suppress(Damaged):
            return self.packed(shapes.lease_key(self.code, destination)).or_new(Delivered)
        return Delivered()

    def is_defined(self, destination: str) -> bool:
        return self.delivered(destination).definitions_id == self.environment.definitions_id

    def has_untried(self, destination: str) -> bool:
        left = self.delivered(destination).left
        return any(not left.get(run.number) for run in self.pending(destination))

    def pending(self, destination: str) -> list[Pending]:
        queue = self.environment.queues.get(destination) if self.exists else None
        return list(filter(self.delivered(destination).awaits, queue.pending)) if queue and queue.pending else []
