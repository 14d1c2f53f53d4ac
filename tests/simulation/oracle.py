"""Which tables must not be trusted, and which must, from what the warehouse really holds.

It follows rows from build to build, and has no rule about times or the order of runs. Of a table that is neither shown
to be bad nor proven good it says nothing, because there the product may close a gate to be safe.
"""

from tests.simulation.steps import BUILDERS, UNCHECKED, VIEWS


class Oracle:
    def __init__(self, warehouse, recorded, checks, now):
        """`checks` has each check that a compilation has ever defined."""
        self._warehouse, self._recorded, self._now = warehouse, recorded, now
        self._checks = [check for check in checks if recorded.watches(check.key)]

    def errors_in(self, table):
        """The recorded failures that show the table to hold bad data now, and that nobody has accepted."""
        return list(self._errors(self._warehouse.read(table), None))

    def is_proven(self, table):
        """Whether the table, and all that went into it, was built and passed every check, with no other run going."""
        # What `UNCHECKED` reads changes from one compilation to the next.
        return table != UNCHECKED and self._is_proven(self._warehouse.read(table), None, self._warehouse.last_attempts)

    def _errors(self, reading, reader):
        rows, recorded = reading.rows, self._recorded
        if reading.failed_build and self._counts(reading.failed_build):
            yield reading.failed_build
        if rows.build and not recorded.has(rows.build):
            return
        yield from (failure for failure in rows.failures if _matters(failure.step, reader) and self._counts(failure))
        if rows.inputs and self._is_known(rows) and not self._is_accepted(rows.table, BUILDERS[rows.table]):
            for source in rows.inputs:
                yield from self._errors(source, rows.table)

    def _is_known(self, rows):
        """Nothing shows what a view reads while no watched definition has the view, and no recorded run built it."""
        recorded = self._recorded
        builds = (run.attempts[rows.table] for run, keys in recorded.steps.items() if rows.table in keys)
        return rows.build or recorded.watches(rows.table) or any(build.outcome == "pass" for build in builds)

    def _counts(self, failure):
        step, recorded = failure.step, self._recorded
        is_error = recorded.watches(step.key) and not step.is_warning
        return is_error and recorded.has(failure) and not self._is_accepted(step.name, step.repository)

    def _is_accepted(self, name, repository):
        return self._recorded.is_muted(name, repository, self._now, accepted=True)

    def _is_proven(self, reading, reader, attempts, reading_run=None):
        """`attempts` has the last attempt at each step, as of the reading."""
        rows, table = reading.rows, reading.rows.table
        own = [check for check in self._checks if check.table == table and _matters(check, reader)]
        checks = [attempts.get(check.key) for check in own if not check.is_warning]
        warnings = (attempts[check.key] for check in own if check.is_warning and check.key in attempts)
        if not all(map(self._has_run, warnings)):  # such a check may fail, but an error may be what blocked it
            return False
        if not all(self._has_passed(check) and check.rows is rows for check in checks):
            return False
        if reading_run and not rows.build and any(check.run is not reading_run for check in checks):
            return False  # the rows of a source or a view can change unseen between two runs
        if table not in BUILDERS:
            return True
        if not self._has_passed(build := attempts.get(table)):
            return False
        if table not in VIEWS:
            attempts, reading_run = build.run.left_behind, build.run
        return all(self._is_proven(source, table, attempts, reading_run) for source in rows.inputs)

    def _has_passed(self, attempt):
        return attempt and attempt.outcome == "pass" and self._has_run(attempt)

    def _has_run(self, attempt):
        return attempt.outcome != "skipped" and attempt.run.is_alone and self._recorded.has(attempt)


def _matters(check, reader):
    """A repository that checks another's table says what its own tables need, and not what the other's do."""
    return reader is None or check.repository in (BUILDERS.get(check.table), BUILDERS[reader])
