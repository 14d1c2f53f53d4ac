"""Shows that a promise can fail: with one part of the product broken, a seed complains of the right thing."""

import re

import pytest

from tests.simulation.scenario import simulate

MOST_SEEDS = 400


def caught(complaint, plan):
    """Makes a test of a function that breaks the product. `plan` fixes the parts of a plan that show it soonest."""

    def as_test(sabotage):
        def test(monkeypatch):
            sabotage(monkeypatch.setattr)
            for seed in range(MOST_SEEDS):
                try:
                    simulate(seed, **{"faults": ()} | plan)
                except (AssertionError, KeyError) as error:  # a broken product may show a step that no seed has
                    if re.search(complaint, str(error)):
                        return
            pytest.fail(f"No seed complained that {complaint}.")

        return test

    return as_test


def around(patch, owner, name):
    """Replace a function by one that is given the original first."""
    original = getattr(owner, name)
    return lambda wrapper: patch(owner, name, lambda *given, **named: wrapper(original, *given, **named))
