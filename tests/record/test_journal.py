import stat
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from assertflow.record import pages
from tests.model.test_state import histories
from tests.standins.dataform import assertion
from tests.standins.http_server import Reply
from tests.world import EXAMPLE, ROWS, SUITE, manual


def history(world):
    record = world.job().record
    return [run.summary.id.rpartition("/")[2] for run in record.history(record.look(SUITE))]


def kinds(world):
    keys = (each.fields["key"].string_value for each in world.firestore.documents.values())
    return sorted(key.split("/")[1] for key in keys)


@given(histories(), st.booleans())
def test_a_page_gives_back_the_runs_that_went_into_it(runs, has_other_failure):
    runs[-1] = replace(runs[-1], has_other_failure=has_other_failure, unfinished=tuple(runs[-1].unbuilt))
    runs[0] = replace(runs[0], started_at=runs[0].started_at - timedelta(days=30))  # too long for 32 bits
    ((_, page),) = pages.to_pages(map(pages.pack_run, runs))
    assert [pages.unpack_run(each, runs[0].definitions) for each in pages.read_page(page)] == runs


def test_closed_days_are_packed_so_that_reads_grow_with_days_and_not_with_runs(world):
    world.repository.release(EXAMPLE, at=world.ago(days=9))
    noon = world.now().replace(hour=12)
    runs = [world.repository.run(at=noon - timedelta(days=days, minutes=n)) for days in (1, 2, 3) for n in range(12)]
    for run in runs:
        world.ingest(run)
    world.sync()
    world.forget_calls()
    assert history(world) == runs
    assert (world.firestore.reads, kinds(world).count("page")) == (3 + 2 * 3, 3)


def test_history_days_bounds_the_journal_but_forgets_no_import_for_100_days_nor_the_state(world):
    world.configure(history={"days": 5})
    for days in (20, 10):
        world.repository.release(
            [assertion("checks.a", sql=f"SELECT {days}"), assertion("checks.b")], at=world.ago(days=days)
        )
        world.ingest(
            world.repository.run(
                {"a": "SUCCEEDED"} if days == 20 else {"b": "FAILED"}, only=True, at=world.ago(days=days)
            )
        )
    world.repository.release([assertion("checks.a"), assertion("checks.b")])
    recent = world.repository.run({"a": "SUCCEEDED"}, only=True, at=world.ago(days=1))
    world.sync()
    assert (history(world), world.problems(), kinds(world).count("definitions")) == (
        [recent],
        [("check", "checks.b")],
        2,
    )
    world.forget_calls()
    assert (world.replay()["runs"]["alreadyImported"], world.blindata.writes) == (3, [])
    world.wait(days=102)
    world.sync()
    assert (kinds(world).count("day"), kinds(world).count("page"), world.problems()) == (0, 0, [("check", "checks.b")])


def test_history_days_never_drops_a_pending_run(world):
    world.configure(history={"days": 1})
    world.repository.release(manual("a"))
    world.blindata.fail("upload", *[Reply(503)] * 12)
    world.run({"a": "FAILED"})
    world.repository.invocations.clear()
    world.wait(days=9)
    assert not world.sync()["finished"]
    world.sync()
    assert world.blindata.scores("checks.a") == [0]


def test_what_was_recorded_with_local_reaches_blindata_only_if_a_sync_or_a_replay_would_send_it(world):
    world.configure(state="here")
    world.repository.release(EXAMPLE, at=world.ago(days=40))
    for days in (20, 3):
        world.repository.run(at=world.ago(days=days))
    world.cli_json("replay", "--since", "30d", "--local")
    world.forget_calls()
    assert world.cli_json("sync")["qualityResults"]["imported"] == 2
    world.repository.run({ROWS: "FAILED"}, at=world.ago(hours=1))
    world.cli_json("sync", "--local")
    assert world.cli_json("sync")["qualityResults"]["imported"] == 2
    assert world.cli_json("replay", "--since", "30d")["qualityResults"]["imported"] == 2
    assert (world.blindata.scores(ROWS), world.blindata.check(ROWS)["lastScore"]) == ([100, 100, 0], 0)
    assert (
        len([call for call in world.dataform.calls if "Invocations/" in call.path and "pageToken" not in call.query])
        == 1
    )


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_folder_is_private_and_left_out_of_git_unless_it_holds_other_things(world, is_ours):
    world.configure(state="here" if is_ours else ".", blindata=None)
    folder = world.folder / "here" if is_ours else world.folder
    world.folder.chmod(0o755)
    world.repository.release(EXAMPLE)
    world.run()
    assert stat.S_IMODE((folder / "record.sqlite").stat().st_mode) == 0o600
    assert (stat.S_IMODE(folder.stat().st_mode), (folder / ".gitignore").read_text().split()) == (
        (0o700, ["*"]) if is_ours else (0o755, ["/record.sqlite*"])
    )
