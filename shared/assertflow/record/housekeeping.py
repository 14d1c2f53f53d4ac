"""Packs the journal's closed days, and drops the days that are older than the history to keep."""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import partial

from msgspec.structs import replace

from assertflow.record import shapes
from assertflow.record.documents import COMMIT_BYTES, NOTE_LIFETIME
from assertflow.record.draft import Draft, definitions_in_use
from assertflow.record.record import Record
from assertflow.record.snapshot import Snapshot

DAYS_PER_DROP = 30
RUNS_PER_PACK = 100


def tidy(record: Record, snapshot: Snapshot, history_days: int | None) -> Snapshot:
    clock = record.documents.clock
    today, suite = clock.now().date(), snapshot.environment.suite
    while history_days is not None and _expired(snapshot, today, history_days):
        clock.require()
        snapshot, _ = record.change(
            snapshot, suite, lambda draft: _drop(draft, _expired(draft.seen, today, history_days))
        )
    for day, summary in sorted(snapshot.environment.days.items(), reverse=True):
        if day < today and not summary.is_packed:
            snapshot = _pack(record, snapshot, day)
    return delete_garbage(record, snapshot)


def delete_garbage(record: Record, snapshot: Snapshot) -> Snapshot:
    """Delete under the environment's guard, since a page or definitions with the same content may be used again."""

    def delete_some(draft: Draft) -> None:
        environment, room = draft.environment, COMMIT_BYTES - len(draft.seen.packed(own_key).data)
        draft.deletions, deleted = record.documents.deletions(environment.garbage, room)
        environment.garbage = environment.garbage[len(deleted) :]

    own_key = shapes.environment_key(snapshot.code)
    while snapshot.environment.garbage:
        record.documents.clock.require()
        snapshot, _ = record.change(snapshot, snapshot.environment.suite, delete_some)
    return snapshot


def _pack(record: Record, snapshot: Snapshot, day: date) -> Snapshot:
    """Pack a few runs at a time, so that neither memory nor a commit grows with the size of the day."""
    entries = snapshot.day(day)
    ids = sorted((run for run in entries if entries[run].page), key=lambda run: (entries[run].started_at, run))

    def pack(at: int, draft: Draft) -> None:
        if (before := draft.environment.days.get(day)) and not before.is_packed:
            draft.write(record.read_days(draft.code, [day], set(ids[at : at + RUNS_PER_PACK]).__contains__))
            draft.environment.days[day] = replace(before, is_packed=at + RUNS_PER_PACK >= len(ids))

    for at in range(0, max(1, len(ids)), RUNS_PER_PACK):
        record.documents.clock.require()
        snapshot, _ = record.change(snapshot, snapshot.environment.suite, partial(pack, at))
    return snapshot


def _expired(snapshot: Snapshot, today: date, history_days: int) -> dict[date, bool]:
    """The days to drop, and whether to forget each day as well. A day with a pending run stays."""
    environment, oldest = snapshot.environment, today - timedelta(days=history_days)
    old = {day: summary for day, summary in environment.days.items() if day < oldest}
    held = {run.started_at.date() for queue in (environment.queues if old else ()) for run in snapshot.pending(queue)}
    forget = {day: summary.recorded_on + NOTE_LIFETIME < today for day, summary in old.items() if day not in held}
    return dict(
        sorted((day, is_forgotten) for day, is_forgotten in forget.items() if is_forgotten or old[day].runs)[
            :DAYS_PER_DROP
        ]
    )


def _drop(draft: Draft, days: dict[date, bool]) -> None:
    def used_on(days: Iterable[date]) -> set[str]:
        return {id_ for entry in draft.seen.entries(days).values() for id_ in (entry.definitions_id, entry.current_id)}

    unused = used_on(days) - definitions_in_use(draft.environment)
    kept = [day for day, summary in sorted(draft.environment.days.items()) if summary.runs and day not in days]
    for others in (kept[:1], kept[1:]):  # definitions that are still in use are mostly used on the next day
        if unused:
            unused -= used_on(others)
    draft.unused.update(shapes.definitions_key(draft.code, definitions_id) for definitions_id in unused)
    for day, forget in days.items():
        draft.drop(day, forget=forget)
