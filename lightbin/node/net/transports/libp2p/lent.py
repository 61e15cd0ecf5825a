"""A node on the application's own py-libp2p host."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, cast
from weakref import WeakSet

import trio
from libp2p.abc import IHost, INetConn, INetStream
from libp2p.crypto import ed25519
from libp2p.network.connection import swarm_connection
from libp2p.network.stream.exceptions import StreamEOF
from libp2p.peer.id import ID
from libp2p.rcmgr import Direction
from libp2p.security.insecure.transport import InsecureSession
from multiaddr import Multiaddr

from lightbin.bridges.to_trio import Bridge, Visitor
from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError
from lightbin.node.net.transports import HANDSHAKE_TIMEOUT_S, Accept, Address, Transport
from lightbin.node.net.transports.libp2p.streams import (
    CLOSE_TIMEOUT_S,
    WINDOW_STEP_BYTES,
    BridgedTransport,
    Libp2pStream,
    TrioStream,
    ed25519_key_of,
)
from lightbin.node.net.transports.sockets import resolve, widest

if TYPE_CHECKING:
    from libp2p.network.swarm import Swarm

log = logging.getLogger("lightbin")

_ONE_ADDRESS_TIMEOUT_S = 10

_hardened: WeakSet[Swarm] = WeakSet()

# It logs through the root logger, which would configure logging behind the application's back.
vars(swarm_connection)["logging"] = logging.getLogger(swarm_connection.__name__)


class LentHost:
    """An application's own running host, for `Node(host=...)`. Make this in the host's trio run.

    The node adds one protocol to the host, and neither starts nor stops it.
    """

    has_key = True

    def __init__(self, host: IHost) -> None:
        self._host = host
        self._bridge = Visitor()
        _harden(cast("Swarm", host.get_network()))

    @asynccontextmanager
    async def listen(
        self, group_id: bytes, identity: Identity, address: Address | None, accept: Accept
    ) -> AsyncIterator[Transport]:
        if self._host.get_id() != peer_id(identity.public_key):
            raise InputError("the host's key is not the home's: make the home with `private_key=`")
        transport = _LentTransport(self._bridge, group_id, accept, self._host)
        try:
            try:
                await transport.call(transport.attach)
            except ConnectionError as error:
                raise LightbinError("the lent host is not running") from error
            async with transport.running(transport.watch()):
                yield transport
        finally:
            transport.is_closed = True
            self._host.remove_stream_handler(transport.protocol)


class _LentTransport(BridgedTransport):
    def __init__(self, bridge: Bridge, group_id: bytes, accept: Accept, host: IHost) -> None:
        super().__init__(bridge, group_id, accept)
        self._host = host
        self._swarm = cast("Swarm", host.get_network())
        self.address: Address | None = None

    async def dial(self, peer: bytes, address: Address) -> Libp2pStream:
        async with asyncio.timeout(HANDSHAKE_TIMEOUT_S):
            found = [Address(str(at[0]), int(at[1])) for *_, at in await resolve(address)]
            return Libp2pStream(self, *await self.call(self._open, peer_id(peer), found))

    async def attach(self) -> None:
        if not self._swarm.get_manager().is_running:
            raise ConnectionError
        self.address = widest(filter(None, map(Address.read, self._host.get_addrs())))
        self._host.set_stream_handler(self.protocol, self._answer)

    async def watch(self) -> None:
        with suppress(ConnectionError):
            await self.call(self._swarm.get_manager().wait_finished)
        raise LightbinError("the lent host has stopped")

    async def _answer(self, stream: INetStream) -> None:
        with suppress(ConnectionError):
            self.take(*await _authenticated(stream))

    async def _open(self, peer: ID, addresses: list[Address]) -> tuple[bytes, TrioStream]:
        # `host.connect` would wait 250 ms, and refuse for minutes a peer that was once down.
        for address in addresses[:-1]:
            with suppress(Exception), trio.move_on_after(_ONE_ADDRESS_TIMEOUT_S):
                await self._connect(peer, address)
        await self._connect(peer, addresses[-1])
        return await _authenticated(await self._host.new_stream(peer, [self.protocol]))

    async def _connect(self, peer: ID, address: Address) -> None:
        if not self._swarm.get_connections(peer):
            await self._swarm.dial_addr(multiaddr(address), peer)


class _HostStream:
    def __init__(self, stream: INetStream) -> None:
        self._stream = stream
        _batch_window_updates(getattr(stream, "muxed_stream", None))

    async def read(self, most: int) -> bytes:
        with suppress(StreamEOF):
            return await self._stream.read(most)
        return b""

    async def write(self, data: bytes) -> None:
        await self._stream.write(data)

    async def close(self) -> None:
        with trio.move_on_after(CLOSE_TIMEOUT_S):
            await self._stream.close()


def peer_id(public_key: bytes) -> ID:
    return ID.from_pubkey(ed25519.Ed25519PublicKey.from_bytes(public_key))


def multiaddr(address: Address) -> Multiaddr:
    return Multiaddr(f"/ip{6 if ':' in address.host else 4}/{address.host}/tcp/{address.port}")


async def _authenticated(stream: INetStream) -> tuple[bytes, TrioStream]:
    connection = stream.muxed_conn
    # QUIC has its own encryption. In plaintext, which a host may accept, anybody can claim any key.
    session = getattr(connection, "secured_conn", None)
    is_secure = session is not None and not isinstance(session, InsecureSession)
    try:
        if not (is_secure or getattr(connection, "is_peer_verified", False)):
            raise ConnectionError("the other end has not proved its key over an encrypted link")
        return ed25519_key_of(connection.peer_id), _HostStream(stream)
    except ConnectionError:
        await stream.reset()
        raise


def _batch_window_updates(muxed: object) -> None:
    update = getattr(muxed, "_auto_tune_and_send_window_update", None)
    unreleased = 0

    async def update_now_and_then(*, bytes_read: int = 0) -> None:
        nonlocal unreleased
        if update and (unreleased := unreleased + bytes_read) >= WINDOW_STEP_BYTES:
            bytes_read, unreleased = unreleased, 0
            await update(bytes_read=bytes_read)

    if update:
        vars(muxed)["_auto_tune_and_send_window_update"] = update_now_and_then


def _harden(swarm: Swarm) -> None:
    """Mends two faults of py-libp2p by which any stranger could take the node's links away."""
    if swarm in _hardened:
        return
    _hardened.add(swarm)
    handle, notify_disconnected = swarm.common_stream_handler, swarm.notify_disconnected

    async def handle_or_reset(stream: INetStream) -> None:
        """An error on any stream, such as a protocol name that is not UTF-8, would end the host."""
        try:
            await handle(stream)
        except Exception:
            level = logging.ERROR if stream.get_protocol() else logging.DEBUG
            log.log(level, "a stream of the lent host failed", exc_info=True)
            await stream.reset()

    async def free_its_place(connection: INetConn) -> None:
        """An inbound connection would count against the host's limit for ever."""
        if getattr(connection, "direction", None) == Direction.INBOUND:
            swarm._inbound_limiter.total_tokens += 1
        await notify_disconnected(connection)

    swarm.set_stream_handler(handle_or_reset)
    vars(swarm)["notify_disconnected"] = free_its_place
