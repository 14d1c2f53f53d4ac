import threading

import pytest

from tests.simulation.scheduler import Scheduler, SimulatedClock


def test_a_failed_seed_leaves_no_lock_held_for_a_later_test():
    scheduler, locks = Scheduler(), [threading.Lock() for _ in range(3)]
    clock = SimulatedClock(scheduler, seed=0)

    def sleep():
        with locks[0]:
            try:
                clock.pause(10)
            finally:
                clock.pause(10)

    def wait_for_a_task():
        with locks[1]:
            clock.start(sleep).result()

    def break_a_promise():
        with locks[2], scheduler.checking():
            raise AssertionError("Broken")

    scheduler.spawn(wait_for_a_task)
    with pytest.raises(AssertionError, match="Broken"):
        scheduler.run(break_a_promise, after=1)
    assert [lock.locked() for lock in locks] == [False] * 3
