"""Builds jobs from settings. Every entry point, and the simulation, goes through here."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import httpx

from assertflow.alerts.routes import Route, Routes
from assertflow.alerts.webhooks import Webhook
from assertflow.config.loading import secret
from assertflow.config.settings import BigQuery as BigQuerySettings
from assertflow.config.settings import Blindata as BlindataSettings
from assertflow.config.settings import Repository, Settings, destination_id
from assertflow.dataform.client import DataformClient
from assertflow.dataform.pacing import Pacer
from assertflow.dataform.reader import Compilations
from assertflow.dataform.saved import SavedExport
from assertflow.destinations.bigquery.dataset import Dataset, DryRunDataset
from assertflow.destinations.bigquery.destination import BigQuery
from assertflow.destinations.blindata.api import BlindataApi
from assertflow.destinations.blindata.client import BlindataClient
from assertflow.destinations.blindata.destination import Blindata
from assertflow.destinations.blindata.dry_run import DryRunApi
from assertflow.destinations.blindata.tenant import Tenant
from assertflow.destinations.port import Destination
from assertflow.jobs.job import Job
from assertflow.migration.role import Role
from assertflow.opening import open_record, open_store, rules_of
from assertflow.record.record import Record, definitions_cache
from assertflow.stores.port import Store
from assertflow.support import rest
from assertflow.support.clock import Clock
from assertflow.support.credentials import GoogleAccess
from assertflow.support.errors import UsageError
from assertflow.support.progress import Progress
from assertflow.support.run_report import RunReport


class Services:
    """What a process keeps from one job to the next: connections, credentials, definitions and its pace."""

    def __init__(
        self,
        settings: Settings,
        *,
        connect: Callable[[str], httpx.Client] = rest.connect,
        store: Store | None = None,
        is_deployment: bool = False,
    ) -> None:
        self.settings = settings
        self._is_deployment = is_deployment
        self.google = GoogleAccess()
        self.compilations = Compilations()
        self._connect = cache(connect)
        self._given_store = store
        self._definitions = definitions_cache()
        self._rules = rules_of(settings)
        self._pacer = Pacer(settings.limits.backfill_requests_per_minute)

    @cached_property
    def store(self) -> Store:
        return self._given_store or open_store(self.settings, lambda: self.google.credentials)

    def record(self, clock: Clock, *, dry_run: bool = False, take_over: bool = False) -> Record:
        writer = Role.KEEPER if self._is_deployment or take_over else Role.COMMAND
        return open_record(self.settings, clock, self.store, self._definitions, Role.READER if dry_run else writer)

    def job(
        self,
        clock: Clock,
        *,
        dry_run: bool = False,
        take_over: bool = False,
        progress: Progress | None = None,
        export: SavedExport | None = None,
    ) -> Job:
        settings = self.settings
        job = Job(
            clock,
            RunReport(dry_run=dry_run),
            progress or Progress(),
            settings,
            self.record(clock, dry_run=dry_run, take_over=take_over),
            self._rules,
            Routes(settings.alerts),
            self,
            clock.now(),
            take_over,
            export,
        )
        _ = job.destinations  # meets a missing key now, before anything is written
        return job

    def check_routes(self, job: Job) -> None:
        """For a command that sends. In a function, a missing secret holds up its own route alone."""
        for route in job.routes.all:
            job.webhook(route)

    def dataform(self, clock: Clock, repository: Repository, *, paced: bool) -> DataformClient:
        service = self.google_service("Dataform", self.settings.dataform.endpoint, clock)
        return DataformClient(
            service, repository, self._pacer if paced else None, with_job_ids=bool(self.settings.bigquery)
        )

    def destinations(self, job: Job) -> list[Destination[Any]]:
        found: list[Destination[Any]] = []
        if settings := self.settings.blindata:
            api = self.blindata(job.clock, settings, dry_run=job.report.dry_run)
            tenant = Tenant(job.clock, job.report, job.progress, api, self.settings, job.watched_tables, job.take_over)
            found.append(Blindata(destination_id(settings), tenant, job.export.ends_at if job.export else None))
        if history := self.settings.bigquery:
            dataset = self.dataset(job.clock, history, dry_run=job.report.dry_run)
            found.append(BigQuery(destination_id(history), dataset, self._rules))
        return found

    def dataset(self, clock: Clock, settings: BigQuerySettings, *, dry_run: bool = False) -> Dataset:
        service = self.google_service("BigQuery", settings.endpoint, clock)
        return (DryRunDataset if dry_run else Dataset)(service, settings.dataset)

    def blindata(self, clock: Clock, settings: BlindataSettings, *, dry_run: bool = False) -> BlindataApi:
        key = secret("BLINDATA_API_KEY")
        if not key:
            raise UsageError(
                f"BLINDATA_API_KEY is not set. Set it to the API key of {settings.user}, "
                "or pass --local to keep the record in a folder and deliver nothing."
            )
        headers = {"X-BD-Tenant": settings.tenant, "X-BD-User": settings.user, "X-BD-ApiKey": key}
        service = rest.Service("Blindata", self._connect(settings.url), clock, lambda renew=False: headers)
        return (DryRunApi if dry_run else BlindataApi)(BlindataClient(service, settings.user), settings)

    def webhook(self, clock: Clock, route: Route) -> Webhook:
        report = self.settings.report
        return Webhook(route, report.url if report else "", self._connect, clock)

    def google_service(self, name: str, url: str, clock: Clock) -> rest.Service:
        return rest.Service(name, self._connect(url), clock, self.google.headers)
