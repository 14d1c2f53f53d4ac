"""Can this table be trusted? Only `judge` decides this."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import islice

from msgspec import Struct

from assertflow.model.doubts import Doubt, way_out
from assertflow.model.flaws import Flaw, Flaws
from assertflow.model.lineage import TableNode
from assertflow.model.problems import Kind, Problem
from assertflow.model.runs import Outcome
from assertflow.model.subjects import OfCheck

MAX_INHERITED_REASONS = 5


class Verdict(StrEnum):
    """A table gets the first verdict that applies."""

    BUILD_FAILED = "build_failed"
    BAD_DATA = "bad_data"
    BAD_INPUT = "bad_input"
    NOT_VERIFIED = "not_verified"
    WARNING = "warning"
    PASSING = "passing"
    NO_CHECKS = "no_checks"
    DISABLED = "disabled"

    @property
    def is_trusted(self) -> bool:
        return self not in (Verdict.BUILD_FAILED, Verdict.BAD_DATA, Verdict.BAD_INPUT, Verdict.NOT_VERIFIED)


_RANKS = {verdict: place for place, verdict in enumerate(Verdict)}


class Judgement(Struct, frozen=True, gc=False):
    table: TableNode
    verdict: Verdict
    problems: Sequence[Problem]  # the problems that affect the table
    doubts: Sequence[Doubt]
    inherited: int  # the bits of the inherited flaws, as `flaws` numbers them
    flaws: Flaws

    @property
    def reasons(self) -> list[str]:
        """The reasons for the verdict come first."""
        table, flaws = self.table, self.flaws
        found = [(_of_problem(table, problem), _said(problem)) for problem in self.problems]
        found += [(_of_doubt(doubt), doubt.reason) for doubt in self.doubts]
        for verdict, bits in _by_verdict(self.inherited, flaws):
            found += [(verdict, _inherited(table, flaw)) for flaw in islice(flaws.among(bits), MAX_INHERITED_REASONS)]
        return [*dict.fromkeys(reason for _, reason in sorted(found, key=lambda pair: _RANKS[pair[0]]))]

    @property
    def inherited_flaws(self) -> Iterator[Flaw]:
        """The worst flaws first, and among equals the furthest upstream."""
        return (flaw for _, bits in _by_verdict(self.inherited, self.flaws) for flaw in self.flaws.among(bits))


def judge(
    table: TableNode,
    has_checks: bool,
    problems: Sequence[Problem],
    doubts: Sequence[Doubt],
    inherited: int,
    flaws: Flaws,
) -> Judgement:
    """The caller leaves out the checks, problems and doubts that do not count for the table."""
    verdicts = [Verdict.PASSING if has_checks else Verdict.DISABLED if table.is_disabled else Verdict.NO_CHECKS]
    if problems or doubts:
        # `inherited` says what an `input` problem says.
        problems = [problem for problem in problems if problem.kind.is_about_data and problem.kind is not Kind.INPUT]
        verdicts += (_of_problem(table, problem) for problem in problems)
        verdicts += map(_of_doubt, doubts)
    if inherited:
        worst, _ = _by_verdict(inherited, flaws)[0]
        verdicts.append(worst)
    return Judgement(table, min(verdicts, key=_RANKS.__getitem__), problems, doubts, inherited, flaws)


def _of_problem(table: TableNode, problem: Problem) -> Verdict:
    if not problem.gates:
        return Verdict.WARNING
    if problem.outcome and problem.subject == table.subject:
        return Verdict.BUILD_FAILED
    is_own_check = isinstance(problem.subject, OfCheck) and problem.subject.key in table.checks
    return Verdict.BAD_DATA if is_own_check and problem.outcome is Outcome.FAIL else Verdict.NOT_VERIFIED


def _of_doubt(doubt: Doubt) -> Verdict:
    return Verdict.NOT_VERIFIED if doubt.gates else Verdict.WARNING


def _by_verdict(inherited: int, flaws: Flaws) -> list[tuple[Verdict, int]]:
    """The flaws that lead to each verdict, the worst verdict first."""
    bad, doubtful = inherited & flaws.bad, inherited & flaws.doubtful
    groups = (Verdict.BAD_INPUT, bad), (Verdict.NOT_VERIFIED, doubtful), (Verdict.WARNING, inherited ^ bad ^ doubtful)
    return [(verdict, bits) for verdict, bits in groups if bits]


def _said(problem: Problem) -> str:
    return f"{problem.reason.removesuffix('.')}{' (accepted)' * problem.is_accepted}."


def _inherited(table: TableNode, flaw: Flaw) -> str:
    if flaw.now:
        return f"Upstream: {flaw.now.removesuffix('.')}."
    if table.is_view:
        return f"It reads a table that was last built while {flaw.was}. Build that table again, from good inputs."
    return f"It was last built while {flaw.was}. {way_out(table)}"
