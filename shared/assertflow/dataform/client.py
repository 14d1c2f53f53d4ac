"""Dataform's REST API, for one repository or one project."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from assertflow.config.settings import Repository
from assertflow.dataform.api import (
    Compilation,
    CompiledAction,
    Invocation,
    InvocationAction,
    Page,
    ReleaseConfig,
    RepositoryInfo,
    WorkflowConfig,
    checked_id,
    last_segment,
)
from assertflow.dataform.pacing import Pacer
from assertflow.support.credentials import SIGN_IN
from assertflow.support.errors import Denied, NotFound, Refused, Unavailable
from assertflow.support.rest import Service, Unauthenticated

T = TypeVar("T")

PAGE_SIZE = 1000
STUDIO_LABEL = "single-file-asset-type"
# Most of an action's bytes are its SQL script.
ACTION_FIELDS = "nextPageToken,workflowInvocationActions(target,state,failureReason,invocationTiming{})"
JOB_ID_FIELD = ",bigqueryAction/jobId"  # only the BigQuery history uses these, and they would double the journal
# So many runs are not newest first by chance.
RUNS_TO_TRUST_ORDER = 20


def _whole(reply: T) -> T:
    return reply


class _Client:
    """Reads below one resource."""

    def __init__(self, service: Service, name: str, pacer: Pacer | None = None) -> None:
        self._service, self._name, self._pacer = service, name, pacer

    def _pages(
        self, path: str, hints: dict[str, str] | None = None, keep: Callable[[Page], Page] = _whole
    ) -> Iterator[Page]:
        """Hints only save work: those that the server refuses are dropped, the last first."""
        hints, token, seen = dict(hints or {}), dict[str, str](), set[str]()
        while True:
            try:
                page = self._get(path, Page, {"pageSize": str(PAGE_SIZE), **hints, **token}, keep)
            except Refused:
                if token or not hints:
                    raise
                hints.popitem()
                continue
            if page.unreachable or page.next_page_token in seen:
                raise Unavailable(f"Dataform listed only part of {path}.")
            yield page
            if not page.next_page_token:
                return
            seen.add(page.next_page_token)
            token = {"pageToken": page.next_page_token}

    def _get(
        self, path: str, shape: type[T], parameters: dict[str, str] | None = None, keep: Callable[[T], T] = _whole
    ) -> T:
        service, name = self._service, self._name

        def attempt() -> T:
            if self._pacer:
                self._pacer.wait(service.clock, "/".join(name.split("/")[1:4:2]), path.partition("/")[0])
            query = {"prettyPrint": "false", **(parameters or {})}
            return service.get(f"/v1/{name}/{path}".rstrip("/"), query, shape, keep)

        try:
            return service.clock.retry(attempt)
        except Unauthenticated as error:
            raise Denied(f"{error} {SIGN_IN}", code="GOOGLE_SIGN_IN_FAILED") from None
        except Denied as error:
            if error.code != Denied.code:
                raise
            fix = f"Grant roles/dataform.viewer on {name}, and check that it exists."
            if "it is disabled" in str(error):
                fix = "Enable dataform.googleapis.com in that project."
            raise Denied(f"{error} {fix}", code="DATAFORM_ACCESS_DENIED") from None


class ProjectClient(_Client):
    def __init__(self, service: Service, project: str) -> None:
        super().__init__(service, f"projects/{project}")

    def locations(self) -> list[str]:
        return [location.location_id for page in self._pages("locations") for location in page.locations]

    def repositories(self, location: str) -> list[str]:
        """Their names. BigQuery Studio keeps each saved query and notebook in a repository, and those are left out."""
        path = f"{_path('locations', location)}/repositories"
        listed = (repository for page in self._pages(path) for repository in page.repositories)
        ids = (last_segment(repository.name) for repository in listed if STUDIO_LABEL not in repository.labels)
        return [f"{self._name}/locations/{location}/repositories/{repository_id}" for repository_id in ids]


class DataformClient(_Client):
    saved_at = None

    def __init__(
        self, service: Service, repository: Repository, pacer: Pacer | None = None, *, with_job_ids: bool = False
    ) -> None:
        super().__init__(service, repository.name, pacer)
        self._action_fields = ACTION_FIELDS.format(JOB_ID_FIELD if with_job_ids else "")

    def release_configs(self) -> Sequence[ReleaseConfig]:
        try:
            return [each for page in self._pages("releaseConfigs") for each in page.release_configs]
        except NotFound as error:
            raise NotFound(
                f"{error} Check the repository's project, location and ID.", code="REPOSITORY_NOT_FOUND"
            ) from None

    def workflow_configs(self) -> Sequence[WorkflowConfig] | None:
        try:
            return [each for page in self._pages("workflowConfigs") for each in page.workflow_configs]
        except NotFound:
            return None

    def info(self) -> RepositoryInfo:
        return self._get("", RepositoryInfo)

    def invocations(self, since: datetime) -> Sequence[Invocation]:
        # Neither hint is documented, so the filtering is done here too.
        hints = {
            "orderBy": "name desc",
            "filter": f"invocation_timing.start_time.seconds > {max(0, int(since.timestamp()) - 1)}",
        }
        found: dict[str, Invocation] = {}
        for page in self._pages("workflowInvocations", hints):
            found.update((each.id, each) for each in page.workflow_invocations)
            if page.next_page_token and _has_passed(list(found.values()), since):
                break
        return [each for each in found.values() if each.started_at >= since]

    def invocation(self, invocation_id: str) -> Invocation:
        return self._get(_path("workflowInvocations", invocation_id), Invocation)

    def invocation_actions(self, invocation_id: str) -> Sequence[InvocationAction]:
        return [action for page in self.pages_of_actions(invocation_id) for action in page]

    def pages_of_actions(self, invocation_id: str) -> Iterator[Sequence[InvocationAction]]:
        for page in self._pages(
            _path("workflowInvocations", invocation_id) + ":query", {"fields": self._action_fields}
        ):
            yield page.workflow_invocation_actions

    def compilation(self, compilation_id: str) -> Compilation:
        return self._get(_path("compilationResults", compilation_id), Compilation)

    def compilation_actions(self, compilation_id: str, convert: Callable[[CompiledAction], T]) -> Sequence[T]:
        converted: list[T] = []

        def keep(page: Page) -> Page:
            converted.extend(map(convert, page.compilation_result_actions))
            return replace(page, compilation_result_actions=[])

        list(self._pages(_path("compilationResults", compilation_id) + ":query", keep=keep))
        return converted


def _has_passed(listed: Sequence[Invocation], since: datetime) -> bool:
    """Whether a list is evidently newest first, and has gone back beyond a moment."""
    if len(listed) < RUNS_TO_TRUST_ORDER or listed[-1].started_at >= since.replace(microsecond=0):
        return False
    seconds = [each.started_at.replace(microsecond=0) for each in listed]
    return seconds[0] > seconds[-1] and all(newer >= older for newer, older in pairwise(seconds))


def _path(collection: str, resource_id: str) -> str:
    return f"{collection}/{quote(checked_id(resource_id))}"  # a bare colon would name a method
