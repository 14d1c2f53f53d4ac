"""What happens in one Dataform repository: releases, runs and schedules. Nothing here knows of assertflow."""

from datetime import datetime, timedelta
from typing import NamedTuple

from tests.simulation.runs import Run, whole_milliseconds
from tests.simulation.steps import Code
from tests.standins.dataform import PROJECT, rfc3339, selection

SOURCES = {"production": {"releaseConfig": "production"}, "airflow": {"gitCommitish": "main"}}
ENDINGS = [*["completed"] * 8, "cancelled", "aborted"]
WORKFLOWS = {"daily": {}, "hourly": selection(tags=["hourly"])}  # started from outside, so they have no cron
READABLE_STEPS = 4  # of a compilation with errors


class Compilation(NamedTuple):
    created_at: datetime
    has_errors: bool
    steps: dict  # by key


class Project:
    def __init__(self, scenario, name, environments):
        self.name, self.environments = name, environments
        self.repository = scenario.dataform.repository(f"projects/{PROJECT}/locations/us/repositories/{name}")
        self.compilations, self.runs = {}, {}  # by ID, with what Dataform has forgotten. The runs have ended
        self.released = []  # the compilations that a rollback can return to
        self.nightly_due_at = None
        # Once a compilation has expired, only its successor tells what its runs ran. So then only SQL is edited.
        self.expires = scenario.random.random() < 0.15
        self.is_frozen = False  # if so, only SQL is edited too
        self._scenario, self._scheduler, self._random = scenario, scenario.scheduler, scenario.random
        self._code, self._counts, self._release_records = Code(name, scenario.random), scenario.counts, []

    def code_of(self, environment):
        return f"dataform:{PROJECT}/us/{self.name}/{environment}"

    def begin(self):
        for name, select in WORKFLOWS.items():
            self.repository.workflow(name, select=select)
        if not self.released:
            self._make_live(self._compile())

    def release(self, kind=None):
        chance, repository = self._random, self.repository
        kind = kind or chance.choice([*["releases"] * 4, *["rollbacks"] * 3, "failed releases", "releases with errors"])
        self._counts[kind] += 1
        record = {"releaseTime": rfc3339(self._scheduler.now())}
        if kind == "rollbacks":
            self._make_live(chance.choice(self.released))
        elif kind == "failed releases":
            self._release_records.insert(0, record | {"errorStatus": {"code": 3, "message": "No such branch"}})
            self._make_live(repository.live())
        else:
            compilation = self._compile(errors=kind == "releases with errors" and not self.expires)
            self._release_records.insert(
                0, record | {"compilationResult": repository.compilations[compilation]["name"]}
            )
            self._make_live(compilation)
        while self.expires and self.released[0] != repository.live():
            repository.expire(self.released.pop(0))
            self._counts["expired compilations"] += 1
        self._scenario.functions.release_changed(repository.audit_entry())

    def run(self, environment, workflow=None, is_whole=False):
        """With no environment, the run is from a branch. A whole run selects everything, and nobody stops it."""
        chance = self._random
        if environment == "production" and self.compilations[self.repository.live()].has_errors:
            return
        if workflow is None and environment == "production" and (self.expires or chance.random() < 0.75):
            workflow = chance.choice(["daily", "daily", "daily" if is_whole else "hourly"])
        compilation = self._compilation_to_run(environment, workflow)
        steps, select = self.compilations[compilation].steps, WORKFLOWS.get(workflow, {})
        if not workflow and not is_whole and chance.random() < 0.7:
            select = selection(targets=self._some_steps(steps))
        ending = "completed" if is_whole else chance.choice(ENDINGS)
        run = Run(self.name, environment, compilation, workflow, whole_milliseconds(self._scheduler.now()))
        self._scenario.runner.perform(self.repository, run, steps, select, ending, self._send_event)
        self.runs[run.id] = run
        self._counts.update([f"{ending} runs", *["runs from a branch"] * (environment is None)])
        self._counts["failed builds"] += sum(build.outcome != "pass" for build in run.builds)
        if not is_whole and chance.random() < 0.1:
            self._show_late(run, steps)

    def run_on_the_side(self):
        """A run of unit tests, or a run in a workspace. It fails, and says nothing of the tables."""
        repository = self.repository
        if self._random.random() < 0.6:
            self._counts["runs of unit tests"] += 1
            options = {"only": True, "state": "FAILED", "select": {"executionMode": "UNIT_TESTS_ONLY"}}
            run_id = repository.run(scheduled="unit-tests", **options)
        else:
            self._counts["runs in a workspace"] += 1
            compilation = self._compile(workspace=f"{repository.name}/workspaces/dev")
            names = (step.name for step in self.compilations[compilation].steps.values() if step.is_check)
            run_id = repository.run(dict.fromkeys(names, "FAILED"), compilation=compilation)
        repository.invocations[run_id]["state"], state = "RUNNING", repository.invocations[run_id]["state"]
        self._scheduler.sleep(5)
        repository.invocations[run_id]["state"] = state
        self._scenario.functions.run_ended(run_id, repository.completion_entry(run_id, None))

    def nightly(self):
        """A workflow config whose cron comes round once in a seed."""
        chance, now = self._random, self._scheduler.now()
        due = self.nightly_due_at = now.replace(second=0, microsecond=0) + timedelta(minutes=2)
        story = chance.choice(["on time", "stopped", "stopped", "paused", "refused"])
        self.repository.workflow("nightly", f"{due.minute} {due.hour} * * *", disabled=story == "paused")
        self._scheduler.sleep((due - now).total_seconds())
        if story == "refused":
            attempt = {"executionTime": rfc3339(due), "errorStatus": {"code": 7, "message": "Permission denied"}}
            self.repository.workflows["nightly"]["recentScheduledExecutionRecords"] = [attempt]
        if story in ("stopped", "refused"):
            self._counts["stopped schedules"] += 1
            if chance.random() < 0.6:
                return
            self._scheduler.sleep(chance.uniform(600, 3000))
        if story != "paused":
            self.run("production", "nightly")

    def run_everything(self):
        """Release the newest code, and run all of it in each environment, with each workflow that owes a run."""
        self.is_frozen = True
        self.release("releases")
        self._scheduler.sleep(1)
        last_runs = {run.workflow: run for run in sorted(self.runs.values(), key=lambda run: run.started_at)}
        stopped = (run for run in self.runs.values() if run.state != "SUCCEEDED" and run.workflow)
        owing = {run.workflow for run in stopped if not run.skips}  # no step shows what went wrong with these
        owing |= {"nightly"} & self.repository.workflows.keys() - last_runs.keys()
        for workflow in sorted(owing - {"daily"}):
            self.run("production", workflow, is_whole=True)
        for environment in self.environments:
            self.run(environment, "daily" if environment == "production" else None, is_whole=True)

    def _some_steps(self, steps):
        """Tables with none of their checks, checks alone, or any two steps."""
        tables = [step.name for step in steps.values() if step.kind in ("table", "view")]
        checks = [step.name for step in steps.values() if step.is_check]
        return self._random.choice([tables, checks, self._random.sample(tables + checks, 2)])

    def _compilation_to_run(self, environment, workflow):
        if environment == "production":  # an orchestrator makes its own compilations, which are never live
            return self._compile() if not workflow and self._random.random() < 0.5 else self.repository.live()
        return self._compile(gitCommitish="main" if environment or "airflow" not in self.environments else "hotfix")

    def _send_event(self, run):
        is_named = run.environment == "production" and self._random.random() < 0.7
        self._scenario.functions.run_ended(
            run.id, self.repository.completion_entry(run.id, "production" if is_named else None)
        )

    def _show_late(self, run, steps):
        """A step on which nothing waits still shows as running, for a while after its run has ended."""
        awaited = {name for step in steps.values() for name in step.depends_on}
        if last := [attempt.step.name for attempt in (*run.results, *run.builds) if attempt.step.name not in awaited]:
            run.shown_late = self._random.choice(last)
            name, actions = run.shown_late.partition(".")[2], self.repository.actions[run.id]
            self.repository.actions[run.id] = [
                {"target": action["target"], "state": "RUNNING"} if action["target"]["name"] == name else action
                for action in actions
            ]
            self._counts["late outcomes"] += 1
            self._scheduler.sleep(self._random.uniform(5, 600))
            self.repository.actions[run.id] = actions

    def _make_live(self, compilation):
        self.repository.release(compilation)
        self.repository.releases["production"]["recentScheduledReleaseRecords"] = self._release_records
        if compilation not in self.released and not self.compilations[compilation].has_errors:
            self.released.append(compilation)

    def _compile(self, errors=False, **source):
        if not (self.expires or self.is_frozen):
            self._code.edit()
        steps = dict(list(self._code.steps().items())[: READABLE_STEPS if errors else None])
        compilation = self.repository.compile([step.compiled() for step in steps.values()], errors=errors, **source)
        self.compilations[compilation] = Compilation(whole_milliseconds(self._scheduler.now()), errors, steps)
        return compilation
