"""Opens the record that `state` names. Commands that only read it need no more wiring."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from assertflow.config.settings import Settings
from assertflow.dataform.environments import is_watched
from assertflow.migration.role import Role
from assertflow.model import Definitions
from assertflow.model.directory import Links
from assertflow.model.health import Health
from assertflow.model.monitors.history import Histories
from assertflow.model.rules import Rule, Rules, Severity
from assertflow.record.documents import Documents
from assertflow.record.record import Record, definitions_cache
from assertflow.record.shapes import Index
from assertflow.stores.dry_run import DryRunStore
from assertflow.stores.port import Store
from assertflow.stores.sqlite import SqliteStore
from assertflow.support.clock import Clock
from assertflow.support.credentials import GoogleAccess
from assertflow.support.durations import parse_duration
from assertflow.support.memo import Memo

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

    from assertflow.migration.migrator import Migrator


def open_store(settings: Settings, credentials: Callable[[], "Credentials"]) -> Store:
    if not settings.firestore:
        return SqliteStore(Path(settings.state) / "record.sqlite")
    from assertflow.stores.firestore import FirestoreStore

    return FirestoreStore(*settings.firestore, credentials())


def open_record(settings: Settings, clock: Clock, store: Store, definitions: Memo[Definitions], role: Role) -> Record:
    documents = Documents(DryRunStore(store) if role is Role.READER else store, clock)

    @cache
    def migrator() -> "Migrator":
        from assertflow.migration.migrator import Migrator  # slow to load, and a current record never needs it

        return Migrator(Record(documents, settings.destinations, definitions), settings, role)

    return Record(documents, settings.destinations, definitions, lambda codes: migrator().migrate(codes))


def open_to_read(settings: Settings, clock: Clock, store: Store | None = None) -> Record:
    store = store or open_store(settings, lambda: GoogleAccess().credentials)
    return open_record(settings, clock, store, definitions_cache(), Role.READER)


def watched_links(settings: Settings, index: Index) -> Links:
    """The environments that are still in the configuration, and the engine's, with what feeds each."""
    repositories = settings.dataform.watched
    watched = (code for code, listing in index.items() if is_watched(repositories, code, listing.source))
    return Links({code: index[code].fed_by or () for code in sorted(watched)})


def links_with_upstream(watched: Links, configured: Settings, index: Index) -> Links:
    """With the environments upstream that a question leaves out, but that the configuration or a timer keeps current.

    So a team that lists only its own repository still learns of bad input from another team's.
    """
    kept = (code for code, listing in index.items() if listing.upkeep.deployment)
    current = {*watched.codes, *kept, *watched_links(configured, index).codes}
    codes = Links({code: index[code].fed_by or () for code in current}).upstream(watched.codes)
    return Links({code: index[code].fed_by or () for code in sorted(codes)})


def read_health(settings: Settings, record: Record, codes: Iterable[str] | None = None) -> Health:
    """Of the environments with these codes, or else of every watched environment."""
    snapshots = record.look_at_all(watched_links(settings, record.index()).codes if codes is None else codes)
    return Health(record.recorded(snapshots), rules_of(settings), record.documents.clock.now())


def read_histories(settings: Settings, record: Record) -> Histories:
    """The monitors' histories of the watched environments' tables."""
    histories = record.histories()
    tables = read_health(settings, record).lineage.tables if histories else {}
    return {key: history for key, history in histories.items() if key in tables}


def empty_record(state: str) -> str:
    return (
        f"The record at {state} has no checks for this configuration. "
        "Run `assertflow sync` or `assertflow replay` first, with the same --config and --local."
    )


def rules_of(settings: Settings) -> Rules:
    rules = [
        Rule(
            rule.match.globs,
            rule.owners,
            Severity(rule.severity) if rule.severity else None,
            rule.runbook,
            parse_duration(rule.max_age),
            rule.monitor,
        )
        for rule in settings.rules
    ]
    return Rules(rules, has_monitors=settings.monitors.enabled)
