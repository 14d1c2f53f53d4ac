"""With one rule of the verdicts broken, a seed complains of a table that is trusted wrongly, or distrusted wrongly."""

from msgspec.structs import replace

from assertflow.dataform import mapping, releases, schedules
from assertflow.dataform.api import InvocationConfig
from assertflow.jobs.imports import branches
from assertflow.jobs.imports.repository import RepositoryImport
from assertflow.model import doubts, evidence, flaws, inheritance, latest, lineage
from assertflow.model.checks import Check, Definitions
from assertflow.model.detectors import records, runs
from assertflow.model.directory import Links
from assertflow.model.flaws import Flaws
from assertflow.model.labels import Labels
from assertflow.model.lineage import Lineage
from assertflow.model.timeline import NOW, PASSED
from assertflow.record.shapes import Queue
from tests.simulation.plan import BLINDATA
from tests.simulation.sabotage import around, caught

# With no destination and one route, a seed is quick.
CALM = {"story": "one at a time", "routes": (), "has_marts": True, "ends_well": False, "has_nightly": False}
CALM |= {"bad_rate": 0.12, "error_rate": 0.01, "runs": 9, "mutes": 0, "has_replay": False}
BUSY = CALM | {"story": "storm", "destinations": (), "has_marts": False, "bursts": 1, "releases": 0}

# 1. A table is its full name, whichever repository builds it.


@caught(r"mart\.\w+ is trusted", CALM)
def test_taking_a_declared_table_for_a_source_of_its_own(patch):
    def sources(definitions):
        return frozenset(key for key, action in definitions.actions.items() if action.kind == "source")

    patch(Definitions, "local_keys", property(sources))


@caught("status --table mart", CALM)
def test_reading_only_the_environment_that_builds_a_table(patch):
    patch(Links, "upstream", lambda links, codes: set(codes))


# 2. Its inputs are the tables that it depends on or names in its SQL.


@caught("core.calendar is proven good", CALM)
def test_taking_the_tables_of_an_awaited_assertion_for_inputs(patch):
    inputs = Definitions.inputs.func

    def with_awaited(definitions):
        def awaited(key):
            return tuple(t for name in definitions.actions[key].depends_on for t in definitions.tested.get(name, ()))

        return {key: (*own, *awaited(key)) for key, own in inputs(definitions).items()}

    patch(Definitions, "inputs", property(with_awaited))


@caught("mart.revenue is trusted", CALM)
def test_ignoring_a_table_that_only_the_sql_names(patch):
    def dependencies(definitions):
        actions = definitions.actions
        return {key: tuple(name for name in action.depends_on if name in actions) for key, action in actions.items()}

    patch(Definitions, "inputs", property(dependencies))


# 3. The newest evidence stands.


@caught(r"(\S+) is trusted, and holds bad data from \[\1: error", BUSY | {"error_rate": 0.25, "runs": 12})
def test_taking_the_build_that_started_last(patch):
    for module in (evidence, lineage):
        patch(module, "BUILD_TIME", latest.CHECK_TIME)


@caught("status shows", BUSY)
def test_letting_the_last_run_read_win(patch):
    around(patch, evidence, "with_result")(lambda add, old, result, time_of: add(latest.NO_EVIDENCE, result, time_of))


@caught("status shows", BUSY | {"environments": ("production", "airflow")})
def test_keeping_the_results_of_two_environments_apart(patch):
    patch(lineage, "combined", lambda one, other, time_of: one)


@caught("is proven good.*has not run since", CALM | {"bad_rate": 0.01, "has_marts": False})
def test_ordering_the_steps_of_a_run_by_the_clock(patch):
    patch(doubts, "_ran_before", lambda check, build: check.latest.result.started_at < build.finished_at)


# 4. Every check of a table counts, but a reader's check passes downstream only in the reader's environment.


@caught(r"customer_orders is trusted.*checks\.reader", CALM)
def test_leaving_out_the_checks_of_a_reader(patch):
    @around(patch, Lineage, "_link")
    def link_own_checks(link, self):
        for check in self.checks.values():
            built = (self.tables[name] for name in check.tables)
            check.tables = tuple(table.id for table in built if not table.homes or set(table.homes) & set(check.homes))
        link(self)


@caught(r"recent is proven good.*checks\.reader", CALM)
def test_passing_the_check_of_a_reader_to_every_table(patch):
    patch(flaws, "reaches", lambda *_: True)


# 5. A run from a branch counts for the steps that are watched. Unit tests do not count.


@caught("nothing stands for|never read", CALM)
def test_ignoring_runs_from_a_branch(patch):
    around(patch, branches, "_cut")(lambda cut, run, keys: cut(run, ()))


@caught("results doubled or made up", BUSY | {"destinations": BLINDATA})
def test_sending_a_run_from_a_branch_to_blindata(patch):
    patch(Queue, "takes_every_run", True)


@caught("has runs that do not count", CALM)
def test_counting_runs_of_unit_tests(patch):
    patch(InvocationConfig, "is_for_unit_tests", False)


# 6. A table inherits the problems that its inputs had when it was last built.


@caught("is trusted, and holds bad data", CALM)
def test_inheriting_only_what_is_wrong_now(patch):
    around(patch, Flaws, "at")(lambda at, self, table, moment, reader: at(self, table, NOW, reader))


@caught("is trusted, and holds bad data", CALM | {"environments": ("production", "airflow"), "has_marts": False})
def test_counting_bad_data_only_from_when_it_was_found(patch):
    patch(Flaws, "_was_found_bad_later", lambda *_: False)


@caught("is proven good.*last built while", CALM)
def test_keeping_bad_input_through_a_build_from_good_inputs(patch):
    @around(patch, inheritance._Builds, "read_at")
    def every_build(read_at, self, moment):
        earlier = [] if self.table.is_view else self._at(self._lineage.track(self.table).runs(PASSED))
        return [*read_at(self, moment), *earlier]


@caught(r"(recent|summary) is trusted", CALM)
def test_judging_a_view_as_of_its_build(patch):
    patch(Definitions, "views", frozenset())


@caught("is trusted, and holds bad data", BUSY)
def test_taking_runs_that_overlap_to_come_in_turn(patch):
    for module in (flaws, inheritance):
        patch(module, "came_before", lambda result, moment: result.started_at <= moment.ended_at)


# Mutes, skips and stoppages


@caught("is trusted, and holds bad data", CALM | {"mutes": 4})
def test_letting_a_plain_mute_open_the_gate(patch):
    around(patch, Labels, "_mute")(lambda find, *given: (mute := find(*given)) and replace(mute, accepts=True))


@caught("not trusted after a clean run", CALM | {"ends_well": True, "error_rate": 0.1})
def test_waiting_for_ever_for_a_skipped_build(patch):
    @around(patch, evidence, "with_result")
    def keeping_skips(add, old, result, time_of):
        return replace(add(old, result, time_of), skips=old.skips if "calendar" in result.key else ())


@caught("status shows", BUSY)
def test_ignoring_blocked_checks(patch):
    patch(mapping, "with_blame", lambda run, held: run)


@caught("status shows", BUSY)
def test_blocking_what_a_run_did_not_select(patch):
    patch(mapping, "_held_steps", lambda invocation, run, states, lists_actions: states)


@caught("watches", BUSY | {"releases": 2})
def test_following_a_unique_key_by_its_place(patch):
    patch(Check, "key", property(lambda check: check.full_name))


@caught("was stopped", CALM)
def test_ignoring_cancelled_runs(patch):
    patch(runs, "find", lambda *_: ())


@caught("an older pass may open the gate", BUSY | {"cap": 1})
def test_forgetting_unread_runs(patch):
    patch(RepositoryImport, "unread", lambda *_: {})


@caught(r"not \{\('schedule', 'nightly'\)\}", CALM | {"has_nightly": True, "runs": 0})
def test_never_finding_a_schedule_overdue(patch):
    patch(schedules, "next_time", lambda schedule, after: None)


@caught(r"not \{\('release', 'production'\)\}", CALM | {"releases": 4, "runs": 0})
def test_ignoring_failed_releases(patch):
    patch(releases, "release_error", lambda *_: None)


@caught("is out of date", CALM)
def test_trusting_a_stopped_timer(patch):
    patch(records, "MAX_MISSED_SYNCS", 10**6)
