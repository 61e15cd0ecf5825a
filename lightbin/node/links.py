"""At most one link with each peer: dialling, redialling, and frames behind their lengths."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from lightbin.node.transports import Address, Stream, Transport
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_FRAME_BYTES, MAX_QUEUED_BYTES
from lightbin.protocol.wire import Violation

log = logging.getLogger("lightbin")

_LENGTH_BYTES = 4
_FIRST_REDIAL_S = 0.1
# In gossip delays. A live peer sends its status far more often than the silence limit.
_LAST_REDIAL_DELAYS = 4
_SILENCE_DELAYS = 64
_BAN_DELAYS = 16


class Receiver(Protocol):
    def link_up(self, peer: int) -> None: ...
    def link_down(self, peer: int) -> None: ...
    def receive(self, peer: int, frame: bytes) -> None: ...


class Link:
    def __init__(self, stream: Stream, dialler: int) -> None:
        self.stream = stream
        self.dialler = dialler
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

    async def read_frames(self, receiver: Receiver, silence_s: float) -> None:
        buffer = bytearray()
        while True:
            async with asyncio.timeout(silence_s):
                data = await self.stream.read()
            if not data:
                raise ConnectionError("closed by the other end")
            buffer += data
            while len(buffer) >= _LENGTH_BYTES and not self.ended.is_set():
                length = int.from_bytes(buffer[:_LENGTH_BYTES])
                if length > MAX_FRAME_BYTES:
                    raise Violation(f"a frame of {length:,} bytes")
                if len(buffer) < _LENGTH_BYTES + length:
                    break
                frame = bytes(buffer[_LENGTH_BYTES : _LENGTH_BYTES + length])
                del buffer[: _LENGTH_BYTES + length]
                receiver.receive(self.stream.peer, frame)
            # A read returns at once while data waits, so a flood would starve the other links.
            await asyncio.sleep(0)


class Links:
    def __init__(self, group: Group, me: int, receiver: Receiver, tasks: asyncio.TaskGroup) -> None:
        self._group = group
        self._me = me
        self._receiver = receiver
        self._tasks = tasks
        self._delay_s = group.timing.gossip_delay_ms / 1000
        self._transport: Transport | None = None
        self._addresses: dict[int, Address] = {}
        self._wanted: frozenset[int] = frozenset()
        self._links: dict[int, Link] = {}
        self._keepers: dict[int, asyncio.Task[None]] = {}
        self._serving: set[asyncio.Task[None]] = set()
        self._banned_until: dict[int, float] = {}
        self._closing = False

    def start(self, transport: Transport) -> None:
        self._transport = transport

    def add_addresses(self, addresses: Mapping[int, Address]) -> None:
        self._addresses.update(addresses)
        self._start_keepers()

    def want(self, peers: frozenset[int]) -> None:
        if peers == self._wanted:
            return
        for peer in self._wanted - peers:
            if keeper := self._keepers.pop(peer, None):
                keeper.cancel()
            if (link := self._links.get(peer)) and link.dialler == self._me:
                link.ended.set()
        self._wanted = peers
        self._start_keepers()

    def send(self, peer: int, frame: bytes) -> None:
        link = self._links.get(peer)
        if not link or link.ended.is_set():
            return
        link.send(frame)
        if link.backlog_bytes > MAX_QUEUED_BYTES // len(self._links):
            live = [other for other in self._links.values() if not other.ended.is_set()]
            if sum(other.backlog_bytes for other in live) > MAX_QUEUED_BYTES:
                # The slowest reader goes. It can catch up by repair on a new link.
                max(live, key=lambda other: other.backlog_bytes).ended.set()

    def accept(self, stream: Stream) -> None:
        self._adopt(Link(stream, dialler=stream.peer))

    async def close(self) -> None:
        """Others may still need the last certificate, so give what is queued a moment to leave."""
        self._closing = True
        for keeper in self._keepers.values():
            keeper.cancel()
        links = list(self._links.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(self._delay_s):
                for link in links:
                    await link.flushed.wait()
        for link in links:
            link.ended.set()
        if self._serving:
            await asyncio.wait(self._serving)

    def _start_keepers(self) -> None:
        for peer in (self._wanted & self._addresses.keys()) - self._keepers.keys():
            self._keepers[peer] = self._tasks.create_task(self._keep_linked(peer))

    async def _keep_linked(self, peer: int) -> None:
        assert self._transport is not None
        pause_s = _FIRST_REDIAL_S
        while True:
            # A handshake is dear, so the lower id gets a head start.
            if peer < self._me:
                await asyncio.sleep(self._delay_s)
            if peer not in self._links and not self._is_banned(peer):
                try:
                    stream = await self._transport.dial(peer, self._addresses[peer])
                except (OSError, UnicodeError) as error:
                    log.debug("cannot reach %r: %s", self._group.name(peer), error)
                else:
                    self._adopt(Link(stream, dialler=self._me))
            if link := self._links.get(peer):
                await link.ended.wait()
                pause_s = _FIRST_REDIAL_S
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LAST_REDIAL_DELAYS * self._delay_s)

    def _is_banned(self, peer: int) -> bool:
        return asyncio.get_running_loop().time() < self._banned_until.get(peer, 0)

    def _adopt(self, link: Link) -> None:
        peer = link.stream.peer
        old = self._links.get(peer)
        # If both ends dialled, both keep the lower id's link. If one dialled twice, it restarted.
        outranked = old and not old.ended.is_set() and old.dialler < link.dialler
        if self._closing or peer == self._me or outranked or self._is_banned(peer):
            self._tasks.create_task(link.stream.close())
            return
        if old:
            old.ended.set()
        self._links[peer] = link
        self._receiver.link_up(peer)
        task = self._tasks.create_task(self._serve(link))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)

    async def _serve(self, link: Link) -> None:
        peer = link.stream.peer
        silence_s = _SILENCE_DELAYS * self._delay_s
        try:
            async with asyncio.TaskGroup() as halves:
                reading = halves.create_task(link.read_frames(self._receiver, silence_s))
                writing = halves.create_task(link.write_frames())
                await link.ended.wait()
                reading.cancel()
                writing.cancel()
        except* Violation as errors:
            log.warning("dropped %r: %s", self._group.name(peer), errors.exceptions[0])
            now = asyncio.get_running_loop().time()
            self._banned_until[peer] = now + _BAN_DELAYS * self._delay_s
        except* OSError as errors:
            log.debug("lost %r: %r", self._group.name(peer), errors.exceptions[0])
        finally:
            link.ended.set()
            link.flushed.set()
            if self._links.get(peer) is link:
                del self._links[peer]
                self._receiver.link_down(peer)
            await link.stream.close()
