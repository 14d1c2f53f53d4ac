"""Can I trust this table? Each test is a day in a company with a staging repository and a marts repository."""

from datetime import timedelta

import pytest

from assertflow.jobs.handlers import on_completion
from tests.standins.dataform import BROKEN_QUERY, PROJECT, action, assertion, rfc3339, selection, table
from tests.standins.http_server import Reply
from tests.world import elsewhere

STAGING = [
    action("raw.orders", declaration={}),
    table("stg.orders", on=["raw.orders"]),
    assertion("checks.stg_orders_rowConditions", parent="stg.orders"),
    assertion("checks.raw", on=["raw.orders"]),
]
MARTS = [
    action("stg.orders", declaration={}),
    table("mart.revenue", on=["stg.orders"]),
    table("mart.summary", on=["mart.revenue"]),
    table("mart.live", on=["stg.orders"], relationType="VIEW"),
    assertion("checks.revenue", on=["mart.revenue"]),
]
BAD_ORDERS = {"rowConditions": "FAILED"}


class Company:
    def __init__(self, world, staging=STAGING, marts=MARTS):
        self.world, self.staging = world, world.repository
        self.marts = world.dataform.repository(f"projects/{PROJECT}/locations/us/repositories/marts")
        world.configure(blindata=None, dataform={"repositories": [self.staging.name, self.marts.name]})
        self.staging.release(staging, at=world.ago(days=9))
        self.marts.release(marts, at=world.ago(days=9))
        world.sync()
        self.run(self.staging)
        self.run(self.marts)

    def run(self, repository, outcomes=None, *, is_lost=False, **options):
        self.world.wait(minutes=1)
        run = repository.run(outcomes, **options)
        if not is_lost:
            self.deliver(repository, run)
        return run

    def only(self, repository, *steps, **outcomes):
        return self.run(repository, dict.fromkeys(steps, "SUCCEEDED") | outcomes, only=True)

    def deliver(self, repository, run):
        return self.world.send(on_completion, repository.completion_entry(run, None))

    def verdicts(self, *tables, **options):
        """Each asked for by itself, as a pipeline would, so that only the environments that it needs are read."""
        answers = [self.world.status(name, **options) for name in tables]
        assert [each.ok for each in answers] == [each.tables[0].trusted for each in answers]
        found = [each.tables[0].verdict for each in answers]
        assert options or found == [self.world.verdicts()[name] for name in tables]
        return " ".join(found)

    def reason(self, table):
        return self.world.status(table).tables[0].reasons[0]

    def mute(self, pattern, *, accept):
        self.world.flow.mute(pattern, until=timedelta(days=1), reason="Known", accept=accept)


@pytest.fixture
def company(world):
    return Company(world)


def test_after_good_runs_every_table_is_trusted(company):
    assert company.verdicts("raw.orders", "stg.orders", "mart.revenue", "mart.summary") == (
        "passing passing passing no_checks"
    )


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (BAD_ORDERS, "bad_data bad_input bad_input"),
        ({"stg.orders": "Division by zero", "rowConditions": "SKIPPED"}, "build_failed bad_input bad_input"),
        ({"raw": "FAILED"}, "bad_input bad_input bad_input"),
        ({"rowConditions": BROKEN_QUERY}, "not_verified not_verified not_verified"),
    ],
)
def test_a_table_inherits_from_another_repository_when_it_is_built(company, outcomes, expected):
    company.run(company.staging, outcomes)
    if "raw" not in outcomes:
        assert company.verdicts("mart.revenue", "mart.summary") == "passing no_checks"
    company.run(company.marts)
    assert company.verdicts("stg.orders", "mart.revenue", "mart.summary") == expected
    assert not company.world.status(environments=["acme-analytics/marts (production)"]).ok


@pytest.mark.parametrize("how", ["a configuration of its own", "--repository"])
def test_a_team_that_asks_only_about_its_own_repository_still_learns_of_bad_input(company, how):
    world = company.world
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts)
    options = ["--repository", company.marts.name] if how == "--repository" else []
    if options:
        world.cli_json("sync", "--take-over")  # so no timer keeps the record
    else:
        world.configure(dataform={"repositories": [company.marts.name]})
    assert world.cli_json("status", "--table", "revenue", *options, exit_code=1)["tables"][0]["verdict"] == "bad_input"
    assert [each["name"] for each in world.cli_json("status", *options, exit_code=1)["checks"]] == ["checks.revenue"]


def test_fixing_the_input_is_not_enough_and_each_table_is_cleared_by_its_own_build(company):
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts)
    company.run(company.staging)
    assert company.verdicts("stg.orders", "mart.live", "mart.revenue") == "passing no_checks bad_input"
    assert company.reason("mart.revenue") == (
        "It was last built while stg.orders failed checks.stg_orders_rowConditions. Build it again, from good inputs."
    )
    status = company.world.status()
    assert (status.ok, [(each.kind, each.subject, each.origin) for each in status.problems]) == (
        False,
        [("input", "mart.revenue", "stg.orders"), ("input", "mart.summary", "stg.orders")],
    )
    company.only(company.marts, "mart.summary")
    assert company.verdicts("mart.summary") == "bad_input"
    company.only(company.marts, "mart.revenue")
    assert company.verdicts("mart.revenue", "mart.summary") == "passing bad_input"
    company.only(company.marts, "mart.summary")
    assert company.world.status().ok


def test_a_view_is_as_good_as_its_inputs_are_now(company):
    company.run(company.staging, BAD_ORDERS)
    assert company.verdicts("mart.live") == "bad_input"
    company.only(company.staging, "stg.orders", "rowConditions")
    assert company.verdicts("mart.live") == "no_checks"
    company.only(company.staging, "stg.orders")
    assert company.verdicts("stg.orders", "mart.live") == "not_verified not_verified"


@pytest.mark.parametrize(("builds_first", "verdict"), [(True, "bad_input"), (False, "passing")])
def test_bad_data_counts_from_the_first_build_after_the_check_last_passed(company, builds_first, verdict):
    steps = [(company.staging, "stg.orders"), (company.marts, "mart.revenue")]
    for repository, step in steps if builds_first else steps[::-1]:
        company.only(repository, step)
    company.only(company.staging, rowConditions="FAILED")
    assert company.verdicts("mart.revenue") == verdict


def test_bad_data_in_a_source_counts_from_the_end_of_the_last_passing_run(company):
    company.only(company.staging, raw="FAILED")
    assert company.verdicts("raw.orders", "stg.orders") == "bad_data passing"
    company.run(company.staging)
    company.only(company.staging, "stg.orders", "rowConditions")
    company.only(company.staging, raw="FAILED")
    assert company.verdicts("stg.orders") == "bad_input"


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 2, 3, 0), (0, 3, 1, 2)])
@pytest.mark.parametrize(("marts_at", "verdict"), [(1, "bad_input"), (2, "passing")])
def test_the_order_in_which_runs_arrive_changes_no_verdict(company, order, marts_at, verdict):
    plan = [(company.staging, BAD_ORDERS), (company.staging, {}), (company.staging, {})]
    plan.insert(marts_at, (company.marts, {}))
    runs = [(repository, company.run(repository, outcomes, is_lost=True)) for repository, outcomes in plan]
    for place in order:
        company.deliver(*runs[place])
    assert company.verdicts("mart.revenue") == verdict


def test_a_table_that_only_its_sql_names_is_an_input(world):
    company = Company(world, marts=[table("mart.revenue", sql=f"SELECT * FROM `{PROJECT}.stg.orders`")])
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts)
    assert company.verdicts("mart.revenue") == "bad_input"


def test_a_table_keeps_what_it_read_from_an_input_that_its_definition_has_dropped(company):
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts)
    company.marts.release([table("mart.revenue")])
    company.world.sync()
    assert company.verdicts("mart.revenue") == "bad_input"
    company.run(company.marts)
    assert company.verdicts("mart.revenue") == "no_checks"


def test_waiting_for_an_assertion_does_not_make_its_table_an_input(world):
    company = Company(world, [*STAGING, table("stg.other", on=["checks.raw"])])
    company.only(company.staging, raw="FAILED")
    company.only(company.staging, "stg.other")
    assert company.verdicts("stg.other", upstream=True) == "no_checks"


def test_no_table_inherits_from_itself_by_way_of_others(world):
    feedback = table("stg.orders", on=["raw.orders"], sql="SELECT * FROM raw.orders JOIN mart.summary USING (id)")
    company = Company(world, [STAGING[0], feedback, *STAGING[2:]])
    for outcomes in ({"raw": "FAILED"}, BAD_ORDERS, {}):
        company.run(company.staging, outcomes)
        company.run(company.marts)
        assert company.world.status("mart.summary").ok == (not outcomes)
    assert company.world.status().ok
    company.run(company.marts, {"revenue": "SUCCEEDED", "checks.revenue": "FAILED"})
    company.run(company.staging)
    assert company.verdicts("stg.orders") == "bad_input"


def test_a_readers_check_counts_for_the_table_and_passes_downstream_only_in_its_own_environment(world):
    staging = [*STAGING, table("stg.totals", on=["stg.orders"])]
    company = Company(world, staging, [*MARTS, assertion("checks.picky", on=["stg.orders"])])
    company.run(company.marts, {"picky": "FAILED"})
    company.run(company.staging)
    assert company.verdicts("stg.orders", "stg.totals", "mart.revenue") == "bad_data no_checks bad_input"
    assert company.verdicts("stg.orders", environments=["acme-analytics/ecommerce-demo (production)"]) == "passing"
    assert company.verdicts("stg.totals", upstream=True) == "no_checks"


def test_upstream_gates_on_a_problem_that_the_table_has_not_inherited(company):
    company.run(company.staging, BAD_ORDERS)
    assert [company.world.status("mart.summary", upstream=each).ok for each in (False, True)] == [True, False]


def test_origin_feeds_and_what_changed_cross_repositories(company):
    company.staging.release([STAGING[0], table("stg.orders", on=["raw.orders"], sql="SELECT 2"), *STAGING[2:]])
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts, {"checks.revenue": "FAILED"})
    problems = company.world.status("mart.revenue").problems
    assert [(each.origin, each.change) for each in problems] == [
        ("stg.orders", "Changed since it last passed: the SQL of stg.orders")
    ] * 2
    [problem] = company.world.status("stg.orders").problems
    assert (problem.feeds, problem.feeds_count) == (("mart.live", "mart.revenue", "mart.summary"), 3)


@pytest.mark.parametrize(
    "edit",
    [
        {"partitionExpression": "DATE(at)"},
        {"incrementalTableConfig": {"uniqueKeyParts": ["id"]}},
        {"incrementalTableConfig": {"incrementalPreOperations": ["DELETE FROM t WHERE true"]}},
        {"relationType": "INCREMENTAL_TABLE"},
        {"tags": ["hourly"]},
    ],
)
def test_all_that_defines_a_table_counts_as_its_sql(company, edit):
    company.staging.release([STAGING[0], table("stg.orders", on=["raw.orders"], **edit), *STAGING[2:]])
    company.run(company.staging, BAD_ORDERS)
    assert company.world.health().problems[0].change.startswith("No SQL" if "tags" in edit else "Changed")


def test_a_table_is_not_verified_until_it_has_been_built_and_its_generated_assertions_have_run(company):
    company.only(company.staging, "stg.orders")
    company.only(company.marts, "mart.revenue")  # whose assertion is a manual one
    assert company.verdicts("stg.orders", "mart.revenue") == "not_verified passing"
    assert company.reason("stg.orders") == "checks.stg_orders_rowConditions has not run since the last build."
    company.marts.release([*MARTS, table("mart.renamed"), assertion("checks.new", on=["mart.summary"])])
    company.world.sync()
    assert company.verdicts("mart.renamed", "mart.summary") == "not_verified not_verified"
    assert "replay --since 90d" in company.reason("mart.renamed")
    assert company.world.status().ok


def test_a_skipped_build_leaves_the_table_and_what_is_built_from_it_not_verified(world):
    company = Company(world, [table("stg.first"), table("stg.orders", on=["stg.first"])])
    company.run(company.staging, {"stg.first": "Division by zero", "stg.orders": "SKIPPED"})
    company.run(company.marts)
    assert company.verdicts("stg.orders", "mart.revenue") == "not_verified not_verified"
    company.run(company.staging)
    assert company.verdicts("stg.orders", "mart.revenue") == "no_checks not_verified"
    company.run(company.marts)
    assert company.verdicts("mart.revenue") == "passing"


def test_what_is_built_from_a_table_whose_schedule_was_overdue_is_not_verified_until_it_is_built_again(company):
    company.staging.workflow("nightly", "0 3 * * *")
    company.run(company.staging, scheduled="nightly")
    company.world.wait(days=3)
    company.world.sync()
    assert company.verdicts("stg.orders", "mart.revenue") == "not_verified passing"
    company.run(company.marts)
    company.run(company.staging, scheduled="nightly")
    company.world.sync()
    assert company.verdicts("stg.orders", "mart.revenue") == "passing not_verified"
    company.run(company.marts)
    assert company.verdicts("mart.revenue") == "passing"


def test_max_age_gates_on_the_build_however_fresh_the_checks_are(company):
    company.world.wait(days=3)
    company.world.sync()
    company.only(company.staging, "rowConditions")
    company.only(company.marts, "mart.live")
    answers = [company.world.status(name, max_age=timedelta(hours=2)) for name in ("stg.orders", "mart.live")]
    assert [(each.ok, each.exit_reasons[0].kind) for each in answers] == [(False, "stale")] * 2
    company.run(company.staging)
    assert company.world.status("stg.orders", "mart.live", max_age=timedelta(hours=2)).ok


def test_a_mute_opens_no_gate_and_accepting_makes_a_warning(company):
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts)
    company.mute("*rowConditions", accept=False)
    assert (company.verdicts("stg.orders", "mart.revenue"), company.world.status().ok) == ("bad_data bad_input", False)
    company.mute("*rowConditions", accept=True)
    assert (company.verdicts("stg.orders", "mart.revenue"), company.world.status().ok) == ("warning warning", True)


def test_accepting_a_table_accepts_the_bad_input_that_it_still_holds(company):
    company.run(company.staging, BAD_ORDERS)
    company.run(company.marts)
    company.mute("mart.revenue", accept=True)
    assert company.verdicts("mart.revenue") == "bad_input"
    company.run(company.staging)
    assert (company.verdicts("mart.revenue", "mart.summary"), company.world.status().ok) == ("warning warning", True)


def test_an_accepted_failure_does_not_excuse_a_skip_that_it_did_not_cause(company):
    company.mute("checks.raw", accept=True)
    company.run(company.staging, {"raw": "FAILED", "rowConditions": "SKIPPED"})
    assert (company.verdicts("stg.orders"), company.world.status().ok) == ("not_verified", False)


def test_nothing_mutes_a_record_that_is_out_of_date(company):
    company.marts.releases.clear()
    company.world.sync()
    company.mute("*orders*", accept=True)
    company.world.wait(hours=3)
    assert company.verdicts("stg.orders") == "not_verified"


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_builds_the_one_that_ended_last_stands(company, order):
    long = company.run(company.marts, {"mart.summary": "Resources exceeded"}, is_lost=True)
    short = company.run(company.marts, is_lost=True)
    company.world.wait(minutes=30)
    failed = next(each for each in company.marts.actions[long] if each.get("state") == "FAILED")
    for timed in (failed, company.marts.invocations[long]):
        timed["invocationTiming"] = timed["invocationTiming"] | {"endTime": rfc3339(company.world.now())}
    for run in [long, short][::order]:
        company.deliver(company.marts, run)
    assert company.verdicts("mart.summary") == "build_failed"


def test_two_environments_that_build_one_table_give_it_one_verdict(company):
    environments = [{"name": "production", "releaseConfig": "production"}, {"name": "airflow", "gitCommitish": "main"}]
    repositories = [{"name": company.staging.name, "environments": environments}, company.marts.name]
    company.world.configure(dataform={"repositories": repositories})
    company.run(company.staging, BAD_ORDERS, compilation=company.staging.compile(STAGING, gitCommitish="main"))
    company.run(company.staging, BAD_ORDERS)
    assert [each.subject for each in company.world.status().problems] == ["checks.stg_orders_rowConditions"]
    company.run(company.staging)
    assert (company.verdicts("stg.orders"), company.world.status(environments=["airflow"]).ok) == ("passing", True)


def test_a_pass_of_a_check_with_the_same_name_on_other_tables_clears_nothing(world):
    company = Company(world, marts=[table("mart.other"), assertion("checks.raw", on=["mart.other"])])
    company.run(company.staging, {"raw": "FAILED"})
    company.run(company.marts)
    assert company.verdicts("raw.orders", "mart.other") == "bad_data passing"


@pytest.mark.parametrize("how", ["event", "sync", "replay"])
@pytest.mark.parametrize(
    ("source", "actions", "select", "verdict"),
    [
        ({"gitCommitish": "main"}, [*STAGING, table("stg.new")], None, "bad_data"),
        ({"gitCommitish": "main"}, elsewhere(STAGING, "dev"), None, "passing"),
        ({"workspace": "projects/p/workspaces/w"}, STAGING, None, "passing"),
        ({}, STAGING, {"executionMode": "UNIT_TESTS_ONLY"}, "passing"),
    ],
)
def test_only_the_watched_steps_of_a_run_from_a_branch_count(company, how, source, actions, select, verdict):
    compilation = company.staging.compile(actions, **source) if source else None
    company.run(company.staging, BAD_ORDERS, compilation=compilation, select=select, is_lost=how != "event")
    company.world.wait(minutes=1)
    assert {"event": company.world.sync, "sync": company.world.sync, "replay": company.world.replay}[how]()["finished"]
    assert (company.verdicts("stg.orders"), "stg.new" in company.world.verdicts()) == (verdict, False)
    assert company.world.status().ok == (verdict == "passing")


def test_a_run_from_a_branch_counts_in_whichever_repository_its_tables_are_watched(company):
    compilation = company.staging.compile([*STAGING, *MARTS[1:]], gitCommitish="everything")
    company.run(company.staging, {"checks.revenue": "FAILED", "raw": "FAILED"}, compilation=compilation)
    assert company.verdicts("raw.orders", "mart.revenue") == "bad_data bad_data"


def test_a_run_from_a_branch_that_cannot_be_read_holds_the_gate(company):
    run = company.run(company.staging, compilation=company.staging.compile(STAGING, gitCommitish="main"), is_lost=True)
    company.world.dataform.fail(":query", *[Reply(503)] * 99)
    assert (company.deliver(company.staging, run)["finished"], company.verdicts("stg.orders")) == (
        False,
        "not_verified",
    )
    company.world.dataform.fail("")
    company.deliver(company.staging, run)
    assert company.verdicts("stg.orders") == "passing"


def test_a_run_from_a_branch_reaches_blindata_only_once_an_environment_names_the_branch(world):
    world.repository.release(STAGING)
    world.run()
    world.run(BAD_ORDERS, compilation=world.repository.compile(STAGING, gitCommitish="main"))
    world.sync()
    assert (world.verdicts()["stg.orders"], world.blindata.scores("rowConditions")) == ("bad_data", [100])
    world.environments({"name": "production", "releaseConfig": "production"}, {"name": "main", "gitCommitish": "main"})
    world.sync()
    assert world.blindata.scores("/main/checks.stg_orders_rowConditions") == [0]


@pytest.mark.parametrize("by_event", [True, False])
def test_with_no_release_config_the_default_branch_is_an_environment_for_the_record_alone(world, by_event):
    world.repository.info["gitRemoteSettings"] = {"url": "https://example.com/shop.git", "defaultBranch": "trunk"}
    for branch, outcomes in (("trunk", {}), ("hotfix", BAD_ORDERS)):
        world.wait(minutes=1)
        run = world.repository.run(outcomes, compilation=world.repository.compile(STAGING, gitCommitish=branch))
        if by_event:
            world.ingest(run, None)
    assert world.sync()["finished"]
    status = world.status("stg.orders")
    assert (status.suites[0].environment, status.tables[0].verdict, world.blindata.suites) == ("trunk", "bad_data", {})

    world.repository.release(STAGING)
    world.run()
    world.sync()
    assert [each.environment for each in world.status().suites] == ["production"]


def test_a_workflow_config_for_unit_tests_is_never_overdue(company):
    company.staging.workflow("unit", "0 * * * *", select=selection() | {"executionMode": "UNIT_TESTS_ONLY"})
    company.world.wait(days=1)
    company.world.sync()
    assert company.world.status().problems == ()


def test_status_says_which_checks_it_could_not_link_to_a_table(world):
    company = Company(world, marts=[*MARTS, assertion("checks.loose", sql="SELECT 1")])
    note = "No table is known for 1 check: checks.loose. A check without a table affects no verdict."
    assert [company.world.status(name).notes for name in ("mart.revenue", "stg.orders")] == [(note,), ()]


def test_asking_about_a_table_reads_only_the_environments_that_it_needs(company):
    company.staging.release(elsewhere(STAGING, "dev"), "dev")
    company.world.sync()
    reads = []
    for tables in (["stg.orders"], ["mart.revenue"], []):
        company.world.forget_calls()
        company.world.status(*tables)
        reads.append(company.world.firestore.reads)
    assert reads[0] < reads[1] < reads[2]


def test_a_skipped_build_does_not_hide_the_failed_build_before_it_from_a_later_reader(company):
    company.only(company.staging, **{"stg.orders": BROKEN_QUERY})
    company.run(company.staging, {"stg.orders": "CANCELLED"}, only=True, state="CANCELLED")
    company.run(company.marts)
    company.run(company.staging)
    assert company.verdicts("stg.orders", "mart.revenue") == "passing bad_input"


def test_a_table_holds_what_another_environment_read_even_once_that_one_no_longer_builds_it(world):
    def steps(*reads):
        tables = [table("mart.revenue", on=[name]) for name in reads]
        return [table("stg.good"), table("stg.bad"), assertion("checks.bad", on=["stg.bad"]), *tables]

    def from_airflow(actions, outcomes):
        world.wait(minutes=1)
        compilation = world.repository.compile(actions, gitCommitish="main")
        world.ingest(world.repository.run(outcomes, compilation=compilation), None)

    world.environments(
        {"name": "production", "releaseConfig": "production"}, {"name": "airflow", "gitCommitish": "main"}
    )
    world.repository.release(steps("stg.good"), at=world.ago(days=1))
    world.run()
    from_airflow(steps("stg.bad"), {"checks.bad": "FAILED"})
    from_airflow(steps(), {})
    assert world.verdicts()["mart.revenue"] == "bad_input"
    world.run()
    assert world.verdicts()["mart.revenue"] == "no_checks"


@pytest.mark.parametrize("renamed", ["stg.orders", "stg.middle"])
def test_renaming_a_table_does_not_clean_what_was_built_from_it(world, renamed):
    def chain(orders="stg.orders", middle="stg.middle"):
        checked = assertion(f"checks.{orders.replace('.', '_')}_rowConditions", parent=orders)
        return [table(orders), checked, table(middle, on=[orders]), table("stg.last", on=[middle])]

    company = Company(world, chain(), [table("mart.other")])
    company.run(company.staging, BAD_ORDERS)
    company.staging.release(chain(**{renamed.removeprefix("stg."): f"{renamed}_v2"}))
    world.sync()
    assert company.verdicts("stg.last") == "bad_input"
    assert renamed not in world.verdicts()
    assert world.flow.report().page
    company.run(company.staging)
    assert (company.verdicts("stg.last"), world.status().ok) == ("no_checks", True)


@pytest.mark.parametrize(
    ("before", "on_the_branch", "verdict"), [("FAILED", "SUCCEEDED", "bad_data"), ("SUCCEEDED", "FAILED", "passing")]
)
def test_a_check_that_a_branch_points_at_other_tables_says_nothing_of_ours(company, before, on_the_branch, verdict):
    company.run(company.staging, {"raw": before})
    branch = company.staging.compile(
        [table("dev.orders"), assertion("checks.raw", on=["dev.orders"])], gitCommitish="mine"
    )
    company.run(company.staging, {"raw": on_the_branch}, compilation=branch)
    assert company.verdicts("raw.orders") == verdict


@pytest.mark.parametrize("wanted", [{"owners": "finance"}, {"tags": "owner:finance"}])
def test_a_teams_gate_closes_on_what_its_tables_have_inherited(world, wanted):
    company = Company(world, marts=[MARTS[0], table("mart.revenue", on=["stg.orders"], tags=["owner:finance"])])
    company.run(company.staging, BAD_ORDERS)
    assert world.flow.status(**wanted).ok
    company.run(company.marts)
    assert not world.flow.status(**wanted)


def test_upstream_gates_on_a_table_that_is_not_verified(company):
    company.only(company.staging, "stg.orders")
    company.run(company.marts)
    assert company.world.status("mart.revenue").ok
    (reason,) = company.world.status("mart.revenue", upstream=True).exit_reasons
    assert (reason.kind, reason.subjects) == ("verdict", ["stg.orders"])


def test_a_table_that_was_never_built_is_too_old_even_if_its_failure_is_only_a_warning(company):
    lenient = {"tags": ["severity:warn"]}
    new = [table("stg.new", **lenient), assertion("checks.stg_new_rowConditions", parent="stg.new", **lenient)]
    company.staging.release([*STAGING, *new])
    company.run(company.staging, {"stg.new": "Division by zero", "stg_new_rowConditions": "SKIPPED"})
    assert company.verdicts("stg.new") == "warning"
    assert not company.world.status("stg.new", max_age=timedelta(hours=2)).ok


@pytest.mark.parametrize(("outcome", "after"), [("FAILED", "bad_data bad_input"), ("SUCCEEDED", "passing passing")])
def test_renaming_a_failing_check_opens_no_gate_until_the_new_check_has_run(world, outcome, after):
    company = Company(world, [table("stg.orders"), assertion("checks.old", on=["stg.orders"])])
    company.run(company.staging, {"old": "FAILED"})
    company.run(company.marts)
    company.staging.release([table("stg.orders"), assertion("checks.new", on=["stg.orders"])])
    world.sync()
    assert (company.verdicts("stg.orders", "mart.revenue"), world.status().ok) == ("not_verified not_verified", False)
    company.only(company.staging, new=outcome)
    assert company.verdicts("stg.orders", "mart.revenue") == after


def test_a_broken_query_does_not_hide_the_bad_data_before_it_from_a_later_reader(company):
    company.run(company.staging, {"raw": "FAILED"})
    company.run(company.staging, {"raw": BROKEN_QUERY})
    assert company.verdicts("stg.orders") == "bad_input"
    company.only(company.staging, "raw")
    assert (company.verdicts("stg.orders"), company.world.status().ok) == ("bad_input", False)


@pytest.mark.parametrize(
    ("now", "verdicts"),
    [
        ([], "bad_input bad_input"),
        ([table("stg.clean", on=["stg.orders"], disabled=True)], "bad_input bad_input"),
        ([action("stg.clean", declaration={})], "no_checks no_checks"),
    ],
    ids=["deleted", "disabled", "declared by its builder"],
)
def test_a_table_that_is_no_longer_built_keeps_its_bad_input_for_other_repositories(world, now, verdicts):
    marts = [action("stg.clean", declaration={}), table("mart.revenue", on=["stg.clean"])]
    company = Company(world, [*STAGING, table("stg.clean", on=["stg.orders"])], marts)
    company.run(company.staging, BAD_ORDERS)
    company.staging.release([*STAGING, *now])
    company.run(company.staging)
    company.run(company.marts)
    assert company.verdicts("stg.clean", "mart.revenue") == verdicts


def test_a_deleted_view_that_another_repository_reads_is_still_as_good_as_its_inputs(world):
    marts = [action("stg.live", declaration={}), table("mart.revenue", on=["stg.live"])]
    company = Company(world, [*STAGING, table("stg.live", on=["stg.orders"], relationType="VIEW")], marts)
    company.staging.release(STAGING)
    company.run(company.staging, BAD_ORDERS)
    assert company.verdicts("stg.live") == "bad_input"
    company.run(company.staging)
    assert company.verdicts("stg.live") == "no_checks"


def test_deleting_a_view_does_not_clean_what_was_built_through_it(world):
    view = table("stg.live", on=["stg.orders"], relationType="VIEW")
    company = Company(world, [*STAGING, view, table("stg.last", on=["stg.live"])], [table("mart.other")])
    company.only(company.staging, "stg.orders", rowConditions="FAILED")
    company.only(company.staging, "stg.last")
    company.staging.release([*STAGING, table("stg.last")])
    world.sync()
    assert company.verdicts("stg.last") == "bad_input"


def with_bad_revenue(world, outcomes=BAD_ORDERS, **steps):
    company = Company(world, **steps)
    company.run(company.staging, outcomes)
    company.run(company.marts)
    return company


def release(company, repository, actions):
    company.world.wait(minutes=1)
    repository.release(actions)
    company.world.sync()


def test_a_disabled_table_still_passes_on_what_its_checks_find(world):
    check, failing = assertion("checks.orders", on=["stg.orders"]), {"checks.orders": "FAILED"}
    company = with_bad_revenue(world, failing, staging=[table("stg.orders"), check])
    release(company, company.staging, [table("stg.orders", disabled=True), check])
    company.run(company.staging, failing)
    company.run(company.marts)
    assert company.verdicts("stg.orders", "mart.revenue", "mart.live") == "bad_data bad_input bad_input"


@pytest.mark.parametrize(
    "outcomes", [BAD_ORDERS, {"stg.orders": BROKEN_QUERY, "rowConditions": "SKIPPED"}, {"raw": "FAILED"}]
)
def test_deleting_a_bad_table_clears_no_reader_in_another_repository_and_declaring_it_does(world, outcomes):
    company, rest = with_bad_revenue(world, outcomes), [STAGING[0], STAGING[3]]
    release(company, company.staging, rest)
    company.run(company.staging)
    company.run(company.marts)
    assert company.verdicts("mart.revenue", "mart.live") == "bad_input bad_input"
    assert not world.status("stg.orders").ok
    assert company.reason("stg.orders").endswith(
        "If another tool loads it, declare it as a source in acme-analytics/ecommerce-demo (production)."
    )
    release(company, company.staging, [*rest, MARTS[0]])
    assert company.verdicts("stg.orders", "mart.revenue") == "no_checks passing"


def test_deleting_a_good_table_closes_no_gate(company):
    release(company, company.staging, [STAGING[0], STAGING[3]])
    company.run(company.marts)
    assert company.verdicts("stg.orders", "mart.revenue") == "no_checks passing"


def test_a_table_that_is_redefined_as_a_view_stays_a_table_until_it_is_built(world):
    company = with_bad_revenue(world)
    company.run(company.staging)
    release(company, company.marts, [MARTS[0], table("mart.revenue", on=["stg.orders"], relationType="VIEW")])
    assert company.verdicts("mart.revenue") == "bad_input"
    company.run(company.marts)
    assert company.verdicts("mart.revenue") == "no_checks"


def test_a_view_that_is_redefined_as_a_table_stays_a_view_until_it_is_built(company):
    company.run(company.staging, BAD_ORDERS)
    release(company, company.marts, [MARTS[0], table("mart.live", on=["stg.orders"])])
    assert company.verdicts("mart.live") == "bad_input"


def test_moving_a_table_to_another_repository_does_not_clear_it(world):
    company = with_bad_revenue(world, {"raw": "FAILED"})
    release(company, company.staging, [STAGING[0], STAGING[3]])
    release(company, company.marts, [*STAGING[:2], *MARTS[1:]])
    assert company.verdicts("stg.orders", "mart.revenue") == "bad_input bad_input"


def test_a_mute_tells_two_projects_tables_apart_by_their_full_names(world):
    company, own = Company(world, [table("stg.orders"), table("other.stg.orders")]), f"{PROJECT}.stg.orders"
    company.run(company.staging, {"other.stg.orders": BROKEN_QUERY, own: BROKEN_QUERY})
    company.mute("other.stg.orders", accept=True)
    assert (world.status("other.stg.orders").ok, world.status(own).ok) == (True, False)
