"""The part of Dataform's REST resources that we read, and the reads themselves.

Protobuf JSON leaves out default values, so every field has one. Times stay text, because they have up to nine
fractional digits and must be cut, not rounded.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from msgspec import Struct

from assertflow.config.settings import SEGMENT
from assertflow.model import EPOCH, to_milliseconds
from assertflow.support.errors import NotFound, Refused

T = TypeVar("T")

TERMINAL_RUN_STATES = frozenset({"SUCCEEDED", "FAILED", "CANCELLED"})
GOING_RUN_STATES = frozenset({"RUNNING", "CANCELING"})


def last_segment(name: str) -> str:
    """Whole names cannot be compared: one reply has the project's ID in some and its number in others."""
    return name.rpartition("/")[2]


def checked_id(resource_id: str) -> str:
    """An ID that is safe to put in a URL's or a file's path."""
    if not re.fullmatch(SEGMENT, resource_id):
        raise NotFound(f"{resource_id[:100]!r} is not the ID of a Dataform resource.")
    return resource_id


def time_in_id(invocation_id: str) -> datetime | None:
    """An invocation's ID begins with the second in which its run was made. None for an ID of another form."""
    seconds = invocation_id.partition("-")[0]
    return datetime.fromtimestamp(int(seconds), UTC) if seconds.isdecimal() and len(seconds) <= 10 else None


def parse_time(text: str) -> datetime:
    try:
        if text[19:20] == "." and text[23:].endswith("Z"):  # as the API writes it: cutting the text is far quicker
            return datetime.fromisoformat(text[:23] + "Z")
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise Refused(f"Dataform gave the time {text[:50]!r}, which is not RFC 3339.", code="BAD_TIME")
    return to_milliseconds(moment)


class Resource(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Target(Resource, frozen=True):
    database: str = ""
    schema: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.database}.{self.schema}.{self.name}" if self.database else f"{self.schema}.{self.name}"


class Interval(Resource, frozen=True):
    start_time: str = ""
    end_time: str = ""


class Status(Resource, frozen=True):
    message: str = ""


class GitRemote(Resource, frozen=True):
    url: str = ""
    default_branch: str = ""
    effective_default_branch: str = ""


class RepositoryInfo(Resource, frozen=True):
    git_remote_settings: GitRemote = GitRemote()


class ReleaseRecord(Resource, frozen=True):
    release_time: str = ""
    compilation_result: str = ""
    error_status: Status | None = None


class InvocationConfig(Resource, frozen=True):
    included_targets: tuple[Target, ...] = ()
    included_tags: tuple[str, ...] = ()
    transitive_dependencies_included: bool = False
    transitive_dependents_included: bool = False
    execution_mode: str = ""

    @property
    def is_for_unit_tests(self) -> bool:
        return self.execution_mode == "UNIT_TESTS_ONLY"


class ExecutionRecord(Resource, frozen=True):
    execution_time: str = ""
    workflow_invocation: str = ""
    error_status: Status | None = None


class WorkflowConfig(Resource, frozen=True):
    name: str
    release_config: str = ""
    invocation_config: InvocationConfig = InvocationConfig()
    cron_schedule: str = ""
    time_zone: str = ""
    disabled: bool = False
    recent_scheduled_execution_records: tuple[ExecutionRecord, ...] = ()
    create_time: str = ""
    update_time: str = ""

    @property
    def id(self) -> str:
        return last_segment(self.name)


class ReleaseConfig(Resource, frozen=True):
    name: str
    release_compilation_result: str = ""
    disabled: bool = False
    recent_scheduled_release_records: tuple[ReleaseRecord, ...] = ()

    @property
    def id(self) -> str:
        return last_segment(self.name)


class Invocation(Resource, frozen=True):
    name: str
    state: str = "STATE_UNSPECIFIED"
    invocation_timing: Interval = Interval()
    resolved_compilation_result: str = ""
    compilation_result: str = ""
    workflow_config: str = ""
    invocation_config: InvocationConfig = InvocationConfig()

    @property
    def id(self) -> str:
        return last_segment(self.name)

    @property
    def compilation_id(self) -> str:
        return last_segment(self.resolved_compilation_result or self.compilation_result)

    @property
    def workflow_id(self) -> str:
        return last_segment(self.workflow_config)

    @property
    def has_ended(self) -> bool:
        """In a state that we do not know, it has if Dataform says when."""
        is_unknown = self.state not in GOING_RUN_STATES
        return self.state in TERMINAL_RUN_STATES or (is_unknown and bool(self.invocation_timing.end_time))

    @property
    def started_at(self) -> datetime:
        if self.invocation_timing.start_time:
            return parse_time(self.invocation_timing.start_time)
        return time_in_id(self.id) or EPOCH

    @property
    def finished_at(self) -> datetime:
        return parse_time(self.invocation_timing.end_time) if self.invocation_timing.end_time else self.started_at


class BigQueryAction(Resource, frozen=True):
    job_id: str = ""


class InvocationAction(Resource, frozen=True):
    target: Target = Target()
    state: str = "PENDING"
    failure_reason: str = ""
    invocation_timing: Interval = Interval()
    bigquery_action: BigQueryAction = BigQueryAction()


class CompilationConfig(Resource, frozen=True):
    default_database: str = ""
    database_suffix: str = ""
    schema_suffix: str = ""
    table_prefix: str = ""
    default_schema: str = ""
    assertion_schema: str = ""
    vars: Mapping[str, str] = {}


class CompilationError(Resource, frozen=True):
    path: str = ""
    message: str = ""


class Compilation(Resource, frozen=True):
    name: str
    create_time: str = ""
    release_config: str = ""
    git_commitish: str = ""
    workspace: str = ""
    resolved_git_commit_sha: str = ""
    code_compilation_config: CompilationConfig = CompilationConfig()
    compilation_errors: tuple[CompilationError, ...] = ()

    @property
    def id(self) -> str:
        return last_segment(self.name)

    @property
    def created_at(self) -> datetime | None:
        return parse_time(self.create_time) if self.create_time else None


class Column(Resource, frozen=True):
    path: tuple[str, ...] = ()


class Descriptor(Resource, frozen=True):
    description: str = ""
    columns: tuple[Column, ...] = ()


class Incremental(Resource, frozen=True):
    incremental_select_query: str = ""
    incremental_pre_operations: tuple[str, ...] = ()
    incremental_post_operations: tuple[str, ...] = ()
    unique_key_parts: tuple[str, ...] = ()
    update_partition_filter: str = ""
    refresh_disabled: bool = False


class Script(Resource, frozen=True):
    query: str = ""


class Body(Resource, frozen=True):
    """Of any action but an assertion."""

    relation_descriptor: Descriptor = Descriptor()
    has_output: bool = False
    relation_type: str = ""
    dependency_targets: tuple[Target, ...] = ()
    disabled: bool = False
    tags: tuple[str, ...] = ()
    select_query: str = ""
    queries: tuple[str, ...] = ()
    pre_operations: tuple[str, ...] = ()
    post_operations: tuple[str, ...] = ()
    incremental_table_config: Incremental | None = None
    partition_expression: str = ""
    cluster_expressions: tuple[str, ...] = ()
    partition_expiration_days: int = 0
    require_partition_filter: bool = False
    additional_options: Mapping[str, str] = {}
    contents: str = ""  # of a notebook
    contents_yaml: str = ""  # of a data preparation, as is the next
    contents_sql: Script | None = None

    @property
    def sql(self) -> tuple[str, ...]:
        added = self.incremental_table_config or Incremental()
        operations = [self.queries, self.pre_operations, self.post_operations]
        operations += [added.incremental_pre_operations, added.incremental_post_operations]
        queries = self.select_query, added.incremental_select_query, (self.contents_sql or Script()).query
        return tuple(filter(None, (*queries, *(query for each in operations for query in each))))


class Assertion(Resource, frozen=True):
    select_query: str = ""
    dependency_targets: tuple[Target, ...] = ()
    parent_action: Target | None = None
    disabled: bool = False
    tags: tuple[str, ...] = ()
    relation_descriptor: Descriptor = Descriptor()


class CompiledAction(Resource, frozen=True):
    target: Target = Target()
    file_path: str = ""
    assertion: Assertion | None = None
    relation: Body | None = None
    declaration: Body | None = None
    operations: Body | None = None
    data_preparation: Body | None = None
    notebook: Body | None = None
    bigquery_unit_test: Body | None = None


class Location(Resource, frozen=True):
    location_id: str = ""


class ListedRepository(Resource, frozen=True):
    name: str
    labels: Mapping[str, str] = {}


class Page(Resource, frozen=True):
    """A page of any list. A saved export holds each list as one page."""

    locations: Sequence[Location] = []
    repositories: Sequence[ListedRepository] = []
    release_configs: Sequence[ReleaseConfig] = []
    workflow_configs: Sequence[WorkflowConfig] = []
    workflow_invocations: Sequence[Invocation] = []
    workflow_invocation_actions: Sequence[InvocationAction] = []
    compilation_result_actions: Sequence[CompiledAction] = []
    next_page_token: str = ""
    unreachable: tuple[str, ...] = ()


class DataformApi(Protocol):
    """One repository. A resource that does not exist raises NotFound, and a list is whole or raises."""

    @property
    def saved_at(self) -> datetime | None:
        """The moment that its answers describe, unless they are live."""

    def release_configs(self) -> Sequence[ReleaseConfig]: ...

    def workflow_configs(self) -> Sequence[WorkflowConfig] | None:
        """None if they are not known."""

    def info(self) -> RepositoryInfo: ...

    def invocations(self, since: datetime) -> Sequence[Invocation]:
        """Those that started at or after a moment, in no order."""

    def invocation_actions(self, invocation_id: str) -> Sequence[InvocationAction]: ...

    def compilation(self, compilation_id: str) -> Compilation: ...

    def compilation_actions(self, compilation_id: str, convert: Callable[[CompiledAction], T]) -> Sequence[T]:
        """Each is converted as its page arrives, so that the SQL of a whole compilation is never in memory."""
