"""BigQuery behind the port."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct

from assertflow.destinations.bigquery.dataset import Dataset, batches
from assertflow.destinations.bigquery.loads import SentLoads, unsent_loads
from assertflow.destinations.bigquery.rows import ListRow, Row, check_row, history_rows
from assertflow.destinations.bigquery.tables import CHECKS, HISTORY, LOADS, Table
from assertflow.destinations.lease import Lease
from assertflow.destinations.port import Destination, Refusals
from assertflow.model import EPOCH, Definitions, Run, Suite
from assertflow.model.checks import fingerprint
from assertflow.model.monitors.history import Histories
from assertflow.model.rules import Rules
from assertflow.record.documents import Change, Documents, Packed
from assertflow.record.histories import unpacked_if_whole
from assertflow.support.errors import Conflict, NotFound, Refused


class Written(Struct):
    """What we know of an environment's rows. This shape is stored."""

    first_tables: int = 0  # when the tables that we first wrote to were made
    tables: int = 0  # the same, for those that hold:
    checks: dict[str, str] = {}  # the fingerprint of each check's row, by key
    is_listed: bool = False  # a ListRow has outdated the rows of any checks that we do not know
    at: datetime = EPOCH  # the `written_at` of the newest rows


class BigQuery(Destination[Written]):
    name = "BigQuery"
    memory = Written

    def __init__(self, destination_id: str, dataset: Dataset, rules: Rules) -> None:
        self.id = destination_id
        self._dataset, self._rules, self._clock = dataset, rules, dataset.clock
        self._tables: int | None = None  # when they were made, once this job has looked

    def define(self, lease: Lease[Written], suite: Suite, definitions: Definitions, *, recheck: bool) -> None:
        written, tables = lease.memory, self._prepared()
        if written.tables != tables:
            written.first_tables, written.tables, written.checks = written.first_tables or tables, tables, {}
        written.is_listed &= written.checks.keys() <= definitions.checks.keys()
        listing = [ListRow(suite.code, suite.environment)] if definitions.complete and not written.is_listed else []
        if listing:
            written.checks = {}
        changed = self._changed(written, suite, definitions)
        written.checks.update(dict.fromkeys(changed, ""))  # a write that fails may land all the same
        if rows := [*changed.values(), *listing]:
            at = self._next_time(written)
            lease.checkpoint()  # so that the next writer's rows are newer, even if our clock is fast and we die
            self._append(lease, CHECKS, rows, at)
        written.is_listed |= bool(listing)
        written.checks.update((key, fingerprint(row)) for key, row in changed.items())

    def take(self, lease: Lease[Written], suite: Suite, definitions: Definitions, runs: Sequence[Run]) -> Refusals:
        rows = (row for run in runs for row in history_rows(suite, run))
        self._append(lease, HISTORY, rows, self._next_time(lease.memory))
        if self._tables not in (None, lease.memory.tables):
            self.define(lease, suite, definitions, recheck=False)
        return {}

    def take_loads(self, histories: Histories, documents: Documents) -> None:
        key = f"tables/sent/{self.id}"
        stored = documents.get(key)
        sent = unpacked_if_whole(stored, SentLoads) or SentLoads()
        rows, tables = unsent_loads(histories, sent.tables)
        if not rows:
            return
        made_at = self._dataset.prepare()[LOADS.name]
        if made_at != sent.table_made_at:  # the table is new, or was deleted
            rows, tables = unsent_loads(histories, {})
        for batch in batches(rows):
            self._clock.retry(partial(self._dataset.append, LOADS, batch, self._clock.now()))
        with suppress(Conflict):  # the rows are then sent once more
            documents.commit(Change(key, stored, Packed.of(SentLoads(made_at, tables))))

    def find_edits(
        self, memory: Written, suite: Suite, definitions: Definitions, since: datetime | None, *, settling: bool
    ) -> Callable[[Lease[Written], Definitions], None] | None:
        """A check's row also changes with the rules, which give its owner and severity."""

        def restate(lease: Lease[Written], definitions: Definitions) -> None:
            if settling:  # a writer that died may have written rows that we know nothing of
                lease.memory.checks = {}
            self.define(lease, suite, definitions, recheck=False)

        is_behind = settling or memory.tables != self._prepared() or self._changed(memory, suite, definitions)
        return restate if is_behind else None

    def emptied_at(self, memory: Written) -> int:
        tables = self._prepared()
        return tables if 0 < memory.first_tables < tables else 0

    def _prepared(self) -> int:
        if self._tables is None:
            made_at = self._dataset.prepare()
            self._tables = max(made_at[CHECKS.name], made_at[HISTORY.name])
        return self._tables

    def _changed(self, written: Written, suite: Suite, definitions: Definitions) -> dict[str, Row]:
        found = ((key, check_row(suite, check, self._rules)) for key, check in definitions.checks.items())
        return {key: row for key, row in found if written.checks.get(key) != fingerprint(row)}

    def _next_time(self, written: Written) -> datetime:
        """The time is read under the lease, so a stalled writer's rows count as older however late they land."""
        written.at = max(self._clock.now(), written.at + timedelta(microseconds=1))
        return written.at

    def _append(self, lease: Lease[Written], table: Table, rows: Iterable[Row], at: datetime) -> None:
        for batch in batches(rows):
            append = partial(self._dataset.append, table, batch, at)
            try:
                lease.write(append)
            except (NotFound, Refused):  # the table is gone, or lacks a column that this release writes
                self._tables = None
                self._prepared()
                lease.write(append)
