"""What must hold after an event or a sync, and once the faults have stopped."""

from datetime import datetime, timedelta

from msgspec.structs import astuple

from tests.simulation import destinations
from tests.simulation.steps import BUILDERS


def after_event(scenario, run_id, began):
    for run in (project.runs[run_id] for project in scenario.projects if run_id in project.runs):
        for route in scenario.watch.routes if scenario.watch.can_read else ():
            route.after_event(run, began)


def after_sync(scenario, began):
    """Whatever the cap, a sync that says it has finished leaves no ended run both unread and forgotten."""
    recorded = scenario.watch.recorded
    ended = {run.id for run in _unrecorded(scenario) if run.ended_at < began}
    unseen = ended - recorded.unread if scenario.watch.can_read else ()
    assert not unseen, f"an older pass may open the gate, for nothing stands for {unseen}"


def once_quiet(scenario, down=None):
    """`status` and alerts have caught up with Dataform, even if a destination or a route is still down."""
    watch = scenario.watch
    watch.look()
    unread = [*_unrecorded(scenario), *watch.recorded.unread]
    assert not unread, f"runs were never read: {unread}"
    watch.ask_about_a_bad_table()
    for project in scenario.projects:
        for environment in project.environments:
            _follows_the_current_compilation(scenario, project, environment)
        _knows_of_schedules_and_releases(scenario, project, down)
        _knows_of_a_stopped_run(scenario, project)
    for route in (route for route in watch.routes if route.route != down):
        route.once_quiet(watch.first_synced_at or scenario.scheduler.now())


def once_drained(scenario):
    once_quiet(scenario)
    destinations.have_everything_once(scenario)
    for code, snapshot in scenario.watch.snapshots.items():
        times = [*astuple(snapshot.environment.reading), *astuple(snapshot.listing.upkeep)]
        ahead = [time for time in times if isinstance(time, datetime) and time > scenario.scheduler.now()]
        assert not ahead, f"{code} has times that lie in the future: {ahead}"


def once_everything_has_run_clean(scenario):
    once_drained(scenario)
    status = scenario.watch.status
    distrusted = {table.table: table.reasons for table in status.tables if not table.trusted}
    assert not distrusted, f"tables are not trusted after a clean run of everything: {distrusted}"
    assert status.ok and not status.problems, f"a clean run of everything left {status.problems or status.exit_reasons}"


def a_day_after_all_is_well(scenario):
    unresolved = [route.route for route in scenario.watch.routes if route.has_open_incidents()]
    assert not unresolved, f"incidents never resolve on {unresolved}"


def once_the_timer_has_stopped(scenario):
    scenario.watch.look()
    trusted = [table.table for table in scenario.watch.status.tables if table.trusted]
    assert not trusted and not scenario.watch.status.ok, f"status hides that the record is out of date: {trusted}"


def _unrecorded(scenario):
    """The runs that have ended and count. A run from a branch counts for sure if it built what is always watched."""
    for project in scenario.projects:
        always_watched = _always_watched(project)
        for run in project.runs.values():
            counts = run.environment or any(build.step.name in always_watched for build in run.builds)
            if counts and run not in scenario.watch.recorded.steps:
                yield run


def _always_watched(project):
    """The tables that every compilation has. One with errors has only its first few."""
    return set(BUILDERS).intersection(*(compilation.steps for compilation in project.compilations.values()))


def _follows_the_current_compilation(scenario, project, environment):
    code, live = project.code_of(environment), project.repository.live()
    runs = [run for run in project.runs.values() if run.environment == environment]
    reading = scenario.watch.snapshots[code].environment.reading
    version = reading.version
    if environment == "airflow":
        newest = max((run.started_at for run in runs), default=None)
        acceptable = [run.compilation for run in runs if run.started_at == newest] or [None]
    else:
        # The rule turns on when the release was last seen to move, which only the record knows.
        assert version.live == live, "the last release was never seen"
        # An orchestrator's own compilations take over. One that was released counts only while it is live.
        own = [run for run in runs if not run.workflow and run.compilation not in project.released]
        if version.guessed:  # from an orchestrator's run before the first sync
            assert not version.live_moved, "a guess outlived a release"
            acceptable = [run.compilation for run in own if run.started_at < reading.began_at + timedelta(minutes=15)]
        else:
            candidates = [live, *(run.compilation for run in own if run.started_at > version.live_seen_at)]
            newest = max(project.compilations[candidate].created_at for candidate in candidates)
            acceptable = [candidate for candidate in candidates if project.compilations[candidate].created_at == newest]
    # There is more than one only when two share a millisecond. A repair takes the definitions from the journal.
    applied = reading.applied or (acceptable[0] if scenario.counts["damaged documents"] else None)
    applied = applied and applied.removesuffix(" (as release 0.2.0 read it)")
    assert applied in acceptable, f"{code} follows {applied}, not {acceptable}"
    if compilation := project.compilations.get(applied):
        enabled = {key for key, step in compilation.steps.items() if step.enabled and step.kind != "source"}
        watched = scenario.watch.recorded.watched[code]
        is_right = watched >= enabled if compilation.has_errors else watched == enabled
        assert is_right, f"{code} watches {watched}, not {enabled}"


def _knows_of_schedules_and_releases(scenario, project, down):
    repository, expected = project.repository, set()
    nightly, has_run = repository.workflows.get("nightly"), any(r.workflow == "nightly" for r in project.runs.values())
    if nightly and not nightly.get("disabled") and not has_run:
        expected.add(("schedule", "nightly"))
    last = next(iter(repository.releases["production"].get("recentScheduledReleaseRecords", ())), {})
    compilations = filter(None, [repository.live(), last.get("compilationResult", "").rpartition("/")[2]])
    if "errorStatus" in last or any(project.compilations[compilation].has_errors for compilation in compilations):
        expected.add(("release", "production"))
    own = (problem for problem in scenario.watch.status.problems if f"/{project.name}/" in problem.suite)
    shown = {(problem.kind, problem.subject) for problem in own if problem.kind not in ("check", "table", "input")}
    shown = {(kind, subject) for kind, subject in shown if not (kind == "delivery" and down and down in subject)}
    assert shown == expected, f"status has {shown} in {project.name}, not {expected}"


def _knows_of_a_stopped_run(scenario, project):
    """The last run is a problem if it left work undone, and no step of it failed."""
    run, recorded = max(project.runs.values(), key=lambda run: run.ended_at, default=None), scenario.watch.recorded
    if (
        run
        and run.environment
        and run.is_alone
        and all(each.outcome in ("pass", "skipped") for each in run.attempts.values())
    ):
        is_shown = any(problem.subject == (run.workflow or run.id) for problem in scenario.watch.status.problems)
        has_left_work = any(recorded.watches(skip.step.key) for skip in run.skips)
        assert is_shown or not has_left_work, f"status hides that {run} was stopped"
