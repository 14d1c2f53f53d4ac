"""The rows of each view, which are a public interface, and the pure mapping of the model onto them."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from assertflow.model import Check, Outcome, Result, Run, Suite
from assertflow.model.monitors.history import Load, Mark
from assertflow.model.rules import Rules
from assertflow.model.subjects import OfRuns

SHOWN_IN = "shown_in"  # the column that names a stored row's view
MAX_TEXT_CHARS = 100_000  # of a check's SQL or description, so that any row fits in a request

Names = tuple[str, ...]


class Row(Struct, frozen=True, gc=False, tag_field=SHOWN_IN):
    pass


class EnvironmentRow(Row, frozen=True):
    environment_id: str
    environment: str


class CheckRow(EnvironmentRow, frozen=True, tag="checks"):
    """Each check as it is defined now, with those that have been removed."""

    check_id: str
    check_name: str
    table_names: Names
    column_names: Names
    kind: str
    description: str
    owner: str | None
    severity: str
    tags: Names
    file: str | None
    query: str | None
    enabled: bool
    removed: bool


class ListRow(EnvironmentRow, frozen=True, tag="check_list"):
    """Every check of the environment was written with this row, so one whose newest row is older has been removed."""


class HistoryRow(EnvironmentRow, frozen=True):
    run_id: str
    run_started_at: datetime


class ResultRow(HistoryRow, frozen=True, tag="check_results"):
    """One row for each check that a run selected."""

    check_id: str
    check_name: str
    table_names: Names
    outcome: str
    started_at: datetime | None = None
    finished_at: datetime | None = None
    reason: str | None = None
    failing_rows: int | None = None
    blocked_by: Names = ()


class BuildRow(HistoryRow, frozen=True, tag="table_builds"):
    """One row for each table or other action that a run attempted."""

    table_name: str
    kind: str | None
    outcome: str
    started_at: datetime
    finished_at: datetime
    reason: str | None
    job_id: str | None


class RunRow(HistoryRow, frozen=True, tag="runs"):
    """One row for each run."""

    run_finished_at: datetime
    state: str
    workflow: str | None
    commit_sha: str | None
    url: str | None


class LoadRow(Row, frozen=True, tag="table_loads"):
    """One row for each load of a source or a built table that the monitors saw."""

    table_name: str
    loaded_at: datetime
    total_rows: int
    added_rows: int
    replaced: bool
    judged_rows: int | None = None
    usual_low: int | None = None
    usual_high: int | None = None
    unusual: bool | None = None


def load_row(table: str, load: Load) -> LoadRow:
    head = table, load.at, load.rows, load.added, load.has(Mark.REPLACED)
    if not load.has(Mark.JUDGED):
        return LoadRow(*head)
    return LoadRow(*head, load.judged_rows, load.usual_low, load.usual_high, load.has(Mark.UNUSUAL))


def check_row(suite: Suite, check: Check, rules: Rules) -> CheckRow:
    label = rules.label(suite, check)
    return CheckRow(
        suite.code,
        suite.environment,
        *_named(check.key, check),
        check.columns,
        check.kind,
        check.description[:MAX_TEXT_CHARS],
        next(iter(label.owners), None),
        label.severity,
        check.tags,
        check.file or None,
        str(check.sql)[:MAX_TEXT_CHARS] or None,
        check.enabled,
        check.removed,
    )


def history_rows(suite: Suite, run: Run) -> Iterator[HistoryRow]:
    """The run's own row comes last, so that no run shows without its failures. No sample goes in."""
    head = suite.code, suite.environment, run.id, run.started_at
    checks, actions = run.definitions.checks, run.definitions.actions
    for result in run.results:
        named = *head, *_named(result.key, checks.get(result.key))
        yield ResultRow(*named, *_attempt(result), result.failures)
    for key, causes in run.blocked.items():  # or the run would look clean
        steps = (cause.key for cause in causes if not isinstance(cause, OfRuns))
        blocked_by = tuple(checks[step].name if step in checks else step for step in steps)
        yield ResultRow(*head, *_named(key, checks.get(key)), Outcome.SKIPPED, blocked_by=blocked_by)
    for build in run.builds:
        kind = actions[build.key].kind if build.key in actions else None
        yield BuildRow(*head, build.key, kind, *_attempt(build), run.job_ids.get(build.key))
    yield RunRow(*head, run.finished_at, run.state, run.workflow or None, run.commit or None, run.url or None)


def _named(key: str, check: Check | None) -> tuple[str, str, Names]:
    return (key, check.name, tuple(table.key for table in check.tables)) if check else (key, key, ())


def _attempt(result: Result) -> tuple[str, datetime, datetime, str | None]:
    return result.outcome, result.started_at, result.finished_at, result.reason or None
