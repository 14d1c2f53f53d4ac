"""Brings a suite and its checks in Blindata into line with the definitions, under the lease."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from assertflow.destinations.blindata.checks import CheckWriter
from assertflow.destinations.blindata.diff import Differences
from assertflow.destinations.blindata.links import Links
from assertflow.destinations.blindata.memory import CheckState, SuiteState, current_checks
from assertflow.destinations.blindata.suites import ensure_suite, wanted_suite
from assertflow.destinations.blindata.tenant import Tenant
from assertflow.destinations.lease import Lease
from assertflow.model import Check, Definitions
from assertflow.model.checks import fingerprint


class Reconciler:
    def __init__(self, tenant: Tenant, lease: Lease[SuiteState], links: Links, definitions: Definitions) -> None:
        self._definitions = definitions
        self._tenant = tenant
        self._lease = lease
        self._memory = lease.memory
        self._links = links
        self._checks = CheckWriter(tenant, lease, links)

    def reconcile(self, differences: Differences) -> None:
        """Write what has changed since we last did, and what was found to differ."""
        memory, current = self._memory, current_checks(self._definitions)
        wanted = wanted_suite(self._tenant, memory.suite)
        is_missing = bool(current) and not memory.suite_id
        if differences.suite_differs or fingerprint(wanted) != memory.suite_fingerprint or is_missing:
            ensure_suite(self._tenant, self._lease, wanted, create=bool(current))
        if memory.suite_id:
            self._define(current, differences.differing)
        self._retire(current, differences)

    @contextmanager
    def accepting(self, names: Collection[str]) -> Iterator[None]:
        """Have these checks exist and be enabled while results go up, since a disabled one may refuse them."""
        memory = self._memory
        states, known = memory.checks, self._definitions.by_full_name
        unready = [name for name in names if not ((state := states.get(name)) and state.id and state.enabled)]
        self._checks.switch([states[name] for name in unready if name in states and _is_off(states[name])], True)
        missing = [
            known[name] for name in unready if name in known and known[name].kind and _is_missing(states.get(name))
        ]
        if missing:
            if not memory.suite_id:
                ensure_suite(self._tenant, self._lease, wanted_suite(self._tenant, memory.suite), create=True)
            unknown = [check for check in missing if check.full_name not in states]
            self._admit(unknown)
            for check in unknown:
                states[check.full_name].enabled = check.enabled
            self._checks.put(missing, lambda check: True, lambda check: None)
        yield  # after an error they stay enabled, until the next attempt or `sync`
        closed = self._checks.switch([states[name] for name in unready if _is_off(states[name])], False)
        self._tenant.report.disabled.update({state.code for state in closed} & self._tenant.report.created)

    def doubt(self, names: Collection[str]) -> None:
        """Blindata discarded rows: forget the checks that it no longer holds as we left them."""
        memory = self._memory
        ensure_suite(self._tenant, self._lease, wanted_suite(self._tenant, memory.suite), create=True, fresh=True)
        self._checks = CheckWriter(self._tenant, self._lease, self._links)
        for name in names:
            state = memory.checks[name]
            stored = self._checks.listed.get(state.code)
            if stored is None or stored.id != state.id or (state.enabled and not stored.enabled):
                state.id = state.fingerprint = ""
                self._lease.definitions_id = ""

    def _admit(self, checks: Collection[Check]) -> None:
        if any(check.full_name not in self._memory.checks for check in checks):
            self._checks.admit(checks)
            self._lease.checkpoint()  # a name must be on record before anything is stored under it

    def _define(self, current: Mapping[str, Check], differing: Collection[str]) -> None:
        states = self._memory.checks
        self._admit(current.values())
        fingerprints = {name: fingerprint(check) for name, check in current.items()}
        stale = [
            check
            for name, check in current.items()
            if states[name].fingerprint != fingerprints[name] or name in differing
        ]

        def done(check: Check) -> None:
            state = states[check.full_name]
            state.enabled, state.fingerprint = check.enabled, fingerprints[check.full_name]

        self._checks.put(stale, lambda check: check.enabled, done)
        self._tenant.report.compared.update(states[name].code for name in current if states[name].id)

    def _retire(self, current: Mapping[str, Check], differences: Differences) -> None:
        """Disable the checks that the source no longer has. Nothing is deleted, so their history stays."""
        memory, report, definitions = self._memory, self._tenant.report, self._definitions
        absent = {name: state for name, state in memory.checks.items() if name not in current}
        known = definitions.by_full_name
        gone = [
            state
            for name, state in absent.items()
            if state.enabled and (known[name].removed if name in known else definitions.complete)
        ]
        edited = [state for name, state in absent.items() if name in differences.differing and memory.suite_id]
        for state in edited:
            if stored := self._checks.listed.get(state.code):
                state.id, state.obstacle = stored.id, None
            elif state.obstacle and not self._tenant.api.find_check(state.code):
                state.obstacle = None  # its results create it, and all that needs is a free code
        codes = {state.code for state in memory.checks.values()}
        strays = [
            CheckState(each.code, each.name, each.id)
            for each in differences.strays
            if definitions.complete and each.code not in codes
        ]
        off = [*gone, *strays, *(state for state in edited if not state.enabled)]
        for state in gone:
            state.fingerprint = ""
        report.disabled.update(state.code for state in self._checks.switch(off, False))
        for state in gone:
            state.enabled = False
        report.updated.update(
            state.code for state in self._checks.switch([each for each in edited if each.enabled], True)
        )


def _is_off(state: CheckState) -> bool:
    return bool(state.id) and not state.enabled


def _is_missing(state: CheckState | None) -> bool:
    return state is None or not (state.id or state.obstacle)
