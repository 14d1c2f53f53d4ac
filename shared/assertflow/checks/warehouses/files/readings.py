"""The ways in which people and spreadsheets spell numbers, dates and booleans, as patterns and as DuckDB's SQL."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from assertflow.checks.rules.locations import Use
from assertflow.checks.sql import Type
from assertflow.checks.warehouses.files.sql_text import literal, matches, same_digits

NUMBER, DATE = "a number", "a date"
POINT, COMMA, DAY_FIRST, MONTH_FIRST = (
    "decimal: '.'",
    "decimal: ','",
    "date_format: '%d/%m/%Y'",
    "date_format: '%m/%d/%Y'",
)
_DAY, _MONTH, _LATE_DAY = r"(0?[1-9]|[12]\d|3[01])", "(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
# A value that can be read one way only, and so shows how its file is written.
PROOFS = {
    POINT: r"-?([\d,]+\.(\d\d?|\d{4,})|(0|\d{4,}|\d+(,\d{3})+)\.\d{3})",
    COMMA: r"-?([\d.]+,(\d\d?|\d{4,})|(0|\d{4,}|\d+(\.\d{3})+),\d{3})",
    DAY_FIRST: rf"{_LATE_DAY}[-/]{_MONTH}[-/]\d{{4}}( .*)?",
    MONTH_FIRST: rf"{_MONTH}[-/]{_LATE_DAY}[-/]\d{{4}}( .*)?",
}
_COMMA_TO_POINT = ((",", "."),)
_SPACES = " \u00a0\u202f"
# What no number with that decimal mark has. To look for it first saves compiling dozens of patterns.
_NEVER = {POINT: re.compile(r"[@:/]|\d-|,\d\d?$"), COMMA: re.compile(r"[@:/]|\d-|\.\d\d?$")}
_TIME, _MICROSECONDS = r"\d\d?:\d\d(:\d\d(\.\d+)?)?", r"\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_ISO_DAY, _ZONE = r"\d{4}-\d\d-\d\d", r"(Z| UTC|[-+]\d\d(:?\d\d)?)"
_ANY_MOMENT = rf"\d{{4}}(-\d\d?-|/\d\d?/)\d\d?([T ]{_TIME}({_ZONE}| [-+]\d\d:?\d\d)?)?"
_CLOCKS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S.%f", "")
_NAMED_DAY = r"([A-Z][a-z]+day,? )?(\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d\d?,? )\d{4}"
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y")
_LONG_DATES = ("%A, %B %d, %Y", "%A, %d %B %Y", "%A %d %B %Y")
_NAMED_TIMES = tuple(day + clock for day in _NAMED_MONTHS for clock in _CLOCKS)
_ENDS_IN_ITS_TIME = "strlen({text}) = 19 AND suffix({text}, CAST(CAST({value} AS TIME) AS TEXT))"
_ENDS_IN_Z = "strlen({text}) <= 27 AND instr({text}, ':') = 14 AND suffix({text}, 'Z')"
_STARTS_WITH_A_DIGIT = "{text} >= '0' AND {text} < ':'"  # any format takes the word epoch too


class Reading(Struct, frozen=True):
    what: str
    type: str
    pattern: str
    needs: Use = Use.COPY  # the less sure that such text is no code, the more a check has to do with it
    rewrites: tuple[tuple[str, str], ...] = ()
    formats: tuple[str, ...] = ()
    choice: str = ""  # the setting that picks it, where a rival may fit too
    exact: bool = False  # a double must give back the same digits
    cuts: bool = False  # it may drop digits or add a zone, so a sink gets the text
    declared: exp.DataType | None = None
    usual: str = ""  # a cheap test of a date's text, after which only a year of two digits could be misread

    @property
    def groups_by_points(self) -> bool:
        return (".", "") in self.rewrites

    @property
    def is_local(self) -> bool:
        """Whether its text means nothing to a cast."""
        return self.needs > Use.COPY or bool(self.rewrites) or self.what.startswith(f"{DATE} in")

    def matches(self, text: str) -> bool:
        if (never := _NEVER.get(self.choice)) and never.search(text):
            return False
        return re.fullmatch(self.pattern, text, re.ASCII) is not None

    def value(self, text: str) -> str:
        """NULL or wrong where the text does not fit."""
        return f"TRY_CAST({self._prepared(text)} AS {self.declared.sql('duckdb') if self.declared else self.type})"

    def fits(self, text: str, value: str) -> str:
        """Never NULL."""
        proofs = self.proofs(text, value, self.rewritten(text))
        return f"CASE {' '.join(f'WHEN {proof} THEN true' for proof in proofs)} ELSE false END"

    def proofs(self, text: str, value: str, rewritten: str) -> Iterator[str]:
        """Any one shows that the text fits, cheapest first. A cast alone would round, cut, and take 007 for seven."""
        prepared, kind, tests = self._prepared(text), self.declared, [matches(text, self.pattern)]
        if kind is None and self.usual:
            yield f"{self.usual.format(text=text, value=value)} AND {value} BETWEEN '1000-01-01' AND '9999-12-31'"
        elif kind is None and prepared == text and self.type != "DOUBLE":
            yield f"CAST({value} AS TEXT) = {text}"  # the usual spelling, at a third of the cost
        elif kind is None and self.rewrites == _COMMA_TO_POINT and self.type != "DOUBLE":
            yield f"{rewritten} <> {text} AND CAST({value} AS TEXT) = {rewritten}"  # its one point was a comma
        elif kind is None and self.exact:
            tests.append(same_digits(value, prepared))
        elif kind and kind.is_type(Type.DECIMAL, *exp.DataType.INTEGER_TYPES) and self.type != "BIGINT":
            scale = kind.expressions[1].name if len(kind.expressions) > 1 else 0
            unusual = matches(prepared, rf".*\.\d{{{scale}}}\d*[1-9]0*|.*[eE].*")
            tests.append(f"NOT {unusual} OR ({prepared} ILIKE '%e%' AND {value} = TRY_CAST({prepared} AS DOUBLE))")
        elif kind and kind.is_type(Type.DATE):
            tests.append(f"{value} = TRY_CAST({prepared} AS TIMESTAMP)")
        yield " AND ".join(f"({test})" for test in (f"{value} IS NOT NULL", *tests))

    def rewritten(self, text: str) -> str:
        for old, new in self.rewrites:
            text = f"replace({text}, {literal(old)}, {literal(new)})"
        return text

    def _prepared(self, text: str) -> str:
        text = self.rewritten(text)
        if self.formats:
            return f"try_strptime({text}, [{', '.join(map(literal, self.formats))}])"
        return f"TRY_CAST({text} AS TIMESTAMPTZ)" if self.declared and self.type == "TIMESTAMPTZ" else text


JSON_NUMBERS = (
    Reading(NUMBER, "BIGINT", r"0|-?[1-9]\d*"),
    Reading(NUMBER, "DOUBLE", r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?|NaN|-?Infinity"),
)


@cache
def readings(mark: str, date_format: str) -> list[Reading]:
    """Narrowest first."""
    day, month = (date_format.find(code) for code in ("%d", "%m"))
    ruled_out = "" if min(day, month) < 0 else MONTH_FIRST if day < month else DAY_FIRST
    return [
        *([formatted(date_format)] if date_format else []),
        *(reading for each in mark or ".," for reading in _numbers(each, chosen=bool(mark))),
        Reading("true or false", "BOOLEAN", "(?i:true|false)"),
        Reading(DATE, "DATE", _ISO_DAY),
        *(_whole_seconds(between) for between in " T"),
        Reading(DATE, "TIMESTAMP", rf"{_ISO_DAY}([T ]{_MICROSECONDS})?", usual=_ENDS_IN_ITS_TIME),
        Reading(DATE, "TIMESTAMP_NS", rf"{_ISO_DAY}([T ]\d\d?:\d\d(:\d\d(\.\d{{1,9}})?)?)?"),
        Reading(DATE, "TIMESTAMPTZ", rf"{_ISO_DAY}[T ]{_MICROSECONDS}{_ZONE}", usual=_ENDS_IN_Z),
        Reading(DATE, "DATE", r"\d{4}(-\d\d?-|/\d\d?/)\d\d?", Use.MATCH),
        Reading(DATE, "TIMESTAMP", rf"\d{{4}}(-\d\d?-|/\d\d?/)\d\d?([T ]{_MICROSECONDS})?", Use.MATCH),
        Reading(DATE, "TIMESTAMPTZ", _ANY_MOMENT, Use.COMPUTE, ((" -", "-"), (" +", "+")), cuts=True),
        Reading("a time of day", "TIME", r"[01]\d:\d\d:\d\d(\.\d{1,6})?|2[0-3]:\d\d:\d\d(\.\d{1,6})?"),
        Reading("a time of day", "TIME", _MICROSECONDS, Use.MATCH),
        Reading("a time of day", "TIME", f"{_TIME} [AP]M", Use.MATCH, formats=("%I:%M:%S %p", "%I:%M %p")),
        Reading(DATE, "DATE", _NAMED_DAY, Use.MATCH, formats=(*_NAMED_MONTHS, *_LONG_DATES)),
        Reading(DATE, "TIMESTAMP", rf"{_NAMED_DAY}( {_TIME}( [AP]M)?)?", Use.MATCH, formats=_NAMED_TIMES),
        *(reading for reading in _local_dates() if not ruled_out or reading.choice != ruled_out),
    ]


def formatted(date_format: str) -> Reading:
    """DuckDB would take 26 for %Y, and 260115 for %Y%m%d."""
    digits = {"%Y": r"\d{4}", "%%": "%"} | dict.fromkeys(("%d", "%m", "%y", "%H", "%I", "%M", "%S"), r"\d\d?")
    parts = re.findall("%-?.|.", date_format)
    pattern = "".join(digits.get(part) or (".+" if part[0] == "%" else re.escape(part)) for part in parts)
    pattern = re.sub(r"(?<=[?}])\\d\\d\?|\\d\\d\?(?=\\d)", r"\\d\\d", pattern)
    kind = (
        "TIMESTAMPTZ"
        if re.search("%[zZ]", date_format)
        else "TIMESTAMP"
        if re.search("%-?[HIXTc]", date_format)
        else "DATE"
    )
    usual = "" if re.search("%-?.%", date_format) else _STARTS_WITH_A_DIGIT
    return Reading(f"{DATE} in {date_format}", kind, pattern, formats=(date_format,), usual=usual)


def is_all_digits(date_format: str) -> bool:
    """Then a number may fit it by chance."""
    return re.fullmatch("(%[YymdjHMS])+", date_format) is not None


def as_declared(kind: exp.DataType, known: list[Reading], mark: str) -> list[Reading]:
    """The readings of that kind, and last the other spellings that a cast takes."""
    if kind.is_type(*exp.DataType.NUMERIC_TYPES):
        rest = Reading(
            NUMBER, "", r"[-+]?\d+(,\d+)?" if mark == "," else "[^_xXbB]*", rewrites=_COMMA_TO_POINT * (mark == ",")
        )
    elif kind.is_type(Type.TIME, Type.TIMETZ):
        rest = Reading("a time of day", "", ".*")
    else:
        rest = (
            Reading(DATE, "", r"\d{4}.*") if kind.is_type(*exp.DataType.TEMPORAL_TYPES) else Reading("", "", "(?s:.*)")
        )
    alike = [reading for reading in known if rest.what and reading.what.startswith(rest.what)]
    return [replace(reading, declared=kind, cuts=False) for reading in (*alike, rest)]


def _whole_seconds(between: str) -> Reading:
    """Most timestamps. A format refuses a zone, where a cast would drop it, so this takes less proof."""
    pattern, format = rf"{_ISO_DAY}{between}\d\d:\d\d:\d\d", f"%Y-%m-%d{between}%H:%M:%S"
    return Reading(
        DATE, "TIMESTAMP", pattern, formats=(format,), usual="strlen({text}) = 19 AND " + _STARTS_WITH_A_DIGIT
    )


def _numbers(mark: str, *, chosen: bool) -> Iterator[Reading]:
    """A leading zero marks a code, and so does 12E3. A plus or digits in groups may be a phone number."""
    choice, dot, separators = (POINT, r"\.", "," + _SPACES) if mark == "." else (COMMA, ",", "." + _SPACES)
    plain = Use.COPY if chosen or mark == "." else Use.MATCH
    yield Reading(NUMBER, "BIGINT", r"0|-?[1-9]\d{0,17}")
    for grouped in (False, True):
        needs = Use.COMPUTE if grouped else plain
        rewrites = (*((each, "") for each in separators * grouped), *_COMMA_TO_POINT * (mark == ","))

        def whole(digits: int, grouped: bool = grouped) -> str:
            groups = rf"|[1-9]\d?\d?([{separators}]\d{{3}}){{1,{digits // 3 - 1}}}"
            return rf"{'[-+]' if grouped else '-'}?(0|[1-9]\d{{0,{digits - 1}}}{groups * grouped})"

        def exact(digits: int, scale: int, needs: Use, rewrites: tuple[tuple[str, str], ...] = rewrites) -> Reading:
            kind = "BIGINT" if (digits, scale) == (18, 0) else f"DECIMAL({digits}, {scale})"
            pattern = whole(digits - scale) + rf"({dot}\d{{1,{scale}}})?" * bool(scale)
            return Reading(NUMBER, kind, pattern, needs, rewrites, choice=choice)

        double = rf"{whole(15)}([eE][-+]\d{{1,3}})?|({whole(99)}|-?){dot}\d+([eE][-+]?\d{{1,3}})?"
        yield from (exact(18, scale, needs) for scale in range(not grouped, 7))
        yield Reading(NUMBER, "DOUBLE", double, needs, rewrites, choice=choice, exact=True)
        yield from (exact(38, scale, Use.COMPUTE) for scale in (0, 9, 18, 28))
        yield Reading(NUMBER, "DOUBLE", double, Use.COMPUTE, rewrites, choice=choice)


def _local_dates() -> Iterator[Reading]:
    for kind, clocks, time in (("DATE", ("",), ""), ("TIMESTAMP", _CLOCKS, f"( {_TIME}( [AP]M)?)?")):
        for day in ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"):
            pattern = day.replace(".", "[.]").replace("%d", _DAY).replace("%m", _MONTH).replace("%Y", r"\d{4}") + time
            choice = "" if "." in day else DAY_FIRST if day.startswith("%d") else MONTH_FIRST
            formats = tuple(day + clock for clock in clocks)
            yield Reading(DATE, kind, pattern, Use.MATCH, (), formats, choice, usual=_STARTS_WITH_A_DIGIT)
