"""With one part of delivery broken, a seed complains of what Blindata or BigQuery holds."""

from msgspec.structs import replace

from assertflow.destinations.bigquery import tables
from assertflow.destinations.blindata import fields, upload
from assertflow.destinations.delivery import Delivery
from assertflow.destinations.lease import Lease
from assertflow.record import draft
from assertflow.record.shapes import Delivered
from tests.simulation import destinations
from tests.simulation.plan import BLINDATA
from tests.simulation.sabotage import around, caught

SHOP = {"story": "storm", "destinations": BLINDATA, "routes": (), "has_marts": False, "ends_well": False}
SHOP |= {"bursts": 1, "runs": 8}


@caught("an older result is on top", SHOP | {"runs": 12, "releases": 0, "environments": ("production",)})
def test_no_lease(patch):
    patch(Delivered, "is_leased", lambda delivered, now: False)
    patch(Lease, "_keep", lambda lease: None)


@caught("an older result is on top", SHOP)
def test_no_restating_after_a_late_result(patch):
    around(patch, upload, "_with_newest")(lambda with_newest, rows, watermark: rows or with_newest(rows, watermark))


@caught("lacks", SHOP | {"story": "outage"})
def test_marking_as_delivered_what_did_not_go_up(patch):
    around(patch, Delivered, "awaits")(lambda awaits, self, pending: awaits(self, pending) and pending.number % 3)


@caught("results lost", SHOP | {"story": "discards"})
def test_forgetting_refused_results(patch):
    patch(destinations, "lacking", lambda *_: [])  # or the seed ends sooner, on what `status` hides
    around(patch, Delivery, "_mark")(lambda mark, self, lease, batch, refused: mark(self, lease, batch, {}))


@caught("does not end on its latest outcome", SHOP | {"faults": ["time out", "stall and die"]})
def test_no_restating_after_a_write_that_lands_late(patch):
    """Either cure is enough here: to wait out the writer, or to see that Blindata shows an older result."""
    patch(Delivered, "settles_at", lambda delivered, now: None)
    patch(fields, "to_time", lambda value: None)


@caught("BigQuery does not show each result once", SHOP | {"story": "new destination", "faults": ["lost reply"]})
def test_showing_each_row_that_bigquery_was_sent(patch):
    @around(patch, tables.View, "resource")
    def keyed_by_write(resource, view, table):
        return resource(replace(view, key=(*view.key, "written_at")), table)


@caught("BigQuery does not show each", SHOP | {"story": "new destination"})
def test_giving_a_new_destination_no_history(patch):
    patch(draft.Draft, "catch_up", lambda self, to, most: self.environment.queues[to].days_behind.clear())
