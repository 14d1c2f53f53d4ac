"""Simulated time. Actors are greenlets that run one at a time and switch only when they wait."""

import heapq
import itertools
import random
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from greenlet import getcurrent, greenlet

from assertflow.support.clock import Clock

EPOCH = datetime(2026, 12, 1, tzinfo=UTC)


class Killed(BaseException):
    """Unwinds a dead worker. It can do nothing on the way, because each of its calls raises this again."""


class Scheduler:
    def __init__(self):
        self.seconds = 0.0
        self._queue = []
        self._order = itertools.count()
        self._main = getcurrent()
        self._begun = set()  # the actors that have begun and not ended
        self._has_failed = False

    def now(self):
        return EPOCH + timedelta(seconds=self.seconds)

    def spawn(self, actor, *arguments, after=0.0):
        def act():
            self._begun.add(getcurrent())
            try:
                actor(*arguments)
            finally:
                self._begun.remove(getcurrent())

        self.wake(greenlet(act, self._main), after)

    def sleep(self, seconds):
        self.wake(getcurrent(), seconds)
        self.suspend()

    def suspend(self):
        if self._has_failed:
            raise Killed
        self._main.switch()

    def wake(self, actor, after=0.0):
        heapq.heappush(self._queue, (self.seconds + after, next(self._order), actor))

    def run(self, *actor, after=0.0):
        """Until every actor has ended, and first start one if it is given, with its arguments."""
        if actor:
            self.spawn(*actor, after=after)
        try:
            while self._queue:
                self.seconds, _, actor = heapq.heappop(self._queue)
                actor.switch()
        except BaseException:
            self._kill_all()
            raise

    def _kill_all(self):
        """An actor that is left waiting would keep its locks, and a later test in this process would wait for ever."""
        self._has_failed = True
        while self._begun:
            with suppress(Exception, Killed):
                next(iter(self._begun)).throw(Killed)

    @contextmanager
    def checking(self):
        """An error in here ends the seed, where the production code that is under way cannot catch it."""
        try:
            yield
        except Exception as error:
            error.add_note(f"At second {self.seconds:.1f}")
            self._main.throw(error)


class SimulatedClock(Clock):
    def __init__(self, scheduler, seed, seconds=None, ahead=timedelta()):
        self._scheduler, self._ahead = scheduler, ahead
        super().__init__(seconds)
        self.random = random.Random(seed)

    def now(self):
        return self._scheduler.now() + self._ahead

    def pause(self, seconds):
        self._scheduler.sleep(seconds)

    def start(self, work):
        return _Task(self._scheduler, work)


class _Task:
    def __init__(self, scheduler, work):
        self._scheduler, self._outcome, self._waiting = scheduler, None, []
        scheduler.spawn(self._run, work)

    def _run(self, work):
        try:
            self._outcome = work(), None
        except (Exception, Killed) as error:
            self._outcome = None, error
        for actor in self._waiting:
            self._scheduler.wake(actor)

    def exception(self):
        if self._outcome is None:
            self._waiting.append(getcurrent())
            self._scheduler.suspend()
        return self._outcome[1]

    def result(self):
        if self.exception():
            raise self.exception()
        return self._outcome[0]
