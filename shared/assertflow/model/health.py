"""Judges the record. `status`, alerts and the report all show this judgement, and make none of their own."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from assertflow.model.causes import Changes, LikelyCauses, Origins
from assertflow.model.detectors import DETECTORS, freshness, inputs
from assertflow.model.doubts import Doubt, doubts_of
from assertflow.model.flakiness import Flakiness
from assertflow.model.flaws import Flaws
from assertflow.model.inheritance import Inheritance
from assertflow.model.labels import Labels
from assertflow.model.lineage import Lineage, Node, TableNode, reaches
from assertflow.model.outcomes import CheckStatus, status_of
from assertflow.model.problems import Ending, Kind, Problem
from assertflow.model.recorded import Recorded
from assertflow.model.rules import Rules
from assertflow.model.subjects import Subject
from assertflow.model.verdicts import Judgement, judge

_RANKS = {kind: place for place, kind in enumerate(Kind)}


class Health:
    """A pure function of its three arguments. Each part of the answer is worked out when it is first asked for.

    A table's verdict is right only if the environments include all that check the table, and all upstream of it.
    """

    def __init__(self, environments: Sequence[Recorded], rules: Rules, now: datetime) -> None:
        self.environments, self.now = environments, now
        self.lineage = Lineage(environments, now)
        self.labels = Labels(self.lineage, rules)
        self.flakiness = Flakiness(self.lineage)

    @cached_property
    def problems(self) -> list[Problem]:
        """Worst first. Problems with one origin stand together."""
        held = map(self.labels.labelled, inputs.find(self.lineage, self._inheritance))
        return self._in_order([*self.causes, *held])

    @cached_property
    def causes(self) -> list[Problem]:
        """The problems other than `input` problems, in the same order. These are quicker to find than all problems."""
        changes, likely_causes = Changes(self.lineage, self._open), LikelyCauses(self.lineage, self._open)

        def explained(problem: Problem) -> Problem:
            if not problem.kind.is_monitor and self.flakiness.of(problem.subject, problem.suites[0].code):
                problem = replace(problem, is_flaky=True)
            if (step := self.lineage.node(problem.subject)) is None:
                return problem
            change, change_url = changes.since_last_pass(step) if problem.outcome else ("", "")
            problem = replace(problem, likely_cause=likely_causes.of(step)) if problem.outcome else problem
            return replace(problem, origin=self.origins.of(step), change=change, change_url=change_url)

        return self._in_order([explained(problem) for problem in self._open])

    @cached_property
    def checks(self) -> Mapping[str, CheckStatus]:
        """The status of every check, including disabled checks."""
        since = {self.lineage.node(problem.subject): problem.since for problem in self._open}
        return {
            check.id: status_of(self.lineage, self.labels, check, since.get(check))
            for check in self.lineage.checks.values()
        }

    @cached_property
    def verdicts(self) -> Mapping[str, Judgement]:
        return {table.id: self.verdict(table) for table in self.lineage.tables.values() if not table.is_removed}

    def verdict(self, table: TableNode, readers: Collection[Recorded] | None = None) -> Judgement:
        """With `readers`, ignore what was found by other environments that only read the table."""
        has_checks = bool(table.checks)
        problems, doubts = self.problems_by_table.get(table.id, ()), self.doubts.get(table.id, ())
        if readers is not None:
            has_checks = any(reaches(self.lineage.checks[check].suites, table, readers) for check in table.checks)
            problems = [problem for problem in problems if reaches(problem.suites, table, readers)]
            doubts = [doubt for doubt in doubts if reaches(doubt.step.suites, table, readers)]
        inheritance = self._inheritance
        inherited = inheritance.excused(table, inheritance.held.get(table.id, 0))
        return judge(table, has_checks, problems, doubts, inherited, inheritance.flaws)

    @cached_property
    def problems_by_table(self) -> Mapping[str, Sequence[Problem]]:
        found = defaultdict(list)
        for problem in self.problems:
            for table in problem.tables:
                found[table].append(problem)
        return dict(found)

    @cached_property
    def doubts(self) -> Mapping[str, Sequence[Doubt]]:
        """Each table's doubts, by the table's ID."""
        lineage, labels, statuses = self.lineage, self.labels, self.checks
        tables = lineage.tables.values()
        return {table.id: doubts for table in tables if (doubts := [*doubts_of(lineage, labels, table, statuses)])}

    @cached_property
    def origins(self) -> Origins:
        return Origins(self.lineage, self._open)

    def is_flaky(self, step: Node) -> bool:
        """A flaky step may be passing now."""
        return self.flakiness.of_step(step)

    def ending(self, kind: Kind, subject: Subject, code: str, since: datetime) -> Ending:
        """Why a problem that was open in the environment with this code is not open now."""
        if recorded := self.lineage.by_code.get(code):
            return DETECTORS[kind, type(subject)].ending(self.lineage, recorded, subject, since)
        return Ending.UNWATCHED

    @cached_property
    def _found(self) -> list[Problem]:
        """Every problem that the detectors find, including problems that have ended."""
        found = (problem for detector in DETECTORS.values() for problem in detector.find(self.lineage, self.labels))
        return freshness.without_explained(self.lineage, [self.labels.labelled(problem) for problem in found])

    @cached_property
    def _open(self) -> list[Problem]:
        return [problem for problem in self._found if problem.ended_at is None]

    @cached_property
    def _inheritance(self) -> Inheritance:
        return Inheritance(self.lineage, self.labels, Flaws(self.lineage, self.labels, self._found, self.doubts))

    def _in_order(self, problems: Sequence[Problem]) -> list[Problem]:
        ranked = sorted(((self._rank(problem), problem) for problem in problems), key=lambda pair: pair[0])
        groups: dict[str, list[Problem]] = defaultdict(list)
        for _, problem in ranked:
            groups[problem.origin or problem.id].append(problem)
        return [problem for group in groups.values() for problem in group]

    def _rank(self, problem: Problem) -> tuple[Any, ...]:
        """Among problems with the same origin, the origin's own problems come first."""
        step, origin = self.lineage.node(problem.subject), problem.origin
        is_downstream = step is not None and origin is not None and origin not in self.lineage.tables_of([step])
        reach = -len(problem.blocks), -self.origins.feeds_count(origin) if origin else 0
        is_quiet = not problem.gates, problem.mute is not None
        return *is_quiet, is_downstream, _RANKS[problem.kind], *reach, problem.name, problem.id
