"""`status` as text: verdicts and problems first, and what passes as a count. At any size it is about a screenful."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby

import click

from assertflow.api.describing import WORST_FIRST
from assertflow.api.results import CheckStatus, ProblemStatus, Status, SuiteStatus, TableStatus
from assertflow.model import Outcome, wording
from assertflow.model.monitors.watch import WatchStatus
from assertflow.model.problems import Kind
from assertflow.model.rules import Severity
from assertflow.model.verdicts import Verdict
from assertflow.support.text import one_line

COLOURS = {Outcome.FAIL: "red", Outcome.ERROR: "magenta", Outcome.SKIPPED: "yellow", Outcome.PASS: "green"}
WATCH_WORDS = {
    WatchStatus.WATCHED: "watched",
    WatchStatus.LEARNING: "still learning",
    WatchStatus.IRREGULAR: "too irregular to judge",
    WatchStatus.NOT_WATCHED: "not watched",
}
MAX_REASON_CHARS = 300
MAX_BRIEF_CHARS = 150
MAX_LINES = 36  # for problems, over all environments
MAX_LISTED = 3
MAX_QUIET_ENVIRONMENTS = 5
INDENT = " " * 10


def lines(status: Status, *, is_about_tables: bool, show_all: bool) -> Iterator[str]:
    if not status.suites:  # the run that it waited for is missing
        yield from (one_line(each.reason) for each in status.exit_reasons)
        return
    for table in status.tables if is_about_tables else ():
        yield from _verdict(status, table, None if show_all else MAX_LISTED)
        yield ""
    yield from _environments(status, show_all=show_all)
    if show_all and not is_about_tables:
        yield from (line for table in status.tables for line in _verdict(status, table, 1))
        yield ""
    if verdicts := Counter(table.verdict for table in status.tables if not is_about_tables):
        yield f"Tables: {', '.join(f'{count:,} {_words(verdict)}' for verdict, count in verdicts.items())}."
        watches = Counter(table.monitors.status for table in status.tables)
        yield f"Monitors: {', '.join(f'{watches[key]:,} {word}' for key, word in WATCH_WORDS.items() if watches[key])}."
    if not status.ok:
        yield _why_it_exits(status)
    yield _totals(status)


def _verdict(status: Status, table: TableStatus, most_reasons: int | None) -> Iterator[str]:
    word = "NOT TRUSTED" if not table.trusted else "TOO OLD" if table.stale else "TRUSTED"
    colour = "green" if word == "TRUSTED" else "red"
    built = f"; built {_age((status.judged_at - table.built_at).total_seconds())} ago" if table.built_at else ""
    owners = f"; owner: {', '.join(table.owners)}" if table.owners else ""
    name = click.style(one_line(table.table), bold=True)
    yield f"{name}: {click.style(word, fg=colour, bold=True)}, {_words(table.verdict)}{one_line(built + owners)}"
    shown = table.reasons[:most_reasons]
    yield from (f"  {one_line(_cut(reason))}" for reason in shown)
    if more := len(table.reasons) - len(shown):
        yield f"  And {wording.counted(more, 'more reason')}."
    if most_reasons != 1:
        yield f"  {one_line(_watch(status, table))}"
    if table.stale:
        is_known = table.built_at or table.monitors.loaded_at
        yield ("  Its data is older than --max-age." if is_known else "  The age of its data is unknown.")


def _watch(status: Status, table: TableStatus) -> str:
    watch, facts = table.monitors, []
    if watch.loaded_at and not table.built_at:
        facts.append(f"last load {_age((status.judged_at - watch.loaded_at).total_seconds())} ago")
    if watch.rows is not None:
        facts.append(wording.counted(watch.rows, "row"))
    if watch.late_at:
        tense = "is" if watch.late_at > status.judged_at else "was"
        facts.append(f"the next {'build' if table.built_at else 'load'} {tense} due by {wording.moment(watch.late_at)}")
    if watch.read_at and not table.built_at and status.judged_at - watch.read_at > timedelta(hours=1):
        facts.append(f"last read {_age((status.judged_at - watch.read_at).total_seconds())} ago")
    return f"Monitors: {'; '.join([WATCH_WORDS[watch.status], *facts])}. {watch.reason or ''}".rstrip()


def _environments(status: Status, *, show_all: bool) -> Iterator[str]:
    closed, troubled = {each.suite for each in status.exit_reasons}, {each.suite for each in status.problems}
    suites = sorted(status.suites, key=lambda suite: (suite.code not in closed, suite.code not in troubled, suite.name))
    busy = [suite for suite in suites if suite.code in closed | troubled or suite.events_stopped]
    quiet, room = [suite for suite in suites if suite not in busy], MAX_LINES
    for place, suite in enumerate(busy):
        if room <= 0 and not show_all:
            yield f"{wording.counted(len(busy) - place, 'more environment')} with problems. --all shows them.\n"
            break
        share = None if show_all else max(room // (len(busy) - place), min(room, 12))
        shown = [_heading(status, suite), *_environment(status, suite, share), ""]
        room -= len(shown)
        yield from shown
    if len(quiet) > MAX_QUIET_ENVIRONMENTS and not show_all:
        yield f"{wording.counted(len(quiet), 'environment')} with no problem.\n"
    else:
        for suite in quiet:
            yield from [_heading(status, suite), *(_environment(status, suite, None) if show_all else ()), ""]


def _heading(status: Status, suite: SuiteStatus) -> str:
    run, now = suite.latest_run, status.judged_at
    latest = f"latest run {run.state}, {_age((now - run.started_at).total_seconds())} ago" if run else "no run yet"
    read = f"; Dataform last read {_age((now - suite.read_at).total_seconds())} ago" if suite.read_at else ""
    return f"{click.style(one_line(suite.name), bold=True)}: {one_line(latest)}{read}"


def _environment(status: Status, suite: SuiteStatus, room: int | None) -> Iterator[str]:
    """With no limit of room, it lists every check too."""
    problems = [problem for problem in status.problems if problem.suite == suite.code]
    checks = [check for check in status.checks if check.suite == suite.code]
    reasons = [reason for reason in status.exit_reasons if reason.suite == suite.code]
    if suite.events_stopped:
        yield "Events have stopped arriving: only the timer found the last runs. Run `assertflow doctor`."
    yield from _problems([problem for problem in problems if not problem.upstream], room)
    skips = sorted((each for each in reasons if each.kind == "skipped"), key=lambda each: -len(each.subjects))
    for skip in skips[: None if room is None else MAX_LISTED]:
        names = wording.listed(skip.subjects[:MAX_LISTED], len(skip.subjects))
        noun, what = ("table", "in doubt") if skip.reason == wording.UNREAD_BUILD else ("check", "did not run")
        text = f"{wording.counted(len(skip.subjects), noun)} {what}: {names}. {skip.reason}"
        yield _label("SKIPPED", "red", bold=True) + one_line(text)
    if upstream := [problem for problem in problems if problem.upstream]:
        yield click.style("Upstream:", bold=True)
        yield from _problems(upstream, room)
    if room is None:
        yield from map(_row, checks)
        return
    listed = {name for problem in status.problems for name in problem.blocks}
    skipped = (check for check in checks if check.outcome is Outcome.SKIPPED and check.since and not check.gates)
    for reason, count in Counter(each.reason for each in skipped if each.name not in listed).most_common(MAX_LISTED):
        yield _label("SKIPPED", "yellow") + f"{wording.counted(count, 'check')}. {one_line(reason)}"
    stale = {check.name for check in checks if check.stale and check.enabled}
    if stale := stale.union(*(each.subjects for each in reasons if each.kind == "stale")):
        names = one_line(wording.listed(sorted(stale)[:MAX_LISTED], len(stale)))
        yield _label("TOO OLD", "yellow") + f"No result or build within --max-age: {names}"


def _problems(problems: Sequence[ProblemStatus], room: int | None) -> Iterator[str]:
    """Problems with one origin stand together: the first in full, and the others a line each."""
    left = len(problems)
    for _, grouped in groupby(problems, lambda problem: problem.origin or (problem.kind, problem.subject)):
        first, *others = grouped
        if room is not None and room <= 0:
            yield f"And {wording.counted(left, 'more problem')}. --all lists them."
            return
        shown = list(_in_full(first))
        if first.feeds:
            shown.append(_detail(f"{first.origin} feeds {wording.listed([*first.feeds], first.feeds_count)}"))
        if others:
            shown.append(_detail(f"{wording.counted(len(others), 'more problem')} in {first.origin} or downstream:"))
        if room is None:
            shown += (line for problem in others for line in _in_full(problem))
        else:
            shown += map(_in_brief, others[:MAX_LISTED])
            shown += [_detail(f"- and {len(others) - MAX_LISTED:,} more")] * (len(others) > MAX_LISTED)
            room -= len(shown)
        left -= 1 + len(others)
        yield from shown


def _in_full(problem: ProblemStatus) -> Iterator[str]:
    muted, word, colour = problem.muted, (problem.outcome or problem.kind).upper(), "red"
    if muted and muted.accepted:
        word, colour = "ACCEPTED", "white"
    elif problem.severity is Severity.WARN:
        word, colour = "WARN", "yellow"
    yield _label(word, colour, bold=problem.gates) + one_line(_cut(problem.reason))
    facts = [
        f"check: {problem.subject}" if problem.kind is Kind.CHECK else "",
        f"{wording.counted(len(problem.blocks), 'check')} blocked" if problem.blocks else "",
        f"since {wording.moment(problem.since)}",
        f"owner: {', '.join(problem.owners)}" if problem.owners else "",
    ]
    details = [
        "; ".join(filter(None, facts)),
        problem.description and f"description: {_cut(problem.description)}",
        muted and f"{'Accepted' if muted.accepted else 'Muted'} until {wording.moment(muted.until)}: {muted.reason}",
        problem.likely_cause and f"Likely cause: {_cut(problem.likely_cause)}.",
        problem.change and f"{problem.change}.",
        problem.change_url,
        problem.runbook and f"runbook: {problem.runbook}",
        problem.query,
    ]
    yield from (_detail(text) for text in details if isinstance(text, str) and text)


def _in_brief(problem: ProblemStatus) -> str:
    check = f" ({problem.subject})" if problem.kind is Kind.CHECK else ""
    return _detail(f"- {_cut(problem.reason, MAX_BRIEF_CHARS)}{check}")


def _cut(text: str, most: int = MAX_REASON_CHARS) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _row(check: CheckStatus) -> str:
    age = "" if check.age_seconds is None else f"{_age(check.age_seconds)} ago"
    note = " (disabled)" if not check.enabled else " (too old)" if check.stale else ""
    why = f": {_cut(check.reason)}" if check.outcome is Outcome.SKIPPED else ""
    label = _label(check.outcome.upper(), COLOURS[check.outcome], bold=check.gates)
    return f"{label}{age:>8}  {one_line(check.name + note + why)}"


def _why_it_exits(status: Status) -> str:
    counts = Counter(each.kind for each in status.exit_reasons for _ in each.subjects)
    words = {
        "problem": wording.counted(counts["problem"], "problem"),
        "skipped": wording.counted(counts["skipped"], "skipped check"),
        "verdict": wording.counted(counts["verdict"], "untrusted table"),
        "stale": f"{wording.counted(counts['stale'], 'result')} older than --max-age",
    }
    return f"Exit code 1, because of {', '.join(words[kind] for kind in counts)}."


def _totals(status: Status) -> str:
    checks = [check for check in status.checks if check.enabled]
    outcomes, stale = Counter(check.outcome for check in checks), sum(check.stale for check in checks)
    totals = ", ".join(f"{outcomes[each]:,} {each}" for each in WORST_FIRST if outcomes[each]) or "none enabled"
    older = f"; {stale:,} older than --max-age" if stale else ""
    if status.problems:
        headline = wording.counted(len(status.problems), "problem")
    elif untrusted := sum(not table.trusted for table in status.tables):
        headline = wording.counted(untrusted, "untrusted table")
    else:
        headline = "No problem" if status.ok else "The gate is closed"
    return f"{headline}. Checks: {totals}{older}."


def _words(verdict: Verdict) -> str:
    return verdict.replace("_", " ")


def _label(word: str, colour: str, *, bold: bool = False) -> str:
    return click.style(word.ljust(len(INDENT)), fg=colour, bold=bold)


def _detail(text: str) -> str:
    return INDENT + one_line(text)


def _age(seconds: float) -> str:
    for unit, size, least in (("d", 86400, 2), ("h", 3600, 1), ("m", 60, 1)):
        if seconds >= size * least:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"
