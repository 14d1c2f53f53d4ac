"""The stand-ins with a workload on them, and the contenders as processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from tests.functions import FunctionProcess
from tests.standins.blindata import API_KEY, TENANT, USER, Blindata
from tests.standins.dataform import Dataform, assertion, rfc3339, table
from tests.standins.firestore import Firestore
from tests.standins.http_server import Reply
from tests.tools import ROOT, TOOLS
from tests.world import STATE, SUITE

LATENCY_SECONDS = 0.025
HERE = Path(__file__).parent
TEMPLATE_TIME = datetime(2020, 1, 1, tzinfo=UTC)
VAR = "${vars.run}"  # in SQL, this becomes the compilation's ID, as a var that Airflow sets for each run would
COLUMNS = ("qualityCheckCode", "metric", "totalElements", "startedAt", "finishedAt", "description")
KEY_SQL = """SELECT * FROM (
  SELECT id, COUNT(1) AS index_row_count
  FROM `acme-analytics.{}`
  GROUP BY id
) AS data
WHERE index_row_count > 1"""
ROW_SQL = "SELECT 'amount >= 0' AS failing_row_condition, *\nFROM `acme-analytics.{}`\nWHERE NOT (amount >= 0)"


class QuickDataform(Dataform):
    """Encodes each page of actions once, since the stand-ins share the machine with the contenders."""

    def __init__(self):
        super().__init__()
        self.strict, self.page_size, self.hints = False, 1000, "order"
        self._pages = {}

    def answer(self, request):
        if not request.path.endswith(":query"):
            return super().answer(request)
        is_run = "workflowInvocations" in request.path
        key = is_run, request.query.get("pageToken")
        if key not in self._pages:
            self._pages[key] = super().answer(request).body
        if not is_run:
            compilation = request.path.rpartition("/")[2].partition(":")[0]
            return Reply(200, self._pages[key].replace(VAR.encode(), compilation.encode()))
        minute = datetime.fromtimestamp(int(request.path.rpartition("/")[2].partition("-")[0]), UTC)
        return Reply(200, self._pages[key].replace(*(rfc3339(each)[:17].encode() for each in (TEMPLATE_TIME, minute))))


class Stage(ExitStack):
    """So many tables, with two assertions each. One assertion in fifty fails. Or else the given actions."""

    def __init__(self, tables=500, actions=()):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.dataform, self.blindata = self.enter_context(QuickDataform()), self.enter_context(Blindata())
        self.firestore = self.enter_context(Firestore(LATENCY_SECONDS))
        self.dataform.latency_seconds = self.blindata.latency_seconds = LATENCY_SECONDS
        self.blindata.page_size, self.checks, self.actions = 1000, 2 * tables, list(actions)
        self.secrets = {}
        for name in (f"mart_{number % 20}.table_{number}" for number in range(0 if actions else tables)):
            self.blindata.add_table(name)
            stem = f"checks.{name.replace('.', '_')}_assertions"
            self.actions += [
                table(name),
                assertion(f"{stem}_uniqueKey_0", parent=name, sql=KEY_SQL.format(name), tags=["daily"]),
                assertion(f"{stem}_rowConditions", parent=name, sql=ROW_SQL.format(name), tags=["daily"]),
            ]
        self.repository = self.dataform.repository()
        self.repository.release(self.actions)
        assertions = [action for action in self.actions if "assertion" in action]
        failing = {".".join(action["target"].values()): "FAILED" for action in assertions[1::50]}
        template = self.repository.run(failing, at=TEMPLATE_TIME)
        self._template = self.repository.actions.pop(template)
        del self.repository.invocations[template]
        self.failing = len(failing)
        self._minute = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(days=3)

    def run(self, days_earlier=0, *, compiles=False):
        """If it compiles, it has a compilation of its own, as a run that Airflow starts has."""
        self._minute += timedelta(minutes=1)
        compilation = self.repository.compile(self.actions) if compiles else self.repository.live()
        compiled, self.repository.compiled = self.repository.compiled, {compilation: []}
        at = self._minute - timedelta(days=days_earlier)
        run = self.repository.run(at=at, compilation=compilation, scheduled=not compiles)
        self.repository.compiled, self.repository.actions[run] = compiled, self._template
        return run

    def event(self, **options):
        return self.repository.completion_entry(self.run(**options))

    def stored(self):
        with self.blindata.lock:
            self.blindata.uploads.clear()
            self.blindata.calls.clear()
            return sum(map(len, self.blindata.results.values()))

    def environment(self, **changes):
        settings = {
            "dataform": {"endpoint": self.dataform.url, "repositories": [self.repository.name]},
            "blindata": {"url": self.blindata.url, "tenant": TENANT, "user": USER},
            "state": STATE,
            "limits": {"backfillRequestsPerMinute": 0},
        }
        peers = {
            "dataform": self.dataform.url,
            "blindata": self.blindata.url,
            "repository": self.repository.name,
            "suite": SUITE,
            "ledger": "watermarks",
            "google": {"Authorization": "Bearer google-token"},
            "tenant": {"X-BD-Tenant": TENANT, "X-BD-User": USER, "X-BD-ApiKey": API_KEY},
            "header": ",".join(f"qualityResult.{column}" for column in COLUMNS),
        }
        return {
            "PATH": os.environ["PATH"],
            "NO_GCE_CHECK": "true",
            "FIRESTORE_EMULATOR_HOST": self.firestore.host,
            "GOOGLE_OAUTH_ACCESS_TOKEN": "google-token",
            "BLINDATA_API_KEY": API_KEY,
            "ASSERTFLOW_SETTINGS": json.dumps(settings | changes),
            "ASSERTFLOW_TIMEOUT_SECONDS": "540",
            "THREADS": "16",  # these two as the module sets them
            "MALLOC_ARENA_MAX": "1",
            **self.secrets,
            "BENCHMARK": json.dumps(peers),
        }

    def function(self, target="ingest"):
        """As deployed: with the functions' own requirements and no more."""
        return FunctionProcess(
            target, self.environment() | {"PYTHONPATH": str(ROOT / "shared")}, python=deployed_python()
        )

    def peer(self, name):
        return FunctionProcess("ingest", self.environment(), source=HERE / f"{name}.py")

    def command(self, *arguments, script=None, exit_code=0, **changes):
        """Seconds, peak memory in MB, and the output."""
        program = [HERE / f"{script}.py"] if script else ["-m", "assertflow"]
        command = [sys.executable, *map(str, [*program, *arguments])]
        # Through a small parent, since a child's peak memory starts from its parent's.
        done = subprocess.run(
            [sys.executable, "-S", "-c", MEASURE, *command],
            env=self.environment(**changes),
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        *output, figures = done.stdout.splitlines()
        code, seconds, kilobytes = json.loads(figures)
        assert code == exit_code, done.stdout + done.stderr
        return seconds, kilobytes / 1024, "\n".join(output)

    def timed_push(self, function, entry=None):
        """Seconds until the run's results are stored and the event is acknowledged."""
        entry, before = entry or self.event(), self.stored()
        began = time.perf_counter()
        status = function.push(entry)
        seconds = time.perf_counter() - began
        assert (status, self.stored() - before) == (200, self.checks), function.output[-2000:]
        assert sum(check["lastScore"] == 0 for check in self.blindata.checks.values()) == self.failing
        return seconds


MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print([code, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
"""


@cache
def deployed_python():
    venv, uv = TOOLS / "functions", [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, venv], check=True)
    install = ["pip", "sync", "--compile-bytecode", "--python", venv, ROOT / "functions/requirements.txt"]
    subprocess.run([*uv, *install], check=True)
    return str(venv / "bin/python")
