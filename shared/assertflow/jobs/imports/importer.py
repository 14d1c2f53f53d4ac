"""Reads one Dataform environment's runs and definitions into the record."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from datetime import timedelta
from typing import Self

from msgspec.structs import replace

from assertflow.config.settings import Environment
from assertflow.dataform import mapping
from assertflow.dataform.api import InvocationAction, ReleaseConfig
from assertflow.dataform.environments import source_apart, suite_apart, yaml_to_separate
from assertflow.dataform.following import Following
from assertflow.dataform.reader import Reader
from assertflow.jobs.imports.plan import Candidate
from assertflow.jobs.job import Job
from assertflow.jobs.steps.deliveries import open_queues
from assertflow.model import Definitions, Run, Suite
from assertflow.model.facts import RecordingResumed, RunsDismissed
from assertflow.model.versions import Datasets
from assertflow.record.draft import Draft
from assertflow.record.shapes import Reading
from assertflow.record.snapshot import Snapshot
from assertflow.support.errors import NotFound
from assertflow.support.memory import LARGE_COMMITS, LARGE_RUN_STEPS, turn

# For this long after a run, the run's event may be on the way and its last outcomes may not show yet.
FRESH = timedelta(hours=1)


class Unplaced(NotFound):
    """A run's compilation has expired, and nothing else tells which environment the run was in."""

    code = "RUN_NOT_FOUND"


Read = tuple[Candidate, Run]


class Importer:
    def __init__(
        self,
        job: Job,
        reader: Reader,
        environment: Environment,
        snapshot: Snapshot | None = None,
        releases: Sequence[ReleaseConfig] | None = None,
        apart: Suite | None = None,
    ) -> None:
        self.environment = environment
        self.suite = apart or mapping.suite_of(reader.repository, environment.name)
        self.seen = snapshot if snapshot and snapshot.code == self.suite.code else job.record.look(self.suite.code)
        self.apart: dict[str, Importer] = {}  # by code: the importers of runs that build other datasets
        self._job, self._reader, self._releases, self._is_apart = job, reader, releases, apart is not None
        self._source = source_apart(reader.repository, environment) if apart else environment.source
        job.report.suites[self.suite.code] = self.suite.name

    def for_job(self, job: Job, reader: Reader) -> Self:
        later = copy(self)
        later._job, later._reader = job, reader
        later.apart = {code: importer.for_job(job, reader) for code, importer in self.apart.items()}
        return later

    def recording(self) -> AbstractContextManager[None]:
        return self._job.recording(self.suite, self._begin)

    def resume_recording(self) -> None:
        """Clear a recording failure. Call this once the record has taken all of the job's due runs."""
        for importer in (self, *self.apart.values()):
            is_failing = importer.seen.exists and importer.seen.environment.state.recording_failure
            if is_failing and importer.suite.code not in self._job.failed_recordings:
                importer.change(lambda draft: draft.apply(RecordingResumed()))

    def reading(self) -> Reading:
        """The environment's `Reading`, as the next change will find it."""
        draft = self._job.record.draft(self.seen, self.suite)
        self._begin(draft)
        return draft.environment.reading

    def change(self, edit: Callable[[Draft], object]) -> None:
        def whole(draft: Draft) -> None:
            self._begin(draft)
            edit(draft)

        self.seen = self._job.change(self.seen, self.suite, whole)

    def turn_to_read(self, candidate: Candidate) -> AbstractContextManager[None]:
        return self._reader.turn_to_read(candidate.compilation.id, self._job.clock)

    def definitions(self, candidate: Candidate) -> Definitions | None:
        """The definitions that the run used. None if the run's compilation has expired."""
        with suppress(NotFound):
            return self._reader.definitions(candidate.compilation.id)
        return None

    def to_run(self, candidate: Candidate, definitions: Definitions | None, actions: Iterable[InvocationAction]) -> Run:
        if definitions:
            return to_run(self._reader, candidate, definitions, actions, is_inferred=False)
        listed = list(actions)
        return to_run(self._reader, candidate, self._stand_in_for_expired(candidate, listed), listed, is_inferred=True)

    def record(
        self,
        read: Sequence[Read],
        destinations: Callable[[Draft, Run], Collection[str]],
        then: Callable[[Draft], object] | None = None,
        *,
        again: bool = False,
    ) -> None:
        """Add runs, queue each for its destinations, and follow their compilations, in one commit."""
        read = sorted(read, key=lambda pair: pair[1].started_at, reverse=True)
        others: dict[Suite, list[Read]] = {}

        def edit(draft: Draft) -> None:
            others.clear()
            own = []
            datasets = draft.environment.reading.datasets
            for candidate, run in read:
                if self.environment.git_commitish and not self._is_apart:
                    built = mapping.to_datasets(candidate.compilation, run.definitions)
                    if (datasets := datasets or built) and run.definitions.complete and not datasets.are_like(built):
                        others.setdefault(suite_apart(self.suite, datasets, built), []).append((candidate, run))
                        continue
                own.append((candidate, run))
            self.follow(draft, [candidate for candidate, _ in own])
            draft.add([run for _, run in own], lambda run: destinations(draft, run), again=again)
            if then:
                then(draft)

        is_large = any(len(run.definitions.steps) > LARGE_RUN_STEPS for _, run in read)
        with turn(LARGE_COMMITS, self._job.clock) if is_large else nullcontext():
            self.change(edit)
        for suite, runs in others.items():
            apart = self.importer_apart(suite)
            with apart.recording():
                apart.record(runs, destinations, then, again=again)
            self.change(lambda draft: draft.apply(RunsDismissed({run.id for _, run in runs})))  # noqa: B023
            self.explain_apart(apart)

    def follow(self, draft: Draft, candidates: Sequence[Candidate] = ()) -> None:
        """Bring the definitions up to date. The candidates come newest first."""
        reading, runs = (
            draft.environment.reading,
            [(candidate.invocation, candidate.compilation) for candidate in candidates],
        )
        following = Following(self._reader, self.environment, draft.now, runs, self._releases, draft.last_read_at)
        version = reading.version = following.follow(reading.version)
        if version.id != reading.applied and (definitions := following.definitions(version)) is not None:
            draft.define(definitions, version.live_seen_at)
            reading.applied = version.id
            if self.environment.git_commitish and definitions.complete and definitions.steps:
                reading.datasets = mapping.to_datasets(self._reader.compilation(version.id), definitions)

    def follow_newest(self, candidates: Sequence[Candidate]) -> None:
        """Follow the newest runs before older runs are recorded, so that old definitions never become current."""

        def edit(draft: Draft) -> None:
            own = (
                candidates
                if self.environment.release_config
                else self._like(draft.environment.reading.datasets, candidates)
            )
            self.follow(draft, own)

        self.change(edit)

    def importer_apart(self, suite: Suite) -> "Importer":
        if suite.code not in self.apart:
            self.apart[suite.code] = Importer(self._job, self._reader, self.environment, apart=suite)
        return self.apart[suite.code]

    def seen_apart(self) -> list[Snapshot]:
        return [importer.seen for importer in self.apart.values()]

    def explain_apart(self, apart: "Importer") -> None:
        own, other = self.seen.environment.reading.datasets, apart.seen.environment.reading.datasets
        if own and other:
            text = yaml_to_separate(self._reader.repository, self.environment, own, other)
            self._job.report.note(
                "RUNS_BUILD_OTHER_DATASETS",
                f"Some runs of {self.suite.name} build other datasets, so they are kept apart as {apart.suite.name}. "
                f"Both count in `status --environment {self.suite.environment}`. To separate them:\n{text.rstrip()}",
            )

    def _like(self, own: Datasets | None, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
        for candidate in candidates[:1]:
            definitions = self.definitions(candidate)
            if definitions and (own is None or own.are_like(mapping.to_datasets(candidate.compilation, definitions))):
                return [candidate]
        return []

    def _begin(self, draft: Draft) -> None:
        job, environment = self._job, draft.environment
        reading = environment.reading
        if reading.source != self._source:  # the cursor may have passed runs that only now belong here
            horizon, began_at = (reading.horizon, reading.began_at) if reading.source else (job.lookback, job.began)
            reading = environment.reading = Reading(self._source, horizon, horizon, began_at)
        open_queues(job, draft)
        for destination in job.destinations:  # a catalog that was added later may reach further back
            queue = environment.queues.get(destination.id)
            if queue and queue.since and not queue.takes_every_run and queue.since < reading.horizon:
                reading.horizon = reading.cursor = queue.since

    def _stand_in_for_expired(self, candidate: Candidate, actions: Sequence[InvocationAction]) -> Definitions:
        """Use the record's definitions, if they know the run's actions and no rival environment's definitions do."""
        record, names = self._job.record, {str(action.target) for action in actions}

        def known_to(snapshot: Snapshot) -> tuple[Definitions, set[str]]:
            known = record.definitions(snapshot.code, snapshot.environment.definitions_id if snapshot.exists else "")
            return known, known.actions.keys() | known.by_full_name.keys()

        def knowing(snapshot: Snapshot) -> Definitions | None:
            known, steps = known_to(snapshot)
            return known if steps and not (names and names.isdisjoint(steps)) else None

        # A step that the record lacks may come from a release that the record has yet to follow.
        if not (self.seen.exists and self.seen.environment.reading.applied and names <= known_to(self.seen)[1]):
            self.change(self.follow)
        own = knowing(self.seen)
        if own is None or any(knowing(record.look(code)) for code in candidate.rivals):
            raise unplaced(candidate.invocation.id)
        return own


def to_run(
    reader: Reader,
    candidate: Candidate,
    definitions: Definitions,
    actions: Iterable[InvocationAction],
    *,
    is_inferred: bool,
) -> Run:
    commit = candidate.compilation.resolved_git_commit_sha
    run = mapping.to_run(reader.repository, candidate.invocation, actions, definitions, commit)
    return replace(run, definitions_inferred=is_inferred)


def unplaced(invocation_id: str) -> Unplaced:
    return Unplaced(
        f"Run {invocation_id} is left out: its compilation has expired, and nothing else tells its environment."
    )
