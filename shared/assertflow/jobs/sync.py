"""`sync` and the timer: the newest runs first, then housekeeping. Each step saves its place for the next sync."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from assertflow.config.settings import Repository
from assertflow.jobs import remote
from assertflow.jobs.imports import due_runs
from assertflow.jobs.imports.repository import RepositoryImport
from assertflow.jobs.job import Job
from assertflow.jobs.steps import deliveries, live_report, upkeep
from assertflow.jobs.steps.alerts import alert, alert_all
from assertflow.jobs.steps.monitors import monitor
from assertflow.record.draft import Draft
from assertflow.record.housekeeping import tidy
from assertflow.record.snapshot import Snapshot
from assertflow.support.errors import OutOfTime

STEP_SHARE = 0.75  # a step's share of the time left, so that a step that hangs leaves time for later steps


def sync(job: Job, *, by_timer: bool = False, full: bool = False) -> None:
    sources = _import_news(_for_step(job), by_timer)
    _step(job, _alert_of_news)
    _step(job, lambda job: _import_backlog(job, sources, by_timer))
    environments = _look_at_environments(job)
    _step(job, lambda job: deliveries.deliver_everything(job, environments, full=full))
    _step(job, lambda job: monitor(job, environments))
    _step(job, remote.work_off)
    _step(job, lambda job: alert_all(job, by_timer=by_timer))
    _step(job, lambda job: _tidy(job, environments))
    if by_timer:
        _step(job, lambda job: live_report.refresh(job, environments))


def import_runs(job: Job) -> None:
    """Only the importing part of a sync, with no alerts and no delivery."""
    _import_backlog(job, _import_news(job, by_timer=False), by_timer=False)


def _step(job: Job, work: Callable[[Job], object]) -> None:
    """A step that fails stops no other step. Running out of time here only leaves work for the next sync."""
    try:
        with job.report.isolate_errors(""):
            work(_for_step(job))
    except OutOfTime as error:
        job.report.note(error.code, str(error))


def _for_step(job: Job) -> Job:
    return job.within(STEP_SHARE * job.clock.seconds_left())


def _import_news(job: Job, by_timer: bool) -> list[RepositoryImport]:
    """The newest runs of every repository come first, and then each repository's releases and schedules."""
    index, repositories = job.record.index(), list(job.settings.dataform.watched)
    job.clock.random.shuffle(repositories)  # so that a deadline does not always cut off the same repository

    def news(repository: Repository) -> RepositoryImport | None:
        with _required(job, repository):
            source = RepositoryImport(job, repository, index)
            due_runs.import_news(source, by_timer=by_timer)
            return source
        return None

    def definitions(source: RepositoryImport) -> list[str]:
        with _required(job, source.repository):
            return due_runs.update_definitions(source)
        return []

    sources = [source for source in job.clock.map(news, repositories) if source]
    read = [source.repository for source in sources]
    upkeep.note_unreadable(job, [repository for repository in repositories if repository not in read], index)
    up_to_date = (code for codes in job.clock.map(definitions, sources) for code in codes)
    upkeep.note_read(job, dict.fromkeys(up_to_date, job.began), by_timer=by_timer)
    return sources


@contextmanager
def _required(job: Job, repository: Repository) -> Iterator[None]:
    """Running out of time for the newest runs is a failure, whatever else the sync goes on to do."""
    try:
        with job.report.isolate_errors(repository.name):
            yield
    except OutOfTime as error:
        job.report.fail(error)


def _alert_of_news(job: Job) -> None:
    if job.routes.all:
        index = job.record.index()
        alert(job, job.watched(index), None, index)


def _import_backlog(job: Job, sources: Sequence[RepositoryImport], by_timer: bool) -> None:
    def backlog(source: RepositoryImport) -> None:
        try:
            with job.report.isolate_errors(source.repository.name):
                due_runs.import_backlog(source.for_job(job), by_timer=by_timer)
        except OutOfTime as error:  # the other repositories still have their cursors to move
            job.report.note(error.code, str(error))

    job.clock.map(backlog, sources)


def _look_at_environments(job: Job) -> list[Snapshot]:
    """Every watched environment, with a queue for each destination that takes its runs."""

    def bring_up_to_date(draft: Draft) -> None:
        deliveries.open_queues(job, draft)
        draft.set_back_results(draft.now)

    def look(code: str) -> Snapshot | None:
        with job.report.isolate_errors(code):
            if (snapshot := job.record.look(code, to_deliver=True)).exists:
                return job.change(snapshot, snapshot.environment.suite, bring_up_to_date)
        return None

    return [snapshot for snapshot in job.clock.map(look, job.watched(job.record.index())) if snapshot]


def _tidy(job: Job, environments: Sequence[Snapshot]) -> None:
    for snapshot in environments:
        with job.report.isolate_errors(snapshot.environment.suite.name):
            tidy(job.record, snapshot, job.settings.history_days)
