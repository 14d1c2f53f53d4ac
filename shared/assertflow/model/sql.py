"""A check's SQL, which is kept compressed if it is long. `str(sql)` gives the text.

A var can change all SQL in each run, and a function holds the definitions of several runs at once.
"""

import zlib

from msgspec import Struct

MAX_PLAIN_CHARS = 2000


class CompressedSql(Struct, frozen=True, array_like=True):
    data: bytes

    def __str__(self) -> str:
        return zlib.decompress(self.data).decode()


Sql = str | CompressedSql


def compress_if_long(text: str) -> Sql:
    return CompressedSql(zlib.compress(text.encode(), 1)) if len(text) > MAX_PLAIN_CHARS else text


def size_of(sql: Sql) -> int:
    """About how many bytes of memory the SQL takes."""
    return len(sql if isinstance(sql, str) else sql.data)
