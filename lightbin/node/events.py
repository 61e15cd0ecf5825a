"""What happens in a group, as a stream for the application. All of it is sealed."""

import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self
from weakref import WeakSet

from lightbin.errors import LightbinError
from lightbin.node.board import Board
from lightbin.protocol.charter.acts import Add, Back, Retire, Say
from lightbin.protocol.epoch import phases_of
from lightbin.protocol.group import Role
from lightbin.protocol.limits import MIB
from lightbin.protocol.turn import Turn

MAX_UNREAD_EVENTS = 65_536
MAX_UNREAD_BYTES = 256 * MIB


@dataclass(frozen=True, slots=True)
class RoundSealed:
    epoch: int
    round: int
    phase: str


@dataclass(frozen=True, slots=True)
class EpochBegan:
    epoch: int
    joined: tuple[str, ...]
    left: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ObjectsAdded:
    by: str
    objects: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ObjectsRetired:
    by: str
    objects: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class MotionBacked:
    """See `node.group.motions()` for those that still need backing."""

    by: str


@dataclass(frozen=True, slots=True)
class Posted:
    """One of the application's own posts."""

    number: int
    """From 1, and the same at every peer."""
    by: str
    topic: str
    data: bytes


Event = RoundSealed | EpochBegan | ObjectsAdded | ObjectsRetired | MotionBacked | Posted


class Events:
    """Everything from when it was made until the node closes. Drop it to stop listening."""

    def __init__(self, board: Board) -> None:
        self._unread: deque[Event] = deque()
        self._unread_size = 0
        self._has_overflowed = False
        self._board = board

    def take(self, event: Event) -> None:
        self._unread.append(event)
        self._unread_size += _size_of(event)
        if len(self._unread) > MAX_UNREAD_EVENTS or self._unread_size > MAX_UNREAD_BYTES:
            self._has_overflowed = True
        if self._has_overflowed:
            self._unread.clear()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        board = self._board
        await board.until(lambda: self._unread or self._has_overflowed or board.is_closed)
        if self._has_overflowed:
            raise LightbinError("too many events went unread, so some are lost")
        if not self._unread:
            raise StopAsyncIteration
        self._unread_size -= _size_of(self._unread[0])
        return self._unread.popleft()


def _size_of(event: Event) -> int:
    if isinstance(event, ObjectsAdded | ObjectsRetired):
        return sum(map(sys.getsizeof, event.objects))
    return len(event.data) if isinstance(event, Posted) else 0


class Herald:
    def __init__(self, board: Board, posts_so_far: int) -> None:
        self._board = board
        self._group = board.epoch.group
        board.before_starting_over.append(self._start_over)
        self._posts = posts_so_far
        self._streams: WeakSet[Events] = WeakSet()
        board.watchers.append(self._announce)

    def listen(self) -> Events:
        self._streams.add(stream := Events(self._board))
        return stream

    def _announce(self, turn: Turn) -> None:
        for event in self._events_of(turn):
            for stream in self._streams:
                stream.take(event)

    async def _start_over(self, _: int) -> None:
        """The whole board comes again, and the streams with it."""
        self._group, self._posts = self._board.founding, 0

    def _events_of(self, turn: Turn) -> Iterator[Event]:
        for author, deed in turn.changes.sealed:
            match deed.act:
                case Say(topic, data):
                    self._posts += 1
                    yield Posted(self._posts, author.name, topic, data)
                case _ if author.role is Role.GUEST:
                    pass
                case Add(objects):
                    yield ObjectsAdded(author.name, objects)
                case Retire(objects):
                    yield ObjectsRetired(author.name, objects)
                case Back(yes=True):
                    yield MotionBacked(author.name)
        old = self._group
        for sealed in turn.rounds if self._streams else ():
            yield RoundSealed(old.epoch, sealed.number, phases_of(old)[sealed.number].value)
        if turn.changes.next_anchor:
            self._group = new = self._board.epoch.group
            before, after = ({m.serial: m.name for m in group.members} for group in (old, new))
            yield EpochBegan(
                new.epoch,
                tuple(name for serial, name in after.items() if serial not in before),
                tuple(name for serial, name in before.items() if serial not in after),
            )
