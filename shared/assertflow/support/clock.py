"""Time, chance and concurrency, behind one seam so that a simulation can replace them."""

import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from copy import copy
from datetime import UTC, datetime, timedelta
from typing import Generic, NamedTuple, Self, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from assertflow.support.errors import OutOfTime, Unavailable

T = TypeVar("T")
R = TypeVar("R")

MAX_IN_FLIGHT = 8
MAX_ATTEMPTS = 6
FIRST_BACKOFF_SECONDS = 0.2
MAX_RETRY_AFTER_SECONDS = 120


class _Page(NamedTuple, Generic[T]):
    items: Sequence[T]
    following: "Future[_Page[T]] | None"


class Clock:
    """One job's view of time. A function's has a deadline; a command's has none."""

    def __init__(self, seconds: float | None = None) -> None:
        self.random = random.Random()
        self.deadline = None if seconds is None else self.now() + timedelta(seconds=seconds)
        self._stopped = threading.Event()

    def now(self) -> datetime:
        return datetime.now(UTC)

    def pause(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def stop(self) -> None:
        """End every wait, and have the job save its progress as it would at a deadline."""
        self._stopped.set()

    def within(self, seconds: float) -> Self:
        """A clock for one part of a job, with an earlier deadline. The deadline of this clock stays as it is."""
        if seconds >= self.seconds_left():
            return self
        limited = copy(self)
        limited.deadline = self.now() + timedelta(seconds=seconds)
        return limited

    def start(self, work: Callable[[], R]) -> Future[R]:
        """Begin work beside the caller. It does not keep an interrupted command from ending."""
        future = Future[R]()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

    def read_ahead(self, pages: Iterator[Sequence[T]]) -> Iterator[T]:
        """Begin to read the pages beside the caller, who can work on each page while the next is on its way."""

        def read() -> _Page[T]:
            items = next(pages, None)
            return _Page((), None) if items is None else _Page(items, self.start(read))

        def in_order(upcoming: Future[_Page[T]] | None) -> Iterator[T]:
            while upcoming:
                items, upcoming = upcoming.result()
                yield from items

        return in_order(self.start(read))

    def map(self, work: Callable[[T], R], items: Iterable[T], at_once: int = MAX_IN_FLIGHT) -> list[R]:
        """Do the work on a few items at a time. After an error no more is begun, and none is left running."""
        waiting = list(enumerate(items))[::-1]
        if len(waiting) <= 1:
            return [work(item) for _, item in waiting]
        done: dict[int, R] = {}
        errors: list[BaseException] = []
        lock = threading.Lock()

        def take_turns() -> None:
            while True:
                with lock:
                    if errors or not waiting:
                        return
                    place, item = waiting.pop()
                try:
                    done[place] = work(item)
                except BaseException as error:
                    errors.append(error)

        try:
            for worker in [self.start(take_turns) for _ in range(min(at_once, len(waiting)))]:
                worker.result()
        except KeyboardInterrupt as error:
            errors.append(error)
            raise
        if errors:
            raise errors[0]
        return [done[place] for place in range(len(done))]

    def seconds_left(self) -> float:
        if self._stopped.is_set():
            return 0.0
        return float("inf") if self.deadline is None else (self.deadline - self.now()).total_seconds()

    def require(self, seconds: float = 0) -> None:
        if self.seconds_left() <= seconds:
            if self._stopped.is_set():
                raise OutOfTime("Interrupted, with progress saved. Run the command again to go on.", code="INTERRUPTED")
            raise OutOfTime("Stopped before the deadline, with progress saved. The next sync goes on from here.")

    def sleep(self, seconds: float) -> None:
        self.require(seconds)
        self.pause(seconds)

    def retry(self, attempt: Callable[[], R]) -> R:
        """Repeat through passing faults, with jittered backoff and no sooner than the service asked."""
        return Retrying(
            retry=retry_if_exception_type(Unavailable),
            wait=self._backoff,
            stop=self._should_give_up,
            sleep=self.pause,
            reraise=True,
        )(attempt)

    def _backoff(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.retry_after_seconds if isinstance(error, Unavailable) else 0.0
        return asked + FIRST_BACKOFF_SECONDS * 2.0 ** (state.attempt_number - 1) * self.random.uniform(0.5, 1)

    def _should_give_up(self, state: RetryCallState) -> bool:
        too_long = state.upcoming_sleep > min(MAX_RETRY_AFTER_SECONDS, self.seconds_left())
        return too_long or stop_after_attempt(MAX_ATTEMPTS)(state)
