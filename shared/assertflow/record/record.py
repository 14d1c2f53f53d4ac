"""Reads and changes the record."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import date, datetime
from itertools import groupby
from typing import Self

from msgspec.structs import replace

from assertflow.model import Definitions, Run, Suite
from assertflow.model.checks import SUITE_PREFIX
from assertflow.model.directory import Directory, Footprint, feeds
from assertflow.model.monitors.history import Histories
from assertflow.model.recorded import Recorded
from assertflow.record import pages, shapes
from assertflow.record.documents import Change, Documents, Packed, damaged
from assertflow.record.draft import Draft
from assertflow.record.histories import TableHistories
from assertflow.record.pages import PackedRun
from assertflow.record.shapes import Entry, Index, Listing
from assertflow.record.snapshot import Snapshot
from assertflow.support.clock import Clock
from assertflow.support.memo import Memo

MAX_CACHED_BYTES = 64 * 2**20  # room for about 30,000 checks
DAYS_PER_READ = 5
RUNS_PER_READ = 1000
MAX_REREADS = 5
NO_DEFINITIONS = Definitions(complete=False)


# Migrates the environments with these codes, or all watched environments if None. Returns whether any was old.
Migrate = Callable[[Sequence[str] | None], bool]


def definitions_cache() -> Memo[Definitions]:
    return Memo(MAX_CACHED_BYTES, Definitions.size)


class Record:
    def __init__(
        self,
        documents: Documents,
        destinations: Mapping[str, str],
        cache: Memo[Definitions],
        migrate: Migrate = lambda codes: False,
    ) -> None:
        self.documents = documents
        self.destinations = destinations  # the name that people know, by the ID of each configured destination
        self._cache, self._migrate = cache, migrate

    def with_clock(self, clock: Clock) -> Self:
        other = copy(self)
        other.documents = Documents(self.documents.store, clock)
        return other

    def index(self) -> Index:
        """Every watched environment is migrated first, so that the links and the directory miss no environment."""
        packed = self.documents.get(shapes.INDEX_KEY)
        index = packed.or_new(Index)
        if (not packed or packed.is_old or any(listing.to_migrate for listing in index.values())) and self._migrate(
            None
        ):
            return self.documents.get(shapes.INDEX_KEY).or_new(Index)
        return index

    def directory(self) -> Directory:
        return self.documents.get(shapes.DIRECTORY_KEY).or_new(Directory)

    def histories(self) -> Histories:
        """What the monitors know of each table."""
        return TableHistories(self.documents).tables

    def change_listings(self, codes: Iterable[str], change: Callable[[str, Listing], Listing]) -> Index:
        codes = list(codes)
        return self.documents.update(
            shapes.INDEX_KEY,
            Index,
            lambda index: index | {code: change(code, index.get(code, Listing())) for code in codes},
        )

    def look(self, code: str, days: Iterable[date] = (), *, to_deliver: bool = False) -> Snapshot:
        keys = [*self._keys(code), *(shapes.day_key(code, day) for day in days)]
        keys += [shapes.memory_key(code, destination) for destination in self.destinations if to_deliver]
        snapshot = Snapshot(self.documents, code, self.documents.read(keys))
        if snapshot.needs_migration and self._migrate([code]):
            return Snapshot(self.documents, code, self.documents.read(keys))
        return snapshot

    def look_at_all(self, codes: Iterable[str], other_keys: Iterable[str] = ()) -> list[Snapshot]:
        """Read the environments that exist, in one round trip.

        Each snapshot also holds the documents of `other_keys`.
        """
        codes, other_keys = sorted(codes), list(other_keys)
        found = self.documents.read([*other_keys, *(key for code in codes for key in self._keys(code))])
        own = ((code, {key: found[key] for key in (*self._keys(code), *other_keys)}) for code in codes)
        snapshots = [Snapshot(self.documents, code, documents) for code, documents in own]
        index = found[shapes.INDEX_KEY].or_new(Index) if codes else {}
        for snapshot in snapshots:
            snapshot.index = index  # so that the index is unpacked once
        if (old := [snapshot.code for snapshot in snapshots if snapshot.needs_migration]) and self._migrate(old):
            return self.look_at_all(codes, other_keys)
        return [snapshot for snapshot in snapshots if snapshot.exists]

    def draft(self, snapshot: Snapshot, suite: Suite) -> Draft:
        return Draft(
            snapshot,
            suite,
            self.documents.clock.now(),
            lambda definitions_id: self.definitions(suite.code, definitions_id),
        )

    def change(self, snapshot: Snapshot, suite: Suite, edit: Callable[[Draft], None]) -> tuple[Snapshot, Draft]:
        """Edit and commit. If another writer commits first, the edit is repeated on that writer's version."""

        def attempt(is_repeat: bool) -> tuple[Snapshot, Draft]:
            draft = self.draft(self.look(suite.code) if is_repeat else snapshot, suite)
            edit(draft)
            return self.commit(draft), draft

        return self.documents.until_committed(attempt)

    def definitions(self, code: str, definitions_id: str) -> Definitions:
        if not definitions_id:
            return NO_DEFINITIONS
        return self._cache.get(definitions_id, lambda: self.read_definitions(code, definitions_id))

    def read_definitions(self, code: str, definitions_id: str) -> Definitions:
        return self.documents.get(shapes.definitions_key(code, definitions_id)).unpack(Definitions)

    def current_definitions(self, codes: Sequence[str]) -> list[Definitions]:
        environments = [snapshot.environment for snapshot in self.look_at_all(codes)]
        return self.documents.clock.map(
            lambda environment: self.definitions(environment.suite.code, environment.definitions_id), environments
        )

    def recorded(self, snapshots: Sequence[Snapshot]) -> list[Recorded]:
        """The input of `Health`. Definitions that this process has not read yet take one round trip."""
        wanted = {
            snapshot.environment.definitions_id: snapshot.code
            for snapshot in snapshots
            if snapshot.environment.definitions_id
        }
        keys = {shapes.definitions_key(code, key): key for key, code in wanted.items() if key not in self._cache}
        read = {keys[key]: packed.unpack(Definitions) for key, packed in self.documents.read(keys).items() if packed}
        for definitions_id, definitions in read.items():
            self._cache.put(definitions_id, definitions)
        return [self._recorded(snapshot, read.get(snapshot.environment.definitions_id)) for snapshot in snapshots]

    def _recorded(self, snapshot: Snapshot, definitions: Definitions | None) -> Recorded:
        environment = snapshot.environment
        waiting = {
            name: min(run.queued_at for run in pending)
            for destination, name in self.destinations.items()
            if (pending := snapshot.pending(destination))
        }
        upkeep = (snapshot.listing or Listing()).upkeep
        if upkeep.bucket_failing_since:
            waiting[upkeep.bucket] = upkeep.bucket_failing_since
        return Recorded(
            environment.suite,
            environment.state,
            definitions or self.definitions(snapshot.code, environment.definitions_id),
            upkeep,
            waiting,
            environment.reading.missed_events,
            (*self.destinations.values(), *filter(None, [upkeep.bucket])),
        )

    def runs(self, code: str, wanted: Mapping[str, datetime]) -> dict[str, Run]:
        """Read recorded runs. `wanted` has each run's start, by run ID."""
        days = sorted({started_at.date() for started_at in wanted.values()})
        return {
            run.summary.id: pages.unpack_run(run, self.definitions(code, run.summary.definitions_id))
            for run in self.read_days(code, days, wanted.__contains__)
        }

    def history(
        self,
        snapshot: Snapshot,
        days: Iterable[date] | None = None,
        but: Collection[str] = (),
        *,
        masks: bool = True,
        runs_per_read: int = RUNS_PER_READ,
    ) -> Iterator[PackedRun]:
        """The journal, or some days of it, newest first. Only the runs of one read are in memory at once."""
        code, known = snapshot.code, snapshot.environment.days
        held = sorted(
            (day for day in (known if days is None else days) if day in known and known[day].runs), reverse=True
        )
        for at in range(0, len(held), DAYS_PER_READ):
            entries = self._entries(code, held[at : at + DAYS_PER_READ])
            wanted = {run_id: entry for run_id, entry in entries.items() if run_id not in but}
            for some in _newest_first(wanted, runs_per_read):
                runs = self._read_runs(code, some, masks)
                runs.sort(key=lambda run: (run.summary.started_at, run.summary.id))
                while runs:
                    yield runs.pop()

    def read_days(
        self, code: str, days: Sequence[date], is_wanted: Callable[[str], bool], masks: bool = True
    ) -> list[PackedRun]:
        entries = self._entries(code, days)
        return self._read_runs(code, {run_id: entries[run_id] for run_id in filter(is_wanted, entries)}, masks)

    def _entries(self, code: str, days: Iterable[date]) -> dict[str, Entry]:
        """By run ID: the runs of these days that the journal still holds."""
        found = self.documents.read(shapes.day_key(code, day) for day in days).values()
        return {run_id: entry for day in found for run_id, entry in day.or_new(shapes.Day).items() if entry.page}

    def _read_runs(self, code: str, entries: Mapping[str, Entry], masks: bool) -> list[PackedRun]:
        for _ in range(MAX_REREADS):
            by_page: dict[str, set[str]] = defaultdict(set)
            for run_id, entry in entries.items():
                by_page[shapes.page_key(code, entry.page)].add(run_id)
            found = self.documents.read(by_page)
            if all(found.values()):
                unpacked = zip(found, self.documents.clock.map(pages.read_page, found.values()), strict=True)
                wanted = [run for key, runs in unpacked for run in runs if run.summary.id in by_page[key]]
                # The check engine writes its own reasons, which hold no cell values and need no masking.
                return [run.masked() for run in wanted] if masks and code.startswith(SUITE_PREFIX) else wanted
            # A day may have been packed since we read its list.
            newer = self._entries(code, {entry.started_at.date() for entry in entries.values()})
            entries = {run_id: newer[run_id] for run_id in entries if run_id in newer}
        raise damaged(next(key for key, page in found.items() if not page), "it is missing")

    def link(self, code: str, definitions: Definitions) -> bool:
        """Put an environment's tables in the directory. Returns whether any table was new.

        It comes before the definitions are committed, so that no reader can miss an environment that it needs.
        """

        def attempt(is_repeat: bool) -> bool:
            found = self.documents.read([shapes.INDEX_KEY, shapes.DIRECTORY_KEY])
            index, directory = found[shapes.INDEX_KEY].or_new(Index), found[shapes.DIRECTORY_KEY].or_new(Directory)
            own = directory.get(code, Footprint()).with_definitions(definitions)
            if own == directory.get(code) and index.get(code, Listing()).fed_by is not None:
                return False
            others = {other: theirs for other, theirs in directory.items() if other != code and other in index}
            fed_by = tuple(sorted(other for other, theirs in others.items() if feeds(theirs, own)))
            index[code] = replace(index.get(code, Listing()), fed_by=fed_by)
            for other in (other for other, theirs in others.items() if feeds(own, theirs)):
                index[other] = replace(index[other], fed_by=tuple(sorted({code, *(index[other].fed_by or ())})))
            self.documents.commit(
                Change(shapes.INDEX_KEY, found[shapes.INDEX_KEY], Packed.of(index)),
                [Change(shapes.DIRECTORY_KEY, found[shapes.DIRECTORY_KEY], Packed.of(directory | {code: own}))],
            )
            return True

        return self.documents.until_committed(attempt)

    def _keys(self, code: str) -> list[str]:
        leases = (shapes.lease_key(code, destination) for destination in self.destinations)
        return [shapes.environment_key(code), shapes.INDEX_KEY, *leases]

    def commit(self, draft: Draft, also: Sequence[Change] = ()) -> Snapshot:
        """Raises Conflict if another writer got there first."""
        snapshot, source = draft.seen, draft.environment.reading.source
        found = dict(snapshot.found)
        if (
            snapshot.listing is None or snapshot.listing.source != source
        ):  # first, so that no environment is ever unlisted
            self.change_listings([draft.code], lambda code, listing: replace(listing, source=source))
            del found[shapes.INDEX_KEY]
        before = snapshot.environment.definitions_id if snapshot.exists else ""
        if draft.environment.definitions_id != before and self.link(draft.code, draft.definitions):
            found.pop(shapes.INDEX_KEY, None)
        if (changes := draft.changes()) is None:
            return snapshot
        guard, others, fixed = changes
        found[guard.key] = self.documents.commit(guard, [*others, *also], fixed)
        found.update((change.key, change.new) for change in others)
        for definitions_id, definitions in draft.used.items():
            self._cache.put(definitions_id, definitions)
        after = Snapshot(self.documents, draft.code, found)
        after.environment = draft.environment
        return after


def _newest_first(entries: Mapping[str, Entry], least: int) -> Iterator[dict[str, Entry]]:
    """The entries in groups of at least so many runs. A group ends with a page, so that a page is read once."""
    group: dict[str, Entry] = {}
    in_order = sorted(entries.items(), key=lambda pair: (pair[1].started_at, pair[0]), reverse=True)
    for _, of_page in groupby(in_order, key=lambda pair: pair[1].page):
        group.update(of_page)
        if len(group) >= least:
            yield group
            group = {}
    if group:
        yield group
