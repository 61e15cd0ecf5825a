"""What happens in a group, as a stream for the application. All of it is sealed."""

import asyncio
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self
from weakref import WeakSet

from lightbin.errors import LightbinError
from lightbin.node.driver.driver import Driver
from lightbin.protocol.charter.acts import Add, AppPost, Approve, Retire
from lightbin.protocol.effects import Effects
from lightbin.protocol.group import Role
from lightbin.protocol.limits import MIB

MAX_UNREAD_EVENTS = 65_536
MAX_UNREAD_BYTES = 256 * MIB

_POSTS_AT_ONCE = 256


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


@dataclass(frozen=True, slots=True)
class StartedOver:
    """The node was on a branch that is now void. The other's events follow, from the genesis on."""


Event = (
    RoundSealed | EpochBegan | ObjectsAdded | ObjectsRetired | MotionBacked | Posted | StartedOver
)


class EventsLostError(LightbinError):
    """A stream's reader fell too far behind."""


class Events:
    """Everything from when it was made until the node closes. Drop it to stop listening."""

    def __init__(self, driver: Driver) -> None:
        self._unread: deque[Event] = deque()
        self._unread_size = 0
        self._has_overflowed = False
        self._driver = driver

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
        driver = self._driver
        await driver.until(lambda: self._unread or self._has_overflowed or driver.is_closed)
        if self._has_overflowed:
            raise EventsLostError("too many events went unread, so some are lost")
        if not self._unread:
            raise StopAsyncIteration
        self._unread_size -= _size_of(self._unread[0])
        return self._unread.popleft()


def _size_of(event: Event) -> int:
    if isinstance(event, ObjectsAdded | ObjectsRetired):
        return sum(map(sys.getsizeof, event.objects))
    return len(event.data) if isinstance(event, Posted) else 0


class EventSource:
    def __init__(self, driver: Driver, posts_so_far: int) -> None:
        self._driver = driver
        self._group = driver.epoch.group
        driver.before_starting_over.append(self._start_over)
        self._posts = posts_so_far
        extent = driver.extent
        skipped = range(extent.gap.app_posts + 1, extent.recent.app_posts + 1)
        self._skipped = [] if extent.awaits_pin else [skipped]
        """The numbers of the posts that it has yet to tell of."""
        self._streams: WeakSet[Events] = WeakSet()
        self._beginnings: deque[EpochBegan] = deque(maxlen=MAX_UNREAD_EVENTS)
        driver.watchers.append(lambda effects: self._tell(self._events_of(effects)))

    def listen(self) -> Events:
        self._streams.add(stream := Events(self._driver))
        return stream

    def note_round(self, event: RoundSealed) -> None:
        """Scoring says what a round was for, once it has got there."""
        self.note_epoch(event.epoch)
        self._tell([event])

    def note_epoch(self, epoch: int) -> None:
        """Scoring has told of all the rounds before it."""
        while self._beginnings and self._beginnings[0].epoch <= epoch:
            self._tell([self._beginnings.popleft()])

    async def note_gap_closed(self) -> None:
        """Older posts come now, after newer ones."""
        skipped, self._skipped, store = self._skipped, [], self._driver.store
        for numbers in skipped:
            after = numbers.start - 1
            while self._streams and after + 1 in numbers:
                rows = await asyncio.to_thread(store.app_posts, None, after, _POSTS_AT_ONCE)
                after = rows[-1][0] if rows else numbers.stop
                self._tell(Posted(*row) for row in rows if row[0] in numbers)
                self._driver.notify()

    def _tell(self, events: Iterable[Event]) -> None:
        for event in events:
            for stream in self._streams:
                stream.take(event)

    async def _start_over(self, _: int) -> None:
        """The whole board comes again, and the streams with it."""
        self._group, self._posts = self._driver.founding, 0
        self._beginnings.clear()
        self._skipped.clear()
        self._tell([StartedOver()])

    def _events_of(self, effects: Effects) -> Iterator[Event]:
        for author, queued in effects.writes.sealed:
            match queued.act:
                case AppPost(topic, data):
                    self._posts += 1
                    yield Posted(self._posts, author.name, topic, data)
                case _ if author.role is Role.GUEST:
                    pass
                case Add(objects):
                    yield ObjectsAdded(author.name, objects)
                case Retire(objects):
                    yield ObjectsRetired(author.name, objects)
                case Approve(yes=True):
                    yield MotionBacked(author.name)
        if effects.writes.jump:
            self._skipped.append(range(self._posts + 1, effects.writes.jump.app_posts + 1))
            self._posts = effects.writes.jump.app_posts
        if effects.writes.next_anchor or effects.writes.jump:
            groups = self._group, self._driver.epoch.group
            before, after = ({m.serial: m.name for m in group.members} for group in groups)
            joined = tuple(name for serial, name in after.items() if serial not in before)
            left = tuple(name for serial, name in before.items() if serial not in after)
            self._group = groups[1]
            self._beginnings.append(EpochBegan(self._group.epoch, joined, left))
