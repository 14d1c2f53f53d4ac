import json
import os
import subprocess
import sys

import pytest

from tests.report.records import assertflow, block_of, check, fill, report, table
from tests.world import EXAMPLE, ROWS


def test_json_sums_up_the_page(tmp_path):
    fill(tmp_path, {"a": ".F", "b": ".s", "c": "..", "s.t": ".E"}, table("s.t"), check("b", "s.t"))
    assert report(tmp_path) == {
        "output": "report.html",
        "bytes": (tmp_path / "report.html").stat().st_size,
        "environments": 1,
        "checks": 3,
        "failing": 1,
        "skipped": 1,
        "problems": 2,
        "runs": 2,
        "holdsRowData": False,
        "leftOut": [],
        "warnings": ["production: s.t failed to build: s.t failed in run 1"],
    }
    counts, warning = assertflow(tmp_path, "report", "--output", "new/folder/report.html").stdout.splitlines()
    assert counts.endswith("1 of 3 enabled checks failing, 1 skipped.")
    assert "s.t failed to build" in warning


def test_without_a_record_it_says_how_to_fill_one_and_creates_nothing(tmp_path):
    done = assertflow(tmp_path, "report", "--output", "report.html", "--json")
    assert (done.returncode, "assertflow replay" in done.stderr) == (2, True)
    assert json.loads(done.stdout)["diagnostics"][0]["code"] == "EMPTY_CATALOG"
    assert [file.name for file in tmp_path.iterdir()] == ["assertflow.yaml"]


def test_a_record_without_checks_is_empty(tmp_path):
    fill(tmp_path, {})
    assert assertflow(tmp_path, "report", "--output", "report.html").returncode == 2


def test_it_reads_a_deployment_s_firestore_and_needs_nothing_of_blindata(world):
    world.repository.release(EXAMPLE)
    world.run({ROWS: "Query error: Assertion failed, expected zero rows."})
    world.forget_calls()
    done = world.cli("report", "--output", "-", BLINDATA_API_KEY="")
    assert [each["subject"] for each in block_of(done.stdout, "present")["problems"]] == [ROWS]
    assert done.stdout.endswith("</html>\n")
    assert "1 of 2 enabled checks failing" in done.stderr
    assert (world.firestore.writes, world.blindata.calls, (world.folder / "-").exists()) == (0, [], False)
    assert world.cli("report", "--output", "-", "--json").returncode == 2


def test_a_damaged_record_is_named(tmp_path):
    (tmp_path / "record.sqlite").write_text("not a database " * 100)
    done = assertflow(tmp_path, "report", "--output", "report.html")
    assert (done.returncode, "record.sqlite is damaged" in done.stderr) == (2, True)


@pytest.mark.parametrize("output", ["record.sqlite", "assertflow.yaml", ".", "pipe", "record.sqlite/report.html"])
def test_it_replaces_nothing_but_a_page(tmp_path, output):
    fill(tmp_path, {"a": "."})
    os.mkfifo(tmp_path / "pipe")
    done = assertflow(tmp_path, "report", "--output", output)
    assert done.returncode == 2, done.stderr
    assert (tmp_path / "pipe").is_fifo()
    assert report(tmp_path)["checks"] == 1


@pytest.mark.parametrize(
    ("name", "text", "is_html"),
    [
        ("junit.xml", '<?xml version="1.0"?>\n<testsuites><![CDATA[<html>]]></testsuites>', False),
        ("logo.svg", "<!DOCTYPE svg><svg/>", False),
        ("latest", "\ufeff<!-- saved -->\r\n<!DOCTYPE HTML>\r\n<p>", True),
        ("part.html", "<p>Soon</p>", True),
    ],
)
def test_of_files_with_markup_it_replaces_only_html(tmp_path, name, text, is_html):
    fill(tmp_path, {"a": "."})
    (tmp_path / name).write_bytes(text.encode())
    assert assertflow(tmp_path, "report", "--output", name).returncode == (0 if is_html else 2)
    assert ((tmp_path / name).read_bytes() == text.encode()) != is_html


def test_a_new_page_keeps_the_old_one_s_permissions_and_links(tmp_path):
    fill(tmp_path, {"a": "."})
    private = tmp_path / "private.html"
    private.touch(0o600)
    (tmp_path / "report.html").symlink_to(private)
    assert report(tmp_path)["bytes"] == private.stat().st_size
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_write_that_fails_leaves_the_old_page_whole(tmp_path):
    fill(tmp_path, {"a": "."})
    report(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    # The child sets its own limit. A `preexec_fn` would fork this process, which gRPC's threads can abort.
    limited = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)); "
        "runpy.run_module('assertflow', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", limited, "report", "--output", "report.html"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "File too large" in done.stderr) == (3, True), done.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
