"""`sync`, `replay` and `export`."""

import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import partial
from pathlib import Path

import click

from assertflow.api.flow import Flow
from assertflow.api.job_results import JobResult
from assertflow.api.jobs import window_of
from assertflow.cli.common import (
    EXIT_UNFINISHED,
    config_option,
    json_option,
    local_option,
    print_json,
    repository_option,
    take_over_option,
)
from assertflow.cli.jobs import run_job, stopping_on_interrupt
from assertflow.cli.progress import TerminalProgress
from assertflow.cli.times import Moment
from assertflow.config.loading import load_settings, watching
from assertflow.config.settings import Settings
from assertflow.jobs import remote
from assertflow.jobs.export import Export
from assertflow.jobs.imports.repository import RETENTION
from assertflow.jobs.replay import Window
from assertflow.opening import open_to_read, read_histories
from assertflow.support.clock import Clock
from assertflow.support.errors import UsageError
from assertflow.support.text import one_line
from assertflow.wiring import Services

dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Read everything, write nothing, and report what would change."
)
since_option = click.option(
    "--since",
    type=Moment(),
    help="The start: 30d or 12h ago, a date, or a time in UTC. Default: the configured lookback.",
)
until_option = click.option(
    "--until", type=Moment(time.max), help="The end, written like --since. A date includes its whole day. Default: now."
)


@click.command()
@click.option("--full", is_flag=True, help="Read every check in Blindata now, and undo manual edits to its links.")
@config_option
@repository_option
@local_option
@dry_run_option
@take_over_option
@json_option
def sync(
    full: bool, config: Path | None, names: Sequence[str], local: bool, dry_run: bool, take_over: bool, as_json: bool
) -> None:
    """Import the missing runs, alert, deliver, and set back edits in Blindata. The timer runs the same sync."""
    settings = load_settings(config, local=local)
    _run(settings, names, lambda flow: flow.sync(full=full, dry_run=dry_run, take_over=take_over), as_json)


@click.command()
@since_option
@until_option
@click.option(
    "--from", "folder", type=click.Path(path_type=Path), help="Read runs from a saved export. Default: all of its runs."
)
@click.option("--remote", "is_remote", is_flag=True, help="Ask the deployed function to replay. Needs no Blindata key.")
@click.option("--again", is_flag=True, help="Upload imported runs too, to restore history that was deleted.")
@config_option
@repository_option
@local_option
@dry_run_option
@take_over_option
@json_option
def replay(
    since: datetime | None,
    until: datetime | None,
    folder: Path | None,
    is_remote: bool,
    again: bool,
    config: Path | None,
    names: Sequence[str],
    local: bool,
    dry_run: bool,
    take_over: bool,
    as_json: bool,
) -> None:
    """Backfill the runs that started in a window. Run it again to resume: nothing is imported twice."""
    settings = load_settings(config, local=local)
    if is_remote:
        if folder or names or local or take_over or again:
            raise UsageError("--remote replays what is deployed, and takes only --since and --until.")
        _request_replay(settings, window_of(settings, since, until, datetime.now(UTC)), dry_run, as_json)
        return
    if since and not folder and since < datetime.now(UTC) - RETENTION - timedelta(days=1):
        click.echo(
            f"Dataform keeps runs for {RETENTION.days} days, so older ones can come only from an export.", err=True
        )
    work = partial(
        Flow.replay, since=since, until=until, export=folder, again=again, dry_run=dry_run, take_over=take_over
    )
    _run(settings, names, work, as_json)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@since_option
@until_option
@config_option
@repository_option
@dry_run_option
@json_option
def export(
    folder: Path,
    since: datetime | None,
    until: datetime | None,
    config: Path | None,
    names: Sequence[str],
    dry_run: bool,
    as_json: bool,
) -> None:
    """Save the Dataform responses that `replay --from DIR` needs. Run it again to resume, mend or add to it."""
    settings = watching(load_settings(config), names)
    window, services, clock = window_of(settings, since, until, datetime.now(UTC)), Services(settings), Clock()
    with TerminalProgress() as progress, stopping_on_interrupt(clock):
        done = Export(folder, window, clock, progress)
        # Firestore's client is slow to load, so the record is read beside Dataform.
        histories = None if dry_run else clock.start(lambda: read_histories(settings, open_to_read(settings, clock)))
        try:
            done.save(settings.dataform.watched, partial(services.dataform, clock, paced=True), dry_run=dry_run)
            if histories:
                done.save_tables(histories.result)
        finally:
            for note in done.notes:
                click.echo(one_line(note), err=True)
    if as_json:
        print_json({"folder": str(folder), "runs": done.runs, "dryRun": dry_run})
    else:
        click.echo(f"{'Would save' if dry_run else 'Saved'} {done.runs:,} runs to {folder}.")


def _request_replay(settings: Settings, window: Window, dry_run: bool, as_json: bool) -> None:
    from assertflow.support.pubsub import publish

    deployment, request = settings.deployed(), remote.encode_request(window)
    message_id = None if dry_run else publish(deployment, Services(settings).google.credentials, "reconcile", request)
    if as_json:
        print_json({"since": window.since, "until": window.until, "messageId": message_id, "dryRun": dry_run})
    else:
        click.echo(
            f"{'Would ask' if dry_run else 'Asked'} {deployment.name} in {deployment.project} to replay "
            f"{window.since:%Y-%m-%d %H:%M} to {window.until:%Y-%m-%d %H:%M %Z}. "
            "Each sync of the deployment goes on with the replay until the replay is finished."
        )


def _run(settings: Settings, names: Sequence[str], work: Callable[[Flow], JobResult], as_json: bool) -> None:
    result = run_job(lambda clock, progress: work(Flow(settings, tuple(names), lambda: clock, progress)))
    if as_json:
        print_json(result.to_json())
    else:
        click.echo("\n".join(map(one_line, result.summary.split("\n"))))
    if not result.finished:
        click.echo("Error: the work is not finished. Fix what the report names, and run the command again.", err=True)
        sys.exit(EXIT_UNFINISHED)
