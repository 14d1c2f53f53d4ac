"""Whether a migration may be stored depends on who has opened the record."""

from enum import Enum, auto


class Role(Enum):
    READER = auto()  # its writes stay in memory
    COMMAND = auto()  # it must not lock an older deployment out
    KEEPER = auto()  # a deployment, or a command that takes over from one
