"""How a route's incidents follow the open problems: what opens, what joins, what is held and what ends."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from assertflow.model import briefing
from assertflow.model.alerts import Alert, Closed, Opened
from assertflow.model.checks import Suite
from assertflow.model.flakiness import STEADY_FOR
from assertflow.model.health import Health
from assertflow.model.incidents import Heard, Incidents, Told
from assertflow.model.problems import Ending, Kind, Problem
from assertflow.model.rules import Severity
from assertflow.model.runs import Outcome
from assertflow.model.state import Mute
from assertflow.model.subjects import OfRuns

BETWEEN_LEARNED_WARNINGS = timedelta(hours=6)


class Scope(Struct, frozen=True):
    """A job may open and end the problems of `codes` and of its event, unless an `unread` environment shares them."""

    codes: frozenset[str]
    unread: frozenset[str]  # the environments that the job did not read
    alerts_began: datetime
    event: str | None = None  # the run whose event led to the job

    def is_history(self, problem: Problem) -> bool:
        """A failure from before the first route was added sends no alert. The run of this job's event always does."""
        if run := problem.run:
            return run.finished_at < self.alerts_began and run.id != self.event
        # A result adopted from a catalog has no run.
        return problem.outcome is not None and problem.since < self.alerts_began


class Difference:
    """The difference between what a route was told and what is open. `taken` has the IDs of the route's problems."""

    def __init__(self, before: Incidents, health: Health, taken: Collection[str], scope: Scope) -> None:
        self._before, self._health, self._taken, self._scope = before, health, taken, scope
        self._told = _with_renamed_checks(before.told, health.causes)
        self._opened: list[Problem] = []
        self._ended: list[tuple[Told, Closed]] = []
        if before.is_full:
            return
        still_open = {problem.id: problem for problem in health.causes}
        for problem_id, problem in still_open.items():
            told = self._told.get(problem_id)
            if (told or problem_id in taken) and self._is_ours(told, problem):
                self._follow(problem, told)
        for problem_id, told in [*self._told.items()]:
            if problem_id not in still_open and self._is_ours(told, None):
                self._end(problem_id, told)

    def __bool__(self) -> bool:
        return self._told != self._before.told

    def applied(self, suites: Mapping[str, Suite]) -> Incidents:
        """The incidents after this difference, with one alert for all the news. `suites` names each environment."""
        before, health = self._before, self._health
        placed = self._placed()
        told = self._told | {key: replace(self._told[key], incidents=incidents) for key, incidents in placed.items()}
        has_learned = any(problem.is_learned for problem in self._opened)
        after = replace(before, told=told, learned_at=health.now if has_learned else before.learned_at)
        was, now = before.open, after.open
        raised = {key for key in now if (was.get(key), now[key]) == (Severity.WARN, Severity.ERROR)}
        touched = dict.fromkeys(incidents[0] for incidents in placed.values())
        triggered = tuple(incident for incident in touched if incident not in was or incident in raised)
        resolved = tuple(incident for incident in was if incident not in now)
        if not (self._opened or self._ended or resolved):
            return after

        def in_incident(problem: Problem, details: Opened) -> Opened:
            incident, old = placed[problem.id][0], before.told.get(problem.id)
            if old and old.incidents:
                is_worse, is_steady = _is_more_severe(problem, old), self._has_stopped_flaking(problem, old)
                return replace(details, incident=incident, is_worse=is_worse, is_steady=is_steady)
            was_muted = old is not None and old.heard in (Heard.MUTED, Heard.NOTHING)
            return replace(details, incident=incident, joins=incident in was, was_muted=was_muted)

        codes = [code for problem in self._opened for code in _codes(problem)]
        codes += [code for old, _ in self._ended for code in old.codes]
        recovered = [(old.subject, old.codes) for old, closed in self._ended if closed.ending is Ending.RECOVERED]
        return after.with_alert(
            Alert(
                number=0,
                at=health.now,
                suites=tuple(suites[code] for code in dict.fromkeys(codes) if code in suites),
                opened=tuple(map(in_incident, self._opened, briefing.opened(health, self._opened))),
                closed=tuple(closed for _, closed in self._ended),
                triggered=triggered,
                resolved=resolved,
                url=briefing.run_url(health, self._opened, recovered),
                shared=briefing.shared_inputs(health, self._opened),
                rebuilds=briefing.rebuilds(health, [subject for subject, _ in recovered]),
            )
        )

    def _is_ours(self, told: Told | None, problem: Problem | None) -> bool:
        scope, told_codes = self._scope, told.codes if told else ()
        is_from_event = bool(problem and problem.run and problem.run.id == scope.event)
        is_in_codes = not scope.codes.isdisjoint((*(_codes(problem) if problem else ()), *told_codes))
        return (is_from_event or is_in_codes) and scope.unread.isdisjoint(told_codes)

    def _follow(self, problem: Problem, told: Told | None) -> None:
        heard = told.heard if told else None
        if problem.mute:
            if told and heard is Heard.ALERTED:
                self._tell_ending(told, Ending.MUTED, problem.mute)
            quiet = Heard.NOTHING if heard in (None, Heard.NOTHING) else Heard.MUTED
            self._told[problem.id] = replace(told or self._new(problem, quiet), heard=quiet, incidents=())
        elif told and heard is Heard.ALERTED:
            if problem.id in self._taken and (
                _has_grown_worse(problem, told) or self._has_stopped_flaking(problem, told)
            ):
                self._open(problem, told.incidents)
            else:
                facts = {"outcome": problem.outcome, "severity": problem.severity, "blocked": _blocked(problem)}
                self._told[problem.id] = replace(told, codes=_codes(problem), **facts)
        elif problem.id not in self._taken:
            del self._told[problem.id]
        elif told and heard is Heard.HISTORY and problem.since <= told.since:
            if told.run == self._scope.event:
                self._open(problem)
        elif heard in (None, Heard.HISTORY) and self._scope.is_history(problem):
            self._told[problem.id] = self._new(problem, Heard.HISTORY)
        elif not self._must_wait(problem, told):
            self._open(problem)

    def _has_stopped_flaking(self, problem: Problem, told: Told) -> bool:
        return told.is_flaky and not problem.is_flaky and self._health.now - problem.since >= STEADY_FOR

    def _must_wait(self, problem: Problem, told: Told | None) -> bool:
        if problem.is_learned:  # wait for a sync, which sees every environment and so sends one message
            is_recent = timedelta() <= self._health.now - self._before.learned_at < BETWEEN_LEARNED_WARNINGS
            return is_recent or self._scope.event is not None
        return problem.is_from_before_enabling and told is None  # wait for the step's next result

    def _open(self, problem: Problem, incidents: tuple[str, ...] = ()) -> None:
        self._told[problem.id] = replace(self._new(problem, Heard.ALERTED), incidents=incidents)
        self._opened.append(problem)

    def _end(self, problem_id: str, told: Told) -> None:
        health = self._health
        # If an environment is no longer watched, the problem may only seem to have ended.
        code = next((code for code in told.codes if code not in health.lineage.by_code), told.codes[0])
        ending = health.ending(told.kind, told.subject, code, told.since)
        is_held = told.is_flaky and told.heard is Heard.ALERTED and ending is Ending.RECOVERED
        step = health.lineage.node(told.subject)
        if is_held and health.flakiness.of(told.subject, code) and not (step and health.labels.mute(step)):
            return
        del self._told[problem_id]
        if told.heard is not Heard.NOTHING:
            self._tell_ending(told, ending)

    def _tell_ending(self, told: Told, ending: Ending, mute: Mute | None = None) -> None:
        if not told.is_learned:
            closed = Closed(told.kind, told.name, ending, mute, told.table, isinstance(told.subject, OfRuns))
            self._ended.append((told, closed))

    def _placed(self) -> dict[str, tuple[str, ...]]:
        """Give each opened problem an incident.

        A problem joins the incident of an open problem with the same origin, and the remaining problems share one new
        incident.
        """
        by_origin = {
            problem.origin: told.incidents[:1]
            for problem in reversed(self._health.causes)
            if problem.origin and (told := self._told.get(problem.id)) and told.incidents
        }
        identity = f"{self._health.now.isoformat()} {self._before.made} {[problem.id for problem in self._opened]}"
        new = (f"assertflow-{sha256(identity.encode()).hexdigest()[:40]}",)
        return {
            problem.id: self._told[problem.id].incidents or by_origin.get(problem.origin or "", new)
            for problem in self._opened
        }

    def _new(self, problem: Problem, heard: Heard) -> Told:
        name, table = briefing.names(self._health, problem)
        return Told(
            problem.kind,
            problem.subject,
            name,
            _codes(problem),
            problem.since,
            heard,
            outcome=problem.outcome,
            run=problem.run.id if problem.run else "",
            severity=problem.severity,
            table=table,
            is_flaky=problem.is_flaky,
            is_learned=problem.is_learned,
            blocked=_blocked(problem),
        )


def _with_renamed_checks(told: Mapping[str, Told], problems: Sequence[Problem]) -> dict[str, Told]:
    """A check that was migrated by name alone gets its real key later. Move its problem to the new key."""
    found, still_open = dict(told), {problem.id for problem in problems}
    by_name = {key: old for key, old in told.items() if old.kind is Kind.CHECK and key.endswith(old.name)}
    gone = {(old.name, old.codes): key for key, old in by_name.items() if key not in still_open}
    for problem in problems if gone else ():
        if (
            problem.kind is Kind.CHECK
            and problem.id not in found
            and (key := gone.pop((problem.name, _codes(problem)), None))
        ):
            found[problem.id] = replace(found.pop(key), subject=problem.subject)
    return found


def _codes(problem: Problem) -> tuple[str, ...]:
    return tuple(sorted(suite.code for suite in problem.suites))


def _blocked(problem: Problem) -> int:
    """Runs with no workflow config share one problem, so only this count shows that other work has failed too."""
    return len(problem.blocks) if problem.subject == OfRuns(None) else 0


def _is_more_severe(problem: Problem, told: Told) -> bool:
    return (told.severity, problem.severity) == (Severity.WARN, Severity.ERROR)


def _has_grown_worse(problem: Problem, told: Told) -> bool:
    """Whether to alert again. A flaky problem counts as worse only when it goes from a warning to an error."""
    blocks_more = _blocked(problem) > told.blocked and problem.run is not None and problem.run.id != told.run
    has_bad_data = (told.outcome, problem.outcome) == (Outcome.ERROR, Outcome.FAIL)
    return _is_more_severe(problem, told) or ((has_bad_data or blocks_more) and not told.is_flaky)
