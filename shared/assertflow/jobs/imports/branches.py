"""Imports runs from a branch that no environment names. A step counts in the environment that watches its full name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from assertflow.config.settings import Repository
from assertflow.dataform import mapping
from assertflow.dataform.api import Invocation
from assertflow.dataform.reader import Reader
from assertflow.jobs.imports.importer import to_run
from assertflow.jobs.imports.plan import Candidate
from assertflow.jobs.job import Job
from assertflow.model import Run
from assertflow.model.checks import Definitions, fingerprint
from assertflow.model.facts import RunsWaiting
from assertflow.record.draft import Draft
from assertflow.record.shapes import Index, day_key
from assertflow.record.snapshot import Snapshot
from assertflow.support.errors import NotFound

Parts = Mapping[str, Run]  # the parts of one run, by the code of the environment that watches their steps


class BranchRuns:
    """Reads the index and the directory once, and each environment when a run first has one of its steps."""

    def __init__(self, job: Job, reader: Reader) -> None:
        self.hosts: dict[str, Snapshot] = {}  # by code
        self._job, self._reader = job, reader
        self._own = mapping.suite_prefix(reader.repository)
        self._index, self._directory = job.record.index(), job.record.directory()
        self._knows_what_is_watched = any(code.startswith(self._own) for code in _hosts(job, self._index))

    def read(self, candidate: Candidate) -> Parts:
        """Split a run among the environments that watch its steps.

        A step that is recorded stays where it is. The run's own repository has first claim to any other step.
        """
        job, reader, compilation = self._job, self._reader, candidate.compilation
        actions = reader.api.invocation_actions(candidate.invocation.id)
        names = {str(action.target) for action in actions} or reader.definitions(compilation.id).steps.keys()
        codes = [code for code in _hosts(job, self._index) if self._may_watch(code, names)]
        unread = [code for code in codes if code not in self.hosts]
        days = [day_key(code, candidate.invocation.started_at.date()) for code in unread]
        self.hosts |= {host.code: host for host in job.record.look_at_all(unread, days)}
        defined = [code for code in codes if code in self.hosts and self.hosts[code].environment.definitions_id]
        if defined != codes:  # an environment is listed a moment before its first definitions are committed
            self._knows_what_is_watched = False
        kept = {code: self._recorded_steps(code, candidate.invocation) for code in defined}
        parts, taken = dict[str, Run](), set[str]().union(*kept.values())
        for code in sorted(defined, key=lambda code: not code.startswith(self._own)):
            watched = ran = job.record.definitions(code, self.hosts[code].environment.definitions_id)
            with suppress(NotFound):
                ran = reader.definitions(compilation.id)
            run = to_run(reader, candidate, ran, actions, is_inferred=ran is watched)
            checks = {key for key in watched.enabled_checks if _tests_the_same(ran, watched, key)}
            steps = kept[code] or (watched.enabled_builds | checks) - taken
            part = replace(_cut(run, steps), branch=compilation.git_commitish)
            if part.results or part.builds or part.blocked or part.unbuilt or kept[code]:
                parts[code] = part
                taken |= steps
        return parts

    def record(self, runs: Mapping[str, Parts]) -> None:
        """`runs` is by invocation ID. Each environment takes its parts of all these runs in one commit."""
        job, by_host = self._job, dict[str, list[Run]]()
        for parts in runs.values():
            for code, part in parts.items():
                by_host.setdefault(code, []).append(part)
        notes = _notes(job, self._index, self._reader.repository)
        unfinished = {run for run, parts in runs.items() if any(part.unfinished for part in parts.values())}
        job.record.documents.forget(notes, unfinished)  # an earlier reading may have had only the finished steps
        edits = [(code, partial(_note_waiting, own)) for code, own in by_host.items()][1:]  # so no gate opens meanwhile
        edits += [(code, partial(_add, job, own, self.hosts[code])) for code, own in by_host.items()]
        for code, edit in edits:
            suite = self.hosts[code].environment.suite
            job.report.suites[code] = suite.name
            with job.recording(suite):
                self.hosts[code] = job.change(self.hosts[code], suite, edit)
        if self._knows_what_is_watched:
            done = {run: parts for run, parts in runs.items() if run not in unfinished and self._is_finished(parts)}
            job.record.documents.remember(notes, {run: bool(parts) for run, parts in done.items()})

    def _is_finished(self, parts: Parts) -> bool:
        """Whether the recorded copies have every outcome. Another job's copy may not."""
        entries = (self.hosts[code].day(part.started_at.date()).get(part.id) for code, part in parts.items())
        return all(entry and not entry.unfinished for entry in entries)

    def _recorded_steps(self, code: str, invocation: Invocation) -> set[str]:
        """The steps of the run that the environment has already."""
        run_id, day = mapping.run_id(self._reader.repository, invocation.id), invocation.started_at.date()
        with self._job.recording(self.hosts[code].environment.suite):
            runs = self._job.record.read_days(code, [day], run_id.__eq__) if run_id in self.hosts[code].day(day) else ()
        return {key for run in runs for steps in (run.checks, run.builds) for key in steps.key_list()}

    def _may_watch(self, code: str, names: Iterable[str]) -> bool:
        """Whether the environment may watch a named step. The directory is empty for a moment during a repair."""
        return code not in self._directory or not self._directory[code].runs.isdisjoint(names)


def recall_branch_runs(job: Job, repository: Repository, invocation_ids: Iterable[str]) -> dict[str, bool]:
    """The branch runs that have been read before, each with whether any of its steps counted."""
    return job.record.documents.recall(_notes(job, job.record.index(), repository), invocation_ids, bool)


def _hosts(job: Job, index: Index) -> list[str]:
    """The watched Dataform environments that have definitions."""
    return [code for code in job.watched(index) if index[code].source and index[code].fed_by is not None]


def _notes(job: Job, index: Index, repository: Repository) -> str:
    """The kind of the notes on branch runs.

    It changes, so the runs are read again, after a repair or when another environment is watched.
    """
    hosts = {code: index[code].repairs for code in _hosts(job, index)}
    return f"branch-run/{fingerprint(hosts)}/{repository.path}"


def _tests_the_same(ran: Definitions, watched: Definitions, key: str) -> bool:
    """A branch can point an assertion at other tables and keep its name. That result says nothing about our tables."""
    ours, theirs = watched.tested[key], ran.tested.get(key)
    return not (ours and theirs) or not set(ours).isdisjoint(theirs)


def _cut(run: Run, keys: Collection[str]) -> Run:
    return replace(
        run,
        results=tuple(result for result in run.results if result.key in keys),
        builds=tuple(build for build in run.builds if build.key in keys),
        without_result={key: state for key, state in run.without_result.items() if key in keys},
        blocked={key: causes for key, causes in run.blocked.items() if key in keys},
        unbuilt={key: causes for key, causes in run.unbuilt.items() if key in keys},
        unfinished=tuple(key for key in run.unfinished if key in keys),
    )


def _note_waiting(runs: Sequence[Run], draft: Draft) -> None:
    draft.apply(RunsWaiting({run.id: run.finished_at for run in runs if not draft.entry(run.id, run.started_at)}))


def _add(job: Job, runs: Sequence[Run], when_split: Snapshot, draft: Draft) -> None:
    """Another job may have recorded a run since we split the run, and with other steps. That job's copy stands."""
    unknown = (run for run in runs if run.id not in when_split.day(run.started_at.date()))
    raced = {run.id for run in unknown if draft.entry(run.id, run.started_at)}
    draft.add([run for run in runs if run.id not in raced], lambda run: [target.id for target in job.destinations])
