"""Partitions, delay and loss, as a wrapper around a real transport.

A peer applies the faults to what it sends. An `exec=` peer does not, so they are applied to its
frames on arrival.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Set
from contextlib import asynccontextmanager, suppress
from random import Random

from lightbin.crypto.keys import Identity
from lightbin.node.net.transports import Accept, Address, ByteStream, Listen, Transport
from lightbin.protocol.limits import MAX_ENVELOPE_BYTES
from lightbin.testnet.launcher.control import LinkFaults

_LENGTH_BYTES = 4
_NO_PLAYER = -1
_MOST_IN_FLIGHT = 1024


class FaultInjector:
    """Applies the current faults to all of one peer's links."""

    def __init__(
        self,
        link_faults: LinkFaults,
        players: Mapping[bytes, int],
        exec_peers: Set[int],
        random: Random,
        heard: Callable[[int], None],
    ) -> None:
        self.link_faults = link_faults
        self.exec_peers = exec_peers
        self.heard = heard
        self._players = players
        self._random = random

    def wrap_listen(self, listen: Listen) -> Listen:
        @asynccontextmanager
        async def listen_with_faults(
            group_id: bytes, identity: Identity, address: Address | None, accept: Accept
        ) -> AsyncIterator[Transport]:
            async with listen(
                group_id, identity, address, lambda stream: accept(self.wrap(stream))
            ) as transport:
                yield _FaultyTransport(transport, self)

        return listen_with_faults

    def wrap(self, stream: ByteStream) -> ByteStream:
        return _FaultyStream(stream, self)

    def player_with(self, key: bytes) -> int:
        return self._players.get(key, _NO_PLAYER)

    def check_reachable(self, player: int) -> None:
        if player in self.link_faults.blocked:
            raise ConnectionError("the network is partitioned")

    def loses(self, player: int) -> bool:
        return self._random.random() < self.link_faults.losses.get(player, 0)


class _FaultyTransport:
    def __init__(self, inner: Transport, injector: FaultInjector) -> None:
        self.address = inner.address
        self._inner = inner
        self._injector = injector

    async def dial(self, peer: bytes, address: Address) -> ByteStream:
        self._injector.check_reachable(self._injector.player_with(peer))
        return self._injector.wrap(await self._inner.dial(peer, address))

    async def failure(self) -> BaseException:
        return await self._inner.failure()


class _DelayQueue:
    """Hands bytes over in order, each when it is due."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_MOST_IN_FLIGHT)

    async def put(self, data: bytes, delay_s: float) -> None:
        await self._queue.put((asyncio.get_running_loop().time() + delay_s, data))

    async def get(self) -> bytes:
        due, data = await self._queue.get()
        await asyncio.sleep(due - asyncio.get_running_loop().time())
        return data


class _FaultyStream:
    def __init__(self, inner: ByteStream, injector: FaultInjector) -> None:
        self.peer = inner.peer
        self._player = injector.player_with(inner.peer)
        self._inner = inner
        self._injector = injector
        self._outgoing: _DelayQueue | None = None
        self._incoming: _DelayQueue | None = None
        self._pumps: list[asyncio.Task[None]] = []

    async def read(self) -> bytes:
        if self._player in self._injector.exec_peers and not self._incoming:
            self._incoming = self._open_queue(self._pump_in)
        data = await (self._incoming.get() if self._incoming else self._inner.read())
        self._injector.check_reachable(self._player)
        return data

    async def write(self, data: bytes) -> None:
        """A write holds whole frames, so losing one leaves the stream sound."""
        self._injector.check_reachable(self._player)
        if self._injector.loses(self._player):
            return
        if self._delay_s and not self._outgoing:
            self._outgoing = self._open_queue(self._pump_out)
        if self._outgoing:
            await self._outgoing.put(data, self._delay_s)
        else:
            await self._inner.write(data)

    async def close(self) -> None:
        for pump in self._pumps:
            pump.cancel()
        await self._inner.close()

    @property
    def _delay_s(self) -> float:
        return self._injector.link_faults.delays_s.get(self._player, 0)

    def _open_queue(self, pump: Callable[[_DelayQueue], Awaitable[None]]) -> _DelayQueue:
        queue = _DelayQueue()
        self._pumps.append(asyncio.ensure_future(pump(queue)))
        return queue

    async def _pump_out(self, queue: _DelayQueue) -> None:
        # A stream that cannot be written cannot be read either, and that ends the link.
        with suppress(OSError):
            while True:
                await self._inner.write(await queue.get())

    async def _pump_in(self, queue: _DelayQueue) -> None:
        buffer = bytearray()
        with suppress(OSError):
            while data := await self._inner.read():
                buffer += data
                for frame in _take_frames(buffer):
                    self._injector.heard(self._player)
                    if not self._injector.loses(self._player):
                        await queue.put(frame, self._delay_s)
        await queue.put(b"", self._delay_s)


def _take_frames(buffer: bytearray) -> Iterator[bytes]:
    while len(buffer) >= _LENGTH_BYTES:
        length = int.from_bytes(buffer[:_LENGTH_BYTES])
        # An absurd length goes through at once, for the node to refuse.
        end = len(buffer) if length > MAX_ENVELOPE_BYTES else _LENGTH_BYTES + length
        if len(buffer) < end:
            return
        yield bytes(buffer[:end])
        del buffer[:end]
