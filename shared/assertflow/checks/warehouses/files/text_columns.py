"""Gives a column of text a type only if every value in it fits, so that nothing is rounded, nulled or read two ways."""

from collections import Counter
from collections.abc import Callable, Iterator

from assertflow.checks.rules.locations import Use
from assertflow.checks.warehouses.base import Doubt
from assertflow.checks.warehouses.files import Database
from assertflow.checks.warehouses.files.readings import DATE, NUMBER, POINT, Reading
from assertflow.checks.warehouses.files.sql_text import matches

_ADVICE = {
    NUMBER: "Mend the value, or set `null_values`, `decimal` or `types`.",
    DATE: "Mend the value, or set `null_values`, `date_format` or `types`.",
    "": "Set `null_values`, `decimal` or `date_format`, which two-digit years need. Or declare it text in `types`.",
}
_WORDS_IN_TIMES = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*|[ap]m|utc|[tze]"


class TextColumn:
    """Values only ever rule readings out: first those of the first rows, then each misfit that DuckDB finds."""

    def __init__(
        self, label: str, cell: str, use: Use, readings: list[Reading], head: list[str | None], *, in_parts: bool
    ) -> None:
        self.label, self.cell, self.use, self._readings, self._in_parts = label, cell, use, readings, in_parts
        self._seen = Counter(value for value in head if value is not None)
        self._misfit = ""
        self.reading = next(self._candidates(), None)
        self.doubt: Doubt | None = None
        self.empty = False

    @property
    def trimmed(self) -> bool:
        return any(value != value.strip(" ") or not value for value in self._seen)

    @property
    def text(self) -> str:
        return f"nullif(trim({self.cell}), '')" if self.trimmed else self.cell

    @property
    def is_clear(self) -> bool:
        """Whether the first rows leave one way to read it, or none where that does no harm."""
        if self.reading is None:
            return self.use < Use.COMPUTE and Use.TRY_DATE not in self.use
        return any(value.strip() for value in self._seen) and not any(self._rivals(self.reading))

    def looks_like(self, reading: Reading) -> bool:
        return bool(self._seen) and self._matches(reading)

    def settle(self, db: Database, table: str, delimiter: str, is_proven: Callable[[str], bool]) -> None:
        """By every value. `is_proven` says whether another column of the file shows a choice to be right."""
        self.reading = next((each for each in self._candidates() if self._fits(db, table, each)), None)
        if (reading := self.reading) is None:
            self.doubt = self._short_year_doubt(db, table)
            if self.use >= Use.COMPUTE and not self.doubt:
                self.doubt = self._misfit_doubt(db, table)
        elif not reading.declared and not self._first(db, table, f"{self.text} IS NOT NULL"):
            self.empty = True
        elif (rival := next((each for each in self._rivals(reading) if self._fits(db, table, each)), None)) and (
            value := self._first(db, table, f"{reading.value(self.text)} <> {rival.value(self.text)}")
        ):
            # 1.234 is a thousand only where semicolons separate cells, and 1,234 a fraction only where commas do not.
            usual = reading.choice == POINT and (delimiter == "," or (delimiter != ";" and not reading.rewrites))
            likely = [each for each in (reading, rival) if (usual and each is reading) or is_proven(each.choice)]
            self.reading = likely[0] if len(likely) == 1 and likely[0].needs <= self.use else None
            if self.reading is None:
                advice = f"Set `{reading.choice}` or `{rival.choice}`."
                self.doubt = self._doubt(db, table, value, "can be read two ways", advice)

    def _first(self, db: Database, table: str, where: str) -> str | None:
        return next((value for (value,) in db.execute(f"SELECT {self.cell} FROM {table} WHERE {where} LIMIT 1")), None)

    def _candidates(self) -> Iterator[Reading]:
        if self.use >= Use.MATCH or not self.trimmed:
            yield from (each for each in self._readings if each.needs <= self.use and self._matches(each))

    def _rivals(self, reading: Reading) -> Iterator[Reading]:
        rivals = (
            each for each in self._readings if each.what == reading.what and each.choice not in ("", reading.choice)
        )
        return (each for each in rivals if reading.choice and self._matches(each))

    def _matches(self, reading: Reading) -> bool:
        return all(reading.matches(text) for value in self._seen if (text := value.strip(" ")))

    def _fits(self, db: Database, table: str, reading: Reading) -> bool:
        text, was_trimmed = self.text, self.trimmed
        unfit = f"{text} IS NOT NULL AND NOT ({reading.fits(text, reading.value(text))})"
        if (misfit := self._first(db, table, unfit)) is None:
            return True
        self._seen[misfit], self._misfit = self._seen[misfit] or 1, misfit
        return self.trimmed > was_trimmed and self.use >= Use.MATCH and self._fits(db, table, reading)

    def _short_year_doubt(self, db: Database, table: str) -> Doubt | None:
        """TRY_CAST gives NULL for text that is no date, as its user expects. But it takes 31/01/26 for the year 31."""
        misread = f"regexp_matches({self.cell}, '^\\s*\\d{{1,3}}\\D') AND TRY_CAST({self.cell} AS DATE) IS NOT NULL"
        if Use.TRY_DATE not in self.use or (value := self._first(db, table, misread)) is None:
            return None
        advice = "Set `date_format`. Or declare it text in `types`, and use try_strptime."
        doubt = self._doubt(db, table, value, "has a two-digit year", advice)
        doubt.stops |= Use.TRY_DATE
        return doubt

    def _misfit_doubt(self, db: Database, table: str) -> Doubt:
        """Names a value that is odd among the others."""
        fitting = {
            value: [each for each in self._readings if each.matches(value.strip(" "))]
            for value in self._seen
            if value.strip(" ")
        }
        nearest = max(self._readings, key=lambda each: sum(self._seen[v] for v in fitting if each in fitting[v]))
        odd = sorted(
            (value for value in fitting if nearest not in fitting[value]), key=lambda value: bool(fitting[value])
        )
        what = nearest.what if any(fitting.values()) or self._readings[-1].what == self._readings[0].what else ""
        problem = (
            f"is not the {nearest.declared.sql('duckdb')} that is declared"
            if nearest.declared
            else f"is not {what or 'a number or a date'}"
        )
        advice = _ADVICE.get(what, "Mend the value, or set `null_values` or `types`.")
        doubt = self._doubt(db, table, next(iter(odd), self._misfit or next(iter(self._seen))), problem, advice)
        quantity = f"regexp_matches(v, '[0-9]') AND {matches('v', f'(?i)([^a-z]|{_WORDS_IN_TIMES})*')}"
        distinct = f"SELECT DISTINCT {self.cell} v FROM {table} WHERE {self.cell} IS NOT NULL"
        [(doubt.is_words,)] = db.execute(f"SELECT 2 * count(*) FILTER ({quantity}) < count(*) FROM ({distinct})")
        return doubt

    def _doubt(self, db: Database, table: str, value: str, problem: str, advice: str) -> Doubt:
        numbered = f"SELECT row_number() OVER () n, {self.cell} v FROM {table}"
        [(row,)] = db.execute(f"SELECT n FROM ({numbered}) WHERE hex(v) = '{value.encode().hex().upper()}' LIMIT 1")
        problem = (
            f"In the column {self.label}, data row {row:,}{' of all the parts together' * self._in_parts} {problem}"
        )
        return Doubt(f"{problem}. {advice}", f"{problem}: it holds {value[:100]!r}. {advice}")
