"""The SQL of each check, now and as older runs ran it."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from assertflow.model import Definitions
from assertflow.model.sql import Sql
from assertflow.record import shapes
from assertflow.record.documents import Documents
from assertflow.report.packing import MAX_UNPACKED_BYTES, fair_share, pack, shrink_to_fit

MAX_OLDER_CHECKS = 100_000  # read in all, over the older versions of an environment's definitions
MAX_OLDER_VERSIONS = 200
MAX_OLDER_CHARS = MAX_UNPACKED_BYTES  # the page has no room for more SQL


class _Query(Struct, gc=False):
    sql: Sql = ""


class _Version(Struct):
    """Stored definitions, of which only the SQL is decoded."""

    checks: dict[str, _Query] = {}


class Queries:
    def __init__(self, definitions: Definitions, keys: Sequence[str]) -> None:
        self._keys = keys
        self._current = [str(definitions.checks[key].sql) for key in keys]
        self._older: dict[str, int] = {}  # each text's place, after the current ones
        self._versions: list[Mapping[int, int] | None] = []  # by row, where the text differs. None: not known
        self.unread = 0  # versions

    def read_versions(self, documents: Documents, code: str, ids: Sequence[str], current_id: str) -> None:
        """The IDs come newest first."""
        most = min(MAX_OLDER_VERSIONS, MAX_OLDER_CHECKS // (len(self._keys) or 1))
        older = [each for each in ids if each != current_id]
        self.unread = len(older)
        known: dict[str, Mapping[int, int]] = {current_id: {}}
        for each in older[:most]:
            documents.clock.require()
            if sum(map(len, self._older)) > MAX_OLDER_CHARS:
                break
            self.unread -= 1
            if packed := documents.get(shapes.definitions_key(code, each)):
                known[each] = self._differences(packed.unpack(_Version).checks)
        self._versions = [known.get(each) for each in ids]

    def pack(self, room: int) -> tuple[bytes, int]:
        """The block, and how many of its queries are shortened. The longest are, to fit."""
        texts = [text.strip() for text in (*self._current, *self._older)]
        lengths = list(map(len, texts))

        def make(total: int) -> list[bytes]:
            cap = fair_share(lengths, total)
            return [pack({"texts": [(text[:cap], len(text) > cap) for text in texts], "versions": self._versions})]

        (block,), total = shrink_to_fit(make, min(sum(lengths), MAX_UNPACKED_BYTES), room)
        cap = fair_share(lengths, total)
        return block, sum(length > cap for length in lengths)

    def _differences(self, checks: Mapping[str, _Query]) -> dict[int, int]:
        texts = ((row, str(checks[key].sql)) for row, key in enumerate(self._keys) if key in checks)
        return {
            row: self._older.setdefault(text, len(self._current) + len(self._older))
            for row, text in texts
            if text != self._current[row]
        }
