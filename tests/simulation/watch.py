"""What must hold of `status` after each commit to an environment's record."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from assertflow.alerts import outbox
from tests.simulation import destinations
from tests.simulation.incidents import HOUR, LONGEST_STALL, Moment, RouteWatch
from tests.simulation.oracle import Oracle
from tests.simulation.recorded import Recorded, key_of
from tests.simulation.steps import TABLES

NEVER = datetime.min.replace(tzinfo=UTC)


class Watch:
    """Of one record. A record that is lost gets a new watch."""

    def __init__(self, scenario):
        self.recorded = Recorded(scenario)
        self.status = self.health = None
        self.snapshots = {}  # by code
        self.since, self.synced_at, self.first_synced_at = scenario.scheduler.now(), NEVER, None
        self.can_read = True
        self._scenario, self._moments = scenario, []
        self.routes = [RouteWatch(scenario, route, self._moments) for route in scenario.routes]

    def look(self):
        if not self.can_read:
            return
        scenario = self._scenario
        self._now = scenario.scheduler.now()
        record, snapshots, self.health, self.status = scenario.deployment.look()
        self.snapshots = {seen.code: seen for seen in snapshots}
        self.recorded.catch_up(record, snapshots, self.health.environments)
        self._defined = {
            key: step
            for project in scenario.projects
            for compilation in project.compilations.values()
            for key, step in compilation.steps.items()
            if step.is_check
        }
        problems, watched = {p.id: p for p in self.health.causes}, set().union(*self.recorded.watched.values())
        self._moments.append(Moment(self._now, problems, watched, {run.id for run in self.recorded.steps}))
        self._checks_show_their_newest_outcomes()
        self._failing_checks_are_problems()
        self._verdicts_are_true()
        self._no_problem_is_made_up()
        self._late_deliveries_show()
        scenario.counts["states judged"] += 1

    @contextmanager
    def unable_to_read(self, key):
        """While a document is damaged. A repair may forget runs, and what a route was told."""
        self.can_read = False
        self.routes = [route for route in self.routes if key not in outbox.keys_of(route.route)]
        yield
        self.can_read, self.recorded, self.first_synced_at = True, Recorded(self._scenario), None
        self._moments.clear()
        self.look()

    def bad_tables(self):
        oracle = Oracle(self._scenario.warehouse, self.recorded, self._defined.values(), self._scenario.scheduler.now())
        return [table for table in TABLES if self.recorded.watches(table) and oracle.errors_in(table)]

    def ask_about_a_bad_table(self):
        """`status --table` reads only some of the environments, and must still find what is wrong."""
        if bad_tables := self.bad_tables():
            table = self._scenario.random.choice(bad_tables)
            assert not self._scenario.deployment.status(table).ok, f"status --table {table} exits 0"

    def awaits_outcomes(self):
        entries = (entry for seen in self.snapshots.values() for entry in seen.entries(seen.environment.days).values())
        return any(entry.unfinished for entry in entries)

    def has_read_everything(self):
        scenario, recorded = self._scenario, self.recorded
        runs = (run for project in scenario.projects for run in project.runs.values())
        is_shown = not (recorded.unread or self.awaits_outcomes())
        return is_shown and not scenario.warehouse.running and all(run in recorded.steps for run in runs)

    def _verdicts_are_true(self):
        scenario, counts = self._scenario, self._scenario.counts
        oracle = Oracle(scenario.warehouse, self.recorded, self._defined.values(), self._now)
        verdicts = {row.table.partition(".")[2]: row for row in self.status.tables}
        watched = [table for table in TABLES if table in verdicts]
        errors = {table: found for table in watched if (found := oracle.errors_in(table))}
        for table, found in errors.items():
            assert not verdicts[table].trusted, f"{table} is trusted, and holds bad data from {found}"
        assert not (errors and self.status.ok), f"status exits 0 over bad data: {errors}"
        counts["verdicts on tables with bad data"] += len(errors)
        if self._may_trust():
            for table in filter(oracle.is_proven, watched):
                assert verdicts[table].trusted, f"{table} is proven good, and not trusted: {verdicts[table].reasons}"
                counts["verdicts on tables that are proven good"] += 1

    def _may_trust(self):
        """Whether all that could speak against a table is in the outcomes of steps."""
        steps = {*TABLES, *(check.name for check in self._defined.values())}
        others = [problem.kind for problem in self.status.problems if problem.gates and problem.subject not in steps]
        counts, has_nightly = self._scenario.counts, self._scenario.plan.has_nightly
        runs = (run for project in self._scenario.projects for run in project.runs.values())
        has_stopped_run = counts["aborted runs"] or any(run.state == "CANCELLED" for run in runs)
        is_stopped = "record" in others or (others and has_stopped_run)
        was_overdue = counts["stopped schedules"] or (counts["jobs on a fast clock"] and has_nightly)
        return self.has_read_everything() and not is_stopped and not was_overdue

    def _checks_show_their_newest_outcomes(self):
        attempts = {key: [] for key in self._defined if self.recorded.watches(key)}
        for run, keys in self.recorded.steps.items():
            for key in keys & attempts.keys():
                attempts[key].append(run.attempts[key])
        shown = {key_of(check_id): status.outcome for check_id, status in self.health.checks.items()}
        for key, tried in attempts.items():
            results = (attempt for attempt in tried if attempt.started_at)
            newest = max(results, key=lambda result: result.started_at, default=None)
            since = newest.started_at if newest else NEVER
            skips = (attempt for attempt in tried if attempt.outcome == "skipped")
            if newest and newest.outcome != "pass":
                allowed = {newest.outcome}
            elif newest is None or any(skip.run.started_at > since for skip in skips):
                allowed = {"skipped"}
            else:
                allowed = {"pass", "skipped"} if self._may_have_been_skipped(key, since) else {"pass"}
            if self._may_know_more():
                allowed |= self._outcomes_after(key, since)
            if self._scenario.counts["lost states"] and self._took_over_a_failing_name(key, since):
                allowed.add("fail")
            assert shown[key] in allowed, f"status shows {key} as {shown[key]}, not {allowed}, after {newest}"

    def _failing_checks_are_problems(self):
        """Alerts are held against these problems, so their severity and owners must be true."""
        problems = {key_of(problem.subject.key): problem for problem in self.health.causes if problem.kind == "check"}
        failing = {key_of(check.key) for check in self.health.lineage.checks.values() if check.latest.failing}
        failing = set(filter(self.recorded.watches, failing))
        assert problems.keys() == failing, f"status has problems for {set(problems)}, and {failing} are failing"
        for key, problem in problems.items():
            step = self._defined[key]
            assert step.is_warning == (problem.severity == "warn"), f"{key} has the severity {problem.severity}"
            assert "finance" in problem.owners or not step.belongs_to_finance, f"{key} has the owners {problem.owners}"

    def _may_have_been_skipped(self, key, since):
        """By a run that was going at the time, that shows the check as still going, or that waits to be read."""
        return self.recorded.unread or any(
            run.ended_at > since and key in run.attempts and (run.attempts[key].outcome == "skipped" or key not in keys)
            for run, keys in self.recorded.steps.items()
        )

    def _may_know_more(self):
        """The state may have results that the journal lacks: from Blindata, or from runs that a repair took out."""
        counts = self._scenario.counts
        has_lost_runs = (counts["lost states"] or counts["damaged documents"]) and not self.has_read_everything()
        return has_lost_runs or (counts["damaged documents"] and counts["runs from a branch"])

    def _took_over_a_failing_name(self, key, since):
        """Blindata knows a unique key by its place in the list, so a new record adopts the failure in that place."""
        shop = self._scenario.projects[0]
        names = {compiled.steps[key].name for compiled in shop.compilations.values() if key in compiled.steps}
        failures = (result for run in shop.runs.values() for result in run.results if result.outcome != "pass")
        return any(
            failure.step.key != key and failure.step.name in names and since < failure.started_at < self.since
            for failure in failures
        )

    def _outcomes_after(self, key, since):
        runs = (run for project in self._scenario.projects for run in project.runs.values())
        later = {result.outcome for run in runs for result in run.results if result.started_at > since} | {"skipped"}
        return later | ({"fail"} if "error" in later else set())  # Blindata knows only that a check did not pass

    def _no_problem_is_made_up(self):
        """These kinds say what held when we last looked. After a quiet sync they are held to the truth."""
        scenario, counts = self._scenario, self._scenario.counts
        nightly, read_at = scenario.projects[0].nightly_due_at, self.recorded.read_at
        may_be_open = {
            "schedule": nightly and self._now >= nightly and not any(run.workflow == "nightly" for run in read_at),
            "release": counts["failed releases"] + counts["releases with errors"],
            "delivery": self._now - self.since >= HOUR - LONGEST_STALL,
            "record": self._now - self.synced_at > timedelta(minutes=19),
        }
        is_misled = counts["jobs on a fast clock"] or counts["damaged documents"]
        for problem in self.status.problems:
            assert may_be_open.get(problem.kind, True) or is_misled, f"status makes up {problem}"

    def _late_deliveries_show(self):
        shown = {problem.subject for problem in self.status.problems if problem.kind == "delivery"}
        due = [run for run, at in self.recorded.read_at.items() if run.environment and self._now - at >= HOUR]
        plan = self._scenario.plan
        from_the_start = {"Blindata"} if plan.story == "upgrade" else set(plan.destinations)  # a new one catches up
        for name in from_the_start - shown if due else ():
            waiting = destinations.lacking(self._scenario, name, due)
            assert not waiting, f"status hides that {name} lacks {waiting}"
