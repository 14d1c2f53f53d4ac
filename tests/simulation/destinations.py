"""What must hold of Blindata and BigQuery, worked out from the stand-ins' own state."""

from collections import Counter
from datetime import datetime, timedelta

from tests.simulation.scheduler import EPOCH
from tests.standins.blindata import UPLOAD
from tests.standins.dataform import PROJECT


def after_upload(scenario, request, phase):
    """Repeats, delays, races and retried errors never put an older result on top, even for a moment."""
    blindata = scenario.blindata
    if phase == "after" and request.path == UPLOAD and not scenario.faults.disorderly:
        with scenario.scheduler.checking():
            for code in {row["qualityCheckCode"] for row in blindata.uploads[-1]}:
                check = blindata.check(code)
                newest = max(blindata.results[check["uuid"]], default=None)
                assert check.get("lastRun") == newest, f"an older result is on top of {code}"


def have_everything_once(scenario):
    environments = [(project, name) for project in scenario.projects for name in project.environments]
    if "Blindata" in scenario.deployment.destinations:
        _blindata_has_each_result_once(scenario)
        _nothing_inherited_went_up_again(scenario)
        for project, name in environments:
            _blindata_has_the_definitions(scenario, project, project.code_of(name))
    if "BigQuery" in scenario.deployment.destinations:
        for project, name in environments:
            _bigquery_has_everything_once(scenario, project, project.code_of(name))


def lacking(scenario, name, runs):
    if name == "BigQuery":
        stored = {row["run_id"].rpartition("/")[2] for row in scenario.bigquery.rows("runs")}
        return [run for run in runs if run.id not in stored]
    stored, recorded = in_blindata(scenario), scenario.watch.recorded
    return [run for run in runs if any(_blindata_key(r) not in stored for r in run.results if recorded.has(r))]


def in_blindata(scenario):
    return {
        (check["code"], start): (result["score"], result.get("description", ""))
        for check in scenario.blindata.checks.values()
        for start, result in scenario.blindata.results[check["uuid"]].items()
    }


def _blindata_key(result):
    run = result.run
    return f"dataform:{PROJECT}/us/{run.repository}/{run.environment}/{result.step.name}", _milliseconds(
        result.started_at
    )


def _results(scenario):
    """A run from a branch does not go to Blindata."""
    runs = (run for project in scenario.projects for run in project.runs.values() if run.environment)
    return [result for run in runs for result in run.results]


def _blindata_has_each_result_once(scenario):
    expected = {
        _blindata_key(each): (100 * (each.outcome == "pass"), " ".join(each.reason.split()))
        for each in _results(scenario)
    }
    stored, bare = in_blindata(scenario), _sent_without_reasons(scenario)
    assert not expected.keys() - stored.keys(), f"results lost: {sorted(expected.keys() - stored.keys())}"
    assert not stored.keys() - expected.keys(), f"results doubled or made up: {sorted(stored.keys() - expected.keys())}"
    for key, (score, reason) in expected.items():
        reasons = {"[masked]" if reason == 'Two "lines", é' else reason, *([""] if key in bare else [])}
        reasons.update(scenario.inherited.in_blindata.get(key, ())[1:])
        assert stored[key][0] == score and stored[key][1] in reasons, f"{key} has {stored[key]}"
    for code, result in {code: (start, score) for (code, start), (score, _) in sorted(expected.items())}.items():
        check = scenario.blindata.check(code)
        assert (check.get("lastRun"), check.get("lastScore")) == result, f"{code} does not end on its latest outcome"


def _nothing_inherited_went_up_again(scenario):
    """Of the days before the upgrade, only each check's newest result, which is restated."""
    earlier = (result for result in _results(scenario) if result.started_at < EPOCH - timedelta(hours=12))
    old = sorted(scenario.inherited.in_blindata.keys() & map(_blindata_key, earlier))
    again = {_row_key(row) for rows in scenario.blindata.uploads for row in rows} & set(old) - dict(old).items()
    assert not again, f"results that the old release had uploaded went up again: {again}"


def _row_key(row):
    return row["qualityCheckCode"], _milliseconds(datetime.fromisoformat(row["startedAt"]))


def _sent_without_reasons(scenario):
    """Two discards in a row look just like a tenant that refuses the description column. Nothing else may."""
    bare = {
        _row_key(row)
        for rows in scenario.blindata.uploads
        for row in rows
        if row["metric"] == "1" and "description" not in row
    }
    discards = scenario.counts["discarded rows"] + scenario.counts["checks disabled by hand"]
    assert not bare or discards >= 2, "reasons were left out for no cause"
    return bare


def _milliseconds(at):
    return round(at.timestamp() * 1000)


def _blindata_has_the_definitions(scenario, project, code):
    def as_stored(check):
        properties = {each["name"]: each["value"] for each in check["additionalProperties"]}
        tables = tuple(f"{table['schema']}.{table['name']}" for table in check["physicalEntities"])
        return check["name"], properties["dataformAssertionSql"], check["description"], tables

    def as_defined(step):
        description = f"{'Unique key' if step.unique_key else 'Manual assertion'} on {step.table}"
        return step.name, step.sql, description, (step.table,)

    checks = (check for check in scenario.blindata.checks.values() if check["code"].startswith(f"{code}/"))
    stored = {as_stored(check) for check in checks if check["enabled"]}
    _has_the_checks("Blindata", scenario, project, code, stored, as_defined)


def _has_the_checks(destination, scenario, project, code, stored, as_defined):
    """While the compilation has errors, or there is none, what an earlier state left enabled stays so."""
    if compilation := project.compilations.get(scenario.watch.snapshots[code].environment.reading.applied):
        expected = {as_defined(step) for step in compilation.steps.values() if step.is_check and step.enabled}
        is_right = stored >= expected if compilation.has_errors else stored == expected
        assert is_right, f"{destination} has the checks {stored} in {code}, not {expected}"


def _bigquery_has_everything_once(scenario, project, code):
    def rows(view):
        return [row for row in scenario.bigquery.rows(view) if row["environment_id"] == code]

    def shows_once(what, view, columns, rows_of, left_over=()):
        shown = Counter((row["run_id"].rpartition("/")[2], *map(row.get, columns)) for row in rows(view))
        needed = Counter(row for run in recorded.runs[code] for row in rows_of(run, _steps_due(recorded, code, run)))
        possible = needed | Counter(row for run in from_branches for row in rows_of(run, run.attempts))
        possible |= Counter(left_over)
        problem = f"{shown - possible} too many, and {needed - shown} too few"
        assert needed <= shown <= possible, f"BigQuery does not show each {what} once: {problem}"

    def results(run, keys):
        attempts = (run.attempts[key] for key in keys if run.attempts[key].step.is_check)
        return [(run.id, attempt.step.name, attempt.outcome, attempt.started_at) for attempt in attempts]

    def builds(run, keys):
        return [
            (run.id, f"{PROJECT}.{build.step.name}", build.outcome) for build in run.builds if build.step.key in keys
        ]

    recorded, from_branches = scenario.watch.recorded, [run for run in project.runs.values() if not run.environment]
    # A new record may give a branch's step to another environment, and then never replaces the lost record's skip.
    skips = [(run.id, run.shown_late, "skipped", None) for run in from_branches if scenario.counts["lost states"]]
    shows_once("result", "check_results", ["check_name", "outcome", "started_at"], results, skips)
    shows_once("build", "table_builds", ["table_name", "outcome"], builds)
    shows_once("run", "runs", ["state"], lambda run, keys: [(run.id, run.state)])
    stored = {(row["check_name"], row["query"]) for row in rows("checks") if row["enabled"]}
    _has_the_checks("BigQuery", scenario, project, code, stored, lambda step: (step.name, step.sql))


def _steps_due(recorded, code, run):
    """Which steps of a run from a branch count depends on when it was read. Those of the first reading must show."""
    return recorded.runs[code][run] if run.environment else recorded.first_steps[code, run]
