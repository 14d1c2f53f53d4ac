"""Whether a release config's last release worked, and where its commits can be compared."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import takewhile

from msgspec.structs import replace

from assertflow.dataform.api import Compilation, ReleaseConfig, ReleaseRecord, RepositoryInfo, last_segment, parse_time
from assertflow.dataform.reader import Reader
from assertflow.model import EPOCH
from assertflow.model.state import ReleaseError
from assertflow.support.errors import NotFound

MAX_MESSAGE_CHARS = 500
REMOTE = re.compile(r"(?:\w+://([\w.-]+)(?::\d+)?/|([\w.-]+):)([\w%./-]+?)(?:\.git)?/?")
AZURE_SSH = re.compile(r"^ssh\.(dev\.azure\.com)/v3/(.+)/([^/]+)$")
COMPARISONS = {
    "github.com": "compare/{old}...{new}",
    "gitlab.com": "-/compare/{old}...{new}",
    "bitbucket.org": "branches/compare/{new}%0D{old}",
    "dev.azure.com": "branchCompare?baseVersion=GC{old}&targetVersion=GC{new}",
}


def release_error(
    reader: Reader, release: ReleaseConfig, before: ReleaseError | None, now: datetime
) -> ReleaseError | None:
    live = _compilation(reader, release.release_compilation_result)
    live_at = live.created_at if live and live.created_at else EPOCH
    # Somebody has released by hand since the attempts that are older than the live compilation.
    attempts = [each for each in attempts_since_live(release) if parse_time(each.release_time) >= live_at]
    failures = filter(None, takewhile(bool, (_failure(reader, each, before) for each in attempts)))
    if not release.disabled and (newest := next(failures, None)):
        first = before or [newest, *failures][-1]
        return replace(newest, since=first.since)
    if live and live.compilation_errors:
        return _from_errors(live, before.since if before else live.created_at or now, is_live=True)
    return None


def attempts_since_live(release: ReleaseConfig) -> list[ReleaseRecord]:
    """The scheduled releases after the one that made the live compilation, newest first."""
    attempts = [each for each in release.recent_scheduled_release_records if each.release_time]
    attempts.sort(key=lambda each: parse_time(each.release_time), reverse=True)
    live = last_segment(release.release_compilation_result)
    return list(takewhile(lambda each: not live or last_segment(each.compilation_result) != live, attempts))


def without_credentials(remote: str) -> str:
    """A Git remote's address can hold a user, a password or a token."""
    return re.sub(r"(?s)^(\w+://)?(?:.*@)?([^?#]*).*", r"\1\2", remote.strip())


def compare_url(info: RepositoryInfo) -> str:
    """Empty unless we know the Git host."""
    remote = REMOTE.fullmatch(without_credentials(info.git_remote_settings.url))
    if not remote:
        return ""
    page = AZURE_SSH.sub(r"\1/\2/_git/\3", f"{(remote[1] or remote[2]).lower()}/{remote[3]}")
    comparison = COMPARISONS.get(page.partition("/")[0])
    return f"https://{page}/{comparison}" if comparison else ""


def _failure(reader: Reader, attempt: ReleaseRecord, before: ReleaseError | None) -> ReleaseError | None:
    at = parse_time(attempt.release_time)
    if attempt.error_status:
        message = attempt.error_status.message[:MAX_MESSAGE_CHARS] or "Dataform gave no reason"
        return ReleaseError(at, message, "", is_live=False)
    made = _compilation(reader, attempt.compilation_result)
    if made is None:  # its having expired has mended nothing
        return None if before is None or before.is_live else before
    return _from_errors(made, at, is_live=False) if made.compilation_errors else None


def _compilation(reader: Reader, name: str) -> Compilation | None:
    with suppress(NotFound):
        return reader.compilation(last_segment(name)) if name else None
    return None


def _from_errors(compilation: Compilation, since: datetime, *, is_live: bool) -> ReleaseError:
    # The compiler repeats errors, and blames some on an entry point that is not the user's file.
    first, *others = sorted(dict.fromkeys(compilation.compilation_errors), key=lambda each: "/" not in each.path)
    more = f" (and {len(others):,} more)" if others else ""
    return ReleaseError(since, first.message[:MAX_MESSAGE_CHARS] + more, first.path, is_live)
