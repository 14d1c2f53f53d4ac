"""With one part of upgrading, repairing or setting back times broken, a seed complains of the right thing."""

from msgspec.structs import replace

from assertflow.jobs import ingest
from assertflow.jobs.imports import branches
from assertflow.migration.format1.suite import LedgerSuite
from assertflow.migration.format2 import alerts as old_alerts
from assertflow.record import draft, pages, rebuild
from assertflow.record.shapes import environment_key
from assertflow.record.snapshot import Snapshot
from assertflow.support.errors import Damaged
from tests.simulation.plan import BLINDATA
from tests.simulation.sabotage import around, caught

SMALL = {"has_marts": False, "ends_well": False, "has_nightly": False}
FROM_0_1 = SMALL | {"story": "upgrade", "old_release": "0.1.0", "destinations": BLINDATA, "runs": 1}
FROM_0_2 = FROM_0_1 | {"old_release": "0.2.0"}
DAMAGE = SMALL | {"story": "damage", "destinations": (), "routes": (), "bad_rate": 0.2}


def forgetting(patch, *, told):
    """What the old release had told its routes, or else what it had yet to send them."""

    @around(patch, old_alerts, "adopt_alerts")
    def adopt_part(adopt, documents, code, definitions, began, by_route, waiting):
        return adopt(documents, code, definitions, began, *(({}, waiting) if told else (by_route, {})))


@caught("was told twice", FROM_0_1)
def test_forgetting_what_0_1_told(patch):
    forgetting(patch, told=True)


@caught("was told twice", FROM_0_2)
def test_forgetting_what_0_2_told(patch):
    forgetting(patch, told=True)


@caught("never received word", FROM_0_1 | {"runs": 0, "releases": 0})
def test_dropping_the_alerts_that_0_1_had_yet_to_send(patch):
    forgetting(patch, told=False)


@caught("PagerDuty has the open incidents", FROM_0_2)
def test_resolving_an_old_incident_under_a_new_key(patch):
    patch(old_alerts, "_dedup_key", lambda code, problem_id: f"{code} {problem_id}")


@caught("was wrongly told", FROM_0_2)
def test_alerting_before_the_other_environments_are_migrated(patch):
    @around(patch, ingest, "alert")
    def as_if_migrated(alert, job, codes, event, index=None):
        alert(job, codes, event, index and {code: replace(old, to_migrate=False) for code, old in index.items()})


@caught("went up again", FROM_0_1 | {"has_replay": True})
def test_ignoring_what_0_1_uploaded(patch):
    patch(LedgerSuite, "note_uploads", lambda suite, draft: None)


@caught("lie in the future", SMALL | {"story": "fast clock", "destinations": (), "routes": ()})
def test_keeping_the_times_that_a_fast_clock_stored(patch):
    patch(draft, "set_back", lambda environment, now: None)


@caught("exits 0 on a damaged record", DAMAGE | {"has_marts": True, "damaged_kind": "environment"})
def test_leaving_out_an_environment_that_cannot_be_read(patch):
    def is_readable(snapshot):
        try:
            return snapshot.packed(environment_key(snapshot.code)).unpack(object) is not None
        except Damaged:
            return False

    patch(Snapshot, "exists", property(is_readable))


@caught("status shows|is trusted", DAMAGE | {"has_marts": True, "damaged_kind": "environment"})
def test_rebuilding_a_state_without_the_journal(patch):
    around(patch, rebuild, "RunsEnded")(lambda runs_ended, runs, current: runs_ended([], current))


@caught("nothing stands for|never read", DAMAGE | {"runs": 12, "damaged_kind": "day"})
def test_not_reading_a_run_from_a_branch_again_after_a_repair(patch):
    around(patch, branches, "fingerprint")(lambda fingerprint, hosts: fingerprint(list(hosts)))


@caught("a repair has opened the gate", DAMAGE | {"story": "repair", "error_rate": 0.1})
def test_rebuilding_a_state_without_its_skipped_builds(patch):
    around(patch, pages, "unpack_run")(lambda unpack, *given: replace(unpack(*given), unbuilt={}))
