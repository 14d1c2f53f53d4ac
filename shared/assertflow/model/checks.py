"""What a source defines: its checks, and the actions that build its tables."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assertflow.model.graph import Graph
from assertflow.model.sql import Sql, size_of

SUITE_PREFIX = "dataform:"  # begins the code of every Dataform environment


class Table(Struct, frozen=True, order=True, array_like=True):
    project: str
    schema: str
    name: str

    @classmethod
    def of_full_name(cls, name: str) -> "Table | None":
        """None unless the name is `project.dataset.table`."""
        return cls(*parts) if len(parts := name.rsplit(".", 2)) == 3 and all(parts) else None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @property
    def key(self) -> str:
        name = f"{self.schema}.{self.name}" if self.schema else self.name
        return f"{self.project}.{name}" if self.project else name


class Suite(Struct, frozen=True):
    """How an environment is named. Its code is its identity."""

    code: str
    name: str
    environment: str


class Check(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: str
    description: str
    namespace: str = ""  # tells apart checks that share a name
    enabled: bool = True
    tables: tuple[Table, ...] = ()
    columns: tuple[str, ...] = ()
    sql: Sql = ""
    file: str = ""
    tags: tuple[str, ...] = ()
    properties: Mapping[str, str] = {}  # shown beside the check in a catalog
    identity: str = ""  # replaces a name that says only the check's place in a list, as a unique key's name does
    unique_key: tuple[str, ...] = ()  # the columns or expressions that no two rows may share
    conditions: tuple[str, ...] = ()  # what every row must meet
    depends_on: tuple[str, ...] = ()  # the keys of the actions and checks that must succeed first
    undeclared: tuple[Table, ...] = ()  # the check's tables that only its SQL names
    view: str = ""  # the view that holds the check's failing rows
    blocking: bool = True  # if not, a failure is a warning
    removed: bool = False  # the source no longer defines the check
    provisional: bool = False  # migrated from format 1, and not yet read from the source
    source: str = ""  # for a check with no table: the file or the step whose rows the check reads
    reads: tuple[str, ...] = ()  # the full names in its SQL that its own repository does not know

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def key(self) -> str:
        """The key under which the check's history is kept."""
        return self.identity or self.full_name

    @property
    def tested(self) -> tuple[Table, ...]:
        """The tables that the check tests. A file counts as a table with no project."""
        return self.tables or ((Table("", "", self.source),) if self.source else ())

    @property
    def is_stub(self) -> bool:
        """Whether only the check's name is known. Its key may change when its definition is read."""
        return self.provisional and not self.kind

    @property
    def is_generated(self) -> bool:
        """Whether Dataform made the check from a table's config block, and so runs the check with each build."""
        return bool(self.view) and self.kind in ("uniqueKey", "rowConditions")


class Action(Struct, frozen=True, omit_defaults=True):
    """Any step that is not a check. Most build a table."""

    table: Table
    kind: str = "table"  # or view, incremental, source, operation, notebook or unitTest
    is_table: bool = True
    enabled: bool = True
    depends_on: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    file: str = ""
    description: str = ""
    sql_hash: str = ""  # a hash of everything that defines how the table is built
    reads: tuple[str, ...] = ()  # the tables that the action's SQL names without depending on them
    error_words: str = ""  # the words of the errors that the SQL raises, which masking keeps


class Definitions(Struct, frozen=True, dict=True):
    """An environment's checks and actions, as one version of its source defines them."""

    checks: Mapping[str, Check] = {}  # by key
    actions: Mapping[str, Action] = {}  # by the key of the table
    complete: bool = True  # if not, what is missing here may still exist

    @cached_property
    def id(self) -> str:
        return fingerprint(self)

    @cached_property
    def steps(self) -> Mapping[str, Check | Action]:
        """The checks and actions by key. A table replaces a removed assertion of the same name."""
        checks = {key: check for key, check in self.checks.items() if not (check.removed and key in self.actions)}
        return {**self.actions, **checks}

    @cached_property
    def enabled_checks(self) -> frozenset[str]:
        return frozenset(key for key, check in self.checks.items() if check.enabled)

    @cached_property
    def enabled_builds(self) -> frozenset[str]:
        """The actions that an ordinary run builds."""
        not_built = ("source", "unitTest")
        return frozenset(key for key, action in self.actions.items() if action.enabled and action.kind not in not_built)

    @cached_property
    def views(self) -> frozenset[str]:
        return frozenset(key for key, action in self.actions.items() if action.kind == "view")

    @cached_property
    def inputs(self) -> Mapping[str, tuple[str, ...]]:
        """By action: the tables that the action depends on or names in its SQL. A check is never an input."""
        return {
            key: (*(name for name in action.depends_on if name in self.actions), *action.reads)
            for key, action in self.actions.items()
        }

    @cached_property
    def tested(self) -> Mapping[str, tuple[str, ...]]:
        """By check: the keys of its tables."""
        return {key: tuple([table.key for table in check.tested]) for key, check in self.checks.items()}

    @cached_property
    def known_tables(self) -> Mapping[str, Table]:
        """By key: the tables and files that are built, declared or tested by an enabled check."""
        tested = {table for check in self.checks.values() if check.enabled for table in check.tested}
        actions = (action for action in self.actions.values() if action.kind != "unitTest")
        tables = [action.table for action in actions]
        return {table.key: table for table in (*sorted(tested.difference(tables)), *tables)}

    @cached_property
    def named_tables(self) -> Mapping[str, Table]:
        """By key: the other names that the SQL of enabled steps reads from. Some of the names may not be tables."""
        steps = (step for step in self.steps.values() if step.enabled and step.reads)
        names = sorted({name for step in steps for name in step.reads if name not in self.known_tables})
        return {name: table for name in names if (table := Table.of_full_name(name))}

    @cached_property
    def local_keys(self) -> frozenset[str]:
        """The checks and tables that have no project, and so mean nothing to another environment."""
        tables = (key for key, table in self.known_tables.items() if not table.project)
        return frozenset((*tables, *(key for key, check in self.checks.items() if not check.namespace)))

    @cached_property
    def sql_hashes(self) -> Mapping[str, str]:
        """The hash of each step's SQL. Empty if the source did not give us the SQL."""
        steps = self.steps.items() if self.has_graph else ()
        return {key: fingerprint(str(step.sql)) if isinstance(step, Check) else step.sql_hash for key, step in steps}

    @cached_property
    def graph(self) -> Graph:
        steps = self.steps
        parents = {key: step.depends_on for key, step in steps.items()}
        return Graph(parents, {key: step.tags for key, step in steps.items()})

    @cached_property
    def has_graph(self) -> bool:
        """Whether the source told how its tables are built. The engine and some exports do not."""
        return any(action.sql_hash for action in self.actions.values())

    @cached_property
    def by_full_name(self) -> Mapping[str, Check]:
        """If a removed check and a current check have the same name, the current check wins."""
        return {check.full_name: check for check in sorted(self.checks.values(), key=lambda check: not check.removed)}

    @cached_property
    def full_names(self) -> Mapping[str, str]:
        """Each check's full name, by its key."""
        return {key: check.full_name for key, check in self.checks.items()}

    @cached_property
    def tables(self) -> frozenset[Table]:
        """The tables that are built, declared or checked."""
        checked = (table for check in self.checks.values() if not check.removed for table in check.tables)
        return frozenset((*checked, *(action.table for action in self.actions.values() if action.is_table)))

    def size(self) -> int:
        """About how many bytes of memory these definitions take."""
        return 1 + 1000 * len(self.actions) + sum(1500 + size_of(check.sql) for check in self.checks.values())

    def step(self, key: str) -> Check | Action | None:
        return self.steps.get(key)

    def is_enabled(self, key: str) -> bool:
        step = self.step(key)
        return step is not None and step.enabled

    def has_other_key(self, check: Check) -> bool:
        """Whether these definitions have a check with the same full name and a different key."""
        return self.by_full_name.get(check.full_name, check).key != check.key

    def followed_by(self, newer: "Definitions") -> "Definitions":
        """The current definitions after a new version.

        No check is forgotten, and an incomplete version disables no check.
        """
        if stubs := {key for key, check in self.checks.items() if check.is_stub and newer.has_other_key(check)}:
            others = {key: check for key, check in self.checks.items() if key not in stubs}
            return Definitions(others, self.actions, self.complete).followed_by(newer)
        if not newer.complete:
            checks = {
                key: replace(check, enabled=True) if key in self.enabled_checks else check
                for key, check in newer.checks.items()
            }
            old_checks = {key: removed(check) if key in newer.actions else check for key, check in self.checks.items()}
            old_actions = {key: action for key, action in self.actions.items() if key not in newer.checks}
            return Definitions({**old_checks, **checks}, {**old_actions, **newer.actions}, complete=False)
        return newer.with_checks_of(self)

    def with_checks_of(self, other: "Definitions") -> "Definitions":
        """Add the checks that only `other` has. They count as removed, unless these definitions are incomplete."""
        if other.checks.keys() <= self.checks.keys():
            return self
        added = {
            key: removed(check) if self.complete or key in self.actions else check
            for key, check in sorted(other.checks.items())
            if key not in self.checks
        }
        return Definitions({**self.checks, **added}, self.actions, self.complete)


def removed(check: Check) -> Check:
    return replace(check, enabled=False, removed=True)


def fingerprint(value: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(value), digest_size=8).hexdigest()
