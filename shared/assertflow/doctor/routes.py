"""doctor's Alerts step: which route each check would reach, and whether each route can be reached."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from assertflow.alerts.outbox import Outbox, send_unconfirmed_again
from assertflow.alerts.routes import DEFAULT_SECRET, Route
from assertflow.doctor.findings import Step, counted, listed
from assertflow.doctor.setup import Setup
from assertflow.jobs.job import Job
from assertflow.model import Action, Check, Definitions, Suite
from assertflow.model.problems import Kind
from assertflow.model.rules import Label, Rules, values_of
from assertflow.support.errors import AssertflowError

NO_ROUTE = ""

_MONITORS = [kind for kind in Kind if kind.is_monitor]

Environments = Sequence[tuple[Suite, Definitions]]
_Possible = tuple[Suite, Kind, Check | Action | None, Label]


def has_alerts(setup: Setup) -> bool:
    return bool(setup.settings.rules or setup.dry_run().routes.all)


def check_routes(step: Step, setup: Setup) -> None:
    job = setup.dry_run()
    environments = _environments(setup, job)
    checks: dict[str, list[str]] = defaultdict(list)  # by the name of a route
    used: set[str] = set()
    rules_used = 0
    for suite, kind, each, label in _possible_problems(job.rules, environments):
        routes = job.routes.matching(suite, each, kind, label)
        used.update(route.name for route in routes)
        rules_used |= job.rules.matcher.fitting(values_of(suite, each) | {"kind": [kind]})
        if isinstance(each, Check):
            for name in [route.name for route in routes] or [NO_ROUTE]:
                checks[name].append(f"{each.name} in {suite.name}" if len(environments) > 1 else each.name)
    step.details = {
        "routes": {route.name: sorted(checks[route.name]) for route in job.routes.all},
        "noRoute": sorted(checks[NO_ROUTE]),
    }

    for route in job.routes.all:
        if environments:
            taken = checks[route.name]
            step.ok(f"Route {route.name} takes {counted(len(taken), 'check')}{': ' * bool(taken)}{listed(taken)}.")
        with step.attempt(f"Route {route.name}", likely_fix=f"Check {route.secret}."):
            _reach(step, setup, job, route)
    if not environments:
        step.skip("Rules and routes can be tried once there are checks.")
        return
    for place, configured in enumerate(setup.settings.alerts.routes):
        if (name := configured.name) not in used:
            step.note("ROUTE_NOT_USED", f"`alerts.routes[{place}]` ({name}) matches nothing. Correct its `match`.")
    unused = [place for place in range(len(setup.settings.rules)) if not rules_used >> place & 1]
    for place in unused:
        match = "; ".join(f"{name}: {', '.join(each)}" for name, each in job.rules.rules[place].match.items())
        step.note("RULE_NOT_USED", f"`rules[{place}]` ({match}) matches nothing. Correct its `match`, or remove it.")
    if setup.settings.rules and not unused:
        step.ok("Every rule matches something.")
    if job.routes.all and (unrouted := checks[NO_ROUTE]):
        step.note(
            "NO_ROUTE",
            f"No route takes {counted(len(unrouted), 'check')}, so nobody would be told: {listed(unrouted)}. "
            f"Add a route, or set {DEFAULT_SECRET}, which gets the alerts that match no route.",
        )


def _environments(setup: Setup, job: Job) -> Environments:
    """As Dataform has them now, and the rest, such as the check engine's, as the record has them."""
    found = {each.suite.code: (each.suite, each.definitions) for each in setup.watched}
    for seen in (job.record.look(code) for code in job.watched(job.record.index()) if code not in found):
        if seen.exists:
            environment = seen.environment
            found[seen.code] = environment.suite, job.record.definitions(seen.code, environment.definitions_id)
    return [*found.values()]


def _possible_problems(rules: Rules, environments: Environments) -> Iterator[_Possible]:
    """A problem with no owner of its own has those of its tables, as it has in health."""
    for suite, definitions in environments:
        tables = {**definitions.named_tables, **definitions.known_tables}
        actions = {key: definitions.actions.get(key) or Action(table) for key, table in tables.items()}
        labels = {key: rules.label(suite, action) for key, action in actions.items()}
        for key in sorted(definitions.enabled_checks):
            label = rules.label(suite, check := definitions.checks[key])
            owners = label.owners or tuple(name for table in definitions.tested[key] for name in labels[table].owners)
            yield suite, Kind.CHECK, check, replace(label, owners=owners)
        for key, action in actions.items():
            if action.enabled:
                yield suite, Kind.TABLE, action, labels[key]
                yield from ((suite, kind, action, rules.monitor_label(suite, action, kind)) for kind in _MONITORS)
        label = rules.label(suite, None)
        yield from ((suite, kind, None, label) for kind in (Kind.RELEASE, Kind.DELIVERY))
        owners = label.owners or tuple({owner for table in labels.values() for owner in table.owners})
        for kind in (Kind.TABLE, Kind.SCHEDULE, Kind.RECORD):
            yield suite, kind, None, replace(label, owners=owners)


def _reach(step: Step, setup: Setup, job: Job, route: Route) -> None:
    webhook = job.webhook(route)
    if not setup.probe:
        step.ok(f"Route {route.name} has its secret, and gets the format {webhook.format}.")
    elif all(map(webhook.post, webhook.of_probe())):
        step.ok(
            f"Route {route.name} took a test message in the format {webhook.format}. Check that the message arrived."
        )
        if Outbox.read(job.record.documents, route.name).sender.unconfirmed:
            send_unconfirmed_again(setup.repairing().record.documents, route.name)
            step.ok(f"The next sync repeats the alerts that route {route.name} did not confirm.")
    else:
        raise AssertflowError(
            "The route took only the brief form of a test message. Check `format`.", code="ALERT_SHORTENED"
        )
