"""The steps of a migration. Each step can be repeated, so a migration that is killed goes on with the next job."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from assertflow.config.settings import Settings
from assertflow.dataform.environments import is_watched
from assertflow.migration.backup import back_up
from assertflow.migration.environment import convert
from assertflow.migration.format1.history import copy_history
from assertflow.migration.format1.places import Format1
from assertflow.migration.role import Role
from assertflow.migration.timeline import fill_timeline
from assertflow.record.documents import Change, Packed
from assertflow.record.record import Record
from assertflow.record.shapes import DIRECTORY_KEY, INDEX_KEY, Index, Listing
from assertflow.support.errors import AssertflowError, UsageError

MAX_AT_ONCE = 2  # a large environment takes 150 MB


class Migrator:
    def __init__(self, record: Record, settings: Settings, role: Role) -> None:
        """`record` is one that does not migrate."""
        self._record, self._documents = record, record.documents
        self._settings, self._role = settings, role

    def migrate(self, codes: Sequence[str] | None) -> bool:
        """The environments with these codes, or else every watched one. Returns False if the record is empty."""
        index = self._documents.until_committed(lambda is_repeat: self._list_environments())
        if not index:
            return False
        step = self._migrate_environment
        if codes is None:
            repositories = self._settings.dataform.watched
            due = (code for code, listing in index.items() if listing.to_migrate)
            codes = [code for code in due if is_watched(repositories, code, index[code].source)]
            step = self._migrate_unless_damaged
        for at in range(0, len(codes), MAX_AT_ONCE):
            self._documents.clock.map(step, codes[at : at + MAX_AT_ONCE])
        return True

    @cached_property
    def _format1(self) -> Format1:
        return Format1(self._settings, self._documents)

    def _list_environments(self) -> Index:
        """Mark every old environment in the index. Release 0.2.0 refuses the record from this commit on."""
        packed, directory = self._documents.read([INDEX_KEY, DIRECTORY_KEY]).values()
        listed = packed.unpack(Index) if directory else packed.or_new(Index)  # a directory always has an index
        if packed and not packed.is_old:
            return listed
        in_ledgers = self._format1.sources()
        index = {code: Listing(source) for code, source in in_ledgers.items()} | listed
        if not index:
            return index
        # Format 1 did not note its timer, so any ledger of Dataform in Firestore may have one.
        has_timer = any(listing.upkeep.timer_at for listing in listed.values())
        if self._role is Role.COMMAND and (has_timer or (self._settings.firestore and any(in_ledgers.values()))):
            raise UsageError(
                f"A deployment of an earlier release keeps the record at {self._settings.state}, and could not go on "
                "once this release had written to it. Apply this release's Terraform module first, and wait for its "
                "timer. If no deployment keeps the record any more, run `assertflow sync --take-over`.",
                code="APPLY_MODULE_FIRST",
            )
        if packed and self._role is not Role.READER and not self._settings.firestore:
            back_up(Path(self._settings.state))
        index = {code: replace(listing, to_migrate=True) for code, listing in index.items()}
        self._documents.commit(Change(INDEX_KEY, packed, Packed.of(index)), self._format1.waiting_replays())
        return index

    def _migrate_unless_damaged(self, code: str) -> None:
        """A job goes on with the other environments, and meets the error again when it reads this one."""
        try:
            self._migrate_environment(code)
        except AssertflowError as error:
            if self._role is Role.READER or error.code != "LEDGER_DAMAGED":
                raise

    def _migrate_environment(self, code: str) -> None:
        record = self._record

        def attempt(is_repeat: bool) -> None:
            self._documents.clock.require()
            seen = record.look(code)
            if not seen.needs_migration:  # another job has finished it
                return
            seen = convert(record, seen, self._format1)
            if seen.exists:
                if catalog := self._format1.catalog_suite(code):
                    is_folder, is_stored = not self._settings.firestore, self._role is not Role.READER
                    seen = copy_history(record, seen, catalog, with_samples=is_folder, masks=is_stored)
                seen = fill_timeline(record, seen)
                record.link(code, record.definitions(code, seen.environment.definitions_id))
            record.change_listings([code], lambda code, listing: replace(listing, to_migrate=False))

        self._documents.until_committed(attempt)
