"""The pure mapping of compilations and invocations onto the model."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from assertflow.config.settings import Repository
from assertflow.dataform import columns
from assertflow.dataform.api import (
    Assertion,
    Body,
    Compilation,
    CompiledAction,
    Descriptor,
    Invocation,
    InvocationAction,
    InvocationConfig,
    Target,
    parse_time,
)
from assertflow.dataform.sql import table_names
from assertflow.model import MAX_REASON_CHARS, Action, Check, Definitions, Outcome, Result, Run, Suite, Table
from assertflow.model.checks import SUITE_PREFIX, fingerprint
from assertflow.model.graph import Selection
from assertflow.model.masking import known_sql, mask, own_error_words
from assertflow.model.runs import with_blame
from assertflow.model.sql import Sql, compress_if_long, size_of
from assertflow.model.versions import Datasets

# Only its text tells an assertion that found rows from one that could not run.
BAD_DATA = "Assertion failed, expected zero rows"
UNIQUE_KEY_NAME = re.compile(r"_uniqueKey(_\d+)?$")
SUBJECTS = {"uniqueKey": "Unique key", "rowConditions": "Row conditions", "manual": "Manual assertion"}
UNFINISHED_STATES = frozenset({"PENDING", "QUEUED", "RUNNING"})
RELATION_KINDS = {"VIEW": "view", "MATERIALIZED_VIEW": "view", "INCREMENTAL_TABLE": "incremental"}


def suite_prefix(repository: Repository) -> str:
    """The text that begins the suite code of each of the repository's environments."""
    return f"{SUITE_PREFIX}{repository.path}/"


def suite_of(repository: Repository, environment: str) -> Suite:
    return Suite(
        code=suite_prefix(repository) + environment,
        name=f"{repository.project}/{repository.id} ({environment})",
        environment=environment,
    )


def run_id(repository: Repository, invocation_id: str) -> str:
    return f"{repository.path}/{invocation_id}"


def run_url(run_id: str) -> str:
    project, location, repository, invocation = run_id.split("/")
    return (
        "https://console.cloud.google.com/bigquery/dataform"
        f"/locations/{location}/repositories/{repository}/workflows/{invocation}?project={project}"
    )


class Step(Struct, frozen=True):
    """What we keep of a compiled action: all of an assertion, and of any other action nothing but a hash of its SQL."""

    target: Target
    action: Action | None = None
    descriptor: Descriptor = Descriptor()
    assertion: CompiledAction | None = None  # without its query
    query: Sql = ""
    named: tuple[str, ...] = ()  # the tables in a manual assertion's SQL

    def size(self) -> int:
        """About how many bytes of memory it takes."""
        return 1500 + size_of(self.query) + 200 * len(self.descriptor.columns)


def to_step(compiled: CompiledAction) -> Step:
    """It does the slow part of the mapping, which is to scan the SQL."""
    if assertion := compiled.assertion:
        is_generated = assertion.parent_action and assertion.parent_action.name
        named = () if is_generated else tuple(table_names(assertion.select_query))
        rest = replace(compiled, assertion=replace(assertion, select_query=""))
        return Step(compiled.target, assertion=rest, query=compress_if_long(assertion.select_query), named=named)
    action, body = _to_action(compiled) or (None, Body())
    return Step(compiled.target, action, body.relation_descriptor)


def to_definitions(compilation: Compilation, compiled: Sequence[CompiledAction]) -> Definitions:
    return from_steps([to_step(action) for action in compiled], is_complete=not compilation.compilation_errors)


def from_steps(steps: Sequence[Step], *, is_complete: bool) -> Definitions:
    found = {step.target: step.action for step in steps if step.action}
    tables = {step.target: step.descriptor for step in steps if step.action and step.action.is_table}
    by_name = _by_name(tables)
    checks = [_to_check(step, step.assertion, tables, by_name) for step in steps if step.assertion]
    shared = Counter(check.identity for check in checks)
    checks = [
        replace(check, identity="") if check.identity and shared[check.identity] > 1 else check for check in checks
    ]
    keys = {check.full_name: check.key for check in checks if check.identity}

    def parents(step: Check | Action) -> tuple[str, ...]:
        return tuple(sorted(keys.get(name, name) for name in step.depends_on))

    actions = [replace(action, depends_on=parents(action)) for action in found.values()]
    return Definitions(
        {each.key: replace(each, depends_on=parents(each)) for each in sorted(checks, key=lambda each: each.key)},
        {each.table.key: each for each in sorted(actions, key=lambda each: each.table)},
        complete=is_complete,
    )


def sql_of(compiled: CompiledAction) -> tuple[str, ...]:
    """The statements of an action that is no assertion."""
    found = _to_action(compiled)
    return found[1].sql if found else ()


def identity_of(tables: Sequence[Table], unique_key: Sequence[str]) -> str:
    """Dataform numbers a table's unique keys by their place in its list, so they go by their columns."""
    return f"{tables[0].key}:unique({columns.key_identity(unique_key)})" if unique_key else ""


def to_datasets(compilation: Compilation, definitions: Definitions) -> Datasets:
    names = {
        f"{each.table.project}.{each.table.schema}" for each in definitions.actions.values() if each.kind != "source"
    }
    names.update(check.full_name.rpartition(".")[0] for check in definitions.checks.values())
    config = compilation.code_compilation_config
    settings = config.default_schema, config.assertion_schema, dict(sorted(config.vars.items()))
    return Datasets(tuple(sorted(names)), *settings, compilation.resolved_git_commit_sha)


def to_selection(config: InvocationConfig, definitions: Definitions) -> Selection:
    """A target may be named without its project or its dataset."""
    wanted = {".".join(filter(None, (each.database, each.schema, each.name))) for each in config.included_targets}
    steps = {name: check.key for name, check in definitions.by_full_name.items()} | {
        key: key for key in definitions.actions
    }
    named = {
        key for name, key in steps.items() if wanted and any(name.split(".", cut)[-1] in wanted for cut in (0, 1, 2))
    }
    upstream, downstream = config.transitive_dependencies_included, config.transitive_dependents_included
    return Selection(tuple(sorted(config.included_tags)), tuple(sorted(named or wanted)), upstream, downstream)


def to_run(
    repository: Repository,
    invocation: Invocation,
    actions: Iterable[InvocationAction],
    definitions: Definitions,
    commit: str = "",
) -> Run:
    run, began, checks = run_id(repository, invocation.id), invocation.started_at, definitions.by_full_name
    results: dict[str, Result] = {}
    builds: dict[str, Result] = {}
    without_result: dict[str, str] = {}
    without_build: dict[str, str] = {}
    unfinished, job_ids = [], {}
    for action in actions:
        name = str(action.target)
        check = None if name in definitions.actions else checks.get(name)
        key = check.key if check else name
        if action.state == "SUCCEEDED":
            outcome, reason = Outcome.PASS, ""
        elif action.state == "FAILED":
            outcome = Outcome.FAIL if check and BAD_DATA in action.failure_reason else Outcome.ERROR
            sql = known_sql(definitions.step(key))
            reason = mask(action.failure_reason[:MAX_REASON_CHARS], sql)[:MAX_REASON_CHARS]
        else:
            (without_result if check else without_build)[key] = action.state
            if action.state in UNFINISHED_STATES:
                unfinished.append(key)
            continue
        timing = action.invocation_timing
        start = parse_time(timing.start_time) if timing.start_time else began
        end = parse_time(timing.end_time) if timing.end_time else start
        (results if check else builds)[key] = Result(key, run, outcome, start, end, reason)
        if not check and action.bigquery_action.job_id:
            job_ids[key] = action.bigquery_action.job_id
    mapped = Run(
        run,
        invocation.state,
        began,
        invocation.finished_at,
        definitions,
        tuple(results.values()),
        without_result,
        url=run_url(run),
        builds=tuple(builds.values()),
        unfinished=tuple(unfinished),
        workflow=invocation.workflow_id,
        commit=commit,
        job_ids=job_ids,
    )
    states = without_result | without_build
    held = _held_steps(invocation, mapped, states, lists_actions=bool(results or builds or states))
    steps = definitions.checks.keys() | definitions.enabled_builds if held else ()
    return with_blame(mapped, {key: state for key, state in held.items() if key in steps})


def _held_steps(invocation: Invocation, run: Run, states: Mapping[str, str], *, lists_actions: bool) -> dict[str, str]:
    """The steps that the run selected and gave no result, with their states."""
    definitions = run.definitions
    held = {key: state for key, state in states.items() if state != "DISABLED"}
    if run.state == "SUCCEEDED":  # it skips only what it was not asked to do
        return {key: state for key, state in held.items() if state != "SKIPPED"}
    if lists_actions and "SKIPPED" not in held.values():
        return held
    selected = definitions.graph.select(to_selection(invocation.invocation_config, definitions))
    if not lists_actions:
        return dict.fromkeys(sorted(selected & (definitions.enabled_builds | definitions.enabled_checks)), "SKIPPED")
    if not selected.issuperset(each.key for each in (*run.results, *run.builds) if definitions.step(each.key)):
        return held  # it ran what we take it not to have selected, so we do not know what it left out
    return {key: state for key, state in held.items() if state != "SKIPPED" or key in selected}


def _to_action(compiled: CompiledAction) -> tuple[Action, Body] | None:
    relation, operation = compiled.relation, compiled.operations
    for body, kind, is_table in (
        (relation, RELATION_KINDS.get(relation.relation_type, "table") if relation else "", True),
        (compiled.declaration, "source", True),
        (compiled.data_preparation, "table", True),
        (operation, "operation", bool(operation and operation.has_output)),
        (compiled.notebook, "notebook", False),
        (compiled.bigquery_unit_test, "unitTest", False),
    ):
        if body is not None:
            target, parents = compiled.target, tuple(map(str, body.dependency_targets))
            named = {name for query in body.sql for name in _full_names(table_names(query), target.database)}
            is_defined = body.sql or body.contents or body.contents_yaml
            action = Action(
                _to_table(target),
                kind,
                is_table,
                not body.disabled,
                parents,
                body.tags,
                compiled.file_path,
                body.relation_descriptor.description.strip(),
                _hash_of(body) if is_defined else "",
                tuple(sorted(named.difference(parents, [str(target)]))),
                error_words=own_error_words(";".join(body.sql)),
            )
            return action, body
    return None


def _hash_of(body: Body) -> str:
    """Of all that decides the table's rows."""
    options = dict(sorted(body.additional_options.items()))
    about = {"relation_descriptor": Descriptor(), "tags": (), "dependency_targets": (), "disabled": False}
    return fingerprint(replace(body, additional_options=options, **about))


def _full_names(named: Iterable[str], project: str) -> set[str]:
    """Of the tables that a query names. A name with no project is in the project of the query's own table."""
    names = (f"{project}.{name}" if name.count(".") == 1 and project else name for name in named)
    return {name for name in names if "INFORMATION_SCHEMA" not in name}


def _to_table(target: Target) -> Table:
    return Table(target.database, target.schema, target.name)


def _by_name(tables: Collection[Target]) -> dict[str, Target]:
    """By the names that SQL can give them. One without a project stands for a table only if no other has it."""
    shared = Counter((each.schema, each.name) for each in tables)
    short = {f"{each.schema}.{each.name}": each for each in tables if shared[each.schema, each.name] == 1}
    return short | {str(each): each for each in tables}


def _to_check(
    step: Step, action: CompiledAction, tables: Mapping[Target, Descriptor], by_name: Mapping[str, Target]
) -> Check:
    assertion = action.assertion or Assertion()
    target, query, parent = action.target, str(step.query), assertion.parent_action
    key: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    foreign: set[str] = set()
    if parent and parent.name:
        # A manual assertion can be named like a generated one, so the name counts only here.
        if UNIQUE_KEY_NAME.search(target.name):
            kind, key = "uniqueKey", columns.unique_key(query)
        else:
            kind, conditions = "rowConditions", columns.row_conditions(query)
        verified = read = {parent}
        covered = columns.columns_of(key or conditions, parent.name)
    else:
        kind, verified = "manual", {each for each in assertion.dependency_targets if each in tables}
        named = (by_name.get(name) or by_name.get(f"{target.database}.{name}") for name in step.named)
        read = verified.union(filter(None, named))
        foreign = _full_names(step.named, target.database) - by_name.keys()
        documented = (each.path[0] for table in read for each in tables[table].columns if each.path)
        covered = columns.documented_columns(query, documented)
    declared, undeclared = sorted(map(_to_table, verified)), sorted(map(_to_table, read - verified))
    subject = f"{SUBJECTS[kind]} on {', '.join(map(str, declared))}" if declared else SUBJECTS[kind]
    return Check(
        name=f"{target.schema}.{target.name}",
        namespace=target.database,
        kind=kind,
        description=assertion.relation_descriptor.description.strip() or subject,
        enabled=not assertion.disabled,
        tables=tuple(sorted(declared + undeclared)),
        undeclared=tuple(undeclared),
        reads=tuple(sorted(foreign)),
        columns=covered,
        unique_key=key,
        conditions=conditions,
        identity=identity_of(declared, key),
        depends_on=tuple({*map(str, assertion.dependency_targets), *map(str, verified)}),
        view=str(target),
        sql=step.query,
        file=action.file_path,
        tags=assertion.tags,
        properties={
            "dataformAssertionKind": kind,
            "dataformActionId": str(target),
            "dataformAssertionView": str(target),
            "dataformFilePath": action.file_path,
            "dataformTags": ", ".join(assertion.tags),
        },
    )
