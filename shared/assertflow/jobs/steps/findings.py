"""Judges each environment's tables by their histories, and commits the findings if they have changed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from assertflow.dataform.api import CompiledAction
from assertflow.dataform.columns import column_names
from assertflow.dataform.mapping import sql_of, suite_prefix
from assertflow.jobs.job import Job
from assertflow.model import Definitions
from assertflow.model.facts import TablesObserved, apply
from assertflow.model.lineage import Lineage
from assertflow.model.monitors.ages import changed_at
from assertflow.model.monitors.findings import ChangedColumn, Finding
from assertflow.model.monitors.history import Histories
from assertflow.model.monitors.judging import changed_columns, findings_of, with_severity
from assertflow.model.monitors.targets import Target
from assertflow.model.recorded import Recorded
from assertflow.record.histories import NO_HISTORY
from assertflow.record.snapshot import Snapshot
from assertflow.support.errors import Denied, NotFound, Unavailable


def record_findings(
    job: Job,
    snapshots: Sequence[Snapshot],
    lineage: Lineage,
    by_environment: Mapping[Recorded, Mapping[str, Target]],
    histories: Histories,
) -> None:
    ages = changed_at(lineage, histories)
    at_new_level = [key for key, history in histories.items() if history.is_at_new_level]

    def record(snapshot: Snapshot) -> None:
        recorded = lineage.by_code[snapshot.code]
        targets = by_environment[recorded]
        found = findings_of(recorded, targets, histories, ages, lineage.now)
        findings = [with_severity(job.rules, recorded, targets[finding.table], finding) for finding in found]
        findings += _changed_columns(job, snapshot, lineage, targets, histories)
        named = (key for key, target in targets.items() if not target.is_declared)
        sources = tuple(key for key in named if histories.get(key, NO_HISTORY).last_found)
        fact = TablesObserved(findings, sources, ages, at_new_level, lineage.now)
        if apply(recorded.state, fact) != recorded.state:
            job.record.change(snapshot, recorded.suite, lambda draft: draft.apply(fact))

    job.clock.map(record, snapshots)


def _changed_columns(
    job: Job, snapshot: Snapshot, lineage: Lineage, targets: Mapping[str, Target], histories: Histories
) -> list[Finding]:
    recorded = lineage.by_code[snapshot.code]
    sql = _LiveSql(job, snapshot, recorded.definitions, histories)
    try:
        return [*changed_columns(lineage, recorded, targets, histories, sql.names_column)]
    except (Unavailable, Denied) as error:
        job.report.note("MONITORS_BEHIND", f"The next sync finds out which tables read a changed column. {error}")
        return [finding for finding in recorded.state.findings if isinstance(finding, ChangedColumn)]


class _LiveSql:
    """Reads a table's SQL from Dataform when a column changes.

    The record keeps no table's SQL, so that it stays small.
    """

    def __init__(self, job: Job, snapshot: Snapshot, definitions: Definitions, histories: Histories) -> None:
        self._job, self._seen, self._definitions, self._histories = job, snapshot, definitions, histories

    def names_column(self, step: str, column: str) -> bool:
        """If Dataform no longer has the step's SQL, the step may name any column."""
        checks = self._definitions.checks
        queries = [str(checks[step].sql)] if step in self._definitions.enabled_checks else self._by_table.get(step)
        return queries is None or any(column.lower().rpartition(".")[2] in column_names(query) for query in queries)

    @cached_property
    def _by_table(self) -> Mapping[str, Sequence[str]]:
        code, compilation_id = self._seen.code, self._seen.environment.reading.applied
        watched = (
            repository
            for repository in self._job.settings.dataform.watched
            if code.startswith(suite_prefix(repository))
        )
        if compilation_id and (repository := next(watched, None)):
            api = self._job.reader(repository, paced=False).api
            with suppress(NotFound):
                return dict(filter(None, api.compilation_actions(compilation_id, self._sql_if_needed)))
        return {}

    def _sql_if_needed(self, action: CompiledAction) -> tuple[str, Sequence[str]] | None:
        """All of a large project's SQL would not fit in a function's memory."""
        key = str(action.target)
        inputs = (self._histories.get(name, NO_HISTORY) for name in self._definitions.inputs.get(key, ()))
        return (key, sql_of(action)) if any(history.column_changes for history in inputs) else None
