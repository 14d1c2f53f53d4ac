"""Dataform's REST API at its least convenient.

Lists are shuffled and paged short, undocumented hints are ignored, project IDs and numbers are mixed, times have
nanoseconds, and default values are left out. Google's own protos parse every reply, strictly.
"""

import hashlib
import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from tests.standins.http_server import HttpStandIn, Reply, trimmed

PROJECT = "acme-analytics"
PROJECT_NUMBER = "483920174655"
BAD_DATA = "Query error: Assertion failed, expected zero rows. at [18:5]"
BROKEN_QUERY = "Query error: Unrecognized name: order_cout at [2:3]"
PATH = re.compile(r"/v1/projects/([^/]+)/locations/([^/]+)/repositories/([^/]+)(?:/(\w+)(?:/([^/:]+)(:query)?)?)?")
PROJECT_PATH = re.compile(r"/v1/projects/([^/]+)/locations(?:/([^/]+)/repositories)?")
LOCATIONS = [f"{area}{number}" for area in ("asia-east", "europe-west", "us-east") for number in (1, 2, 4)] + ["us"]


def target(name):
    """From "schema.name" or "project.schema.name"."""
    return dict(zip(("database", "schema", "name"), [PROJECT, *name.split(".")][-3:], strict=True))


def action(name, **body):
    """A compiled action, such as action("raw.orders", declaration={})."""
    return {"target": target(name), "canonicalTarget": target(name), "filePath": "definitions/all.sqlx", **body}


def table(name, *, on=(), sql="SELECT 1 AS id", **fields):
    body = {"relationType": "TABLE", "selectQuery": sql, "dependencyTargets": [target(each) for each in on], **fields}
    return action(name, relation={key: value for key, value in body.items() if value})


def selection(*, tags=(), targets=(), upstream=False, downstream=False):
    """What a run or a workflow config is asked to do."""
    config = {
        "includedTags": list(tags),
        "includedTargets": [target(each) for each in targets],
        "transitiveDependenciesIncluded": upstream,
        "transitiveDependentsIncluded": downstream,
    }
    return {key: value for key, value in config.items() if value}


def assertion(name, *, parent=None, on=(), sql="SELECT 1 FROM t WHERE id < 0", description="", **fields):
    body = {
        "selectQuery": sql,
        "dependencyTargets": [target(each) for each in ([parent] if parent else on)],
        "parentAction": parent and target(parent),
        "relationDescriptor": description and {"description": description},
        **fields,
    }
    return action(name, assertion={key: value for key, value in body.items() if value})


def unique_key_sql(table, *key):
    """As Dataform's compiler writes it."""
    key = ", ".join(key)
    return (
        f"\nSELECT\n  *\nFROM (\n  SELECT\n    {key},\n    COUNT(1) AS index_row_count\n  FROM `{table}`\n"
        f"  GROUP BY {key}\n  ) AS data\nWHERE index_row_count > 1\n"
    )


def row_conditions_sql(table, *conditions):
    """As Dataform's compiler writes it."""
    literals = (each.replace("\\", "\\\\").replace("'", "\\'") for each in conditions)
    return "UNION ALL".join(
        f"\nSELECT\n  '{literal}' AS failing_row_condition,\n  *\nFROM `{table}`\nWHERE NOT ({condition})\n"
        for literal, condition in zip(literals, conditions, strict=True)
    )


def rfc3339(moment):
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f") + "999Z"  # rounding would carry


class Repository:
    def __init__(self, name, now):
        self.name = name
        self.now = now
        self.releases, self.compilations, self.compiled, self.invocations, self.actions = {}, {}, {}, {}, {}
        self.workflows, self.info = {}, {"name": name}
        self._by_number = re.sub("projects/[^/]+", f"projects/{PROJECT_NUMBER}", name)
        self._made = 0

    def compile(self, actions, *, release="production", at=None, errors=False, **fields):
        """Returns the compilation's ID. It is not live until `release` says so."""
        compilation_id = self._new_id()
        source = {"releaseConfig": f"{self._by_number}/releaseConfigs/{release}"}
        self.compilations[compilation_id] = {
            "name": f"{self.name}/compilationResults/{compilation_id}",
            "createTime": rfc3339(at or self.now()),
            **({} if fields.keys() & {"gitCommitish", "workspace"} else source),
            **({"compilationErrors": [{"message": "Syntax error", "path": "definitions/a.sqlx"}]} if errors else {}),
            **fields,
        }
        self.compiled[compilation_id] = list(actions)
        return compilation_id

    def release(self, actions_or_id, release="production", **fields):
        """Compile, unless given a compilation's ID, and make it live."""
        is_id = actions_or_id is None or isinstance(actions_or_id, str)
        compilation_id = actions_or_id if is_id else self.compile(actions_or_id, release=release, **fields)
        self.releases[release] = {"name": f"{self.name}/releaseConfigs/{release}", "gitCommitish": "main"}
        if compilation_id:
            self.releases[release]["releaseCompilationResult"] = (
                f"{self._by_number}/compilationResults/{compilation_id}"
            )
        return compilation_id

    def scheduled_release(self, compilation_id=None, *, error="", release="production"):
        """Note an attempt, which made that compilation or had that error. It does not change what is live."""
        made = {"compilationResult": f"{self._by_number}/compilationResults/{compilation_id}"}
        attempt = {"releaseTime": rfc3339(self.now()), **({"errorStatus": {"message": error}} if error else made)}
        earlier = self.releases[release].get("recentScheduledReleaseRecords", [])
        self.releases[release]["recentScheduledReleaseRecords"] = [attempt, *earlier][:10]

    def live(self, release="production"):
        return self.releases[release]["releaseCompilationResult"].rpartition("/")[2]

    def workflow(self, name, cron="", *, release="production", select=None, at=None, **fields):
        """Make or edit a workflow config."""
        config = {
            "name": f"{self.name}/workflowConfigs/{name}",
            "releaseConfig": f"{self._by_number}/releaseConfigs/{release}",
            "cronSchedule": cron,
            "invocationConfig": select,
            "updateTime": rfc3339(at or self.now()),
            **fields,
        }
        self.workflows[name] = {key: value for key, value in config.items() if value}

    def expire(self, compilation_id):
        """As Dataform may within a day of a release's being replaced, even if runs used it."""
        del self.compilations[compilation_id], self.compiled[compilation_id]

    def run(self, outcomes=None, *, compilation=None, at=None, only=False, state=None, scheduled=False, select=None):
        """Returns the run's ID. Outcomes are a state or a failure's reason, by the end of an action's full name.

        The other actions succeed, or with `only` are not in the run. Each action starts a second after the run.
        `scheduled` is the name of its workflow config, or True for "daily". `select` is what it says that it selected.
        """
        compilation, at, outcomes = compilation or self.live(), at or self.now(), outcomes or {}
        run_id = f"{int(at.timestamp())}-{self._new_id()}"
        timing = {"startTime": rfc3339(at + timedelta(seconds=1)), "endTime": rfc3339(at + timedelta(seconds=3))}
        self.actions[run_id] = []
        for compiled in self.compiled[compilation]:
            name = ".".join(compiled["target"].values())
            outcome = outcomes.get(name) or next((outcomes[end] for end in _endings(name) if end in outcomes), None)
            if "declaration" not in compiled and (outcome or not only):
                is_disabled = any(compiled.get(body, {}).get("disabled") for body in ("assertion", "relation"))
                default = "DISABLED" if is_disabled else "SUCCEEDED"
                self.actions[run_id].append(_invocation_action(compiled, outcome or default, timing))
        failed = any(each.get("state") == "FAILED" for each in self.actions[run_id])
        compilation_name = f"{self._by_number}/compilationResults/{compilation}"
        self.invocations[run_id] = {
            "name": f"{self.name}/workflowInvocations/{run_id}",
            "state": state or ("FAILED" if failed else "SUCCEEDED"),
            "invocationTiming": {"startTime": rfc3339(at), "endTime": rfc3339(at + timedelta(seconds=5))},
            "resolvedCompilationResult": compilation_name,
            **({"invocationConfig": select} if select else {}),
            **(
                {"workflowConfig": f"{self.name}/workflowConfigs/{'daily' if scheduled is True else scheduled}"}
                if scheduled
                else {"compilationResult": compilation_name}
            ),
        }
        return run_id

    def completion_entry(self, run_id, release="production", at=None):
        _, project, _, location, _, repository = self.name.split("/")
        payload = {
            "@type": "type.googleapis.com/google.cloud.dataform.logging.v1.WorkflowInvocationCompletionLogEntry",
            "workflowInvocationId": run_id,
            "terminalState": "SUCCEEDED",
            **({"releaseConfigId": release} if release else {}),
        }
        return {
            "logName": f"projects/{project}/logs/dataform.googleapis.com%2Fworkflow_invocation_completion",
            "resource": {
                "type": "dataform.googleapis.com/Repository",
                "labels": {"resource_container": PROJECT_NUMBER, "location": location, "repository_id": repository},
            },
            "jsonPayload": payload,
            "timestamp": rfc3339(at or self.now()),
        }

    def audit_entry(self, release="production", verb="Update", version="v1", by_number=False):
        project = self.name.split("/")[1]
        return {
            "logName": f"projects/{project}/logs/cloudaudit.googleapis.com%2Factivity",
            "resource": {"type": "audited_resource", "labels": {"project_id": project}},
            "protoPayload": {
                "serviceName": "dataform.googleapis.com",
                "methodName": f"google.cloud.dataform.{version}.Dataform.{verb}ReleaseConfig",
                "resourceName": f"{self._by_number if by_number else self.name}/releaseConfigs/{release}",
                "status": {},
            },
            "timestamp": rfc3339(self.now()),
        }

    def _new_id(self):
        self._made += 1
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self.name}/{self._made}"))


class Dataform(HttpStandIn):
    def __init__(self, now=lambda: datetime.now(UTC)):
        super().__init__()
        self.now = now
        self.repositories = {}
        self.tokens = {"google-token"}
        self.page_size = 7
        self.hints = "ignore"  # or "refuse", "honour", or "order" to honour orderBy alone
        self.strict = True

    def repository(self, name=f"projects/{PROJECT}/locations/us/repositories/ecommerce-demo"):
        return self.repositories.setdefault(name, Repository(name, self.now))

    def answer(self, request):
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            raise error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        if listed := PROJECT_PATH.fullmatch(request.path):
            return self._list_project(*listed.groups(), request.query)
        match = PATH.fullmatch(request.path)
        if not match or request.method != "GET":
            raise error(404, "NOT_FOUND", "No such method.")
        project, location, repository_id, collection, item, query = match.groups()
        if self.hints == "refuse" and request.query.keys() & {"filter", "orderBy", "fields"}:
            raise error(400, "INVALID_ARGUMENT", "Request contains an invalid argument.")
        try:
            repository = self.repositories[f"projects/{project}/locations/{location}/repositories/{repository_id}"]
            shape, body = self._read(repository, collection, item, query, request.query)
        except KeyError:
            raise error(404, "NOT_FOUND", "Requested entity was not found.") from None
        content = json.dumps(body).encode()
        if self.strict:
            _parse_strictly(shape, content)
        return Reply(200, content)

    def _list_project(self, project, location, parameters):
        if not any(name.startswith(f"projects/{project}/") for name in self.repositories):
            raise error(403, "PERMISSION_DENIED", f"Permission denied on resource project {project}.")
        if location is None:
            locations = [{"name": f"projects/{project}/locations/{each}", "locationId": each} for each in LOCATIONS]
            return Reply(200, self._page("locations", locations, parameters))
        prefix = f"projects/{project}/locations/{location}/"
        found = [repository.info for name, repository in self.repositories.items() if name.startswith(prefix)]
        content = json.dumps(self._page("repositories", found, parameters)).encode()
        _parse_strictly("ListRepositoriesResponse", content)
        return Reply(200, content)

    def _read(self, repository, collection, item, query, parameters):
        match collection, bool(item), bool(query):
            case None, False, False:
                return "Repository", repository.info
            case "workflowConfigs", False, False:
                return "ListWorkflowConfigsResponse", self._page(
                    collection, [*repository.workflows.values()], parameters
                )
            case "releaseConfigs", True, False:
                return "ReleaseConfig", repository.releases[item]
            case "workflowInvocations", True, False:
                return "WorkflowInvocation", repository.invocations[item]
            case "compilationResults", True, False:
                return "CompilationResult", repository.compilations[item]
            case "releaseConfigs", False, False:
                return "ListReleaseConfigsResponse", self._page(collection, [*repository.releases.values()], parameters)
            case "workflowInvocations", False, False:
                return "ListWorkflowInvocationsResponse", self._invocations(repository, parameters)
            case "workflowInvocations", True, True:
                page = self._page("workflowInvocationActions", repository.actions[item], parameters)
                return "QueryWorkflowInvocationActionsResponse", self._masked(page, parameters)
            case "compilationResults", True, True:
                page = self._page("compilationResultActions", repository.compiled[item], parameters)
                return "QueryCompilationResultActionsResponse", page
        raise KeyError(collection)

    def _invocations(self, repository, parameters):
        runs = repository.invocations
        if self.hints == "honour" and "filter" in parameters:
            after = int(re.fullmatch(r"invocation_timing\.start_time\.seconds > (\d+)", parameters["filter"])[1])
            runs = {run_id: run for run_id, run in runs.items() if int(run_id.partition("-")[0]) > after}
        ordered = self.hints in ("honour", "order") and parameters.get("orderBy") == "name desc"
        place = {(run_id if ordered else hashlib.md5(run_id.encode()).hexdigest()): run for run_id, run in runs.items()}
        # The token is a place in the order, so a run that arrives between two pages moves no other.
        rest = [key for key in sorted(place, reverse=True) if key < parameters.get("pageToken", "~")]
        keys = rest[: self._size(parameters)]
        page = {"workflowInvocations": [place[key] for key in keys], "nextPageToken": rest[len(keys) :] and keys[-1]}
        return {name: value for name, value in page.items() if value}

    def _page(self, field, items, parameters):
        start, size = int(parameters.get("pageToken", 0)), self._size(parameters)
        shuffled = items[1::2][::-1] + items[::2]
        page = {field: shuffled[start : start + size], "nextPageToken": start + size < len(items) and str(start + size)}
        return {name: value for name, value in page.items() if value}

    def _masked(self, page, parameters):
        if self.hints != "honour" or "fields" not in parameters:
            return page
        outer, inner = re.fullmatch(r"(.*)\((.*)\)", parameters["fields"]).groups()
        kept = inner.split(",")
        actions = trimmed(page.get("workflowInvocationActions", []), kept)
        return {
            key: actions if key == "workflowInvocationActions" else page[key] for key in outer.split(",") if key in page
        }

    def _size(self, parameters):
        return min(self.page_size, int(parameters.get("pageSize", 50)))


def error(status, name, message, **headers):
    return Reply(status, {"error": {"code": status, "message": message, "status": name}}, headers)


def _endings(name):
    return (name[match.end() :] for match in re.finditer(r"[._]", name))


def _invocation_action(compiled, outcome, timing):
    state, reason = (outcome, BAD_DATA) if re.fullmatch("[A-Z]+", outcome) else ("FAILED", outcome)
    sql = (compiled.get("assertion") or compiled.get("relation") or {}).get("selectQuery", "")
    return {
        "target": compiled["target"],
        "canonicalTarget": compiled["canonicalTarget"],
        "bigqueryAction": {"sqlScript": f"CREATE OR REPLACE VIEW v AS {sql}"},
        **({"state": state} if state != "PENDING" else {}),
        **({"failureReason": reason} if state == "FAILED" else {}),
        **({"invocationTiming": timing} if state in ("SUCCEEDED", "FAILED", "CANCELLED") else {}),
    }


@lru_cache(256)
def _parse_strictly(shape, content):
    from google.cloud import dataform_v1

    # The published protos do not yet have the API's state QUEUED.
    getattr(dataform_v1, shape).from_json(content.replace(b'"QUEUED"', b'"PENDING"'), ignore_unknown_fields=False)
