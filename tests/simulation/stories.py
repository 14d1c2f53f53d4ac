"""What a seed adds to its storm. Each story may act before the storm, at a moment in it, and after it."""

from assertflow.jobs.repair import find_damaged, repair
from assertflow.record.documents import PREFIX
from assertflow.support.errors import AssertflowError
from tests.simulation import promises
from tests.simulation.plan import BOTH

DAY_SECONDS = 86400


class Story:
    def __init__(self, scenario):
        self.scenario = scenario

    def before_the_storm(self):
        """Two days of history, and perhaps a first sync."""
        scenario = self.scenario
        chance, scheduler = scenario.random, scenario.scheduler
        scheduler.seconds = -2 * DAY_SECONDS
        for project in scenario.projects:
            project.begin()
        for _ in range(scenario.plan.earlier_runs):
            for project in scenario.projects:
                scheduler.run(project.run, "production", None, chance.random() < 0.7)
            scheduler.seconds += DAY_SECONDS / 2
        scheduler.seconds, scenario.functions.are_deployed = 0, True
        if chance.random() < 0.6:
            with scenario.faults.paused():
                scenario.functions.sync_later()

    def in_the_storm(self, near_a_burst):
        """Spawns what is to happen. `near_a_burst` gives a time between two offsets from a burst of runs."""

    def after_the_storm(self):
        pass


class Discards(Story):
    def in_the_storm(self, near_a_burst):
        self.scenario.blindata.discards = self._discards

    def after_the_storm(self):
        self.scenario.blindata.discards = lambda row: False

    def _discards(self, row):
        discard = self.scenario.random.random() < 0.2
        self.scenario.faults.disorderly |= discard
        self.scenario.counts["discarded rows"] += discard
        return discard


class NewDestination(Story):
    def in_the_storm(self, near_a_burst):
        self.scenario.counts["destinations added"] += 1
        self.scenario.scheduler.spawn(self.scenario.deploy, BOTH, after=near_a_burst(0, 600))


class LostState(Story):
    def in_the_storm(self, near_a_burst):
        self.scenario.scheduler.spawn(self._lose_state, after=near_a_burst(0, 300))

    def _lose_state(self):
        """The functions are deployed again, onto an empty database."""
        scenario = self.scenario
        scenario.counts["lost states"] += 1
        scenario.faults.disorderly = True
        scenario.deployment.kill()
        scenario.start_a_record()


class Outage(Story):
    def in_the_storm(self, near_a_burst):
        scenario = self.scenario
        down = scenario.random.choice([*scenario.plan.destinations * 2, scenario.random.choice(scenario.routes)])
        scenario.scheduler.spawn(setattr, scenario.faults, "down", down, after=near_a_burst(-600, 30))

    def after_the_storm(self):
        """The pipeline goes on meanwhile. Afterwards what is pending goes up from the record alone."""
        scenario = self.scenario
        scenario.counts["outages"] += 1
        for tick in range(6):
            if tick in (0, 2):
                scenario.scheduler.spawn(scenario.run_something)
            scenario.functions.sync_later()
        for _ in range(2):  # for a run whose steps never finish, which is read again for an hour and one more sync
            if scenario.watch.awaits_outcomes():
                scenario.functions.sync_later()
        promises.once_quiet(scenario, scenario.faults.down)
        scenario.faults.down = None
        scenario.dataform.calls.clear()
        scenario.functions.sync_later()
        again = [call.path for call in scenario.dataform.calls if "/workflowInvocations/" in call.path]
        assert not again, f"runs were read again after the outage: {again}"


class FastClock(Story):
    def in_the_storm(self, near_a_burst):
        self.scenario.scheduler.spawn(self._work_ahead, after=near_a_burst(-300, 60))

    def _work_ahead(self):
        """To such a job every lease has run out, so it may write out of turn."""
        scenario = self.scenario
        scenario.counts["jobs on a fast clock"] += 1
        scenario.faults.disorderly = scenario.faults.may_repeat_alerts = True
        scenario.functions.job_on_a_fast_clock()


class Damage(Story):
    def after_the_storm(self):
        """One document is cut short. The pipeline goes on, and then somebody repairs the record."""
        scenario = self.scenario
        watch, functions, project = scenario.watch, scenario.functions, scenario.projects[0]
        functions.sync_later()
        with watch.unable_to_read(self._damage(scenario.plan.damaged_kind)):
            self._is_never_green()
            before = set(project.runs)
            scenario.scheduler.run(project.run, "production", "daily", True)
            functions.sync_later()
            watch.recorded.expect([project.runs[run] for run in project.runs.keys() - before], project)
            self._is_never_green()
            scenario.scheduler.run(scenario.deployment.work, "repair", self._repair)

    def _damage(self, kind):
        scenario = self.scenario
        key = scenario.deployment.store.damage(scenario.random, kind).removeprefix(PREFIX)
        scenario.counts["damaged documents"] += 1
        scenario.faults.disorderly = scenario.faults.may_repeat_alerts = True
        scenario.deploy(scenario.plan.destinations)  # new processes, whose caches do not hide the damage
        return key

    def _is_never_green(self):
        scenario = self.scenario
        for tables in [(), *((table,) for table in bad)] if (bad := scenario.watch.bad_tables()) else ():
            try:
                assert not scenario.deployment.status(*tables).ok, f"status {tables} exits 0 on a damaged record"
            except AssertflowError:
                scenario.counts["questions that a damaged record refused"] += 1

    def _repair(self, job):
        if damaged := find_damaged(job):
            repair(job, damaged)
        assert not (left := find_damaged(job)), f"a repair left {left}"


class Repair(Damage):
    def after_the_storm(self):
        """No run comes between the damage and the repair, so the repair must bring back every reason for distrust."""
        scenario = self.scenario
        scenario.functions.drain()
        before, is_lost = self._distrusted(), self._cannot_be_rebuilt()
        with scenario.watch.unable_to_read(self._damage(scenario.random.choice(["environment", None]))):
            scenario.scheduler.run(scenario.deployment.work, "repair", self._repair)
        scenario.functions.drain()
        after = self._distrusted()
        cleared = {table: reasons for table, reasons in before.items() if table not in after}
        assert is_lost or not cleared, f"a repair has opened the gate of {cleared}"

    def _cannot_be_rebuilt(self):
        """Whether a verdict may rest on what docs/reference/doctor.md says that a repair cannot bring back."""
        scenario = self.scenario
        for project in scenario.projects:
            runs = [run for run in project.runs.values() if run.environment == "production"]
            followed = scenario.watch.snapshots[project.code_of("production")].environment.reading.applied
            has_orchestrator = any(run.compilation not in project.released for run in runs)
            if has_orchestrator and followed != max(runs, key=lambda run: run.started_at).compilation:
                return True
            if not runs and project.compilations[followed].has_errors:
                return True
        return scenario.plan.has_nightly

    def _distrusted(self):
        self.scenario.watch.look()
        return {table.table: table.reasons for table in self.scenario.watch.status.tables if not table.trusted}


class Upgrade(Story):
    def before_the_storm(self):
        """The old functions are stopped in the middle of their work, and some of their events come again."""
        scenario, repository = self.scenario, self.scenario.projects[0].repository
        scenario.counts[f"upgrades from {scenario.plan.old_release}"] += 1
        scenario.inherited.restore(scenario)
        scenario.functions.are_deployed = True
        for project in scenario.projects:
            project.begin()
        for run_id in list(repository.invocations)[-4:]:
            scenario.functions.run_ended(run_id, repository.completion_entry(run_id, None))


STORIES = {
    "storm": Story,
    "one at a time": Story,
    "discards": Discards,
    "new destination": NewDestination,
    "outage": Outage,
    "lost state": LostState,
    "fast clock": FastClock,
    "damage": Damage,
    "repair": Repair,
    "upgrade": Upgrade,
}
