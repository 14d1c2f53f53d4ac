"""Reads `catalog.sqlite`, in which format 1 kept definitions, runs and samples. Its times are in milliseconds."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property, lru_cache, partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assertflow.dataform.columns import unique_key
from assertflow.dataform.mapping import identity_of
from assertflow.migration.reasons import safe_reason
from assertflow.model import EPOCH, Action, Check, Definitions, Outcome, Result, Samples, Suite, Table
from assertflow.model.checks import SUITE_PREFIX
from assertflow.model.runs import RunSummary
from assertflow.record.pages import MILLISECOND, OUTCOMES, Cell, Failure, PackedRun, Steps, to_column
from assertflow.stores.sqlite_file import Database

NO_STEPS = Steps.of(msgspec.msgpack.encode([]), b"", b"", b"", {})
# A whole column in one value is over twice as quick to fetch as a row for each result.
RESULTS = """
SELECT json_group_array(check_id), group_concat(outcome, ''),
    json_group_array(started_at - :began), json_group_array(finished_at - started_at),
    json_group_array(json_array(check_id, reason, failures)) FILTER (WHERE reason != '' OR failures IS NOT NULL)
FROM results WHERE run_id = :run
"""
WITHOUT_RESULT = """
SELECT check_id, state FROM without_result AS held
WHERE run_id = :run
    AND NOT EXISTS (SELECT 1 FROM results WHERE run_id = :run AND check_id = held.check_id)
    -- A run of Dataform that succeeded skipped only what it was not asked to do.
    AND NOT (:is_dataform AND :state = 'SUCCEEDED' AND state = 'SKIPPED')
"""


class StoredRun(Struct, frozen=True):
    row: int
    summary: RunSummary
    is_whole: bool  # or the import was killed after some of its results


class Catalog:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, "CREATE TABLE catalog (identity); CREATE TABLE suites (code, environment)", 1)

    @cached_property
    def scope(self) -> str | None:
        """Of its ledger. None if there is no catalog."""
        if not self.database.path.exists():
            return None
        with self.database.reading() as connection:
            row = connection.execute("SELECT identity FROM catalog").fetchone()
        return hashlib.sha256(f"embedded {row[0]}".encode()).hexdigest()[:16] if row else None

    @cached_property
    def environments(self) -> dict[str, str]:
        """Their names, by suite code."""
        with self.database.reading() as connection:
            return dict(connection.execute("SELECT code, environment FROM suites"))

    def suite(self, code: str) -> "CatalogSuite | None":
        return CatalogSuite(self.database, code) if code in self.environments else None


class CatalogSuite:
    def __init__(self, database: Database, code: str) -> None:
        self._database, self.is_dataform = database, code.startswith(SUITE_PREFIX)
        self._mask = partial(safe_reason, code)
        self._order = lru_cache(16)(self._find_order)  # a schedule runs the same checks every time
        with database.reading() as connection:
            query = "SELECT id, name, environment, tables FROM suites WHERE code = ?"
            self._id, name, environment, tables = connection.execute(query, [code]).fetchone()
            rows = connection.execute("SELECT id, enabled, definition FROM checks WHERE suite_id = ?", [self._id])
            checks = {row: _to_check(definition, enabled, self.is_dataform) for row, enabled, definition in rows}
            self.runs = self._read_runs(connection)  # newest first
        self.suite = Suite(code, name, environment)
        self._checks = _with_identities(checks) if self.is_dataform else checks
        kind = "table" if self.is_dataform else "source"
        self.definitions = Definitions(
            {each.key: each for each in sorted(self._checks.values(), key=lambda each: each.key)},
            {table.key: Action(table, kind) for table in msgspec.json.decode(tables, type=list[Table])},
            complete=False,
        )

    @cached_property
    def has_counts(self) -> bool:
        """Whether failing rows were ever counted. There are no samples without a count."""
        query = """SELECT 1 FROM runs JOIN results ON run_id = runs.id
            WHERE suite_id = ? AND failures IS NOT NULL LIMIT 1"""
        with self._database.reading() as connection:
            return connection.execute(query, [self._id]).fetchone() is not None

    def newest_results(self, known: Mapping[str, datetime]) -> list[Result]:
        """Each check's results back to its last pass, unless the start of its newest is known by its full name."""
        found = []
        with self._database.reading() as connection:
            newest = self._newest_starts(connection)
            wanted = {row for row, at in newest.items() if known.get(self._checks[row].full_name) != _time(at)}
            seen = set()  # those whose newest has been met, which may be in any of the runs that overlap
            for run in self.runs:
                if not wanted:
                    break
                query = """SELECT check_id, outcome, started_at, finished_at, reason, failures FROM results
                    WHERE run_id = ? AND check_id IN (SELECT value FROM json_each(?))"""
                rows = connection.execute(query, [run.row, msgspec.json.encode(wanted).decode()])
                for row, outcome, start, end, reason, failures in rows:
                    what = self._checks[row].key, run.summary.id, Outcome(outcome)
                    found.append(Result(*what, _time(start), _time(end), self._mask(reason), failures))
                    if start == newest[row]:
                        seen.add(row)
                    if outcome == "pass" and row in seen:
                        wanted.remove(row)
        return found

    def skips(self) -> dict[str, datetime]:
        """By key: the start of the newest run that selected the check and gave it no result."""
        found: dict[str, datetime] = {}
        with self._database.reading() as connection:
            newest = self._newest_starts(connection)
            since = _time(min((at for row, at in newest.items() if self._checks[row].enabled), default=0))
            for run in (each for each in self.runs if each.summary.started_at > since):
                for row, state in connection.execute(WITHOUT_RESULT, self._parameters(run)):
                    if state != "DISABLED":
                        found.setdefault(self._checks[row].key, run.summary.started_at)
        return found

    def packed(self, runs: Iterable[StoredRun], *, with_samples: bool) -> Iterator[PackedRun]:
        """Their reasons are not masked yet."""
        with self._database.reading() as connection:
            for run in runs:
                steps, blocked = self._steps(connection, run)
                query = "SELECT check_id, rows FROM samples WHERE run_id = ?"
                samples = {
                    self._checks[row].key: msgspec.json.decode(rows, type=Samples)
                    for row, rows in (connection.execute(query, [run.row]) if with_samples else ())
                }
                summary = replace(run.summary, definitions_id=self.definitions.id, definitions_inferred=True)
                yield PackedRun(summary, steps, NO_STEPS, dict.fromkeys(blocked, ()), samples)

    def _steps(self, connection: sqlite3.Connection, run: StoredRun) -> tuple[Steps, list[int]]:
        """A run's checks, and the places of those that it should have given a result."""
        rows, outcomes, starts, durations, failures = connection.execute(RESULTS, self._parameters(run)).fetchone()
        held = dict(connection.execute(WITHOUT_RESULT, self._parameters(run)))
        order, places, keys = self._order(rows, tuple(held))
        cells = (outcomes or "").encode()
        for cell, outcome in OUTCOMES.items():
            cells = cells.replace(outcome.encode(), bytes([cell]))
        cells += bytes(Cell.__members__.get(state, Cell.UNFINISHED) for state in held.values())

        def by_key(column: Sequence[int]) -> list[int]:
            return [column[at] for at in order]

        details = msgspec.json.decode(failures, type=list[tuple[int, str, int | None]])
        steps = Steps.of(
            keys,
            bytes(by_key(cells)),
            to_column(by_key(msgspec.json.decode(starts) + [0] * len(held))),
            to_column(by_key(msgspec.json.decode(durations) + [0] * len(held))),
            {places[row]: Failure(reason, count, ()) for row, reason, count in details},
        )
        return steps, [places[row] for row, state in held.items() if state != "DISABLED"]

    def _find_order(self, with_result: str, without: tuple[int, ...]) -> tuple[list[int], dict[int, int], bytes]:
        """The journal sorts by key. Returns the places to take values from, each check's new place, and the keys."""
        rows = [*msgspec.json.decode(with_result, type=list[int]), *without]
        order = sorted(range(len(rows)), key=lambda at: self._checks[rows[at]].key)
        keys = msgspec.msgpack.encode([self._checks[rows[at]].key for at in order])
        return order, {rows[at]: place for place, at in enumerate(order)}, keys

    def _parameters(self, run: StoredRun) -> dict[str, object]:
        began = (run.summary.started_at - EPOCH) // MILLISECOND
        return {"run": run.row, "began": began, "state": run.summary.state, "is_dataform": self.is_dataform}

    def _newest_starts(self, connection: sqlite3.Connection) -> dict[int, int]:
        rows = connection.execute("SELECT check_id, started_at FROM newest_results")
        return {row: at for row, at in rows if row in self._checks}

    def _read_runs(self, connection: sqlite3.Connection) -> list[StoredRun]:
        query = "SELECT id, key, state, started_at, finished_at, url FROM runs WHERE suite_id = ? ORDER BY 4 DESC, 2"
        return [
            StoredRun(row, RunSummary(key, state, _time(start), _time(end or start), "", url), end is not None)
            for row, key, state, start, end, url in connection.execute(query, [self._id])
        ]


def _to_check(definition: str, enabled: int, is_dataform: bool) -> Check:
    check = msgspec.json.decode(definition, type=Check)
    return replace(
        check,
        enabled=bool(enabled),
        removed=check.enabled and not enabled,
        unique_key=unique_key(str(check.sql)) if is_dataform and check.kind == "uniqueKey" else (),
        view=check.full_name if is_dataform else "",
        blocking=is_dataform or "non_blocking" not in check.tags,
        provisional=True,
    )


def _with_identities(checks: Mapping[int, Check]) -> dict[int, Check]:
    """Of unique keys with the same columns, the one that has not been removed is the one whose history goes on."""
    identities = {row: identity_of(each.tables, each.unique_key) for row, each in checks.items()}
    every = Counter(identities.values())
    current = Counter(identity for row, identity in identities.items() if not checks[row].removed)
    return {
        row: replace(check, identity=identities[row])
        if (every if check.removed else current)[identities[row]] == 1
        else check
        for row, check in checks.items()
    }


def _time(milliseconds: int) -> datetime:
    return EPOCH + milliseconds * MILLISECOND
