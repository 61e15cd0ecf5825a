"""A group's members and objects, as a backup keeps them and a successor takes them over."""

from collections import deque
from collections.abc import Iterable
from typing import Literal

from msgspec import Raw, Struct
from msgspec.msgpack import Decoder

from lightbin.node.store.board import BoardStore
from lightbin.node.store.database import StoreError
from lightbin.protocol.group import Group, Member
from lightbin.protocol.history import FoldedEpoch, fold_epochs
from lightbin.protocol.names import canonical
from lightbin.protocol.wire import Count, Hash, Record, Violation, decode


class SnapshotObjects(Record, frozen=True):
    scored: tuple[str, ...]
    unscored: tuple[str, ...]
    """All that may be, which in a stream is all that came since the last epoch began."""


class Snapshot(Record, frozen=True):
    format: Literal[2]
    group: Hash
    place: tuple[Count, Count]
    """The epoch, and the last slot sealed in it."""
    members: tuple[Member, ...]
    next_serial: Count
    objects: SnapshotObjects
    home_made_at_ms: Count
    """The latest that any home has claimed."""

    @staticmethod
    def of(founding: Group, store: BoardStore) -> Snapshot:
        last = current_epoch(founding, store)
        charter = last.charter
        roster = charter.roster
        return Snapshot(
            2,
            founding.id,
            (last.group.epoch, last.ledger.tip.slot),
            tuple(roster.members.values()),
            roster.next_serial,
            _objects(charter.objects, charter.objects.unscored, charter.run),
            max((home.made_at_ms for home in charter.homes.values()), default=0),
        )

    @staticmethod
    def read(raw: bytes, origin: object) -> Snapshot:
        try:
            if decode(Decoder(_Version), raw, "snapshot").format != 1:
                return decode(Decoder(Snapshot), raw, "snapshot")
            old = decode(Decoder(_SnapshotV1), raw, "snapshot")
        except Violation as violation:
            raise StoreError(f"{origin} is damaged: {violation}") from None
        charter, members = old.charter, tuple(old.charter.roster.members.values())
        objects = _objects(charter.objects, charter.unscored, charter.run)
        # A height is no more than its slot, which is all that a floor needs.
        return Snapshot(2, old.group, old.position, members, charter.roster.next_serial, objects, 0)


def current_epoch(founding: Group, store: BoardStore) -> FoldedEpoch:
    with store.snapshot():
        saved = store.recall(founding)
        load = store.load if saved.stored else lambda _: ()
        return deque(fold_epochs(founding, load, saved.charter), maxlen=1)[0]


def _objects(
    live: Iterable[str], unscored: Iterable[str], run: Iterable[str] | None
) -> SnapshotObjects:
    waiting, names = {*(run or ()), *unscored}, _first_spellings(live)
    return SnapshotObjects(
        *(tuple(n for n in names if (n in waiting) == it) for it in (False, True))
    )


def _first_spellings(names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    return [name for name in names if first.setdefault(canonical(name), name) == name]


class _Version(Struct, array_like=True):
    format: int


class _RosterV1(Struct, array_like=True):
    members: dict[int, Member]
    next_serial: int


class _CharterV1(Struct, array_like=True):
    epoch: Raw
    anchor: Raw
    members: Raw
    roster: _RosterV1
    objects: dict[str, None]
    unscored: dict[str, None]
    ratings: Raw
    incarnations: Raw
    hurried: Raw
    run: tuple[str, ...] | None


class _SnapshotV1(_Version):
    group: Hash
    position: tuple[Count, Count]
    charter: _CharterV1
