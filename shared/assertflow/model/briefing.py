"""What an alert says about its problems, so that the reader can act without looking anything up."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from assertflow.model.alerts import Fed, Opened, Rebuilds, SharedInputs
from assertflow.model.health import Health
from assertflow.model.lineage import CheckNode, reaches
from assertflow.model.problems import Kind, Problem
from assertflow.model.subjects import OfRuns, OfSchedule, Subject
from assertflow.model.wording import moment, shortened

MAX_DETAILED_PROBLEMS = 100  # in one alert, because no message has room for more
MAX_REASON_CHARS = 400
MAX_BRIEF_REASON_CHARS = 120
MAX_SHARED_INPUTS = 3
MAX_REBUILDS_NAMED = 10
_GENERATED = {"uniqueKey": "unique key", "rowConditions": "row conditions"}


def names(health: Health, problem: Problem) -> tuple[str, str]:
    """The names to show for a problem and for its table. A generated check is named after its table."""
    if problem.subject == OfRuns(None) and (run := problem.run):  # a run's ID means nothing to the reader
        return f"Run {'cancelled' if run.state == 'CANCELLED' else 'failed'} at {moment(run.finished_at)}", ""
    lineage = health.lineage
    step = lineage.node(problem.subject)
    table = ", ".join(lineage.tables[table].name for table in lineage.tables_of([step] if step else []))
    kind = _GENERATED.get(step.check.kind) if isinstance(step, CheckNode) and step.check.view else None
    return f"{table} ({kind})" if table and kind else problem.name, table


def opened(health: Health, problems: Sequence[Problem]) -> list[Opened]:
    """Describe the problems, up to MAX_DETAILED_PROBLEMS in detail. Each origin's first problem has priority."""
    firsts = {(problem.kind, problem.origin or problem.id): problem.id for problem in reversed(problems)}
    in_turn = sorted(problems, key=lambda problem: problem.id != firsts[problem.kind, problem.origin or problem.id])
    detailed = {problem.id for problem in in_turn[:MAX_DETAILED_PROBLEMS]}
    return [(_in_detail if problem.id in detailed else _in_brief)(health, problem) for problem in problems]


def shared_inputs(health: Health, problems: Sequence[Problem]) -> SharedInputs | None:
    """The nearest of the inputs that the largest number of failing tables share."""
    failing = {problem.origin for problem in problems if problem.origin and problem.outcome}
    if len(failing) < 2:
        return None
    graph = health.lineage.graph
    below = graph.below(failing)
    readers = max(map(below.count, graph.order))
    if readers < 2:
        return None
    shared = {table for table in graph.order if below.count(table) == readers}
    nearest = [table for table in graph.order if table in shared and shared.isdisjoint(graph.children[table])]
    nearest.sort(key=lambda table: -len(failing.intersection(graph.children[table])))
    inputs = tuple(health.lineage.tables[table].name for table in nearest[:MAX_SHARED_INPUTS])
    return SharedInputs(inputs, readers) if inputs else None


def rebuilds(health: Health, recovered: Iterable[Subject]) -> Rebuilds | None:
    """The tables downstream of a recovered step that hold bad input, and that a build would clear now."""
    lineage = health.lineage
    if not (fixed := lineage.tables_of(filter(None, map(lineage.node, recovered)))):
        return None
    below = lineage.graph.downstream(fixed) - _below_failures(health)
    held = {table for problem in health.problems if problem.kind is Kind.INPUT for table in problem.tables} & below
    tables = [lineage.tables[table] for table in lineage.graph.order if table in held]
    table_names = tuple(table.name for table in tables)
    incremental = tuple(table.name for table in tables if table.action and table.action.kind == "incremental")
    if not table_names:
        return None
    return Rebuilds(
        table_names[:MAX_REBUILDS_NAMED], len(table_names), incremental[:MAX_REBUILDS_NAMED], len(incremental)
    )


def run_url(health: Health, problems: Sequence[Problem], recovered: Iterable[tuple[Subject, Sequence[str]]]) -> str:
    """The link to the first run that showed a problem or a recovery. Each recovered subject has its suite codes."""
    lineage, runs = health.lineage, [problem.run for problem in problems]
    for subject, codes in recovered:
        if step := lineage.node(subject):
            runs.append(step.last_run)
        elif isinstance(subject, OfRuns | OfSchedule):
            runs.append(lineage.by_code[codes[0]].state.last_runs.get(subject.workflow))
    return next((run.url for run in runs if run), "")


def _below_failures(health: Health) -> set[str]:
    """The tables that would inherit a failure if they were built now. That failure's recovery will list them."""
    lineage, readers = health.lineage, set[str]()
    for problem in health.causes:
        if problem.gates and problem.outcome and (step := lineage.node(problem.subject)):
            for failing in lineage.tables_of([step]):
                for reader in (lineage.tables[child] for child in lineage.graph.children[failing]):
                    if reaches(problem.suites, lineage.tables[failing], reader.builders or reader.known_in):
                        readers.add(reader.id)
    return lineage.graph.downstream(readers)


def _in_brief(health: Health, problem: Problem) -> Opened:
    name, table = names(health, problem)
    return Opened(
        problem.kind,
        name,
        shortened(problem.reason, MAX_BRIEF_REASON_CHARS),
        problem.since,
        is_run=isinstance(problem.subject, OfRuns),
        is_flaky=problem.is_flaky,
        severity=problem.severity,
        owners=problem.owners,
        table=table,
        origin=health.lineage.tables[problem.origin].name if problem.origin else "",
        blocked=len(problem.blocks),
    )


def _in_detail(health: Health, problem: Problem) -> Opened:
    step = health.lineage.node(problem.subject)
    own = health.lineage.tables_of([step] if step else [])
    feeder = own[0] if len(own) == 1 else problem.origin
    nearest, count = health.origins.feeds(feeder) if feeder else ([], 0)
    return replace(
        _in_brief(health, problem),
        reason=shortened(problem.reason, MAX_REASON_CHARS),
        feeds=tuple(Fed(table.name, health.labels.of(table).owners) for table in nearest),
        feeds_count=count,
        feeder=health.lineage.tables[feeder].name if feeder else "",
        description=shortened(problem.description, MAX_REASON_CHARS),
        query=problem.query,
        change=problem.change,
        change_url=problem.change_url,
        likely_cause=shortened(problem.likely_cause, MAX_REASON_CHARS),
        runbook=problem.runbook,
    )
