"""At most one link with each peer: dialling, redialling, and frames behind their lengths."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Protocol, cast

from lightbin.node.net.transports import Address, ByteStream, Transport
from lightbin.protocol.limits import MAX_QUEUED_BYTES
from lightbin.protocol.wire import Violation

log = logging.getLogger("lightbin")

_LENGTH_BYTES = 4
_FIRST_REDIAL_S = 0.1
# In gossip delays. A live peer sends its status far more often than the silence limit.
_LAST_REDIAL_DELAYS = 4
_SILENCE_DELAYS = 64
_BAN_DELAYS = 16
_MOST_BANS = 4096


class Receiver(Protocol):
    """Peers go by their keys."""

    def link_up(self, peer: bytes, *, dialled: bool) -> None: ...
    def link_down(self, peer: bytes) -> None: ...
    def receive(self, peer: bytes, frame: bytes) -> None: ...
    def frame_limit(self, peer: bytes) -> int: ...
    def dropped(self, peer: bytes, violation: Violation) -> None: ...


class AddressBook(Protocol):
    def addresses_of(self, peer: bytes) -> Sequence[Address]: ...
    def found_instead(self, sought: bytes, found: bytes, address: Address) -> None: ...


class Link:
    def __init__(self, stream: ByteStream, dialler: bytes) -> None:
        self.stream = stream
        self.dialler = dialler
        self.made_at = _now()
        self.ended = asyncio.Event()
        self.flushed = asyncio.Event()
        self.backlog_bytes = 0
        self._queue = bytearray()
        self._queued = asyncio.Event()

    def send(self, frame: bytes) -> None:
        self.backlog_bytes += _LENGTH_BYTES + len(frame)
        self._queue += len(frame).to_bytes(_LENGTH_BYTES)
        self._queue += frame
        self._queued.set()
        self.flushed.clear()

    async def write_frames(self) -> None:
        while True:
            if not self._queue:
                self.flushed.set()
            await self._queued.wait()
            self._queued.clear()
            data, self._queue = self._queue, bytearray()
            await self.stream.write(bytes(data))
            self.backlog_bytes -= len(data)

    async def read_frames(
        self, receive: Callable[[bytes], None], limit: Callable[[], int], silence_s: float
    ) -> None:
        buffer = bytearray()
        while not self.ended.is_set():
            async with asyncio.timeout(silence_s):
                data = await self.stream.read()
            if not data:
                raise ConnectionError("closed by the other end")
            buffer += data
            while len(buffer) >= _LENGTH_BYTES and not self.ended.is_set():
                length = int.from_bytes(buffer[:_LENGTH_BYTES])
                if length > limit():
                    raise Violation(f"a frame of {length:,} bytes")
                if len(buffer) < _LENGTH_BYTES + length:
                    break
                frame = bytes(buffer[_LENGTH_BYTES : _LENGTH_BYTES + length])
                del buffer[: _LENGTH_BYTES + length]
                receive(frame)
            # A read returns at once while data waits, so a flood would starve the other links.
            await asyncio.sleep(0)


class Links:
    def __init__(
        self,
        me: bytes,
        delay_s: float,
        receiver: Receiver,
        book: AddressBook,
        tasks: asyncio.TaskGroup,
        is_member: Callable[[bytes], bool],
    ) -> None:
        self.transport: Transport | None = None
        self._me = me
        self._delay_s = delay_s
        self._receiver = receiver
        self._book = book
        self._tasks = tasks
        self._is_member = is_member
        self._links: dict[bytes, Link] = {}
        self._keepers: dict[bytes, asyncio.Task[None]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        self._banned_until: dict[bytes, float] = {}
        self._closing = False

    def want(self, peers: frozenset[bytes]) -> None:
        for peer in self._keepers.keys() - peers:
            self._keepers.pop(peer).cancel()
            if (link := self._links.get(peer)) and link.dialler == self._me:
                self.hang_up(peer)
        for peer in peers - self._keepers.keys():
            if self._book.addresses_of(peer):
                self._keepers[peer] = self._tasks.create_task(self._keep_linked(peer))

    def redial(self, peer: bytes) -> None:
        """The peer has a new address, so there is no use in waiting to try the old one again."""
        if peer in self._keepers and peer not in self._links:
            self._keepers[peer].cancel()
            self._keepers[peer] = self._tasks.create_task(self._keep_linked(peer))

    def send(self, peer: bytes, frame: bytes) -> None:
        link = self._links.get(peer)
        if not link or link.ended.is_set():
            return
        link.send(frame)
        if link.backlog_bytes > MAX_QUEUED_BYTES // len(self._links):
            self._shed_slow_readers()

    def hang_up(self, peer: bytes) -> None:
        if link := self._links.get(peer):
            self._tasks.create_task(self._end_once_flushed([link]))

    def accept(self, stream: ByteStream) -> None:
        self._adopt(Link(stream, dialler=stream.peer))

    async def close(self) -> None:
        self._closing = True
        for keeper in self._keepers.values():
            keeper.cancel()
        await self._end_once_flushed(list(self._links.values()))
        if self._serving:
            await asyncio.wait(self._serving)

    def _shed_slow_readers(self) -> None:
        """Members go last, and the slowest first. They can catch up by repair on a new link."""
        behind = [
            link for link in self._links.values() if link.backlog_bytes and not link.ended.is_set()
        ]
        excess_bytes = sum(link.backlog_bytes for link in behind) - MAX_QUEUED_BYTES
        while excess_bytes > 0:
            link = max(behind, key=lambda o: (not self._is_member(o.stream.peer), o.backlog_bytes))
            behind.remove(link)
            excess_bytes -= link.backlog_bytes
            link.ended.set()

    async def _end_once_flushed(self, links: list[Link]) -> None:
        """Others may still need the last certificate, so give what is queued a moment to leave."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._delay_s):
                for link in links:
                    await link.flushed.wait()
        for link in links:
            link.ended.set()

    async def _keep_linked(self, peer: bytes) -> None:
        assert self.transport is not None
        pause_s = _FIRST_REDIAL_S
        for attempt in count():
            # A handshake is dear, so where both ends may dial, the lower key gets a head start.
            if peer < self._me and self.transport.address:
                await asyncio.sleep(self._delay_s / 4)
            addresses = self._book.addresses_of(peer)
            if addresses and peer not in self._links and not self._is_banned(peer):
                await self._dial(self.transport, peer, addresses[attempt % len(addresses)])
            if link := self._links.get(peer):
                linked_at = _now()
                await link.ended.wait()
                # A peer that turns this one away at once is not asked again at once.
                if _now() - linked_at > self._delay_s:
                    pause_s = _FIRST_REDIAL_S
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LAST_REDIAL_DELAYS * self._delay_s)

    async def _dial(self, transport: Transport, peer: bytes, address: Address) -> None:
        try:
            stream = await transport.dial(peer, address)
        except (OSError, ValueError) as error:
            log.debug("cannot reach %s: %s", address, error)
            return
        if stream.peer != peer:
            self._book.found_instead(peer, stream.peer, address)
        self._adopt(Link(stream, dialler=self._me))

    def _ban(self, peer: bytes) -> None:
        """Keys are free, so strangers can earn any number of bans. The oldest lapses early."""
        self._banned_until.pop(peer, None)
        self._banned_until[peer] = _now() + _BAN_DELAYS * self._delay_s
        if len(self._banned_until) > _MOST_BANS:
            del self._banned_until[next(iter(self._banned_until))]

    def _is_banned(self, peer: bytes) -> bool:
        return _now() < self._banned_until.get(peer, 0)

    def _adopt(self, link: Link) -> None:
        peer = link.stream.peer
        old = self._links.get(peer)
        # If both ends dialled, both keep the lower key's link. If one dialled twice, it restarted.
        # A link that comes much later may be from a second home of the key, which has to be told.
        is_fresh = old and not old.ended.is_set() and _now() < old.made_at + self._delay_s
        outranked = old and is_fresh and old.dialler < link.dialler
        if self._closing or peer == self._me or outranked or self._is_banned(peer):
            self._tasks.create_task(link.stream.close())
            return
        if old:
            old.ended.set()
        self._links[peer] = link
        self._receiver.link_up(peer, dialled=link.dialler == self._me)
        task = self._tasks.create_task(self._serve(link))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)

    async def _serve(self, link: Link) -> None:
        peer, receiver = link.stream.peer, self._receiver
        receive, limit = partial(receiver.receive, peer), partial(receiver.frame_limit, peer)
        try:
            async with asyncio.TaskGroup() as halves:
                reading = halves.create_task(
                    link.read_frames(receive, limit, _SILENCE_DELAYS * self._delay_s)
                )
                writing = halves.create_task(link.write_frames())
                await link.ended.wait()
                reading.cancel()
                writing.cancel()
        except* Violation as errors:
            receiver.dropped(peer, cast("Violation", errors.exceptions[0]))
            self._ban(peer)
        except* OSError as errors:
            log.debug("lost %s: %r", peer.hex(), errors.exceptions[0])
        finally:
            link.ended.set()
            link.flushed.set()
            if self._links.get(peer) is link:
                del self._links[peer]
                receiver.link_down(peer)
            await link.stream.close()


def _now() -> float:
    return asyncio.get_running_loop().time()
