"""What the notes tell scoring. Objects go by their numbers here, and members by their serials."""

from msgspec import Struct

from lightbin.protocol.charter.acts import Notice


class _Input(Struct, frozen=True, array_like=True, tag=True):
    pass


class Added(_Input, frozen=True):
    by: int
    count: int
    """Of new objects, which take the next numbers."""
    again: list[int] = []


class Retired(_Input, frozen=True):
    objects: list[int]


class Published(_Input, frozen=True):
    by: int
    objects: list[int]
    grades: list[int]


class Noticed(_Input, frozen=True):
    by: int
    notice: Notice


class Departed(_Input, frozen=True):
    """The member has left or its key is dead, so it will post no more in this epoch."""

    member: int


class EndWanted(_Input, frozen=True):
    """The next epoch would differ, or this one has grown too large."""


class Aged(_Input, frozen=True):
    """History will be cut where `epoch` begins, and is cut now where `kept_from` began."""

    epoch: int
    kept_from: int


class RunOfVersion1(_Input, frozen=True):
    objects: list[int]


Input = Added | Retired | Published | Noticed | Departed | EndWanted | Aged | RunOfVersion1
