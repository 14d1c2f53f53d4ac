"""What keeps a function's memory small. `make bench` measures it."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from assertflow.dataform import mapping
from assertflow.record.draft import Draft
from assertflow.support.memory import HUGE_DEFINITIONS_BYTES
from tests.standins.dataform import assertion, table
from tests.world import SUITE


def test_sql_is_scanned_once_and_compilations_with_the_same_content_share_their_definitions(world, monkeypatch):
    scanned, scan = [], mapping.table_names
    monkeypatch.setattr(mapping, "table_names", lambda sql: scanned.append(sql) or scan(sql))
    reader = world.job().reader(world.services.settings.dataform.watched[0])
    actions = [table("a.b", sql="SELECT 1"), assertion("checks.a", sql="SELECT 2")]
    first, second = (reader.definitions(world.repository.compile(actions)) for _ in range(2))
    assert first is second
    assert not reader.definitions(world.repository.compile(actions, errors=True)).complete
    assert len(reader.definitions(world.repository.compile([*actions, table("a.c", sql="SELECT 3")])).actions) == 2
    assert sorted(scanned) == ["SELECT 1", "SELECT 2", "SELECT 3"]


def test_only_two_large_replies_are_in_memory_at_once(world):
    world.dataform.strict = False
    compilation = world.repository.compile([table("a.b", sql="-- " + "x" * 2**21)])
    api, inside, most = world.job().reader(world.services.settings.dataform.watched[0]).api, [], []

    def convert(action):
        inside.append(action)
        time.sleep(0.05)
        most.append(len(inside))
        inside.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: api.compilation_actions(compilation, convert), range(8)))
    assert (len(most), max(most) <= 2) == (8, True)


@pytest.mark.parametrize("source", [{}, {"gitCommitish": "hotfix"}])
@pytest.mark.parametrize(("job", "is_huge", "most"), [("events", False, 2), ("events", True, 1), ("sync", False, 2)])
def test_few_large_compilations_are_read_and_not_yet_recorded(world, monkeypatch, job, is_huge, most, source):
    def actions(number):
        return [assertion("checks.a", sql=f"SELECT {number}")]

    monkeypatch.setattr("assertflow.dataform.reader.LARGE_DEFINITIONS_BYTES", 0)
    if is_huge:
        monkeypatch.setattr("assertflow.dataform.reader.HUGE_DEFINITIONS_BYTES", 0)
    monkeypatch.setattr("assertflow.jobs.imports.batches.BATCH_DEFINITIONS_BYTES", 0)
    world.configure(blindata=None)
    world.repository.release(actions(0), at=world.ago(hours=1))
    world.sync()
    runs = [world.repository.run(compilation=world.repository.compile(actions(n + 1), **source)) for n in range(8)]
    read, recorded, waiting, write = set(), set(), [], Draft.write

    def note_read(request, phase):
        if "compilationResults" in request.path and request.path.endswith(":query"):
            read.add(request.path)
            waiting.append(len(read) - len(recorded))

    def note_written(draft, packed):
        packed = list(packed)
        recorded.update(run.summary.id for run in packed)
        write(draft, packed)

    world.dataform.fault, world.dataform.latency_seconds = note_read, 0.02
    monkeypatch.setattr(Draft, "write", note_written)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run: world.ingest(run, None), runs)) if job == "events" else world.sync()
    assert (len(recorded), max(waiting) <= most) == (8, True)


def test_an_event_delivers_a_run_that_is_too_large_to_hold_from_the_journal(world):
    sql = f"SELECT '{random.Random(0).randbytes(HUGE_DEFINITIONS_BYTES // 400).hex()}'"
    world.repository.release([assertion(f"checks.a{number}", sql=sql) for number in range(401)])
    world.sync()
    assert world.job().record.current_definitions([SUITE])[0].size() > HUGE_DEFINITIONS_BYTES
    world.ingest(world.repository.run({"checks.a0": "FAILED"}))
    assert sorted(check["lastScore"] for check in world.blindata.checks.values()) == [0, *[100] * 400]


def test_long_sql_takes_little_memory_and_reaches_blindata_and_masking_whole(world):
    sql = "SELECT\n" + "".join(f"  amount_{number} > 0 AS é{number},\n" for number in range(3000)) + "ERROR('kumquat')"
    world.repository.release([assertion("checks.long", sql=sql)])
    world.run({"acme-analytics.checks.long": "kumquat persimmon"})
    [definitions] = world.job().record.current_definitions([SUITE])
    assert definitions.size() < len(sql) / 3
    assert {"name": "dataformAssertionSql", "value": sql} in world.blindata.check("checks.long")["additionalProperties"]
    assert [result.reason for result in world.watermarks().values()] == ["kumquat [masked]"]


def test_runs_with_large_definitions_are_delivered_one_at_a_time(world, monkeypatch):
    world.repository.release([assertion("checks.a")], at=world.ago(hours=1))
    world.sync()
    [definitions] = world.job().record.current_definitions([SUITE])
    monkeypatch.setattr("assertflow.destinations.delivery.BATCH_BYTES", definitions.size())
    for minutes in (30, 20, 10):
        world.repository.run(at=world.ago(minutes=minutes))
    assert (world.sync()["qualityResults"]["imported"], len(world.blindata.uploads)) == (3, 3)
