"""Partitions, delay and loss, as a wrapper around a real transport.

A peer disturbs what it sends. A foreigner does no such thing, so what comes from one is disturbed
on arrival.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Set
from contextlib import asynccontextmanager, suppress
from random import Random

from lightbin.crypto.keys import Identity
from lightbin.node.net.transports import Accept, Address, Listen, Stream, Transport
from lightbin.protocol.limits import MAX_ENVELOPE_BYTES
from lightbin.testnet.launcher.control import LinkFaults

_LENGTH_BYTES = 4
_NO_PLAYER = -1
_MOST_IN_FLIGHT = 1024


class FaultyTransport:
    """The weather over all of one peer's links."""

    def __init__(
        self,
        weather: LinkFaults,
        players: Mapping[bytes, int],
        foreigners: Set[int],
        random: Random,
        heard: Callable[[int], None],
    ) -> None:
        self.weather = weather
        self.foreigners = foreigners
        self.heard = heard
        self._players = players
        self._random = random

    def over(self, listen: Listen) -> Listen:
        @asynccontextmanager
        async def listen_outdoors(
            group_id: bytes, identity: Identity, address: Address | None, accept: Accept
        ) -> AsyncIterator[Transport]:
            async with listen(
                group_id, identity, address, lambda stream: accept(self.wrap(stream))
            ) as transport:
                yield _Transport(transport, self)

        return listen_outdoors

    def wrap(self, stream: Stream) -> Stream:
        return _Stream(stream, self)

    def player_with(self, key: bytes) -> int:
        return self._players.get(key, _NO_PLAYER)

    def check_reachable(self, player: int) -> None:
        if player in self.weather.blocked:
            raise ConnectionError("the network is partitioned")

    def loses(self, player: int) -> bool:
        return self._random.random() < self.weather.losses.get(player, 0)


class _Transport:
    def __init__(self, inner: Transport, sky: FaultyTransport) -> None:
        self.address = inner.address
        self._inner = inner
        self._sky = sky

    async def dial(self, peer: bytes, address: Address) -> Stream:
        self._sky.check_reachable(self._sky.player_with(peer))
        return self._sky.wrap(await self._inner.dial(peer, address))

    async def failure(self) -> BaseException:
        return await self._inner.failure()


class _Lane:
    """Hands bytes over in order, each when it is due."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_MOST_IN_FLIGHT)

    async def put(self, data: bytes, delay_s: float) -> None:
        await self._queue.put((asyncio.get_running_loop().time() + delay_s, data))

    async def get(self) -> bytes:
        due, data = await self._queue.get()
        await asyncio.sleep(due - asyncio.get_running_loop().time())
        return data


class _Stream:
    def __init__(self, inner: Stream, sky: FaultyTransport) -> None:
        self.peer = inner.peer
        self._player = sky.player_with(inner.peer)
        self._inner = inner
        self._sky = sky
        self._outgoing: _Lane | None = None
        self._incoming: _Lane | None = None
        self._pumps: list[asyncio.Task[None]] = []

    async def read(self) -> bytes:
        if self._player in self._sky.foreigners and not self._incoming:
            self._incoming = self._open_lane(self._pump_in)
        data = await (self._incoming.get() if self._incoming else self._inner.read())
        self._sky.check_reachable(self._player)
        return data

    async def write(self, data: bytes) -> None:
        """A write holds whole frames, so losing one leaves the stream sound."""
        self._sky.check_reachable(self._player)
        if self._sky.loses(self._player):
            return
        if self._delay_s and not self._outgoing:
            self._outgoing = self._open_lane(self._pump_out)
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
        return self._sky.weather.delays_s.get(self._player, 0)

    def _open_lane(self, pump: Callable[[_Lane], Awaitable[None]]) -> _Lane:
        lane = _Lane()
        self._pumps.append(asyncio.ensure_future(pump(lane)))
        return lane

    async def _pump_out(self, lane: _Lane) -> None:
        # A stream that cannot be written cannot be read either, and that ends the link.
        with suppress(OSError):
            while True:
                await self._inner.write(await lane.get())

    async def _pump_in(self, lane: _Lane) -> None:
        buffer = bytearray()
        with suppress(OSError):
            while data := await self._inner.read():
                buffer += data
                for frame in _take_frames(buffer):
                    self._sky.heard(self._player)
                    if not self._sky.loses(self._player):
                        await lane.put(frame, self._delay_s)
        await lane.put(b"", self._delay_s)


def _take_frames(buffer: bytearray) -> Iterator[bytes]:
    while len(buffer) >= _LENGTH_BYTES:
        length = int.from_bytes(buffer[:_LENGTH_BYTES])
        # An absurd length goes through at once, for the node to refuse.
        end = len(buffer) if length > MAX_ENVELOPE_BYTES else _LENGTH_BYTES + length
        if len(buffer) < end:
            return
        yield bytes(buffer[:end])
        del buffer[:end]
