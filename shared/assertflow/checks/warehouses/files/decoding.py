"""A file's bytes as text, and in plain words why it cannot be read."""

import codecs
import gzip
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from assertflow.checks.rules.locations import File
from assertflow.checks.warehouses.base import QueryFailed


class Unreadable(QueryFailed):
    """It names the file, or the part."""


@contextmanager
def reading(file: File, part: Path | None = None) -> Iterator[None]:
    start = f"Cannot read {part or file.path}."
    advice = "Save it as UTF-8, or set `encoding`, such as windows-1252. If it is packed, correct its suffix."
    undecodable = f"{start} It is not {file.encoding or 'utf-8'} text. {advice}"
    try:
        yield
    except Unreadable:
        raise
    except QueryFailed as error:
        if "invalid UTF-8 encoding in string" in error.detail:
            raise Unreadable(undecodable) from None
        if '"maximum_object_size"' in error.detail:
            raise Unreadable(f"{start} A record is longer than the limit of 16 MB.") from None
        if found := re.search(r'Malformed JSON in file "(.*?)".* in line (\d+)', error.detail):
            part = next((each for each in file.parts() if str(each.absolute()) == found[1]), file.path)
            where = f"line {found[2]}, or on the line before"  # DuckDB may count one too many
            raise Unreadable(f"Cannot read {part}. Its JSON is malformed on {where}.") from None
        if twice := re.search(r'has duplicate key "(.*?)"', error.detail):
            problem = f"{start} A record has a duplicate key"
            raise Unreadable(f"{problem}.", f"{problem}: {twice[1]}.") from None
        raise Unreadable(f"{start} {error}", f"{start} {error.detail}") from error
    except UnicodeError:
        raise Unreadable(undecodable) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Unreadable(f"{start} It is damaged, cut short, or not what its suffix says.") from None
    except OSError as error:
        raise Unreadable(f"{start} {error.strerror or error}.") from None


def open_text(file: File, part: Path) -> TextIO:
    opener = gzip.open if part.suffix.lower() == ".gz" else open
    return opener(part, "rt", encoding=_encoding(file, part), newline="")


def as_utf8(file: File, part: Path, copy: Path) -> Path:
    """What DuckDB reads in parallel. After a byte-order mark, it would take a JSON array for one record."""
    is_marked_json = file.format == "json" and _start(part) == codecs.BOM_UTF8
    if part.suffix.lower() != ".gz" and _encoding(file, part) == "utf-8-sig" and not is_marked_json:
        return part
    with reading(file, part), open_text(file, part) as source, copy.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target)
    return copy


def _start(part: Path) -> bytes:
    with (gzip.open if part.suffix.lower() == ".gz" else open)(part, "rb") as handle:
        return handle.read(len(codecs.BOM_UTF8))


def _encoding(file: File, part: Path) -> str:
    if _start(part).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and file.encoding[:6] in ("", "utf-16"):
        return "utf-16"
    return "utf-8-sig" if file.encoding in ("", "utf-8") else file.encoding
