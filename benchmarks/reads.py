"""What a question and an event read from Firestore, as the company grows: python -m benchmarks.reads

The `marts` repository reads one table of each of its neighbours. The other repositories share no table with it.
"""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest

from assertflow.jobs.handlers import on_completion
from assertflow.record.documents import PREFIX
from assertflow.stores.firestore import FirestoreStore
from tests.standins.dataform import PROJECT, action, assertion, table
from tests.world import World


def add_repository(world, name, inputs=()):
    repository = world.dataform.repository(f"projects/{PROJECT}/locations/us/repositories/{name}")
    declared = [action(source, declaration={}) for source in inputs]
    steps = [*declared, table(f"{name}.t", on=inputs), assertion(f"checks.{name}", on=[f"{name}.t"])]
    repository.release(steps, at=world.ago(days=1))
    repository.run(at=world.ago(hours=1))
    return repository


def cost(world, work):
    """The calls to Firestore, and how many environments they read."""
    world.forget_calls()
    with patch.object(FirestoreStore, "read", autospec=True, side_effect=FirestoreStore.read) as read:
        work()
    keys = {key for call in read.call_args_list for key in call.args[1] if key.startswith(f"{PREFIX}environment/")}
    return world.firestore.rpcs, len(keys)


def measure(world, neighbours, others):
    names = [f"input{number}" for number in range(neighbours)]
    repositories = [add_repository(world, name) for name in (*names, *(f"other{n}" for n in range(others)))]
    marts = add_repository(world, "marts", [f"{name}.t" for name in names])
    world.add_webhook()
    world.configure(dataform={"repositories": [repository.name for repository in (*repositories, marts)]})
    world.sync()

    def event():
        world.wait(minutes=1)
        assert world.send(on_completion, marts.completion_entry(marts.run()))["runs"]["imported"] == 1

    def question():
        assert world.status("marts.t").ok

    event()
    return cost(world, event), cost(world, question)


def main():
    os.environ["NO_GCE_CHECK"] = "true"
    print("| Neighbours | Other repositories | A warm event, with a route | `status --table` |\n|--:|--:|---|---|")
    for neighbours, others in ((0, 0), (5, 0), (5, 44)):
        with (
            tempfile.TemporaryDirectory() as folder,
            pytest.MonkeyPatch.context() as monkeypatch,
            World(Path(folder), monkeypatch) as world,
        ):
            costs = measure(world, neighbours, others)
        cells = (
            f"{calls} calls, {environments} of {neighbours + others + 1} environments" for calls, environments in costs
        )
        print(f"| {neighbours} | {others} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
