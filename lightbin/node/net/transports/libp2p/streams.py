"""A libp2p stream, which lives under trio, as a `Stream` for asyncio."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from libp2p.crypto.keys import KeyType
from libp2p.custom_types import TProtocol
from libp2p.peer.id import ID

from lightbin.bridges.to_trio import Bridge
from lightbin.node.net.transports import READ_BYTES, Accept
from lightbin.node.net.transports.supervisor import Supervisor

CLOSE_TIMEOUT_S = 1
# yamux would answer every read with a packet, which doubles the cost of a frame.
WINDOW_STEP_BYTES = 64 * 1024


class TrioStream(Protocol):
    async def read(self, most: int) -> bytes:
        """Some bytes, or none at the end of the stream."""

    async def write(self, data: bytes) -> None: ...

    async def close(self) -> None: ...


def ed25519_key_of(peer: ID) -> bytes:
    key = peer.extract_public_key()
    if not key or key.get_type() != KeyType.Ed25519:
        raise ConnectionError("the other end has no Ed25519 key")
    return key.to_bytes()


class BridgedTransport(Supervisor):
    def __init__(self, bridge: Bridge, group_id: bytes, accept: Accept) -> None:
        super().__init__(accept)
        self.protocol = TProtocol(f"/lightbin/1/{group_id.hex()}")
        self.loop = asyncio.get_running_loop()
        self.is_closed = False
        self._bridge = bridge

    async def call[T](
        self, function: Callable[..., Awaitable[T]], *arguments: object, grace_s: float = 0
    ) -> T:
        try:
            return await self._bridge.call(function, *arguments, grace_s=grace_s)
        except Exception as error:  # py-libp2p's errors share no base class.
            raise ConnectionError(str(error) or type(error).__name__) from error

    def take(self, peer: bytes, stream: TrioStream) -> None:
        """Called from trio, on any thread."""

        def hand_over() -> None:
            if not self.is_closed:
                self.hand_over(Libp2pStream(self, peer, stream))

        self.loop.call_soon_threadsafe(hand_over)


class Libp2pStream:
    """Reads and writes get a grace: one cut short in mid-packet would garble the connection."""

    def __init__(self, transport: BridgedTransport, peer: bytes, stream: TrioStream) -> None:
        self.peer = peer
        self._transport = transport
        self._stream = stream
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        """`None` follows the last chunk of each read-ahead."""
        self._reading: asyncio.Task[None] | None = None
        self._chunks.put_nowait(None)

    async def read(self) -> bytes:
        while (chunk := await self._chunks.get()) is None:
            if self._reading:
                self._reading.result()
            reading = self._transport.call(self._read_ahead, grace_s=CLOSE_TIMEOUT_S)
            self._reading = asyncio.create_task(reading)
            self._reading.add_done_callback(lambda _: self._chunks.put_nowait(None))
        return chunk

    async def write(self, data: bytes) -> None:
        await self._transport.call(self._stream.write, data, grace_s=CLOSE_TIMEOUT_S)

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)
        with suppress(OSError):
            await self._transport.call(self._stream.close, grace_s=CLOSE_TIMEOUT_S)

    async def _read_ahead(self) -> None:
        """Each call into trio wakes a thread, so one call serves many frames."""
        room = READ_BYTES
        while room > 0:
            chunk = await self._stream.read(room)
            self._transport.loop.call_soon_threadsafe(self._chunks.put_nowait, chunk)
            room -= len(chunk) or room
