"""What is known of an environment now. Only facts.py makes a state. These shapes are stored."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

from msgspec import Struct

from assertflow.model.graph import Selection
from assertflow.model.latest import NO_EVIDENCE, Latest
from assertflow.model.monitors.findings import Finding
from assertflow.model.rules import globs
from assertflow.model.runs import EPOCH, RunSummary
from assertflow.model.timeline import Abort, Span, Timeline


class Code(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The SQL that a step last ran with."""

    hash: str
    since: datetime  # when the step first ran with this SQL
    other_at: datetime | None = None  # when the step last ran with other SQL


class Schedule(Struct, frozen=True, omit_defaults=True):
    """A workflow config as we last read it."""

    cron: str
    zone: str
    enabled: bool
    selection: Selection
    changed_at: datetime  # no run was due before this
    known_since: datetime = EPOCH  # we know of no run before this time
    missed_at: datetime | None = None  # when the missing run was due
    error: str = ""  # why the run could not start, if Dataform says
    lapses: tuple[tuple[datetime, datetime], ...] = ()  # the start and end of its latest overdue periods


class ReleaseError(Struct, frozen=True):
    since: datetime
    message: str
    file: str
    is_live: bool  # the compilation with errors is the live one; otherwise older code stayed live


class Release(Struct, frozen=True):
    name: str
    is_paused: bool = False
    error: ReleaseError | None = None


class Mute(Struct, frozen=True):
    pattern: str
    until: datetime
    reason: str
    accepts: bool = False  # if so, the problem also counts as a warning
    followed: Mapping[str, str] = {}  # the key of each unique key that the mute matched, by its name at the time

    def covers(self, name: str, key: str | None = None) -> bool:
        is_named = name not in self.followed and is_match(self.pattern, name, key)
        return is_named or key in self.followed.values()


def is_match(pattern: str, name: str, key: str | None) -> bool:
    """A mute's pattern is a glob on names. A table's full name tells two projects' tables apart."""
    return globs(pattern).match(name) is not None or (key is not None and pattern.casefold() == key.casefold())


class RecordingFailure(Struct, frozen=True):
    since: datetime
    reason: str


class State(Struct, frozen=True, dict=True):
    # What runs have shown.
    checks: Mapping[str, Latest] = {}
    builds: Mapping[str, Latest] = {}
    timeline: Timeline = Timeline()
    code: Mapping[str, Code] = {}  # by step
    # By table: inputs that its last build read and its definition no longer has.
    other_inputs: Mapping[str, tuple[str, ...]] = {}
    built_as_view: Mapping[str, bool] = {}  # by table: whether its last good build made a view
    durations: Mapping[str, tuple[tuple[datetime, datetime], ...]] = {}  # each workflow's newest starts and ends
    runs: Mapping[str, RunSummary] = {}  # the last run of each workflow, and the runs that other fields refer to
    # What the source said when we last read it.
    unread: Mapping[str, datetime] = {}  # the ends of runs that wait to be read
    recording_failure: RecordingFailure | None = None  # why the record could not take the last change
    schedules: Mapping[str, Schedule] = {}
    # Workflows that were deleted, disabled or moved, each with the end of its last run.
    stopped_workflows: Mapping[str, datetime] = {}
    release: Release | None = None
    compare_url: str = ""  # with {old} and {new} for two commits
    # What the monitors have found.
    findings: tuple[Finding, ...] = ()
    found_sources: tuple[str, ...] = ()  # the names that only SQL gives, and that BigQuery confirmed as tables
    # What people have said.
    mutes: tuple[Mute, ...] = ()

    @cached_property
    def latest_run(self) -> RunSummary | None:
        return max(self.runs.values(), key=lambda run: (run.started_at, run.id), default=None)

    @cached_property
    def last_runs(self) -> Mapping[str | None, RunSummary]:
        """The last run of each workflow config. Under None is the last run that had no workflow config."""
        by_start = sorted(self.runs.values(), key=lambda run: (run.started_at, run.id))
        return {run.workflow or None: run for run in by_start}

    @cached_property
    def open_aborts(self) -> list[Span]:
        """The runs that failed with no step to blame and nothing left undone, and whose workflow has not run since."""

        def is_open(span: Span) -> bool:
            last = self.last_run_of(span.workflow)
            return last is not None and (span.is_in(last.id) or last.started_at < span.ended_at)

        return [span for span in self.timeline.spans if span.abort is Abort.LEFT_NOTHING and is_open(span)]

    def last_run_of(self, workflow: str | None) -> RunSummary | None:
        """Any run can do the work of a run that had no workflow config."""
        return self.last_runs.get(workflow) if workflow else self.latest_run

    def of_check(self, key: str) -> Latest:
        return self.checks.get(key, NO_EVIDENCE)

    def of_build(self, key: str) -> Latest:
        return self.builds.get(key, NO_EVIDENCE)

    def ran_again_at(self, workflow: str, due_at: datetime) -> datetime | None:
        """The start of the workflow's first run that ended after a time."""
        return next((start for start, end in self.durations.get(workflow, ()) if end >= due_at), None)
