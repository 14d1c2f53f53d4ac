"""Notes which deployment keeps each environment's record up to date, and when the environment was last read."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from assertflow.config.settings import Repository
from assertflow.dataform import mapping
from assertflow.jobs.job import Job
from assertflow.model.recorded import Upkeep
from assertflow.model.times import is_ahead, not_after
from assertflow.record.shapes import Index, Listing

MIN_GAP = timedelta(minutes=1)  # a reading this soon after the last reading is not worth a write
GAPS_KEPT = 9


def note_read(job: Job, read_at: Mapping[str, datetime], *, by_timer: bool = False) -> None:
    """`read_at` has the time of each environment's reading, by suite code."""

    def noted(code: str, listing: Listing) -> Listing:
        upkeep, at = replace(listing.upkeep, unread_since=None), read_at[code]
        if job.take_over and not by_timer:  # the deployment has stopped
            upkeep = Upkeep(upkeep.read_at)
        if is_ahead(upkeep.timer_at, job.clock.now()):  # the last gap was measured on that fast clock too
            upkeep = replace(upkeep, timer_gaps=upkeep.timer_gaps[:-1])
        if is_ahead(upkeep.read_at, job.clock.now()):
            upkeep = not_after(upkeep, at)
        last = upkeep.timer_at if by_timer else upkeep.read_at
        if last is None or at - last >= MIN_GAP:
            upkeep = replace(upkeep, read_at=max(at, upkeep.read_at or at))
            if by_timer:
                gaps = (*upkeep.timer_gaps, int((at - last).total_seconds()))[-GAPS_KEPT:] if last else ()
                upkeep = replace(upkeep, deployment=job.settings.deployment_name, timer_at=at, timer_gaps=gaps)
        return replace(listing, upkeep=upkeep)

    if read_at:
        job.record.change_listings(read_at, noted)


def note_unreadable(job: Job, repositories: Iterable[Repository], index: Index) -> None:
    """A record with no timer has no usual interval, so only a sync that failed shows that it is out of date."""

    def noted(code: str, listing: Listing) -> Listing:
        since = listing.upkeep.unread_since or listing.upkeep.read_at or job.began
        return replace(listing, upkeep=replace(listing.upkeep, unread_since=since))

    prefixes = tuple(mapping.suite_prefix(repository) for repository in repositories)
    unread = (code for code in job.watched(index) if code.startswith(prefixes))
    if codes := [code for code in unread if not index[code].upkeep.deployment]:
        job.record.change_listings(codes, noted)
