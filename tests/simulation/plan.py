"""What a seed decides before it starts. A test can fix any part of it."""

from dataclasses import dataclass, replace

from tests.simulation.faults import RATES, RETRIED

BLINDATA, BIGQUERY, BOTH = ("Blindata",), ("BigQuery",), ("Blindata", "BigQuery")
# Each story, with the destinations that it may start with.
DESTINATIONS = {
    "storm": [BLINDATA, BLINDATA, BLINDATA, (), (), (), BOTH, BIGQUERY],
    "one at a time": [()],
    "discards": [BLINDATA, BLINDATA, BOTH],
    "new destination": [BLINDATA],
    "outage": [BLINDATA, BLINDATA, BOTH, BIGQUERY],
    "lost state": [BLINDATA, BLINDATA, (), BOTH],
    "fast clock": [BLINDATA, BLINDATA, (), BOTH],
    "damage": [BLINDATA, BLINDATA, (), BOTH],
    "repair": [BLINDATA, (), ()],
    "upgrade": [BLINDATA, BLINDATA, BOTH],
}
WEIGHTS = {"storm": 7, "one at a time": 6}


@dataclass(frozen=True)
class Plan:
    story: str
    faults: tuple
    destinations: tuple
    routes: tuple  # beside the default route
    environments: tuple  # of the shop
    has_marts: bool
    bad_rate: float  # how often new rows fail a check
    error_rate: float  # how often a query breaks
    earlier_runs: int  # of each repository, from before the deployment
    runs: int
    bursts: int  # in which the runs start
    releases: int
    mutes: int
    has_nightly: bool
    has_replay: bool
    cap: int  # on the runs that a sync reads
    ends_well: bool  # with a clean run of everything
    damaged_kind: str | None  # of document, in the story of damage. None for any
    old_release: str  # that an upgrade starts from


def draw_plan(chance, story=None, **fixed):
    story = story or chance.choices(list(DESTINATIONS), [WEIGHTS.get(name, 1) for name in DESTINATIONS])[0]
    possible = RATES if chance.random() < 0.8 else sorted(RETRIED)  # which leave the strictest promises in force
    plan = Plan(
        story,
        faults=tuple(kind for kind in possible if chance.random() < 0.5),
        destinations=chance.choice(DESTINATIONS[story]),
        routes=tuple(route for route in ("finance", "on-call") if chance.random() < 0.4),
        environments=("production", "airflow")[: chance.choice([1, 1, 2])],
        has_marts=chance.random() < 0.6,
        bad_rate=chance.choice([0.05, 0.15, 0.3]),
        error_rate=chance.choice([0.01, 0.03, 0.1]),
        earlier_runs=2 if story == "one at a time" else chance.randrange(3),
        runs=chance.randint(4, 8),
        bursts=chance.randint(1, 3),
        releases=chance.randrange(3),
        mutes=chance.choice([0, 0, 1, 2]),
        has_nightly=chance.random() < 0.2,
        has_replay=chance.random() < 0.4,
        cap=chance.choice([2, 50]),
        ends_well=chance.random() < 0.4,
        damaged_kind=None,
        old_release=chance.choice(["0.1.0", "0.2.0"]),
    )
    return replace(plan, **fixed)
