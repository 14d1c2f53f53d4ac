"""Suites and checks as Blindata's JSON, and the comparison of their managed fields."""

from collections.abc import Collection
from datetime import UTC, datetime

from assertflow.destinations.blindata.client import Json
from assertflow.destinations.blindata.shapes import StoredCheck, StoredSuite, WantedCheck, WantedSuite

# One element with 0 or 1 errors scores 100 or 0, and only 100 is green.
SCORING = {"scoreStrategy": "PERCENTAGE", "successThreshold": 100, "warningThreshold": 100}
TABLES, COLUMNS, PROPERTIES = "physicalEntities", "physicalFields", "additionalProperties"


def of_suite(wanted: WantedSuite) -> Json:
    return {"code": wanted.code, "name": wanted.name, "description": wanted.description, "published": True}


def to_suite(row: Json) -> StoredSuite:
    return StoredSuite(row["uuid"], row.get("description") or "", row)


def suite_is_current(stored: StoredSuite, wanted: WantedSuite) -> bool:
    return all(stored.raw.get(name) == value for name, value in of_suite(wanted).items())


def of_check(wanted: WantedCheck, max_text_chars: int) -> Json:
    cut = slice(max_text_chars or None)
    properties = dict(wanted.check.properties)
    if wanted.check.view:  # a Dataform assertion
        properties["dataformAssertionSql"] = str(wanted.check.sql)
    return {
        "code": wanted.code,
        "name": wanted.name,
        "description": wanted.check.description[cut],
        "enabled": wanted.enabled,
        "manual": False,
        **SCORING,
        TABLES: [{"uuid": link} for link in sorted(wanted.tables)],
        COLUMNS: [{"uuid": link} for link in sorted(wanted.columns)],
        PROPERTIES: [{"name": name, "value": value[cut]} for name, value in properties.items() if value.strip()],
    }


def managed(row: Json, hidden: Collection[str]) -> dict[str, object]:
    """What must be equal. Null, absent and empty are alike, order and edge spaces do not count, 100 is 100.0."""
    values = {
        "name": row.get("name"),
        "description": (row.get("description") or "").strip(),
        "enabled": bool(row.get("enabled")),
        "manual": bool(row.get("manual") or row.get("isManual")),
        "scoreStrategy": row.get("scoreStrategy"),
        "successThreshold": float(row.get("successThreshold") or 0),
        "warningThreshold": float(row.get("warningThreshold") or 0),
        TABLES: _ids(row, TABLES),
        COLUMNS: _ids(row, COLUMNS),
        PROPERTIES: sorted(_properties(row)),
    }
    return {name: value for name, value in values.items() if name not in hidden}


def left_out_of(rows: Collection[Json]) -> frozenset[str]:
    """The managed fields that a list does not show. It may show them empty, so these are the ones that no row has."""
    optional = ("description", *SCORING, TABLES, COLUMNS, PROPERTIES)
    return frozenset(name for name in optional if not any(row.get(name) for row in rows))


def to_check(row: Json, suite_id: str = "", hidden: frozenset[str] = frozenset()) -> StoredCheck:
    score, colour = row.get("lastScore"), row.get("lastSemaphore")
    return StoredCheck(
        id=row["uuid"],
        suite_id=(row.get("qualitySuite") or {}).get("uuid") or suite_id,
        code=row.get("code") or "",
        name=row.get("name") or "",
        enabled=bool(row.get("enabled")),
        properties=dict(_properties(row)),
        tables=_ids(row, TABLES),
        columns=_ids(row, COLUMNS),
        last_run=to_time(row.get("lastRun")),
        last_failing=float(score) < 100 if score is not None else colour != "GREEN" if colour else None,
        hidden=hidden,
        raw=row,
    )


def to_time(value: object) -> datetime | None:
    """Blindata writes a time as epoch milliseconds or as ISO 8601."""
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value / 1000, UTC)
    if isinstance(value, str) and value:
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _ids(row: Json, links: str) -> frozenset[str]:
    return frozenset(each["uuid"] for each in row.get(links) or ())


def _properties(row: Json) -> list[tuple[str, str]]:
    return [(each.get("name") or "", (each.get("value") or "").strip()) for each in row.get(PROPERTIES) or ()]
