"""An alert route is a problem once it has been failing for an hour, until every waiting alert has been sent."""

from collections.abc import Iterator
from datetime import datetime

from assertflow.model.detectors.deliveries import MAX_DELIVERY_DELAY
from assertflow.model.labels import Labels
from assertflow.model.lineage import Lineage
from assertflow.model.problems import Ending, Kind, Problem
from assertflow.model.recorded import Recorded
from assertflow.model.subjects import OfRoute
from assertflow.model.wording import moment


def find(lineage: Lineage, labels: Labels) -> Iterator[Problem]:
    for recorded in lineage.environments:
        for route, since in recorded.upkeep.routes_failing_since.items():
            if since and lineage.now - since >= MAX_DELIVERY_DELAY:
                reason = (
                    f"Route {route} has not confirmed an alert since {moment(since)}. "
                    "`assertflow doctor --probe` tests the route"
                )
                yield Problem(Kind.DELIVERY, OfRoute(route), f"route {route}", since, reason, (recorded.suite,))


def ending(lineage: Lineage, recorded: Recorded, subject: OfRoute, since: datetime) -> Ending:
    return Ending.RECOVERED if subject.route in recorded.upkeep.routes_failing_since else Ending.REMOVED
