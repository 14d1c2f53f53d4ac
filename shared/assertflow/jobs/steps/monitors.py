"""The monitors' step: learn the new builds, read BigQuery's metadata, and record each environment's findings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, zip_longest

from assertflow.jobs.job import Job
from assertflow.jobs.steps.findings import record_findings
from assertflow.metadata.reading import read_tables
from assertflow.metadata.saved import FILE_NAME, SavedTables
from assertflow.model import EPOCH
from assertflow.model.lineage import Lineage
from assertflow.model.monitors.history import KEPT_TIME, Histories, TableHistory
from assertflow.model.monitors.loads import observe_built, observe_source
from assertflow.model.monitors.observations import Obstacle
from assertflow.model.monitors.rhythm import with_arrivals
from assertflow.model.monitors.targets import Role, Target, targets_of
from assertflow.model.wording import counted
from assertflow.record.builds import LEARNED_KEY, Builds, Learned, new_builds
from assertflow.record.documents import Change, Packed
from assertflow.record.histories import KEYS, NO_HISTORY, TableHistories, unpacked_if_whole
from assertflow.record.snapshot import Snapshot
from assertflow.support.bigquery import BigQueryClient
from assertflow.support.errors import AssertflowError, Conflict, OutOfTime, UsageError

READING_SECONDS = 24  # from the start of the step. The tables that are left come first in the next sync
UNFOUND_INTERVAL = timedelta(hours=6)  # between readings of a name in SQL that has never been a table
STILL_KEPT = timedelta(days=2)  # an environment that was read this recently belongs to another configuration


def monitor(job: Job, snapshots: Sequence[Snapshot]) -> None:
    with _never_failing(job):
        _monitor(job, snapshots, job.settings.monitors_endpoint)


def learn_from_replay(job: Job) -> None:
    """Learn from the builds that a replay recorded, and from its export's observations. BigQuery is not called."""
    with _never_failing(job):
        _monitor(job, job.record.look_at_all(job.watched(job.record.index())), None)


@contextmanager
def _never_failing(job: Job) -> Iterator[None]:
    try:
        yield
    except (OutOfTime, UsageError):
        raise
    except AssertflowError as error:
        job.report.note("MONITORS_BEHIND", f"The next sync goes on with the monitors. {error}")


def _monitor(job: Job, snapshots: Sequence[Snapshot], endpoint: str | None) -> None:
    snapshots = [
        snapshot for snapshot in snapshots if snapshot.environment.reading.source
    ]  # not the check engine's suites
    if not (job.settings.monitors.enabled and snapshots):
        return
    reading_clock = job.clock.within(min(READING_SECONDS, job.clock.seconds_left() / 2))
    documents = job.record.documents
    found = documents.read([*KEYS, LEARNED_KEY])
    histories = TableHistories(documents, found)
    if histories.was_damaged:
        job.report.note("MONITORS_BEHIND", "Some tables' histories could not be read, and are being learned again.")
    learned = Learned() if histories.was_damaged else unpacked_if_whole(found[LEARNED_KEY], Learned) or Learned()
    lineage = Lineage(job.record.recorded(snapshots), job.clock.now())
    elsewhere = _built_elsewhere(job, snapshots)
    by_environment = {
        recorded: targets_of(lineage, job.rules, recorded, elsewhere) for recorded in lineage.environments
    }
    targets = {key: target for own in by_environment.values() for key, target in own.items()}

    builds, now_learned = new_builds(job.record, snapshots, learned)
    for key in builds.places:
        if key in targets and targets[key].role is Role.BUILT:
            histories.edit(key, partial(_with_builds, builds, key))
    saved = job.export.read_if_saved(FILE_NAME, SavedTables) if job.export else None
    for key, table in (saved or {}).items():
        if key in targets:
            histories.edit(key, table.added_to)
    if endpoint:
        client = BigQueryClient(job.connections.google_service("BigQuery", endpoint, reading_clock))
        _read_metadata(job, client, targets, histories)
    _drop_old(job, targets, histories)
    histories.save()
    if now_learned != learned:
        with suppress(Conflict):  # the builds are then learned once more
            documents.commit(Change(LEARNED_KEY, found[LEARNED_KEY], Packed.of(now_learned)))
    tables = histories.tables
    record_findings(job, snapshots, lineage, by_environment, tables)
    if own := {key: tables[key] for key in targets if key in tables and tables[key].packed_loads}:
        for destination in job.destinations:
            if (destination.id, "") not in job.failed_deliveries:
                destination.take_loads(own, documents)


def _with_builds(builds: Builds, table: str, history: TableHistory) -> TableHistory:
    arrivals = builds.of(table)
    return with_arrivals(history, arrivals) if arrivals else history


def _built_elsewhere(job: Job, snapshots: Sequence[Snapshot]) -> set[str]:
    """The tables that other environments build, as with `--repository` or a second deployment.

    These are not sources.
    """
    own, oldest = {snapshot.code for snapshot in snapshots}, job.clock.now() - STILL_KEPT
    listed = ((code, listing) for code, listing in snapshots[0].index.items() if listing.source and code not in own)
    others = {code for code, listing in listed if (listing.upkeep.read_at or EPOCH) > oldest}
    directory = job.record.directory() if others else {}
    return {key for code in others & directory.keys() for key in directory[code].runs}


def _read_metadata(job: Job, client: BigQueryClient, targets: Mapping[str, Target], histories: TableHistories) -> None:
    due = _due(targets, histories.tables, job.clock.now())
    readings = read_tables(client, [(target.table, target.role is Role.SOURCE) for target in due])
    for key, found in readings.found.items():
        if targets[key].role is Role.SOURCE:
            histories.edit(key, partial(observe_source, found=found))
        else:
            histories.edit(key, partial(observe_built, found=found, is_replaced=targets[key].action.kind == "table"))
    if left := len(due) - len(readings.found):
        cause = f" {readings.errors[0]}" if readings.errors else ""
        job.report.note("MONITORS_BEHIND", f"The next sync reads the metadata of {counted(left, 'more table')}.{cause}")


def _due(targets: Mapping[str, Target], histories: Histories, now: datetime) -> list[Target]:
    """Every source, and each table built since its last reading.

    The two groups take turns, the longest unread first.
    """
    sources, built = list[Target](), list[Target]()
    for key in sorted(targets, key=lambda key: histories.get(key, NO_HISTORY).read_at or EPOCH):
        target, history = targets[key], histories.get(key, NO_HISTORY)
        read_at = history.read_at or EPOCH
        if target.role is Role.BUILT and not (history.arrived_at or EPOCH) <= read_at <= now:
            built.append(target)
        elif target.role is Role.SOURCE and (target.is_declared or not _is_unfound(history, now)):
            sources.append(target)
    return [target for target in chain(*zip_longest(sources, built)) if target]


def _is_unfound(history: TableHistory, now: datetime) -> bool:
    is_missing = history.obstacle is Obstacle.MISSING and not history.last_found
    return is_missing and now - (history.read_at or EPOCH) < UNFOUND_INTERVAL


def _drop_old(job: Job, targets: Collection[str], histories: TableHistories) -> None:
    now, days = job.clock.now(), job.settings.history_days
    forgotten_at = now - min(KEPT_TIME, timedelta(days=days) if days else KEPT_TIME)
    for key, history in histories.tables.items():
        if key not in targets and max(history.read_at or EPOCH, history.arrived_at or EPOCH) < forgotten_at:
            histories.edit(key, lambda history: NO_HISTORY)
        elif days:
            histories.edit(key, partial(TableHistory.since, oldest=now - timedelta(days=days)))
