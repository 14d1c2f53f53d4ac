"""Uploads results so that each check ends on its newest, and finds out which checks Blindata refuses."""

from collections.abc import Collection, Mapping, Sequence

from assertflow.destinations.blindata.memory import SuiteState
from assertflow.destinations.blindata.reconcile import Reconciler
from assertflow.destinations.blindata.shapes import Receipt, Row
from assertflow.destinations.blindata.tenant import Tenant
from assertflow.destinations.lease import Lease
from assertflow.model import Result
from assertflow.support.errors import Faulted

MAX_ROWS_PER_UPLOAD = 10_000
MAX_UPLOADS_TO_FIND_REFUSALS = 40

ByCheck = Mapping[str, Sequence[Result]]  # by the full name of the check, oldest first


class Uploader:
    def __init__(self, tenant: Tenant, lease: Lease[SuiteState], reconciler: Reconciler) -> None:
        self._tenant = tenant
        self._lease = lease
        self._states = lease.memory.checks
        self._reconciler = reconciler
        self._uploads_left = MAX_UPLOADS_TO_FIND_REFUSALS
        self._rows_cause_faults = False

    def upload(self, results: ByCheck) -> set[str]:
        """Upload each check's results, and restate its watermark if that is newer. Returns those not stored.

        A check with no results has its watermark restated.
        """
        with self._reconciler.accepting(results):
            to_send = {name: _with_newest(own, self._states[name].watermark) for name, own in results.items()}
            doubtful = self._send_all(to_send, to_send.keys(), insist=False)
        if doubtful:
            # Most often a check was deleted or disabled behind our back, and putting it back is the cure.
            self._reconciler.doubt(doubtful)
            with self._reconciler.accepting(doubtful):
                doubtful = self._send_all(to_send, doubtful, insist=True)
        unconfirmed = {name for name in results if not self._states[name].id}
        for name in unconfirmed:
            if obstacle := self._states[name].obstacle:
                self._tenant.report.note(*obstacle)
        missed = doubtful | unconfirmed
        restated = sum(len(to_send[name]) - len(own) for name, own in results.items() if name not in missed)
        self._tenant.report.results.add("restated", restated)
        return missed

    def _send_all(self, results: ByCheck, names: Collection[str], *, insist: bool) -> set[str]:
        """Checks that were refused before go apart, so that they do not spoil the others' upload."""
        confirmed = sorted(name for name in names if self._states[name].id)
        usual = [name for name in confirmed if not self._states[name].was_refused]
        suspect = [name for name in confirmed if self._states[name].was_refused]
        self._tenant.clock.random.shuffle(suspect)  # so that a search that runs out does not always miss the same ones
        return self._send(results, usual, insist) | self._send(results, suspect, insist)

    def _send(self, results: ByCheck, names: Sequence[str], insist: bool) -> set[str]:
        """All of a check's rows travel in one request, so that a crash cannot leave an older one on top."""
        rows = [(self._states[name].code, result) for name in names for result in results[name]]
        if not rows:
            return set()
        if len(rows) <= MAX_ROWS_PER_UPLOAD or len(names) == 1:
            rows.sort(key=lambda row: row[1].started_at)
            receipt = self._post(rows)
            if not receipt.refusal:
                return set()
            if not insist:
                return set(names)
            self._uploads_left -= 2
            is_last_try = len(names) == 1 or receipt.discarded == len(rows) or self._uploads_left < 0
            if self._is_taken_without_reasons(rows, receipt, is_last_try):
                return set()
            if is_last_try:
                self._note_refusal(names, receipt)
                return set(names)
        half = len(names) // 2
        return self._send(results, names[:half], insist) | self._send(results, names[half:], insist)

    def _is_taken_without_reasons(self, rows: Sequence[Row], refused: Receipt, is_last_try: bool) -> bool:
        """The last resort, because it also strips the reasons of the rows that are stored already."""
        described = sum(1 for _, result in rows if result.failing and result != result.without_details())
        looks_like_the_column = refused.discarded in (None, described) and not self._rows_cause_faults
        if not described or not (is_last_try or looks_like_the_column):
            return False
        if self._post([(code, result.without_details()) for code, result in rows]).refusal:
            return False
        self._tenant.report.note(
            "REASONS_NOT_STORED",
            "Blindata refused descriptions, so some results went up without their failure reasons. "
            "`assertflow status` shows them.",
        )
        return True

    def _post(self, rows: Sequence[Row]) -> Receipt:
        api = self._tenant.api

        def attempt() -> Receipt:
            try:
                return api.upload(rows)
            except Faulted as error:
                if self._rows_cause_faults:
                    return Receipt(str(error).rstrip("."))
                raise

        try:
            return self._lease.write(attempt)
        except Faulted:
            api.upload([])  # if that fails too, it is an outage
            self._rows_cause_faults = True
            return self._lease.write(attempt)

    def _note_refusal(self, names: Sequence[str], receipt: Receipt) -> None:
        others = f" and {len(names) - 1:,} other checks" if len(names) > 1 else ""
        self._tenant.report.note(
            "RESULTS_REFUSED",
            f"Blindata did not store the results of {self._states[names[0]].name}{others} in "
            f"{self._lease.memory.suite.name}: {receipt.refusal}. They stay pending, and each sync tries again.",
        )


def _with_newest(results: Sequence[Result], watermark: Result | None) -> Sequence[Result]:
    if watermark is None or (results and results[-1].started_at >= watermark.started_at):
        return results
    return [*results, watermark]
