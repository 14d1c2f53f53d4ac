"""Runs packed by column, many to a page, so that a year of history is quick to read. These shapes are stored."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from enum import IntEnum

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assertflow.model import Definitions, Outcome, Result, Run, Samples
from assertflow.model.masking import mask_stored
from assertflow.model.runs import RunSummary, cause_of, reason_limit
from assertflow.model.subjects import Cause, OfRuns
from assertflow.record.documents import Packed

MILLISECOND = timedelta(milliseconds=1)
RUN_TO_BLAME = ""  # stands for the run itself among the keys of the steps that blocked another step
PAGE_BYTES = 4_000_000  # before compression. A new page begins once a page has this much


class Cell(IntEnum):
    """What a run says of a step. report/assets/scripts/data/history.js has the same numbers."""

    ABSENT = 0
    PASS = 1
    FAIL = 2
    ERROR = 3
    SKIPPED = 4
    CANCELLED = 5
    DISABLED = 6
    UNFINISHED = 7


OUTCOMES = {Cell.PASS: Outcome.PASS, Cell.FAIL: Outcome.FAIL, Cell.ERROR: Outcome.ERROR}
_CELLS = {outcome: int(cell) for cell, outcome in OUTCOMES.items()}
_WITHOUT_RESULT = {"SKIPPED": Cell.SKIPPED, "CANCELLED": Cell.CANCELLED, "DISABLED": Cell.DISABLED}


class Failure(Struct, frozen=True, array_like=True, gc=False):
    reason: str
    failures: int | None
    by_condition: tuple[tuple[str, int], ...]


class Steps(Struct, frozen=True, array_like=True):
    """A run's checks or its actions. A step has the same place in every column."""

    keys: bytes | int  # sorted, as MessagePack. A stored page replaces a repeated list with its number
    cells: bytes
    durations: bytes
    rest: bytes  # most of the bytes, compressed apart so that a reader of outcomes can pass over them

    @classmethod
    def of(
        cls, keys: bytes | int, cells: bytes, starts: bytes, durations: bytes, failures: Mapping[int, Failure]
    ) -> "Steps":
        return cls(keys, cells, durations, Packed.of((starts, failures)).data)

    def starts_and_failures(self) -> tuple[bytes, Mapping[int, Failure]]:
        """A step's start is in milliseconds after the run's start."""
        return Packed(self.rest).unpack(tuple[bytes, dict[int, Failure]])

    def masked(self) -> "Steps":
        if Cell.FAIL not in self.cells and Cell.ERROR not in self.cells:
            return self
        starts, stored = self.starts_and_failures()
        masked = {place: replace(failure, reason=mask_stored(failure.reason)) for place, failure in stored.items()}
        return self if masked == stored else Steps.of(self.keys, self.cells, starts, self.durations, masked)

    def key_list(self) -> list[str]:
        assert isinstance(self.keys, bytes)
        return msgspec.msgpack.decode(self.keys, type=list[str])

    def numbers(self, column: bytes) -> Sequence[int]:
        return array("q" if len(column) > 4 * len(self.cells) else "i", column)


class PackedRun(Struct, frozen=True, array_like=True):
    summary: RunSummary
    checks: Steps
    builds: Steps
    blocked: Mapping[int, tuple[str, ...]]  # by the check's place
    samples: Mapping[str, Samples]
    has_safe_reasons: bool = False  # before format 3, a reason from Dataform could hold a cell's value
    job_ids: bytes = b""  # the builds' job IDs by place, compressed apart since few readers need them
    unbuilt: Mapping[int, tuple[str, ...]] = {}  # by the action's place
    unfinished: tuple[str, ...] = ()
    has_other_failure: bool = False

    def masked(self) -> "PackedRun":
        if self.has_safe_reasons:
            return self
        return replace(self, checks=self.checks.masked(), builds=self.builds.masked(), has_safe_reasons=True)

    @property
    def size(self) -> int:
        return (
            sum(5 * len(steps.cells) + len(steps.rest) for steps in (self.checks, self.builds))
            + len(self.job_ids)
            + 500
        )


def pack_run(run: Run) -> PackedRun:
    """A check with no result is kept only if the run selected the check or the check is disabled."""
    held = {key: _WITHOUT_RESULT.get(run.without_result.get(key, "SKIPPED"), Cell.UNFINISHED) for key in run.blocked}
    held |= {key: Cell.DISABLED for key, state in run.without_result.items() if state == "DISABLED"}
    limit = reason_limit([*run.results, *run.builds])
    keys, checks = _pack_steps(run.started_at, run.results, held, limit)
    built, builds = _pack_steps(run.started_at, run.builds, dict.fromkeys(run.unbuilt, Cell.SKIPPED), limit)
    return PackedRun(
        run.summary,
        checks,
        builds,
        _pack_causes(keys, run.blocked),
        run.samples,
        has_safe_reasons=True,
        job_ids=Packed.of([run.job_ids.get(key, "") for key in built]).data if run.job_ids else b"",
        unbuilt=_pack_causes(built, run.unbuilt),
        unfinished=run.unfinished,
        has_other_failure=run.has_other_failure,
    )


def unpack_run(packed: PackedRun, definitions: Definitions) -> Run:
    """Give back all of the run, since a repair rebuilds an environment's state from these runs."""
    summary, keys, built = packed.summary, packed.checks.key_list(), packed.builds.key_list()
    skipped = (place for place, cell in enumerate(packed.builds.cells) if cell == Cell.SKIPPED)
    job_ids = Packed(packed.job_ids).or_new(list[str])

    def cause(key: str) -> Cause:
        return OfRuns(summary.workflow or None) if key == RUN_TO_BLAME else cause_of(definitions, key)

    return Run(
        summary.id,
        summary.state,
        summary.started_at,
        summary.finished_at,
        definitions,
        tuple(results_of(summary, packed.checks)),
        {key: Cell(cell).name for key, cell in zip(keys, packed.checks.cells, strict=True) if cell > Cell.ERROR},
        packed.samples,
        summary.url,
        tuple(results_of(summary, packed.builds)),
        {keys[place]: tuple(map(cause, causes)) for place, causes in packed.blocked.items()},
        {built[place]: tuple(map(cause, packed.unbuilt.get(place, ()))) for place in skipped},
        packed.unfinished,
        workflow=summary.workflow,
        commit=summary.commit,
        definitions_inferred=summary.definitions_inferred,
        has_other_failure=packed.has_other_failure,
        branch=summary.branch,
        job_ids={key: job_id for key, job_id in zip(built, job_ids, strict=False) if job_id},
    )


def to_pages(runs: Iterable[PackedRun]) -> Iterator[tuple[list[PackedRun], Packed]]:
    page, size = list[PackedRun](), 0
    for run in runs:
        if page and size + run.size > PAGE_BYTES:
            yield page, _pack_page(page)
            page, size = [], 0
        page.append(run)
        size += run.size
    if page:
        yield page, _pack_page(page)


def read_page(page: Packed) -> list[PackedRun]:
    lists: list[bytes] = []

    def spelled_out(steps: Steps) -> Steps:
        if isinstance(steps.keys, int):
            return replace(steps, keys=lists[steps.keys])
        lists.append(steps.keys)
        return steps

    return [
        replace(run, checks=spelled_out(run.checks), builds=spelled_out(run.builds))
        for run in page.unpack(list[PackedRun])
    ]


def _pack_page(runs: Sequence[PackedRun]) -> Packed:
    numbers: dict[bytes | int, int] = {}  # a schedule runs the same steps every time

    def shared(steps: Steps) -> Steps:
        if steps.keys in numbers:
            return replace(steps, keys=numbers[steps.keys])
        numbers[steps.keys] = len(numbers)
        return steps

    return Packed.of([replace(run, checks=shared(run.checks), builds=shared(run.builds)) for run in runs])


def _pack_steps(
    began: datetime, results: Sequence[Result], held: Mapping[str, Cell], limit: int | None
) -> tuple[list[str], Steps]:
    by_key = {result.key: result for result in results}
    keys = sorted(by_key.keys() | held.keys())
    found = [by_key.get(key) for key in keys]
    return keys, Steps.of(
        msgspec.msgpack.encode(keys),
        bytes(_CELLS[result.outcome] if result else held[key] for key, result in zip(keys, found, strict=True)),
        to_column([(result.started_at - began) // MILLISECOND if result else 0 for result in found]),
        to_column([(result.finished_at - result.started_at) // MILLISECOND if result else 0 for result in found]),
        {
            place: Failure(result.reason[:limit], result.failures, result.by_condition)
            for place, result in enumerate(found)
            if result and (result.reason or result.failures is not None)
        },
    )


def _pack_causes(keys: Sequence[str], causes: Mapping[str, Sequence[Cause]]) -> dict[int, tuple[str, ...]]:
    return {
        place: tuple(RUN_TO_BLAME if isinstance(cause, OfRuns) else cause.key for cause in causes[key])
        for place, key in enumerate(keys if causes else ())
        if key in causes
    }


def to_column(numbers: Sequence[int]) -> bytes:
    fits = min(numbers, default=0) >= -(2**31) and max(numbers, default=0) < 2**31  # 24 days
    return array("i" if fits else "q", numbers).tobytes()


def results_of(run: RunSummary, steps: Steps) -> Iterator[Result]:
    starts, failures = steps.starts_and_failures()
    columns = steps.key_list(), steps.cells, steps.numbers(starts), steps.numbers(steps.durations)
    outcomes = {int(cell): outcome for cell, outcome in OUTCOMES.items()}
    for place, (key, cell, offset, duration) in enumerate(zip(*columns, strict=True)):
        if outcome := outcomes.get(cell):
            start, failure = run.started_at + offset * MILLISECOND, failures.get(place)
            details = (failure.reason, failure.failures, failure.by_condition) if failure else ("", None, ())
            yield Result(key, run.id, outcome, start, start + duration * MILLISECOND, *details)
