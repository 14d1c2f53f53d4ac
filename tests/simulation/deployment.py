"""The production wiring, in processes that come and go, over one store."""

import os
from contextlib import contextmanager, suppress
from datetime import timedelta
from unittest.mock import patch

import msgspec

from assertflow import opening
from assertflow.api.describing import describe
from assertflow.api.flow import Flow
from assertflow.config.settings import Settings
from assertflow.migration.role import Role
from assertflow.model.filters import Filter, Selected
from assertflow.model.gate import Gate
from assertflow.model.health import Health
from assertflow.record.record import definitions_cache
from assertflow.stores import firestore
from assertflow.wiring import Services
from tests.simulation.chat import ROUTES
from tests.simulation.faults import Worker
from tests.simulation.project import SOURCES
from tests.simulation.scheduler import Killed, SimulatedClock
from tests.simulation.steps import RULES
from tests.standins.bigquery import DATASET
from tests.standins.blindata import API_KEY, TENANT, USER
from tests.world import STATE

DESTINATIONS = {
    "Blindata": {"url": "https://blindata.test", "tenant": TENANT, "user": USER},
    "BigQuery": {"endpoint": "https://bigquery.test", "dataset": DATASET},
}
ENVIRONMENT = {
    "NO_GCE_CHECK": "true",
    "GOOGLE_OAUTH_ACCESS_TOKEN": "google-token",
    "BLINDATA_API_KEY": API_KEY,
    "ASSERTFLOW_WEBHOOK_URL": "https://default.test/hook",
    "FINANCE_URL": "https://finance.test/hook",
    "ON_CALL_URL": "https://on-call.test/integration/key/enqueue",
}


@contextmanager
def in_process_only():
    """Every service is a stand-in in this process. Code that opens a real database instead fails before it connects."""
    refusal = AssertionError("the product opened Firestore itself")
    with patch.dict(os.environ, ENVIRONMENT), patch.object(firestore.FirestoreStore, "__init__", side_effect=refusal):
        yield


class Deployment:
    def __init__(self, scenario, store, destinations):
        """`store` may be that of an earlier one, whose processes go on with the configuration that they have."""
        self.store, self.destinations, self.last_report = store, destinations, None
        self._scenario, self._workers, self._idle = scenario, [], []
        repositories = [
            {"name": project.repository.name, "environments": [{"name": n, **SOURCES[n]} for n in project.environments]}
            for project in scenario.projects
        ]
        config = {
            "dataform": {"endpoint": "https://dataform.test", "repositories": repositories},
            **{name.lower(): DESTINATIONS[name] for name in destinations},
            "state": STATE,
            "rules": RULES,
            "alerts": {"routes": [{"name": route, **ROUTES[route]} for route in scenario.plan.routes]},
            "limits": {"maxInvocationsQueriedPerEnvironment": scenario.plan.cap},
        }
        self._settings = msgspec.convert(config, Settings)
        self._clock, self._rules = SimulatedClock(scenario.scheduler, 0), opening.rules_of(self._settings)
        self._definitions = definitions_cache()

    @property
    def record(self):
        """To read, outside simulated time. What an older release wrote is migrated in memory."""
        return opening.open_record(self._settings, self._clock, self.store, self._definitions, Role.READER)

    def look(self):
        """The record, each of its environments, their health, and what `status` says."""
        record = self.record
        snapshots = record.look_at_all(self._scenario.codes)
        health = Health(record.recorded(snapshots), self._rules, self._clock.now())
        return record, snapshots, health, describe(Gate(Selected(health, Filter())))

    def status(self, *tables):
        """As a pipeline asks."""
        with patch.object(firestore, "FirestoreStore", lambda *_: self.store):
            return Flow(self._settings, new_clock=lambda: self._clock).status(tables or None)

    def work(self, author, work, seconds=None, ahead=timedelta()):
        """Do a job in an idle process or a new one, and say whether it finished."""
        scenario, chance = self._scenario, self._scenario.random
        # A call that an ended job left in flight can still crash the process.
        self._idle = [(worker, services) for worker, services in self._idle if not worker.dead]
        is_warm = self._idle and not ahead and chance.random() < 0.8
        worker, services = self._idle.pop(chance.randrange(len(self._idle))) if is_warm else self._start()
        job = services.job(SimulatedClock(scenario.scheduler, chance.random(), seconds, ahead))
        worker.author = author
        with suppress(Killed):
            work(job)
        if not (worker.dead or ahead):  # a clock is wrong for the life of its process
            self._idle.append((worker, services))
        scenario.counts["jobs"] += 1
        self.last_report = job.report
        return job.report.finished and not worker.dead

    def kill(self):
        for worker in self._workers:
            worker.dead = True

    def _start(self):
        scenario = self._scenario
        named = {"Dataform": scenario.dataform, "Blindata": scenario.blindata, "BigQuery": scenario.bigquery}
        servers = {f"{name.lower()}.test": (name, each) for name, each in (named | scenario.chats).items()}
        self._workers.append(worker := Worker(scenario.faults, servers, self.store))
        return worker, Services(self._settings, connect=worker.connect, store=worker, is_deployment=True)
