"""One job's work on one repository: its environments, its runs, and what has become of each run so far."""

from collections.abc import Iterable, Sequence
from copy import copy
from datetime import datetime, timedelta
from typing import Self

from msgspec.structs import replace

from assertflow.config.settings import DefaultBranch, Environment, Repository
from assertflow.dataform import mapping
from assertflow.dataform.api import GOING_RUN_STATES, Invocation
from assertflow.dataform.environments import APART, release_environment, watched_environment
from assertflow.jobs.imports.importer import FRESH, Importer
from assertflow.jobs.imports.placement import place
from assertflow.jobs.imports.plan import DueRuns
from assertflow.jobs.job import Job
from assertflow.model import EPOCH, Run
from assertflow.record.draft import Draft
from assertflow.record.shapes import Entry, Index

RETENTION = timedelta(days=90)  # how long Dataform keeps runs
MAX_UNREAD_KEPT = 200  # only the newest unread runs can put a pass in doubt
UNKNOWN_STATE_WAIT = timedelta(days=1)


class RepositoryImport:
    def __init__(self, job: Job, repository: Repository, index: Index, *, paced: bool = True) -> None:
        self.job, self.repository, self.reader = job, repository, job.reader(repository, paced=paced)
        self.read_at = self.reader.api.saved_at or job.clock.now()
        self.importers: dict[Environment, Importer] = {}
        self.listed: Sequence[Invocation] = ()
        self.listed_since = self.read_at
        self.due = DueRuns()
        self.awaited: set[str] = set()  # the IDs of the runs that the next sync must read again
        # Always list the release configs, because that tells a missing repository from a missing release config.
        self.releases = self.reader.api.release_configs()
        prefix = mapping.suite_prefix(repository)
        self._known = {
            code: environment
            for code, listing in index.items()
            if code.startswith(prefix) and (environment := watched_environment(repository, code, listing.source))
        }
        self.environments = self._environments()
        earlier = [self.reader.api.saved_at, *(index[code].upkeep.read_at for code in self._known)]
        self._read_before_at = max(filter(None, earlier), default=EPOCH)

    def for_job(self, job: Job) -> Self:
        """The same work, carried on by a later step under that step's deadline."""
        later = copy(self)
        later.job, later.reader = job, self.reader.with_api(job.reader(self.repository).api)
        later.importers = {key: importer.for_job(job, later.reader) for key, importer in self.importers.items()}
        return later

    def importer(self, environment: Environment) -> Importer:
        if environment not in self.importers:
            own = self.importers[environment] = Importer(self.job, self.reader, environment, releases=self.releases)
            for code in self._known:
                if code.startswith(own.suite.code + APART) and (snapshot := self.job.record.look(code)).exists:
                    own.importer_apart(snapshot.environment.suite)
        return self.importers[environment]

    def every_importer(self) -> list[Importer]:
        return [importer for own in self.importers.values() for importer in (own, *own.apart.values())]

    def list_runs(self, since: datetime) -> list[Invocation]:
        """The runs that have ended, newest first."""
        listed = self.reader.api.invocations(since)
        self.listed, self.listed_since = [run for run in listed if not run.invocation_config.is_for_unit_tests], since
        ended = [run for run in self.listed if self.has_ended(run)]
        return sorted(ended, key=lambda run: run.started_at, reverse=True)

    def has_ended(self, run: Invocation) -> bool:
        """A run in a state that we do not know counts as ended after UNKNOWN_STATE_WAIT."""
        is_given_up_on = run.state not in GOING_RUN_STATES and run.started_at < self.read_at - UNKNOWN_STATE_WAIT
        return run.has_ended or is_given_up_on

    def wait_or_give_up(self, run: Run) -> Run:
        """A run with unfinished steps is read again by each sync, until the run is no longer fresh.

        This job's clock may be fast, so only an earlier job or a later run shows that the time has passed.
        """
        if not run.unfinished:
            return run
        proven_now = min(self.read_at, max((self._read_before_at, *(listed.started_at for listed in self.listed))))
        if run.finished_at < proven_now - FRESH:
            return replace(run, unfinished=())
        self.awaited.add(run.id)
        return run

    def run_id(self, run: Invocation) -> str:
        return mapping.run_id(self.repository, run.id)

    def place(self, runs: Sequence[Invocation]) -> None:
        self.due = place(self.job, self.reader, self.due, runs)

    def recorded(self, importer: Importer, runs: Iterable[Invocation]) -> dict[str, Entry]:
        """The recorded runs' entries by invocation ID.

        Branch runs are left out, since an environment may now name the branch.
        """
        days = {run.id: run.started_at.date() for run in runs}
        with importer.recording():
            entries = importer.seen.entries(days.values())
        found = ((run, entries.get(mapping.run_id(self.repository, run))) for run in days)
        return {run: entry for run, entry in found if entry and not entry.is_from_branch}

    def unread(self, draft: Draft, runs: Iterable[Invocation]) -> dict[str, datetime]:
        """The end of each run that the environment's record lacks, by run ID."""
        newest = sorted(runs, key=lambda run: run.finished_at)[-MAX_UNREAD_KEPT:]
        return {
            self.run_id(run): run.finished_at for run in newest if not draft.entry(self.run_id(run), run.started_at)
        }

    def _environments(self) -> list[Environment]:
        """The configured environments.

        With none, one for each release config, including deleted configs in the record.
        """
        repository, ids = self.repository, {release.id for release in self.releases}
        for environment in repository.environments:
            if environment.release_config and environment.release_config not in ids:
                self.job.report.note(
                    "RELEASE_CONFIG_NOT_FOUND",
                    f"{repository.name} has no release config `{environment.release_config}`, so the checks of "
                    f"{environment.name} are disabled. Its release configs are: {', '.join(sorted(ids)) or 'none'}. "
                    "Correct or remove the environment first.",
                )
        ids.update(environment.release_config for environment in self._known.values() if environment.release_config)
        default = {environment for environment in self._known.values() if isinstance(environment, DefaultBranch)}
        return list(repository.environments) or [*map(release_environment, sorted(ids)), *default]
