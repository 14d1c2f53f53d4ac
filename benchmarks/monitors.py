"""python -m benchmarks.monitors: what the monitors add to a sync, and how often they speak of healthy tables."""

import random
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from math import exp, sqrt
from pathlib import Path

import pytest

from assertflow.jobs.sync import sync
from assertflow.model.monitors.history import Arrival, Load, Mark, TableHistory
from assertflow.model.monitors.loads import observe_built, observe_source
from assertflow.model.monitors.observations import Observation
from assertflow.model.monitors.rhythm import with_arrivals
from assertflow.record.histories import TableHistories
from assertflow.support.clock import Clock
from tests.standins.bigquery_tables import CALLS_PER_SECOND, BigQueryTables
from tests.standins.dataform import PROJECT, action, table
from tests.world import World

SOURCES = [f"raw_{number % 20}.source_{number}" for number in range(500)]
BUILT = [f"mart_{number % 20}.table_{number}" for number in range(2000)]
LATENCY_SECONDS = 0.2
HISTORY_DAYS, FORTNIGHT = 120, 14
DAY = timedelta(days=1)
COLUMNS = {f"column_{number}": "STRING" for number in range(40)}


class HealthyTable:
    """Loaded daily, with a weekend dip of its own, and noise of 1% to 15% whose tails are heavier than normal."""

    def __init__(self, name):
        self.name, self.is_source = name, name.startswith("raw_")
        self.chance = chance = random.Random(name)
        self.size, self.weekend, self.noise = (
            10 ** chance.uniform(2, 7),
            chance.uniform(0.4, 1),
            0.01 * 15 ** chance.random(),
        )
        self.hour = chance.randrange(24) if self.is_source else 0  # the others are built by one nightly run
        self.rows = round(300 * self.size)

    def load(self, at):
        """Returns the rows added."""
        students_t = self.chance.gauss() / sqrt(self.chance.gammavariate(2.5, 2) / 5)
        rows = round(self.size * (self.weekend if at.weekday() >= 5 else 1) * exp(self.noise * students_t))
        before, self.rows = self.rows, self.rows + rows if self.is_source else rows
        return self.rows - before

    def reading(self, at, loaded_at):
        return Observation(at, rows=self.rows, bytes=100 * self.rows, modified_at=loaded_at)

    def history(self, midnight):
        """As the record would hold it after HISTORY_DAYS days."""
        loads, marks = [], Mark.JUDGED | (0 if self.is_source else Mark.REPLACED | Mark.BY_TOTAL)
        for days in range(HISTORY_DAYS, 0, -1):
            at = midnight - days * DAY + timedelta(hours=self.hour, seconds=self.chance.randrange(900))
            added = self.load(at)
            usual = (int(float(f"{(added if self.is_source else self.rows) * share:.3g}")) for share in (0.9, 1.1))
            loads.append(Load(at, self.rows, added, marks, *usual))
        found = self.reading(midnight, at)
        history = TableHistory(read_at=midnight, reading_gaps=(6 * 3600,), last_found=found).with_loads(loads)
        seconds = (0 if self.is_source else self.chance.randint(20, 60) for _ in loads)
        return with_arrivals(history, map(Arrival, (load.at for load in loads), seconds))


@contextmanager
def learned_project(start, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patches,
        World(Path(folder), patches) as world,
    ):
        patches.setenv("NO_GCE_CHECK", "true")
        world.dataform.strict, world.dataform.page_size = False, 1000
        world.configure(blindata=None, **settings)
        world.skipped = start(world.now()) - world.now()
        built = (table(name, on=[SOURCES[number % len(SOURCES)]]) for number, name in enumerate(BUILT))
        world.repository.release([*(action(name, declaration={}) for name in SOURCES), *built])
        tables, histories = (
            [HealthyTable(name) for name in SOURCES + BUILT],
            TableHistories(world.job().record.documents),
        )
        midnight = world.now().replace(hour=0, minute=0, second=0, microsecond=0)
        for healthy in tables:
            histories.edit(f"{PROJECT}.{healthy.name}", lambda _, healthy=healthy: healthy.history(midnight))
        histories.save()
        yield world, tables


def timed_sync(world):
    """Seconds and Firestore operations, on the real clock."""
    world.firestore.reset_counters()
    job, began = world.services.job(Clock(480)), time.perf_counter()
    sync(job, by_timer=True)
    assert job.report.finished
    return time.perf_counter() - began, world.firestore.reads + world.firestore.writes


def measure_cost():
    with learned_project(lambda now: now, monitors={"enabled": False}) as (world, tables):
        bigquery = world.enter_context(BigQueryTables())
        bigquery.latency_seconds, bigquery.calls_per_second = LATENCY_SECONDS, CALLS_PER_SECOND
        for healthy in tables:
            healthy.load(world.now())
            bigquery.create(healthy.name, healthy.rows, COLUMNS, creationTime="0")
        timed_sync(world)
        world.ingest(world.repository.run(at=world.ago(minutes=1)))
        timed_sync(world)
        bare_seconds, bare_operations = timed_sync(world)
        world.configure(monitors={"enabled": True, "endpoint": bigquery.url})
        world.job().record.current_definitions(list(world.job().record.index()))  # as the bare sync had them
        for title in ("Every table has a new load", "The next sync", "Nothing has changed"):
            bigquery.calls.clear()
            seconds, operations = timed_sync(world)
            names = bigquery.names_read
            assert len(names) == len(set(names)), "BigQuery's rate limit made a call repeat"
            print(f"| {title} | {len(names):,} | {seconds - bare_seconds:.1f} s | {operations - bare_operations} |")
        histories = world.job().record.histories().values()
        assert all(world.now() - history.read_at < timedelta(minutes=10) for history in histories)


def last_monday(now):
    """The weekday decides which noise falls on a weekend, so a fortnight from today would differ from day to day."""
    return now.replace(hour=0, minute=0) - now.weekday() * DAY


def count_messages():
    """Four syncs a day, with the readings put straight into the record."""
    with learned_project(last_monday, state="record") as (world, tables):
        hook, opened = world.add_webhook(), set()
        world.configure()
        for number in range(4 * FORTNIGHT):
            began, histories = world.now(), TableHistories(world.job().record.documents)
            if number % 4 == 0:
                world.repository.run()
            world.wait(hours=6, seconds=1)
            for healthy in tables:
                loaded_at = began + timedelta(hours=healthy.hour % 6, seconds=healthy.chance.randrange(900))
                if has_load := healthy.hour // 6 == number % 4:
                    healthy.load(loaded_at)
                if has_load or healthy.is_source:
                    observe = observe_source if healthy.is_source else partial(observe_built, is_replaced=True)
                    found = healthy.reading(world.now(), loaded_at)
                    histories.edit(f"{PROJECT}.{healthy.name}", partial(observe, found=found))
            histories.save()
            assert world.sync()["finished"]
            opened.update((problem.kind.value, problem.name, problem.since) for problem in world.health().causes)
        kinds = Counter(kind for kind, _, _ in opened)
        print(f"\n{len(tables):,} healthy tables, for a fortnight: {len(hook.messages)} messages, about {dict(kinds)}.")


def main():
    print("| Sync | Tables read | Added time (target: 30 s) | Added Firestore operations (20) |\n|---|---|---|---|")
    measure_cost()
    count_messages()


if __name__ == "__main__":
    main()
