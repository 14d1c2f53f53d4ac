"""The peak memory of a function under the largest runs that Dataform allows, with a compilation for each run."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.connector.stage import VAR, Stage
from tests.standins import webhook
from tests.standins.dataform import assertion, table

EVENTS, DUE_RUNS = 16, 40
PAIRS, SQL_BYTES = 2500, 20_000
TARGET = "under 512 MB"
# Which steps have the large SQL, and what a compilation adds to that SQL.
SHAPES = {
    "the tables, changed by each compilation": ("tables", VAR),
    "the assertions": ("assertions", ""),
    "the assertions, changed by each compilation": ("assertions", VAR),
}


def peak_megabytes(function):
    processes = function.process, *function.process.children()
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024


def cpu_seconds(function):
    return sum(sum(process.cpu_times()[:2]) for process in function.process.children())


def large_actions(with_large_sql, comment=""):
    """Each table has one assertion. Either the tables or the assertions have 20 KB of SQL each, and no two the same."""
    chance = random.Random(0)
    lines = [
        f"  IF(amount_{chance.randrange(999)} > {chance.randrange(10**6)}, 1, 0) AS flag_{n}," for n in range(5000)
    ]
    for name in (f"mart_{number % 20}.table_{number}" for number in range(PAIRS)):
        columns = "\n".join(chance.choices(lines, k=SQL_BYTES // 45))
        long = f"SELECT /* {comment} */\n{columns}\nFROM `raw.{name[5:7].strip('.')}`"
        queries = {"tables": "SELECT 1", "assertions": f"SELECT * FROM `{name}` WHERE id < 0", with_large_sql: long}
        yield table(name, sql=queries["tables"])
        yield assertion(f"checks.{name.replace('.', '_')}", on=[name], sql=queries["assertions"])


def large_runs():
    for shape, arguments in SHAPES.items():
        with Stage(actions=list(large_actions(*arguments))) as stage:
            hook = stage.enter_context(webhook.Webhook())
            stage.secrets["ASSERTFLOW_WEBHOOK_URL"] = hook.url + webhook.PATH
            stage.command("sync")
            for label, target, bodies in (
                (f"{EVENTS} events at once", "ingest", lambda: [stage.event(compiles=True) for _ in range(EVENTS)]),
                (f"a sync with {DUE_RUNS} runs due", "reconcile", lambda: _timer_after(stage, DUE_RUNS)),
            ):
                with stage.function(target) as function, ThreadPoolExecutor(EVENTS) as pool:
                    assert set(pool.map(function.push, bodies())) == {200}, function.output[-2000:]
                    runs = sum(report["runs"]["imported"] for report in function.reports)
                    figure = f"{peak_megabytes(function):.0f} MB, {cpu_seconds(function) / runs:.1f} s of CPU a run"
                assert runs == (EVENTS if target == "ingest" else DUE_RUNS)
                yield (
                    f"Memory of {label}, 5,000 actions, 20 KB of SQL in half: {shape}",
                    figure,
                    "",
                    "",
                    TARGET,
                )
            checks = json.loads(stage.command("status", "--json", exit_code=1)[2])["checks"]
            assert sum(check["outcome"] == "fail" for check in checks) == stage.failing
            assert hook.messages


def _timer_after(stage, runs):
    for _ in range(runs):
        stage.run(compiles=True)
    return [{}]
