"""Streams over py-libp2p: TCP, Noise and yamux. A host's libp2p identity is its peer's key."""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import TypeVar, cast

import trio
from libp2p import create_yamux_muxer_option, new_swarm
from libp2p.abc import IHost, INetStream, IRawConnection, ISecureConn
from libp2p.crypto import ed25519, x25519
from libp2p.crypto.keys import KeyPair, KeyType
from libp2p.custom_types import TProtocol
from libp2p.host.basic_host import BasicHost
from libp2p.network.config import ConnectionConfig, RetryConfig
from libp2p.network.connection import swarm_connection
from libp2p.network.stream.exceptions import StreamEOF
from libp2p.network.swarm import Swarm
from libp2p.peer.id import ID
from libp2p.security.insecure.transport import InsecureSession
from libp2p.security.noise import transport as noise
from multiaddr import Multiaddr

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError
from lightbin.node.transports import (
    HANDSHAKE_TIMEOUT_S,
    READ_BYTES,
    Accept,
    Address,
    Transport,
    bind,
)
from lightbin.node.transports.trio_guest import Bridge, Visitor, shared_guest

T = TypeVar("T")

_CLOSE_TIMEOUT_S = 1
# A quarter of yamux's least window.
_WINDOW_STEP_BYTES = 64 * 1024

# py-libp2p would print each failed dial. One of its modules also logs through the root logger,
# which would configure logging behind the application's back.
logging.getLogger("libp2p").addHandler(logging.NullHandler())
vars(swarm_connection)["logging"] = logging.getLogger(swarm_connection.__name__)


class _Noise(noise.Transport):
    """py-libp2p hangs up on an identity other than the one dialled. This first notes who it was."""

    def __init__(self, keys: KeyPair, successors: dict[ID, ID]) -> None:
        super().__init__(keys, x25519.create_new_key_pair().private_key)
        self._successors = successors

    async def secure_outbound(self, conn: IRawConnection, peer_id: ID) -> ISecureConn:
        secured = await self.get_pattern().handshake_outbound(conn, None)
        if secured.get_remote_peer() != peer_id:
            self._successors[peer_id] = secured.get_remote_peer()
        return secured


def new_noise_host(identity: Identity, successors: dict[ID, ID]) -> BasicHost:
    keys = ed25519.create_new_key_pair(identity.private_bytes)
    swarm = new_swarm(
        keys,
        # The default list also accepts plaintext.
        sec_opt={noise.PROTOCOL_ID: _Noise(keys, successors)},
        muxer_opt=create_yamux_muxer_option(),
        retry_config=RetryConfig(max_retries=0),
        connection_config=ConnectionConfig(
            min_connections=0,
            low_watermark=0,
            inbound_upgrade_timeout=HANDSHAKE_TIMEOUT_S,
            outbound_upgrade_timeout=HANDSHAKE_TIMEOUT_S,
        ),
    )
    return BasicHost(swarm, disable_identify_address_discovery=True)


def peer_id(public_key: bytes) -> ID:
    return ID.from_pubkey(ed25519.Ed25519PublicKey.from_bytes(public_key))


def multiaddr(address: Address) -> Multiaddr:
    return Multiaddr(f"/ip{6 if ':' in address.host else 4}/{address.host}/tcp/{address.port}")


def _batch_window_updates(muxed: object) -> None:
    """py-libp2p's yamux answers every read with a packet, which doubles the cost of a frame."""
    update = getattr(muxed, "_auto_tune_and_send_window_update", None)
    unreleased = 0

    async def update_now_and_then(*, bytes_read: int = 0) -> None:
        nonlocal unreleased
        if update and (unreleased := unreleased + bytes_read) >= _WINDOW_STEP_BYTES:
            bytes_read, unreleased = unreleased, 0
            await update(bytes_read=bytes_read)

    if update:
        vars(muxed)["_auto_tune_and_send_window_update"] = update_now_and_then


class Libp2pStream:
    def __init__(self, transport: "Libp2pTransport", peer: bytes, stream: INetStream) -> None:
        self.peer = peer
        self._transport = transport
        self._stream = stream
        self._loop = asyncio.get_running_loop()
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        """`None` follows the last chunk of each read-ahead."""
        self._reading: asyncio.Task[None] | None = None
        self._chunks.put_nowait(None)
        transport.open_streams[peer] += 1
        _batch_window_updates(getattr(stream, "muxed_stream", None))

    async def read(self) -> bytes:
        while (chunk := await self._chunks.get()) is None:
            if self._reading:
                self._reading.result()
            self._reading = asyncio.create_task(self._transport.call(self._read_ahead))
            self._reading.add_done_callback(lambda _: self._chunks.put_nowait(None))
        return chunk

    async def write(self, data: bytes) -> None:
        await self._transport.call(self._stream.write, data)

    async def close(self) -> None:
        self._transport.open_streams -= Counter([self.peer])
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)
        with suppress(OSError):
            await self._transport.call(self._close)

    async def _read_ahead(self) -> None:
        """Each call into trio wakes a thread, so one call serves many frames."""
        room = READ_BYTES
        while room > 0:
            chunk = b""
            with suppress(StreamEOF):
                chunk = await self._stream.read(room)
            self._loop.call_soon_threadsafe(self._chunks.put_nowait, chunk)
            room -= len(chunk) or room

    async def _close(self) -> None:
        with trio.move_on_after(_CLOSE_TIMEOUT_S):
            await self._stream.close()
        # When both ends dial at once, their two streams may share a connection.
        if self._transport.owns_host and self.peer not in self._transport.open_streams:
            with trio.move_on_after(_CLOSE_TIMEOUT_S):
                await self._transport.host.disconnect(self._stream.muxed_conn.peer_id)


class Libp2pTransport:
    def __init__(
        self, bridge: Bridge, group_id: bytes, identity: Identity, lent: IHost | None
    ) -> None:
        self.address: Address | None = None
        self.open_streams: Counter[bytes] = Counter()
        self.owns_host = lent is None
        self.protocol = TProtocol(f"/lightbin/1/{group_id.hex()}")
        self._bridge = bridge
        self._successors: dict[ID, ID] = {}
        self.host = lent or new_noise_host(identity, self._successors)
        self._swarm = cast("Swarm", self.host.get_network())

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        try:
            return await self._bridge.call(function, *arguments)
        except Exception as error:  # py-libp2p's errors share no base class.
            raise ConnectionError(str(error) or type(error).__name__) from error

    async def dial(self, peer: bytes, address: Address) -> Libp2pStream:
        loop, expected = asyncio.get_running_loop(), peer_id(peer)
        async with asyncio.timeout(HANDSHAKE_TIMEOUT_S):
            found = await loop.getaddrinfo(*address, type=socket.SOCK_STREAM)
            host = min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0]
            address = Address(str(host), address.port)
            try:
                return Libp2pStream(self, *await self.call(self._open, expected, address))
            except ConnectionError:
                if not (other := self._successors.pop(expected, None)):
                    raise
            return Libp2pStream(self, *await self.call(self._open, other, address))

    def answer_with(self, accept: Accept) -> None:
        loop = asyncio.get_running_loop()

        async def admit(stream: INetStream) -> None:
            key = await _key_behind(stream)
            loop.call_soon_threadsafe(lambda: accept(Libp2pStream(self, key, stream)))

        self.host.set_stream_handler(self.protocol, admit)

    async def run(self, listening: asyncio.Event, stop: trio.Event) -> None:
        async with self.host.run([multiaddr(self.address)] if self.address else []):
            # Left on, it dials whatever addresses other peers advertise.
            await self._swarm.auto_connector.stop()
            if self.host.get_transport_addrs() or not self.address:
                listening.set()
                await self._shed_idle_connections(stop)
            with trio.move_on_after(_CLOSE_TIMEOUT_S):
                await self.host.close()

    async def _shed_idle_connections(self, stop: trio.Event) -> None:
        """Anybody can finish a handshake. Whoever then opens no stream must not keep its place."""
        idle: set[ID] = set()
        while not stop.is_set():
            with trio.move_on_after(HANDSHAKE_TIMEOUT_S):
                await stop.wait()
            was_idle, idle = (
                idle,
                set(self._swarm.connections) - set(map(peer_id, self.open_streams)),
            )
            for stranger in idle & was_idle:
                with trio.move_on_after(_CLOSE_TIMEOUT_S):
                    await self.host.disconnect(stranger)

    async def _open(self, libp2p_id: ID, address: Address) -> tuple[bytes, INetStream]:
        # `host.connect` would wait 250 ms, and refuse for minutes a peer that was once down.
        if not self._swarm.get_connections(libp2p_id):
            await self._swarm.dial_addr(multiaddr(address), libp2p_id)
        stream = await self.host.new_stream(libp2p_id, [self.protocol])
        return await _key_behind(stream), stream


async def _key_behind(stream: INetStream) -> bytes:
    session = getattr(stream.muxed_conn, "secured_conn", None)
    # A lent host may accept plaintext, in which anybody can claim any key.
    is_secure = session is not None and not isinstance(session, InsecureSession)
    key = stream.muxed_conn.peer_id.extract_public_key()
    if not (is_secure and key and key.get_type() == KeyType.Ed25519):
        await stream.reset()
        raise ConnectionError("the other end has not proved an Ed25519 key over an encrypted link")
    return key.to_bytes()


@asynccontextmanager
async def listen(
    group_id: bytes, identity: Identity, address: Address | None, accept: Accept
) -> AsyncIterator[Transport]:
    async with shared_guest() as guest:
        transport = Libp2pTransport(guest, group_id, identity, lent=None)
        transport.answer_with(accept)
        listening, stop = asyncio.Event(), trio.Event()
        with ExitStack() as claims:
            if address:
                # py-libp2p binds with SO_REUSEPORT, and so would share a port with another node
                # unawares. Claim the port first, and only then allow that one socket in.
                claim = claims.enter_context(bind(address))
                claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                transport.address = Address(*claim.getsockname()[:2])
            running = asyncio.create_task(guest.call(transport.run, listening, stop))
            running.add_done_callback(lambda _: listening.set())
            try:
                await listening.wait()
                if running.done():
                    raise LightbinError(f"cannot listen on {address}") from running.exception()
                claims.close()
                yield transport
            finally:
                stop.set()
                await asyncio.wait([running])


class LentHost:
    """An application's own running host, for `Node(host=...)`. Make this in the host's trio run.

    The node adds one protocol to the host, and neither starts nor stops it.
    """

    has_key = True

    def __init__(self, host: IHost) -> None:
        self._host = host
        self._bridge = Visitor()

    @asynccontextmanager
    async def listen(
        self, group_id: bytes, identity: Identity, address: Address | None, accept: Accept
    ) -> AsyncIterator[Transport]:
        if self._host.get_id() != peer_id(identity.public_key):
            raise InputError("the host's key is not the home's: make the home with `private_key=`")
        transport = Libp2pTransport(self._bridge, group_id, identity, self._host)
        for listener in self._host.get_addrs():
            _, _, host, kind, port, *_ = str(listener).split("/")
            if kind == "tcp" and not transport.address:
                transport.address = Address(host, int(port))
        transport.answer_with(accept)
        try:
            yield transport
        finally:
            self._host.remove_stream_handler(transport.protocol)
