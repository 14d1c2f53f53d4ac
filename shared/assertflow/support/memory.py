"""Large pieces of work take turns, so that a process's memory follows one run's size and not the number in flight."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from assertflow.support.clock import Clock

LARGE_REPLY_BYTES = 2**20
LARGE_RUN_STEPS = 2000
LARGE_DEFINITIONS_BYTES = 5 * 2**20
LARGE_COMPILATIONS_AT_ONCE = 2
HUGE_DEFINITIONS_BYTES = 16 * 2**20  # events read these one at a time, and do not hold them while waiting for a lease

LARGE_REPLIES = threading.BoundedSemaphore(2)  # the other replies wait in their sockets
LARGE_COMMITS = threading.BoundedSemaphore(1)


@contextmanager
def turn(turns: threading.BoundedSemaphore, clock: Clock) -> Iterator[None]:
    while not turns.acquire(timeout=1):
        clock.require()
    try:
        yield
    finally:
        turns.release()
