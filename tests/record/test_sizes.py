"""The record at sizes that one Firestore commit cannot take."""

import random
from datetime import timedelta

from assertflow.record import housekeeping
from tests.standins.dataform import assertion
from tests.standins.grpc_server import Failure
from tests.world import EXAMPLE, ROWS, SUITE, codes


def megabytes(world, kind):
    fields = (document.fields for document in world.firestore.documents.values())
    own = (each for each in fields if each["key"].string_value.startswith(f"record/{kind}/"))
    return sum(len(each["value"].bytes_value) for each in own) / 2**20


def test_assertions_with_more_sql_than_a_commit_takes_are_recorded_and_later_dropped(world):
    world.configure(blindata=None, history={"days": 1})
    world.dataform.strict, chance = False, random.Random(0)
    queries = [f"SELECT '{chance.randbytes(300_000).hex()}'" for _ in range(40)]
    world.repository.release([assertion(f"checks.c{number}", sql=sql) for number, sql in enumerate(queries)])
    assert world.run({"c1": "FAILED"})["finished"]
    world.configure()
    assert (megabytes(world, "definitions") > 12, world.problems()) == (True, [("check", "checks.c1")])

    world.repository.release([assertion(f"checks.c{number}") for number in range(40)])
    world.wait(days=3)
    world.run()
    assert (world.sync()["finished"], megabytes(world, "definitions") < 0.1) == (True, True)


def test_a_day_with_more_pages_than_a_commit_takes_is_packed_and_dropped(world, monkeypatch):
    monkeypatch.setattr(housekeeping, "RUNS_PER_PACK", 25)
    monkeypatch.setattr("assertflow.dataform.mapping.mask", lambda reason, sql: reason)  # large pages from few steps
    world.configure(blindata=None, history={"days": 3})
    world.dataform.strict, world.dataform.page_size, chance = False, 1000, random.Random(0)
    world.repository.release([assertion(f"checks.c{number}") for number in range(400)], at=world.ago(days=9))
    noon = world.ago(days=1).replace(hour=12)
    for minutes in range(60):
        reasons = {f"acme-analytics.checks.c{number}": chance.randbytes(499).hex() for number in range(400)}
        world.ingest(world.repository.run(reasons, at=noon + timedelta(minutes=minutes)))
    size = megabytes(world, "page")
    assert size > 12

    assert world.sync()["finished"]
    record = world.job().record
    snapshot = record.look(SUITE)
    assert (len(list(record.history(snapshot))), snapshot.environment.days[noon.date()].is_packed) == (60, True)
    assert megabytes(world, "page") <= size
    world.wait(days=5)
    assert (world.sync()["finished"], megabytes(world, "page")) == (True, 0)


def test_a_commit_that_is_refused_closes_the_gate_until_a_sync_has_recorded_the_run(world, monkeypatch):
    world.repository.release(EXAMPLE)
    world.run()
    check = world.firestore._check_request

    def refuse_pages(request, supported):
        if b"record/page/" in request.SerializeToString():
            raise Failure("INVALID_ARGUMENT", "Transaction too big.")
        check(request, supported)

    with monkeypatch.context() as refusing:
        refusing.setattr(world.firestore, "_check_request", refuse_pages)
        assert codes(world.run({ROWS: "FAILED"})) == ["REQUEST_REFUSED"]
        assert not world.sync()["finished"]
        done = world.cli("status")
        assert (done.returncode, "Transaction too big" in done.stdout) == (1, True)
    world.sync()
    assert world.problems() == [("check", ROWS)]
