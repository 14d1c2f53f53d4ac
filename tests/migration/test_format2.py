"""Firestore documents, folders and an export that release 0.2.0 wrote."""

import stat
import zlib
from datetime import datetime, timedelta

import pytest

from assertflow.api.mutes import Mutes
from assertflow.jobs.repair import find_damaged, repair
from assertflow.jobs.sync import sync
from assertflow.migration.migrator import Migrator
from assertflow.stores.port import Write
from assertflow.stores.sqlite import SqliteStore
from assertflow.support.errors import AssertflowError, UsageError
from assertflow.wiring import Services
from tests.migration.restoring import (
    FORMAT2,
    files,
    journal,
    kill_at_each_commit,
    outcomes,
    reader,
    restore_format2,
    stored,
    uploaded,
)
from tests.standins.dataform import table
from tests.world import SUITE, HurriedClock, codes

MARTS = SUITE.replace("ecommerce-demo", "marts")
VERDICTS = {
    "stg.orders": "bad_data",
    "stg.payments": "passing",
    "stg.events": "build_failed",
    "stg.sessions": "not_verified",
    "stg.legacy": "warning",  # it was muted
    "stg.legacy_daily": "warning",  # which only stg.legacy kept from being built
    "stg.slow": "build_failed",  # its long build failed after a shorter, later build had passed
    "stg.hourly": "not_verified",
    "stg.customers": "not_verified",
    "stg.refunds": "not_verified",
    "dev.orders": "not_verified",
    "mart.revenue": "bad_input",
    "mart.cash": "bad_input",  # its input has been fixed since, so only the journal knows
    "mart.people": "bad_data",
    "mart.undeclared": "passing",
    "carts": "passing",
}


def restore(world, name):
    if name.startswith("folder"):
        world.configure(blindata=None)
    return restore_format2(world, name)


@pytest.fixture(params=["deployment", "folder"])
def saved(world, request):
    return restore(world, request.param)


def command(world, **options):
    return Services(world.services.settings).job(HurriedClock(world), **options)


def test_each_table_has_its_verdict_before_and_after_the_first_write(world, saved):
    assert world.verdicts() == VERDICTS
    world.job().record.index()
    assert world.verdicts() == VERDICTS


def test_a_table_alone_has_the_same_verdict_and_no_gate_opens(world, saved):
    for name, exit_code in saved["exitCodes"].items():
        status = world.status(name)
        assert status.tables[0].verdict == VERDICTS[name]
        assert not (status.ok and exit_code), name


def test_problems_and_checks_are_as_the_old_release_showed_them(world, saved):
    def masked(reason):
        return reason.replace("customer kim@a.example at UDF$1(STRING)", "")

    status, old = world.status(), saved["status"]
    problems = {(each.kind, each.subject): each for each in status.problems}
    for before in old["problems"]:
        after = problems.pop((before["kind"], before["subject"]))
        assert after.reason.startswith(masked(before["reason"]))
        assert (after.since, after.gates) == (datetime.fromisoformat(before["since"]), before["gates"])
        assert (after.suite, after.run_url, list(after.blocks)) == (before["suite"], before["runUrl"], before["blocks"])
    assert len(old["problems"]) == 9
    assert sorted(problems) == [("input", "mart.cash"), ("table", "stg.slow")]
    shown = {check.name: (check.outcome, check.gates) for check in status.checks}
    assert shown == {check["name"]: (check["outcome"], check["gates"]) for check in old["checks"]}


def test_a_mute_becomes_an_accepted_one(world, saved):
    (mute,) = Mutes(world.services.settings, reader(world)).in_force()
    assert (mute.pattern, mute.accepted, mute.reason) == ("stg.legacy", True, "It is being replaced.")


def test_a_sync_reads_the_compilation_again_and_claims_no_change_of_sql(world, saved):
    def inputs():
        return world.health().lineage.tables["acme-analytics.mart.undeclared"].inputs

    assert inputs() == ()
    sync(world.job())
    assert inputs() == ("acme-analytics.stg.slow",)
    world.run({"payments_ok": "FAILED"})
    assert [each.change for each in world.status().problems if each.change and "Changed" in each.change] == []


def test_one_clean_run_of_everything_makes_each_table_trusted(world, saved):
    for workflow in ("weekly", "hourly", "nightly"):
        world.run(scheduled=workflow)
    world.run(compilation=world.repository.live("dev"))
    world.wait(minutes=1)
    world.dataform.repository(world.repository.name.replace("ecommerce-demo", "marts")).run()
    world.wait(minutes=1)
    world.sync()
    assert set(world.verdicts().values()) == {"passing", "no_checks"}


def test_a_table_keeps_an_input_that_its_definition_drops(world, saved):
    marts = world.dataform.repository(world.repository.name.replace("ecommerce-demo", "marts"))
    marts.release([*(each for each in marts.compiled[marts.live()] if "cash" not in str(each)), table("mart.cash")])
    world.sync()
    assert world.verdicts()["mart.cash"] == "bad_input"


def test_status_finds_a_run_of_an_environment_that_is_not_migrated(world, saved):
    status = world.status("stg.payments", run=max(world.repository.invocations), timeout=timedelta(0))
    assert status.ok


def test_status_for_a_run_answers_from_what_is_recorded_while_it_waits(world, monkeypatch):
    restore(world, "deployment")
    run = world.repository.run({"payments_ok": "FAILED"})
    events, pause = [run], HurriedClock.pause
    monkeypatch.setattr(HurriedClock, "pause", lambda *wait: world.ingest(events.pop()) if events else pause(*wait))
    assert world.status("stg.payments", run=run).tables[0].verdict == "bad_data"


def test_reading_and_a_dry_run_write_nothing(world):
    restore(world, "deployment")
    world.cli_json("status", exit_code=1)
    assert world.cli_json("report", "--output", "report.html")["runs"] == len(
        [run for code in reader(world).index() for run in journal(world, code)]
    )
    sync(command(world, dry_run=True))
    assert world.blindata.writes == []
    assert "holds 4 environments" in world.cli("doctor").stdout
    assert world.firestore.writes == 0


def test_a_sync_delivers_what_waited_and_goes_on_with_the_remote_replay(world):
    restore(world, "deployment")
    oldest = min(world.repository.invocations)
    assert set(codes(world.sync())) == {"TARGET_NOT_CATALOGUED"}
    assert world.blindata.scores("checks.mart_people") == [100, 100, 0]
    assert journal(world)[-1].id.endswith(oldest)
    # The replayed run is older than each watermark, which goes up again after it.
    assert uploaded(world).count("events_ok") == 2
    assert {"mart_revenue", "has_id", "orders_ok"}.isdisjoint(uploaded(world))
    assert [call.method for call in world.blindata.writes if "upload" not in call.path] == []


def test_no_cell_value_is_carried_over(world):
    restore(world, "deployment")
    world.job().record.index()
    new = b"".join(zlib.decompress(value[2:]) for value in stored(world).values() if value[0] == 3)
    for text in (str(new), str(world.status()), str(journal(world))):
        assert ("unknown" in text, "kim@a.example" in text) == (True, False)


def test_pages_stay_as_they_were_written_and_the_old_release_refuses_the_rest(world):
    restore(world, "deployment")
    before = stored(world)
    world.job().record.index()
    after = stored(world)
    kept = [key for key in before if key.startswith(("record/page/", "record/day/", "record/definitions/"))]
    assert [after[key] for key in kept] == [before[key] for key in kept] != []
    # Release 0.2.0 refuses a later format, and reads the index with every environment.
    assert {value[0] for key, value in after.items() if key.startswith(("record/index", "record/environment/"))} == {3}


def test_a_newer_format_is_refused(world):
    restore(world, "deployment")
    store = world.services.store
    index = store.read(["record/index"])["record/index"]
    store.commit(Write("record/index", b"\x04" + index.value[1:]), index.version)
    with pytest.raises(AssertflowError, match="has format 4, and this release reads format 3"):
        world.status()


def test_no_migration_code_runs_afterwards(world, saved, monkeypatch):
    world.sync()
    monkeypatch.setattr(Migrator, "migrate", lambda *arguments: pytest.fail("It ran again."))
    world.configure()
    world.run()
    world.sync()
    world.status("mart.cash")


def test_only_an_old_record_loads_the_migration(world, saved):
    def loads_migration():
        return "assertflow.migration.migrator" in world.cli("status", PYTHONPROFILEIMPORTTIME="1").stderr

    assert loads_migration()
    world.sync()
    assert not loads_migration()


def test_a_warm_event_takes_the_round_trips_of_a_record_that_was_never_migrated(world):
    def round_trips():
        world.sync()
        for _ in range(3):
            world.forget_calls()
            world.run()
        return world.firestore.rpcs

    restore(world, "deployment")
    migrated = round_trips()
    world.firestore.documents.clear()
    world.configure()
    assert migrated == round_trips()


def test_a_migration_that_is_killed_at_any_commit_goes_on(world, monkeypatch):
    kills = 0
    for _ in kill_at_each_commit(world, monkeypatch, lambda: restore(world, "folder")):
        assert world.status("mart.cash").tables[0].verdict == "bad_input"
        world.job().record.index()
        assert world.verdicts() == VERDICTS
        kills += 1
    assert kills > 12


def test_the_state_is_enough_where_the_journal_has_been_dropped(world):
    restore(world, "folder")
    store = world.services.store
    record = reader(world)
    days = [f"record/day/{code}/{day}" for code in record.index() for day in record.look(code).environment.days]
    store.commit(Write("other", b""), None, [Write(key, None) for key in days])
    verdicts = world.verdicts()
    unknown = {"stg.slow", "mart.cash", "stg.legacy_daily"}  # only the journal had the long build, and the rest
    assert {name for name in VERDICTS if verdicts[name] != VERDICTS[name]} == unknown


def test_a_command_line_reads_a_deployments_record_and_does_not_write_it(world):
    restore(world, "deployment")
    (world.folder / "orders.csv").write_text("id\n1\n")
    (world.folder / "checks.yml").write_text("file: orders.csv\nchecks: [not_null: id]\n")
    for arguments in (
        ["sync"],
        ["replay", "--since", "1d"],
        ["mute", "stg.events", "--until", "1d", "--reason", "Known."],
        ["test", "checks.yml", "--publish"],
    ):
        done = world.cli(*arguments)
        assert (done.returncode > 0, "Apply this release's Terraform module" in done.stdout + done.stderr) == (
            True,
            True,
        )
    assert (world.firestore.writes, world.blindata.writes) == (0, [])


@pytest.mark.parametrize("first", [lambda world: world.run(), lambda world: sync(command(world, take_over=True))])
def test_a_command_line_writes_once_the_module_is_applied_or_it_takes_over(world, first):
    restore(world, "deployment")
    with pytest.raises(UsageError, match="--take-over"):
        sync(command(world))
    first(world)
    sync(job := command(world))
    assert job.report.finished


def test_a_folder_is_backed_up_once_and_the_backup_is_the_old_record(world):
    restore(world, "folder")
    folder = world.folder / ".assertflow"
    before = files(folder)
    world.status()
    sync(command(world, dry_run=True))
    assert files(folder) == before
    sync(command(world))
    world.run()
    backup = folder / "record.sqlite.format2"
    assert (sorted(files(folder)), stat.S_IMODE(backup.stat().st_mode)) == (["record.sqlite", backup.name], 0o600)
    keys = ["record/index", f"record/environment/{SUITE}", f"record/environment/{MARTS}"]
    assert SqliteStore(backup).read(keys) == SqliteStore(FORMAT2 / "folder/record.sqlite").read(keys)
    backup.replace(folder / "record.sqlite")
    assert world.verdicts() == VERDICTS


def test_an_environment_that_has_left_the_configuration_migrates_when_it_comes_back(world):
    restore(world, "deployment")
    both = world.config["dataform"]["repositories"]
    world.configure(dataform={"repositories": both[:1]})
    world.job().record.index()
    assert stored(world)[f"record/environment/{MARTS}"][0] == 2
    world.configure(dataform={"repositories": both})
    assert world.status("mart.cash").tables[0].verdict == "bad_input"


def test_a_damaged_environment_holds_up_no_other_and_is_never_green(world):
    restore(world, "deployment")
    key, store = f"record/environment/{MARTS}", world.services.store
    document = store.read([key])[key]
    store.commit(Write(key, document.value[:-20]), document.version)
    world.repository.run({"payments_ok": "FAILED"})
    world.wait(minutes=1)
    world.sync()
    assert world.job().record.look(SUITE).environment.state.of_check("acme-analytics.checks.payments_ok").failing
    with pytest.raises(AssertflowError, match="cannot be read"):
        world.status("stg.payments")


@pytest.mark.parametrize("kind", ["page", "day", "environment"])
def test_a_record_that_was_damaged_before_the_upgrade_can_be_repaired(world, kind):
    restore(world, "deployment")
    store = world.services.store
    for key in (key for key in stored(world) if key.startswith(f"record/{kind}/{SUITE}")):
        document = store.read([key])[key]
        store.commit(Write(key, document.value[:-20]), document.version)
    world.sync()
    repair(job := world.job(), find_damaged(job))
    world.sync()
    if kind == "environment":  # it had the mute, and the skipped builds, which an old journal lacks
        lost = {"stg.legacy": "build_failed", "stg.legacy_daily": "no_checks"}
    else:  # the journal told that the accepted failure had caused the skip
        lost = {"stg.legacy_daily": "not_verified"}
    assert world.verdicts() == VERDICTS | lost


def test_an_export_replays_whole(world):
    restore(world, "folder")
    recorded = [(run.id, run.results, run.builds) for code in (SUITE, MARTS) for run in journal(world, code)]
    recorded.remove(max(recorded))  # the export ends before the last run
    world.configure(state="new")
    assert world.cli_json("replay", "--from", FORMAT2 / "export")["diagnostics"] == []
    replayed = [(run.id, run.results, run.builds) for code in (SUITE, MARTS) for run in journal(world, code)]
    assert replayed == recorded


def test_a_folder_that_began_in_format_1_takes_nothing_from_it_again(world):
    saved = restore(world, "folder-after-format1")
    shown = {check.name: check.outcome for check in world.status().checks}
    assert shown == {check["name"]: check["outcome"] for check in saved["status"]["checks"]}
    assert (len(journal(world)), world.sync()["qualityResults"]["imported"]) == (5, 0)


def test_what_a_function_of_format_1_wrote_after_the_last_job_of_format_2_counts(world):
    restore(world, "deployment-after-format1")
    later = {"uniqueKey_0": "pass", "rowConditions": "fail", "cast": "error", "added": "fail"}
    assert outcomes(world) == dict.fromkeys(["skipped", "refused", "steady"], "pass") | later
