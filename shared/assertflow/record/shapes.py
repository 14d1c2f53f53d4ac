"""The record's documents and their keys. These shapes are stored: a change to them is a new format."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta

from msgspec import Struct, field

from assertflow.model import EPOCH, Suite
from assertflow.model.recorded import Upkeep
from assertflow.model.state import State
from assertflow.model.versions import Assumed, Datasets, DefinitionsVersion

INDEX_KEY = "index"
DIRECTORY_KEY = "directory"  # written under the guard of the index
UNMATCHED_KEY = "unmatched"  # by repository: why none of its runs is in the record
# How long after its lease ends a stalled writer's request may still land. No function lives this long.
WRITER_DEADLINE = timedelta(minutes=10)


class Listing(Struct, frozen=True, omit_defaults=True):
    """An environment's entry in the index. It has what every sync changes, so a quiet sync writes only the index."""

    source: str = ""  # which of the source's runs are the environment's
    upkeep: Upkeep = Upkeep()
    compared_at: Mapping[str, datetime] = {}  # by destination: when we last looked for edits
    fed_by: tuple[str, ...] | None = None  # the environments that build its inputs. None until it has definitions
    to_migrate: bool = False  # an earlier release stored it, and its migration has not finished
    repairs: int = 0  # how often a repair has taken runs out of the environment's journal

    @property
    def has_environment(self) -> bool:
        """An environment is listed before its document is first written, and its first reading is noted after."""
        return self.upkeep.read_at is not None and not self.to_migrate


Index = dict[str, Listing]  # by suite code


class Reading(Struct):
    """How far we have read an environment's runs and definitions."""

    source: str = ""
    horizon: datetime = EPOCH  # syncs reach back this far
    cursor: datetime = EPOCH  # no run that started before this is due
    began_at: datetime = EPOCH
    read_at: datetime = EPOCH  # the moment that the schedules and the release describe
    version: DefinitionsVersion = DefinitionsVersion()
    applied: str | None = None  # the version that the current definitions come from
    datasets: Datasets | None = None  # what that version builds
    event_at: datetime = EPOCH  # the end of the newest run that came by an event
    missed_events: int = 0  # the runs since then that only the timer found


class Pending(Struct, frozen=True, array_like=True, gc=False):
    """A run that is queued for a destination."""

    number: int
    run: str
    started_at: datetime
    queued_at: datetime
    only: tuple[str, ...] | None = None  # set if only these steps are to go, because the other results have gone


class Queue(Struct):
    """The runs for one destination. The queue is written with the runs, so recording waits for no lease."""

    since: datetime | None  # the destination takes the runs from this time on. If None, only the runs that it is given
    pending: list[Pending] = []  # may include runs that have been delivered since this was written
    count: int = 0
    days_behind: list[date] = []  # the days that may have runs which were recorded without this destination
    emptied_at: int = 0  # see Destination.emptied_at
    # The destination got the runs that started in this period before the record began.
    had: tuple[datetime, datetime] = (EPOCH, EPOCH)

    def has_had(self, started_at: datetime) -> bool:
        return self.had[0] <= started_at < self.had[1]

    @property
    def takes_every_run(self) -> bool:
        """If not, the destination is a catalog, which takes only the runs of an environment that somebody named."""
        return self.since == EPOCH


class DaySummary(Struct, frozen=True, array_like=True, gc=False):
    runs: int  # how many of the day's runs the journal holds
    is_packed: bool
    recorded_on: date


class Environment(Struct):
    """An environment's main document. Its version also guards every change to the environment's journal."""

    suite: Suite
    state: State = State()
    definitions_id: str = ""
    assumed: Assumed = field(default_factory=Assumed)
    reading: Reading = field(default_factory=Reading)
    days: dict[date, DaySummary] = {}  # by the start of runs, in UTC
    queues: dict[str, Queue] = {}  # by destination
    garbage: list[str] = []  # the keys of pages and definitions that nothing refers to, until they are deleted


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A run in its day's list."""

    started_at: datetime
    page: str  # empty once the run has been dropped from the journal
    definitions_id: str
    destinations: tuple[str, ...] = ()  # the destinations that the run has been queued for
    unfinished: tuple[str, ...] = ()  # the keys of the steps for which the run is to be read again
    current_id: str = ""  # the definitions that were current when the run was recorded, kept as long as the run
    is_from_branch: bool = False  # no environment named the run's branch, so only its watched steps are here


Day = dict[str, Entry]  # by run ID


class Delivered(Struct, frozen=True):
    """A destination's lease on an environment, and how much of its queue has been delivered."""

    stamp: str = ""  # unique to each write, so that a writer can recognise its own write after a lost reply
    expires_at: datetime | None = None
    unsettled_until: datetime | None = None
    definitions_id: str = ""  # the definitions that the destination holds
    through: int = 0  # the runs up to this number are delivered, except those in `left`
    # By run number: the checks whose results were refused. Empty if the run is untried.
    left: Mapping[int, tuple[str, ...]] = {}

    def is_leased(self, now: datetime) -> bool:
        """A lease that ends further ahead than any lease can last was taken on a fast clock, and is ignored."""
        return self.expires_at is not None and now < self.expires_at <= now + WRITER_DEADLINE

    def settles_at(self, now: datetime) -> datetime | None:
        """The time by which every write that may still be on its way has landed. None if there can be no such write."""
        abandoned = self.expires_at + WRITER_DEADLINE if self.expires_at and not self.is_leased(now) else None
        last = max(filter(None, (self.unsettled_until, abandoned)), default=None)
        return last and min(last, now + 2 * WRITER_DEADLINE)  # any later time comes from a fast clock

    def awaits(self, pending: Pending) -> bool:
        return pending.number > self.through or pending.number in self.left


def environment_key(code: str) -> str:
    return f"environment/{code}"


def definitions_key(code: str, definitions_id: str) -> str:
    return f"definitions/{code}/{definitions_id}"


def day_key(code: str, day: date) -> str:
    return f"day/{code}/{day}"


def page_key(code: str, page: str) -> str:
    return f"page/{code}/{page}"


def is_journal_key(code: str, key: str) -> bool:
    """Whether the key is of an environment's main document, or of a document that the main document guards."""
    kinds = ("definitions", "day", "page")
    return key == environment_key(code) or key.rpartition("/")[0] in (f"{kind}/{code}" for kind in kinds)


def lease_key(code: str, destination: str) -> str:
    return f"lease/{destination}/{code}"


def memory_key(code: str, destination: str) -> str:
    return f"memory/{destination}/{code}"
