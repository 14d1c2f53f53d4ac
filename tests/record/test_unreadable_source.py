"""With no timer, a repository that `sync` cannot read closes the gates of its tables, and of the tables below."""

import pytest

from assertflow.jobs.sync import sync
from tests.standins.dataform import action, assertion, error, table


@pytest.mark.parametrize(("status", "name"), [(403, "PERMISSION_DENIED"), (503, "UNAVAILABLE")])
def test_an_hour_without_a_reading_closes_the_gate_until_the_next_reading(world, monkeypatch, status, name):
    hook, finance = world.add_webhook(), world.dataform.repository(world.repository.name.replace("ecommerce-demo", "f"))
    world.configure(blindata=None, dataform={"repositories": [world.repository.name, finance.name]})
    world.repository.release([table("core.orders"), assertion("checks.orders", parent="core.orders")])
    finance.release([action("core.orders", declaration={}), table("fin.cash", on=["core.orders"])])
    answer = world.dataform.answer

    def refuse_upstream(request):
        if "ecommerce-demo" in request.path:
            raise error(status, name, "No.")
        return answer(request)

    def verdict_after(minutes):
        world.wait(minutes=minutes)
        finance.run()
        world.wait(minutes=1)
        sync(world.job())
        return next(row.verdict for row in world.status().tables if row.table.endswith("fin.cash"))

    world.repository.run()
    assert verdict_after(1) == "no_checks"
    monkeypatch.setattr(world.dataform, "answer", refuse_upstream)
    assert (verdict_after(15), hook.messages) == ("no_checks", [])
    assert (verdict_after(50), verdict_after(15), len(hook.messages)) == ("not_verified", "not_verified", 1)
    assert "has not been able to read Dataform" in hook.messages[0]
    monkeypatch.setattr(world.dataform, "answer", answer)
    assert (verdict_after(15), world.status().ok, len(hook.messages)) == ("no_checks", True, 2)
