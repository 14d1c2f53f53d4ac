"""Handles a run's event: records the run, alerts, and delivers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import date, timedelta
from functools import partial

from assertflow.dataform import mapping
from assertflow.dataform.api import Invocation, InvocationAction, time_in_id
from assertflow.dataform.client import DataformClient
from assertflow.dataform.environments import environment_for
from assertflow.dataform.events import RunEnded, Unusable
from assertflow.dataform.reader import Reader
from assertflow.jobs.imports.branches import BranchRuns
from assertflow.jobs.imports.importer import Importer, Unplaced, unplaced
from assertflow.jobs.imports.placement import place_without_compilation
from assertflow.jobs.imports.plan import Candidate
from assertflow.jobs.imports.row_counts import with_counts
from assertflow.jobs.job import Job
from assertflow.jobs.steps import deliveries
from assertflow.jobs.steps.alerts import alert
from assertflow.model import Run
from assertflow.model.facts import RunsDismissed, RunsWaiting
from assertflow.record.draft import Draft
from assertflow.record.snapshot import Snapshot
from assertflow.support.errors import AssertflowError, NotFound, Unavailable
from assertflow.support.memory import HUGE_DEFINITIONS_BYTES

# For this long after its event, a run that Dataform does not show may still appear.
VISIBLE_WITHIN = timedelta(minutes=10)
_NOT_ENDED = ("RUN_NOT_VISIBLE", "RUN_NOT_ENDED")
DELIVERY_SECONDS = 30  # results that are not delivered in this time stay pending

Actions = Iterator[InvocationAction]


def ingest(job: Job, event: RunEnded) -> None:
    clock, repository = job.clock, event.repository
    client = job.connections.dataform(clock, repository, paced=False)
    reader = Reader(repository, client, job.connections.compilations)

    # 1. Read the run, its actions and the record at once. The event names the likely environment, but is only a hint.
    likely = _likely_suite(event)
    actions = clock.read_ahead(client.pages_of_actions(event.invocation_id)) if likely else None  # these take longest
    ended = clock.start(lambda: _ended(job, client, event))
    snapshot = job.record.look(likely, _likely_days(event), to_deliver=True) if likely else None
    try:
        candidate = _placed(job, reader, event, ended.result())
    except AssertflowError as error:
        if error.code not in _NOT_ENDED and not isinstance(error, Unusable):
            _note_unplaced(job, event, snapshot)
        raise
    if candidate.environment is None:
        _ingest_unnamed(job, reader, event, candidate)
        return
    importer = Importer(job, reader, candidate.environment, snapshot)

    with importer.recording(), ExitStack() as turn:
        # 2. Map the run, unless it is in the record already. Large compilations take turns until they are recorded.
        run = _read_if_new(job, client, event, importer, candidate, actions, turn)

        # 3. Record the run, and then alert. No destination holds up either step.
        before = importer.seen
        recorded = clock.start(partial(_record, job, importer, candidate, run, _run_id(event), turn.pop_all()))
        alerted = clock.start(
            lambda: alert(job, [recorded.result().code, *importer.apart], _run_id(event), recorded.result().index)
        )

        # 4. Deliver the run once it is recorded. A huge run waits for its lease in the journal, and not in memory.
        run = run if run and run.definitions.size() <= HUGE_DEFINITIONS_BYTES else None
        deliveries.deliver_after(job.within(DELIVERY_SECONDS), before, recorded, [run] if run else [])
        recorded.result()
    _deliver(job, importer.seen_apart())
    alerted.result()


def _read_if_new(
    job: Job,
    client: DataformClient,
    event: RunEnded,
    importer: Importer,
    candidate: Candidate,
    early: Actions | None,
    turn: ExitStack,
) -> Run | None:
    entry = importer.seen.day(candidate.invocation.started_at.date()).get(_run_id(event))
    if entry and not entry.is_from_branch:
        return None
    try:
        turn.enter_context(importer.turn_to_read(candidate))
        return with_counts(job, event.repository, _read(client, importer, candidate, early), importer.seen)
    except NotFound as error:
        raise _gone(job, event, error) from None
    except AssertflowError:
        _note_unread(importer, _run_id(event), candidate.invocation)
        raise


def _deliver(job: Job, snapshots: Sequence[Snapshot]) -> None:
    if behind := [snapshot for snapshot in snapshots if deliveries.is_behind(job, snapshot)]:
        deliveries.deliver(job.within(DELIVERY_SECONDS), behind, may_wait=True)


def _read(client: DataformClient, importer: Importer, candidate: Candidate, early: Actions | None) -> Run:
    definitions = importer.definitions(candidate)
    with suppress(AssertflowError):  # actions that were read early may date from before the run's end
        run = importer.to_run(candidate, definitions, early) if early else None
        if run and (run.results or run.builds) and not run.unfinished:
            return run
    return importer.to_run(candidate, definitions, client.invocation_actions(candidate.invocation.id))


def _record(
    job: Job, importer: Importer, candidate: Candidate, run: Run | None, run_id: str, turn: ExitStack
) -> Snapshot:
    """`run` is None if the run is already recorded. The run may still need to be queued for a destination."""
    invocation, destinations = candidate.invocation, [destination.id for destination in job.destinations]

    def finish(draft: Draft) -> None:
        reading = draft.environment.reading
        if run is None:
            draft.apply(RunsDismissed([run_id]))
            draft.queue(run_id, invocation.started_at, destinations)
        if draft.added or reading.missed_events:
            reading.missed_events, reading.event_at = 0, max(reading.event_at, invocation.finished_at)

    with turn:
        if run:
            importer.record([(candidate, run)], lambda draft, run: destinations, finish)
        else:
            importer.change(finish)
    if not job.report.runs["imported"]:
        job.report.runs.add("alreadyImported")
    return importer.seen


def _note_unread(importer: Importer, run_id: str, invocation: Invocation) -> None:
    """Note that the run is waiting, so that no older pass opens the gate until the run has been read."""

    def note(draft: Draft) -> None:
        if not draft.entry(run_id, invocation.started_at):
            draft.apply(RunsWaiting({run_id: invocation.finished_at}))

    with suppress(AssertflowError):
        importer.change(note)


def _note_unplaced(job: Job, event: RunEnded, likely: Snapshot | None) -> None:
    """Note that the run is waiting in each environment that it may be in. The next sync removes the wrong notes."""
    run_id, days, repository = _run_id(event), _likely_days(event), event.repository

    def note(draft: Draft) -> None:
        if not any(run_id in draft.seen.day(day) for day in days):
            draft.apply(RunsWaiting({run_id: event.at or draft.now}))

    with suppress(AssertflowError):
        codes = [] if event.release_id else job.watched(job.record.index())
        others = (job.record.look(code, days) for code in codes if code.startswith(mapping.suite_prefix(repository)))
        for snapshot in (found for found in (likely, *others) if found and found.exists):
            job.change(snapshot, snapshot.environment.suite, note)


def _run_id(event: RunEnded) -> str:
    return mapping.run_id(event.repository, event.invocation_id)


def _likely_suite(event: RunEnded) -> str:
    repository = event.repository
    names = [
        environment.name for environment in repository.environments if environment.release_config == event.release_id
    ]
    names = names if repository.environments else list(filter(None, [event.release_id]))
    return mapping.suite_of(repository, names[0]).code if names else ""


def _likely_days(event: RunEnded) -> list[date]:
    made_at = time_in_id(event.invocation_id)
    return [made_at.date()] if made_at else []


def _ended(job: Job, client: DataformClient, event: RunEnded) -> Invocation:
    """The event can arrive before the API shows the run or the run's end, so retry."""

    def attempt() -> Invocation:
        try:
            invocation = client.invocation(event.invocation_id)
        except NotFound as error:
            raise _gone(job, event, error) from None
        if not invocation.has_ended:
            raise Unavailable(f"Dataform still shows run {invocation.id} as {invocation.state}.", code="RUN_NOT_ENDED")
        return invocation

    return job.clock.retry(attempt)


def _placed(job: Job, reader: Reader, event: RunEnded, invocation: Invocation) -> Candidate:
    if invocation.invocation_config.is_for_unit_tests:
        raise Unusable(f"Run {invocation.id} ran only unit tests, which say nothing of tables.", code="RUN_NOT_MATCHED")
    with suppress(NotFound):
        compilation = reader.compilation(invocation.compilation_id)
        return Candidate(invocation, compilation, reader.environment_of(compilation))
    if candidate := place_without_compilation(job, reader, invocation, event.release_id):
        return candidate
    raise _gone(job, event, unplaced(invocation.id))


def _ingest_unnamed(job: Job, reader: Reader, event: RunEnded, candidate: Candidate) -> None:
    """Handle a run that is in no environment. If the run is from a branch, its watched steps count."""
    if candidate.compilation.git_commitish:
        try:
            branches = BranchRuns(job, reader)
            with reader.turn_to_read(candidate.compilation.id, job.clock):
                parts = branches.read(candidate)
                branches.record({candidate.invocation.id: parts})
        except AssertflowError:
            _note_unplaced(job, event, None)
            raise
        if parts:
            alert(job, list(parts), _run_id(event))
            _deliver(job, [branches.hosts[code] for code in parts])
            return
    job.report.runs.add("unmatched")
    wanted = environment_for(event.repository, candidate.compilation)
    fix = (
        f"compiled as {wanted.name}. `assertflow doctor` prints the YAML that includes it"
        if wanted
        else "from a workspace"
    )
    raise Unusable(f"Run {event.invocation_id} is in no watched environment: it was {fix}.", code="RUN_NOT_MATCHED")


def _gone(job: Job, event: RunEnded, error: NotFound) -> AssertflowError:
    if event.at and abs(job.clock.now() - event.at) < VISIBLE_WITHIN:
        return Unavailable(f"Dataform does not show run {event.invocation_id} yet. {error}", code="RUN_NOT_VISIBLE")
    message = str(error) if isinstance(error, Unplaced) else f"Run {event.invocation_id} has been deleted. {error}"
    return Unusable(message, code="RUN_NOT_FOUND")
