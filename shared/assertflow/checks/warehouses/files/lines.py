"""The lines of a text file: a short cut to a row, which DuckDB reaches only by parsing all before it on one core."""

import mmap
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path

from msgspec import Struct

from assertflow.checks.warehouses.files import Database
from assertflow.checks.warehouses.files.sql_text import paths

BLOCK_BYTES = 2**20
NEAR_BYTES = 2**24  # which DuckDB parses in about the time that it takes to count a large file's lines
_EMPTY_LINE = re.compile(rb"\n[^0-9A-Za-z]*\n")  # or so it may be


class Lines(Struct, frozen=True):
    parts: Sequence[Path] = ()
    above: int = 0  # in each, before its rows
    quote: str = ""  # within which a row may go on to the next line

    def count(self) -> int:
        """Of those under the headers."""
        ends = sum(_line_ends(block.read()) for part in self.parts for block in _blocks(part, but_last=1))
        return ends + len(self.parts) * (1 - self.above)

    def holds(self, text: str) -> bool:
        return any(block.find(text.encode()) >= 0 for part in self.parts for block in _blocks(part))

    def only(self, db: Database, query: str, numbers: Sequence[int], row_count: int = 0) -> str:
        """The query, on a copy that has only these rows. Empty unless each row up to the last of them is one line."""
        if len(self.parts) != 1:
            return ""
        [part], wanted = self.parts, sorted({0, *numbers})
        found = _starts(part, [self.above + number for number in (*wanted, max(row_count - 1, wanted[-1]))])
        starts = dict(zip(wanted, islice(found, len(wanted)), strict=False))
        if len(starts) < len(wanted):
            return ""
        with part.open("rb") as source, (copy := db.scratch_file()).open("wb") as target:
            target.write(source.read(starts[0]))
            for number in numbers:
                source.seek(starts[number])
                target.write(source.readline())
            if (end := source.tell()) < NEAR_BYTES:
                source.seek(starts[0])
                passed = b"\n" + source.read(end - starts[0])
                is_sure = not (_EMPTY_LINE.search(passed) or (self.quote and self.quote.encode() in passed))
            elif is_sure := bool(row_count and (last := next(found, 0))):  # then the last row's line must be the last
                source.seek(last)
                is_sure = bool(source.readline().strip()) and not (source.read(BLOCK_BYTES).strip() or source.read(1))
        return query.replace(paths(self.parts), paths([copy])) if is_sure else ""


def _starts(part: Path, numbers: Sequence[int]) -> Iterator[int]:
    """Where lines start. They are counted from 0, and given in order."""
    wanted, count, offset = [*reversed(numbers)], 0, 0
    for block in (each.read() for each in _blocks(part)):
        first, count = count, count + _line_ends(block)
        if wanted and wanted[-1] <= count:
            starts = [*accumulate((len(line) + 1 for line in block.split(b"\n")), initial=offset)]
            while wanted and wanted[-1] <= count:
                yield starts[wanted.pop() - first]
        offset += len(block)


def _line_ends(block: bytes) -> int:
    return len(block) - len(block.replace(b"\n", b""))  # in half the time of count()


def _blocks(part: Path, but_last: int = 0) -> Iterator[mmap.mmap]:
    """To map a file takes a third of the time that it takes to read it."""
    with part.open("rb") as handle:
        end = part.stat().st_size - but_last
        for start in range(0, end, BLOCK_BYTES):
            length = min(BLOCK_BYTES, end - start)
            with mmap.mmap(handle.fileno(), length, access=mmap.ACCESS_READ, offset=start) as block:
                yield block
