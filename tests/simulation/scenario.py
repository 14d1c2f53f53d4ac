"""One seed: a storm of runs, releases, events, timers, mutes and faults, and then the calm in which `sync` drains."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial

from assertflow.alerts.outbox import incidents_key
from assertflow.record.shapes import environment_key
from tests.simulation import destinations, promises
from tests.simulation.chat import Chat, naming_alerts
from tests.simulation.deployment import Deployment, in_process_only
from tests.simulation.faults import Faults, MemoryStore
from tests.simulation.functions import TIMER_SECONDS, Functions
from tests.simulation.plan import draw_plan
from tests.simulation.project import Project
from tests.simulation.runs import Runner
from tests.simulation.scheduler import Scheduler
from tests.simulation.steps import MARTS, SHOP, TABLES
from tests.simulation.stories import DAY_SECONDS, STORIES
from tests.simulation.upgrade import Inheritance
from tests.simulation.warehouse import Warehouse
from tests.simulation.watch import Watch
from tests.standins.bigquery import BigQuery
from tests.standins.blindata import Blindata
from tests.standins.dataform import Dataform

STORM_SECONDS = 2400


def simulate(seed, **fixed):
    """Raises AssertionError if a promise breaks. Returns counts of what happened. `fixed` has parts of the `Plan`."""
    with in_process_only(), naming_alerts():
        return Scenario(seed, fixed).play()


class Scenario:
    def __init__(self, seed, fixed):
        chance = self.random = random.Random(seed)
        plan = draw_plan(chance, **fixed)
        self.inherited = Inheritance(chance, plan.old_release if plan.story == "upgrade" else None)
        plan = self.plan = replace(plan, **self.inherited.plan)
        self.scheduler, self.counts = Scheduler(), Counter()
        self.faults = Faults(self.scheduler, chance, plan.faults)
        self.routes = ["default", *plan.routes]
        self.chats = {route: Chat() for route in self.routes}
        self.dataform, self.blindata = Dataform(self.scheduler.now), Blindata()
        self.bigquery = BigQuery(self.scheduler.now)
        self.bigquery.polls_needed = chance.choice([0, 0, 1])
        self.dataform.strict, self.dataform.hints = False, chance.choice(["ignore", "honour"])
        self.dataform.page_size = chance.choice([9, 50, 50])
        for table in TABLES:
            self.blindata.add_table(table)
        self.blindata.fault = partial(destinations.after_upload, self)
        self.warehouse = Warehouse(chance, plan)
        self.runner = Runner(self.scheduler, chance, self.warehouse)
        self.projects = [Project(self, SHOP, plan.environments)]
        self.projects += [Project(self, MARTS, ["production"])] if plan.has_marts else []
        self.codes = [project.code_of(name) for project in self.projects for name in project.environments]
        self.functions, self._story = Functions(self), STORIES[plan.story](self)
        self.start_a_record()

    def play(self):
        self._story.before_the_storm()
        self._storm()
        self.faults.kinds = []
        self.scheduler.run(self.functions.probe_silent_routes)
        self._story.after_the_storm()
        self.functions.drain()
        promises.once_drained(self)
        if self.plan.ends_well:
            self._put_everything_right()
        self.scheduler.seconds += DAY_SECONDS
        promises.once_the_timer_has_stopped(self)
        received = {
            "results in Blindata": sum(map(len, self.blindata.results.values())),
            "rows of results in BigQuery": len(self.bigquery.rows("check_results")),
            "posts to routes": sum(len(chat.posts) for chat in self.chats.values()),
        }
        return self.counts + self.faults.struck + Counter(received)

    def start_a_record(self):
        self._store, self.watch = MemoryStore(self._on_commit), Watch(self)
        self.deploy(self.plan.destinations)

    def deploy(self, destinations):
        self.deployment = Deployment(self, self._store, destinations)

    def run_something(self):
        chance, project = self.random, self.random.choice([self.projects[0], *self.projects])
        # Nothing could tell of a load that came between a run's check of the source and the same run's builds.
        if not self.warehouse.running and chance.random() < 0.6:
            self.warehouse.load()
        project.run(None if chance.random() < 0.15 else chance.choice(project.environments))

    def _on_commit(self, store, key, author):
        if self.functions.are_deployed and store is self._store:
            with self.scheduler.checking():
                if key in map(environment_key, self.codes):
                    self.watch.look()
                for route in (route for route in self.watch.routes if key == incidents_key(route.route)):
                    route.after_commit(author)

    def _storm(self):
        chance, plan, spawn, functions = self.random, self.plan, self.scheduler.spawn, self.functions
        bursts = [chance.uniform(0, STORM_SECONDS) for _ in range(plan.bursts)]

        def near_a_burst(earliest, latest):
            return max(0, chance.choice(bursts) + chance.uniform(earliest, latest))

        # Of runs that overlap, the order of recording may close a gate that a repair rightly opens.
        are_apart = plan.story in ("one at a time", "repair")
        for number in range(plan.runs):
            spawn(self.run_something, after=number * 300 if are_apart else near_a_burst(0, 20))
        for _ in range(plan.releases):
            spawn(chance.choice([self.projects[0], *self.projects]).release, after=near_a_burst(-60, 60))
        for _ in range(plan.mutes):
            spawn(functions.mute, after=near_a_burst(-300, 60))
        for tick in range(2):
            spawn(functions.timer, after=chance.choice([near_a_burst(10, 30), TIMER_SECONDS * tick]))
        if plan.has_nightly:
            spawn(self.projects[0].nightly)
        if plan.has_replay:
            spawn(functions.replay, after=near_a_burst(0, 60))
        for actor in chance.choice(self.projects).run_on_the_side, self._edit:
            if chance.random() < 0.3:
                spawn(actor, after=near_a_burst(0, 600))
        self._story.in_the_storm(near_a_burst)
        self.scheduler.run()
        # Past the end of the short mutes, and until any schedule that has stopped is overdue.
        self.scheduler.seconds += 3600

    def _edit(self):
        """Somebody changes a check in Blindata."""
        if checks := list(self.blindata.checks.values()):
            self.faults.disorderly = True
            edit = self.random.choice([{"enabled": False}, {"description": "Edited"}])
            self.random.choice(checks).update(edit)
            self.counts["checks disabled by hand"] += "enabled" in edit

    def _put_everything_right(self):
        self.counts["clean runs of everything"] += 1
        self.warehouse.is_healthy = True
        self.warehouse.load()
        for project in self.projects:
            self.scheduler.run(project.run_everything)
        self.functions.drain()
        promises.once_everything_has_run_clean(self)
        if any(route.has_open_incidents() for route in self.watch.routes):  # as a flaky problem's is, for a day
            self.projects[0].repository.workflows.pop("nightly", None)
            self.scheduler.seconds += DAY_SECONDS
            self.functions.sync_later()
        promises.a_day_after_all_is_well(self)
