"""A route's documents. An alert is stored before it is sent, so a webhook that is down loses nothing."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from assertflow.model.alerts import Alert
from assertflow.model.incidents import Incidents
from assertflow.record.documents import Documents, Packed

BEGAN_KEY = "alerts-began"
MAX_UNCONFIRMED = 20  # so many alerts are kept, to be sent again


class Began(Struct, frozen=True):
    """When the first job that had a route began."""

    at: datetime | None = None


class Sender(Struct, frozen=True):
    """How far a route's alerts have been sent, and who is sending. It is stored apart, since it changes more often."""

    sent: int = 0
    owner: str = ""
    until: datetime | None = None
    posts: int = 0  # that have gone of the next alert, where an alert is several
    failed_at: tuple[datetime, ...] = ()  # the first attempts at the next post
    unconfirmed: int = 0  # how many of the last alerts went out with no clear answer

    @property
    def confirmed(self) -> int:
        return self.sent - min(self.unconfirmed, MAX_UNCONFIRMED)


class Outbox(Struct, frozen=True):
    """A route's two documents, as they were read."""

    stored: Packed
    incidents: Incidents  # without the alerts that the route has confirmed
    sender: Sender

    @classmethod
    def of(cls, route: str, found: Mapping[str, Packed]) -> "Outbox":
        stored, sender = found[incidents_key(route)], found[sender_key(route)].or_new(Sender)
        return cls(stored, stored.or_new(Incidents).after(sender.confirmed, sender.sent), sender)

    @classmethod
    def read(cls, documents: Documents, route: str) -> "Outbox":
        return cls.of(route, documents.read(keys_of(route)))

    @property
    def unsent(self) -> list[Alert]:
        return [alert for alert in self.incidents.waiting if alert.number > self.sender.sent]


def note_began(documents: Documents, at: datetime) -> datetime:
    """The earliest time stands. Give EPOCH if the true time is lost, so that no untold failure counts as history."""
    return documents.update(BEGAN_KEY, Began, lambda began: Began(min(began.at or at, at))).at or at


def send_unconfirmed_again(documents: Documents, route: str) -> None:
    """Call this once the route has answered. The next job then sends the alerts that the route may have missed."""
    documents.update(sender_key(route), Sender, lambda old: Sender(old.confirmed) if old.unconfirmed else old)


def keys_of(route: str) -> list[str]:
    return [incidents_key(route), sender_key(route)]


def incidents_key(route: str) -> str:
    return f"incidents/{route}"


def sender_key(route: str) -> str:
    return f"sender/{route}"
