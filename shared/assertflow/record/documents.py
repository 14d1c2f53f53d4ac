"""Values as versioned, compressed documents of any size, over a store."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import TypeVar

import msgspec
from msgspec import Struct

from assertflow.stores.port import MAX_COMMIT_BYTES, MAX_VALUE_BYTES, Store, Write
from assertflow.support.clock import Clock
from assertflow.support.errors import AssertflowError, Conflict, Damaged, Unavailable

T = TypeVar("T")

FORMAT_VERSION = 3
OLDEST_FORMAT = 2  # a migration rewrites only the documents whose shape has changed since
PREFIX = "record/"
PART_BYTES = MAX_VALUE_BYTES - 2  # the first part begins with the format's version and the number of parts
COMMIT_BYTES = MAX_COMMIT_BYTES - MAX_VALUE_BYTES  # for values, which leaves room for many document names
NAME_BYTES = 1000  # about what a document costs besides its value, including index entries
KEYS_PER_CALL = 2000
KEYS_PER_DELETION_READ = 16
NOTE_LIFETIME = timedelta(days=100)  # longer than Dataform keeps a run
MAX_CONTENTION = timedelta(minutes=10)
# A waiting writer tries again after a tenth of the time that it has waited so far, within these bounds.
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.02, 1.0


class Packed(Struct, frozen=True):
    """A value as compressed MessagePack. Empty data means that there is no document."""

    data: bytes = b""
    version: str | None = None
    format: int = FORMAT_VERSION
    key: str = ""  # named in the error if the document cannot be read

    @classmethod
    def of(cls, value: object) -> "Packed":
        return cls(zlib.compress(msgspec.msgpack.encode(value), 1))

    def __bool__(self) -> bool:
        return bool(self.data)

    @property
    def is_old(self) -> bool:
        return self.format < FORMAT_VERSION

    @property
    def parts(self) -> int:
        return -(-len(self.data) // PART_BYTES)

    def unpack(self, shape: type[T]) -> T:
        if not self:
            raise damaged(self.key, "it is missing")
        try:
            return msgspec.msgpack.decode(zlib.decompress(self.data), type=shape)
        except (zlib.error, msgspec.DecodeError) as error:
            raise damaged(self.key, str(error)) from None

    def or_new(self, shape: type[T]) -> T:
        return self.unpack(shape) if self else shape()


class Change(Struct, frozen=True):
    key: str
    old: Packed
    new: Packed  # empty to delete

    @property
    def size(self) -> int:
        return max(len(self.old.data), len(self.new.data))


class Documents:
    def __init__(self, store: Store, clock: Clock) -> None:
        self.store = store
        self.clock = clock

    def read(self, keys: Iterable[str]) -> dict[str, Packed]:
        """Return a document for each key. Up to KEYS_PER_CALL documents are read as they stood at one moment."""
        keys = list(dict.fromkeys(keys))
        steps = (self._read(keys[at : at + KEYS_PER_CALL]) for at in range(0, len(keys), KEYS_PER_CALL))
        return {key: packed for step in steps for key, packed in step.items()}

    def get(self, key: str) -> Packed:
        return self._read([key])[key]

    def commit(self, guard: Change, others: Sequence[Change] = (), fixed: Mapping[str, Packed] = {}) -> Packed:
        """Make every change, or raise Conflict if the guard's document is no longer as it was read.

        A `fixed` document is named after its content. So it can go ahead by itself when the commit would be too large.
        """
        changes = [guard, *others]
        size = sum(change.size for change in changes) + sum(len(packed.data) for packed in fixed.values())
        if size > COMMIT_BYTES:
            self.write_fixed(fixed)
        else:
            changes += [Change(key, Packed(), packed) for key, packed in fixed.items()]
        first, *rest = [write for change in changes for write in _writes(change)]
        attempts = count()

        def attempt() -> str:
            is_repeat = next(attempts)
            try:
                return self.store.commit(first, guard.old.version, rest)
            except Conflict:
                # An earlier attempt may have committed and lost its reply.
                if is_repeat and (now := self.store.read([first.key]).get(first.key)) and now.value == first.value:
                    return now.version
                raise

        return Packed(guard.new.data, self.clock.retry(attempt), key=guard.key)

    def write_fixed(self, fixed: Mapping[str, Packed]) -> None:
        """Write the documents in as many commits as needed. Nothing may refer to them until this has returned."""
        batch: list[Write] = []
        for write in (write for key, packed in fixed.items() for write in _writes(Change(key, Packed(), packed))):
            if sum(len(part.value or b"") for part in (*batch, write)) > COMMIT_BYTES:
                self._write_unguarded(batch)
                batch = []
            batch.append(write)
        self._write_unguarded(batch)

    def deletions(self, keys: Sequence[str], room: int) -> tuple[list[Change], list[str]]:
        """As many deletions as fit in `room` bytes, and the keys of the documents that are then wholly deleted.

        Firestore counts what a commit deletes toward its limit. A document's first part goes last.
        """
        changes: list[Change] = []
        for at in range(0, len(keys), KEYS_PER_DELETION_READ):
            for place, (key, packed) in enumerate(self.read(keys[at : at + KEYS_PER_DELETION_READ]).items(), at):
                for number in reversed(range(packed.parts)):
                    room -= min(PART_BYTES, len(packed.data) - number * PART_BYTES) + NAME_BYTES
                    if room < 0 and changes:
                        return changes, list(keys[:place])
                    changes.append(Change(_part_key(key, number).removeprefix(PREFIX), Packed(b"part"), Packed()))
        return changes, list(keys)

    def delete(self, keys: Iterable[str]) -> None:
        """Delete documents that nothing refers to."""
        for key, packed in self.read(keys).items():
            self._write_unguarded(_writes(Change(key, packed, Packed())))

    def keep_copy(self, key: str) -> None:
        """Copy a damaged document to `damaged/KEY`, where the copy is kept for NOTE_LIFETIME."""
        expiry = self.clock.now() + NOTE_LIFETIME
        for write in _writes(Change(f"damaged/{key}", Packed(), self.get(key))):
            self._write_unguarded([Write(write.key, write.value, expiry)])

    def update(self, key: str, shape: type[T], change: Callable[[T], T]) -> T:
        """Change a small standalone document, and return its new value. `change` may be called more than once."""

        def attempt(is_repeat: bool) -> T:
            old = self.get(key)
            after = change(old.or_new(shape))
            if after != old.or_new(shape):
                self.commit(Change(key, old, Packed.of(after)))
            return after

        return self.until_committed(attempt)

    def until_committed(self, attempt: Callable[[bool], T]) -> T:
        """Repeat the attempt while other writers commit first. The attempt is told whether it is a repeat."""
        began = self.clock.now()
        for number in count():
            with suppress(Conflict):
                return attempt(number > 0)
            wait_turn(self.clock, self.clock.now() - began, "the record")
        raise AssertionError

    def recall(self, kind: str, names: Iterable[str], shape: type[T]) -> dict[str, T]:
        """Read the notes that `remember` kept. A damaged note is deleted, and so is learned again."""
        notes, unreadable = {}, []
        for key, packed in self.read(f"{kind}/{name}" for name in names).items():
            try:
                if packed:
                    notes[key.removeprefix(f"{kind}/")] = packed.unpack(shape)
            except Damaged:
                unreadable.append(key)
        self.delete(unreadable)
        return notes

    def remember(self, kind: str, notes: Mapping[str, object]) -> None:
        """Keep small facts that never change and are costly to learn. A note that is lost is just learned again."""
        expiry = self.clock.now() + NOTE_LIFETIME
        changes = [Change(f"{kind}/{name}", Packed(), Packed.of(note)) for name, note in notes.items()]
        if writes := [Write(write.key, write.value, expiry) for change in changes for write in _writes(change)]:
            with suppress(Conflict, Unavailable):
                self.store.commit(writes[0], None, writes[1:])

    def forget(self, kind: str, names: Iterable[str]) -> None:
        self.delete(f"{kind}/{name}" for name in names)

    def token(self) -> str:
        return f"{self.clock.random.getrandbits(96):024x}"

    def _write_unguarded(self, writes: Sequence[Write]) -> None:
        """A store's commit needs a guard, so each attempt makes a guard document that soon expires."""
        expiry = self.clock.now() + timedelta(days=1)
        if writes:
            self.clock.retry(
                lambda: self.store.commit(Write(f"{PREFIX}guard/{self.token()}", b"", expiry), None, writes)
            )

    def _read(self, keys: Sequence[str]) -> dict[str, Packed]:
        parts = dict.fromkeys(keys, 1)
        while True:
            wanted = [_part_key(key, number) for key in keys for number in range(parts[key])]
            found = self.clock.retry(lambda: self.store.read(wanted))  # noqa: B023
            firsts = {key: found[PREFIX + key] for key in keys if PREFIX + key in found}
            needed = {key: _parts(first.value) for key, first in firsts.items()}
            if all(needed[key] <= parts[key] for key in needed):
                break
            parts |= needed

        def whole(key: str) -> Packed:
            names = [_part_key(key, number) for number in range(needed[key])]
            value = b"".join(found[name].value for name in names if name in found)
            if not _has_header(value):
                return Packed(b"damaged:" + value, firsts[key].version, key=key)  # raises only when unpacked
            return Packed(value[2:], firsts[key].version, value[0], key)

        return {key: whole(key) if key in firsts else Packed(key=key) for key in keys}


def wait_turn(clock: Clock, waited: timedelta, what: str) -> None:
    if waited > MAX_CONTENTION:
        raise Unavailable(f"Other writers kept {what} busy for {MAX_CONTENTION.seconds} s.", code="SUITE_BUSY")
    seconds = min(max(waited.total_seconds() / 10, MIN_POLL_SECONDS), MAX_POLL_SECONDS)
    clock.sleep(seconds * clock.random.uniform(0.5, 1.5))


def damaged(key: str, cause: str) -> Damaged:
    return Damaged(f"The record's document {key} cannot be read: {cause}. Run `assertflow doctor --repair`.")


def _has_header(value: bytes) -> bool:
    """Every format begins with its version, its number of parts and zlib's first byte."""
    return value[2:3] == b"x" and value[0] >= OLDEST_FORMAT and value[1] > 0


def _parts(first: bytes) -> int:
    if not _has_header(first):
        return 1
    if first[0] > FORMAT_VERSION:
        raise AssertflowError(
            f"The record has format {first[0]}, and this release reads format {FORMAT_VERSION}. Upgrade assertflow.",
            code="LEDGER_TOO_NEW",
        )
    return first[1]


def _part_key(key: str, number: int) -> str:
    return f"{PREFIX}{key}#{number}" if number else PREFIX + key


def _writes(change: Change) -> list[Write]:
    data, parts = change.new.data, change.new.parts
    values = [data[number * PART_BYTES : (number + 1) * PART_BYTES] for number in range(parts)]
    if values:
        values[0] = bytes([FORMAT_VERSION, parts]) + values[0]
    padded = [*values, *[None] * (change.old.parts - parts)]
    return [Write(_part_key(change.key, number), value) for number, value in enumerate(padded)]
