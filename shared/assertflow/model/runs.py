"""What happened: runs and their results."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from assertflow.model.checks import Action, Definitions
from assertflow.model.subjects import Cause, OfCheck, OfRuns, OfTable

EPOCH = datetime.fromtimestamp(0, UTC)
MAX_REASON_CHARS = 1000
MAX_STORED_REASON_BYTES = 7_500_000  # in one document, so that it fits a commit
MAX_CAUSES = 10  # the most causes that are kept for a skipped step


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"  # the data is bad
    ERROR = "error"  # the check could not run, or the table was not built
    SKIPPED = "skipped"  # never the outcome of a Result


class Result(Struct, frozen=True, array_like=True, gc=False):
    """One attempt at a check or an action."""

    key: str
    run: str
    outcome: Outcome
    started_at: datetime  # in UTC and whole milliseconds: with the key, a result's identity
    finished_at: datetime
    reason: str = ""  # never row data
    failures: int | None = None  # how many rows, where that is known
    by_condition: tuple[tuple[str, int], ...] = ()  # how many rows broke each condition

    @property
    def failing(self) -> bool:
        return self.outcome != "pass"  # several times quicker than looking up the member

    def without_details(self) -> "Result":
        return replace(self, reason="", failures=None, by_condition=())


Samples = tuple[Mapping[str, str | None], ...]


class RunSummary(Struct, frozen=True, array_like=True):
    id: str  # unique across environments
    state: str
    started_at: datetime
    finished_at: datetime
    definitions_id: str
    url: str = ""
    workflow: str = ""  # the workflow config that the run belongs to, if any
    commit: str = ""
    definitions_inferred: bool = False
    branch: str = ""


class Run(Struct, frozen=True):
    id: str
    state: str
    started_at: datetime
    finished_at: datetime
    definitions: Definitions  # what ran, which may no longer be current
    results: tuple[Result, ...] = ()
    without_result: Mapping[str, str] = {}  # check key to its state, such as SKIPPED
    samples: Mapping[str, Samples] = {}  # failing rows by check key, for a folder's record alone
    url: str = ""
    builds: tuple[Result, ...] = ()  # the results of the actions
    blocked: Mapping[str, tuple[Cause, ...]] = {}  # the selected checks that got no result, with their causes
    unbuilt: Mapping[str, tuple[Cause, ...]] = {}  # the same for actions
    unfinished: tuple[str, ...] = ()  # the keys of steps that still show as running, and may yet get a result
    workflow: str = ""
    commit: str = ""
    definitions_inferred: bool = False  # the run's definitions could not be read, so the record's are used
    has_other_failure: bool = False  # something that is not a step failed, such as a sink of the check engine
    branch: str = ""  # set if no environment names the run's branch. Only the run's watched steps are kept
    job_ids: Mapping[str, str] = {}  # the BigQuery job of each build, by key

    @property
    def summary(self) -> RunSummary:
        times, source = (self.started_at, self.finished_at), (self.url, self.workflow, self.commit)
        return RunSummary(
            self.id, self.state, *times, self.definitions.id, *source, self.definitions_inferred, self.branch
        )

    @property
    def failed_steps(self) -> list[str]:
        return [result.key for result in (*self.builds, *self.results) if result.failing]

    @property
    def is_unexplained(self) -> bool:
        """Whether the run failed or was cancelled with no step to blame.

        A failed step explains only the steps that waited for it.
        """
        if self.state == "SUCCEEDED" or self.branch:  # a step that we do not watch may be to blame
            return False
        failed = [] if self.has_other_failure else self.failed_steps
        lost = set(self.unbuilt).difference(self.unfinished) if self.state == "CANCELLED" else set()
        return not failed or (bool(lost) and not lost <= self.definitions.graph.downstream(failed))


def with_blame(run: Run, held: Mapping[str, str]) -> Run:
    """Find what blocked each step in `held`, which has the state of each selected step that got no result.

    A failed step is blamed only for the steps that waited for it.
    """
    if not held:
        return run
    definitions, failed = run.definitions, run.failed_steps
    attempted = {result.key for result in (*run.builds, *run.results)}
    upstream = definitions.graph.above(set(failed), lambda key: key not in attempted)
    is_aborted = run.state == "CANCELLED" or run.has_other_failure or (run.state != "SUCCEEDED" and not failed)

    def causes(key: str, state: str) -> tuple[Cause, ...]:
        if steps := upstream.furthest(key, MAX_CAUSES):
            return tuple(cause_of(definitions, step) for step in steps)
        return (OfRuns(run.workflow or None),) if is_aborted or state == "CANCELLED" else ()

    blamed = {key: causes(key, state) for key, state in held.items()}
    unbuilt = {key: blamed.pop(key) for key in held if isinstance(definitions.step(key), Action)}
    return replace(run, blocked=blamed, unbuilt=unbuilt)


def cause_of(definitions: Definitions, key: str) -> Cause:
    return OfTable(key) if isinstance(definitions.step(key), Action) else OfCheck(key)


def reason_limit(results: Iterable[Result]) -> int | None:
    """How many characters of each reason fit in a document. None means no limit, which is the usual case."""
    reasons = [result.reason for result in results if result.reason]
    for limit in (None, 500):
        if sum(len(reason[:limit].encode(errors="replace")) for reason in reasons) <= MAX_STORED_REASON_BYTES:
            return limit
    return 100


def to_milliseconds(moment: datetime) -> datetime:
    """Cut a time to the precision that catalogs keep, so that a stored time equals its original."""
    return moment.astimezone(UTC).replace(microsecond=moment.microsecond // 1000 * 1000)
