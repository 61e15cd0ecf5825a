"""Streams over py-libp2p: TCP, Noise and yamux. A host's libp2p identity is its member key."""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Container
from contextlib import asynccontextmanager, suppress
from typing import TypeVar, cast

import trio
from libp2p import create_yamux_muxer_option, new_swarm
from libp2p.abc import INetStream, IRawConnection, ISecureConn
from libp2p.crypto import ed25519, x25519
from libp2p.crypto.keys import KeyPair
from libp2p.custom_types import TProtocol
from libp2p.host.basic_host import BasicHost
from libp2p.network.config import ConnectionConfig, RetryConfig
from libp2p.network.connection import swarm_connection
from libp2p.network.stream.exceptions import StreamEOF
from libp2p.network.swarm import Swarm
from libp2p.peer.id import ID
from libp2p.security.exceptions import HandshakeFailure
from libp2p.security.noise import transport as noise
from multiaddr import Multiaddr

from lightbin.crypto.keys import Identity
from lightbin.errors import LightbinError
from lightbin.node.transports import (
    HANDSHAKE_TIMEOUT_S,
    READ_BYTES,
    Accept,
    Address,
    Transport,
    bind,
)
from lightbin.node.transports.trio_guest import Guest, shared_guest
from lightbin.protocol.group import Group

T = TypeVar("T")

_CLOSE_TIMEOUT_S = 1

# py-libp2p would print each failed dial. One of its modules also logs through the root logger,
# which would configure logging behind the application's back.
logging.getLogger("libp2p").addHandler(logging.NullHandler())
vars(swarm_connection)["logging"] = logging.getLogger(swarm_connection.__name__)


class _MembersOnlyNoise(noise.Transport):
    def __init__(self, keys: KeyPair, members: Container[ID]) -> None:
        super().__init__(keys, x25519.create_new_key_pair().private_key)
        self._members = members

    async def secure_inbound(self, conn: IRawConnection) -> ISecureConn:
        secured = await super().secure_inbound(conn)
        if secured.get_remote_peer() not in self._members:
            raise HandshakeFailure("not a member")
        return secured


def new_noise_host(identity: Identity, members: Container[ID]) -> BasicHost:
    keys = ed25519.create_new_key_pair(identity.private_bytes)
    swarm = new_swarm(
        keys,
        # The default list also accepts plaintext.
        sec_opt={noise.PROTOCOL_ID: _MembersOnlyNoise(keys, members)},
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


class Libp2pStream:
    def __init__(self, transport: "Libp2pTransport", peer: int, stream: INetStream) -> None:
        self.peer = peer
        self._transport = transport
        self._stream = stream
        transport.open_streams[peer] += 1

    async def read(self) -> bytes:
        return await self._transport.call(self._read)

    async def write(self, data: bytes) -> None:
        await self._transport.call(self._stream.write, data)

    async def close(self) -> None:
        self._transport.open_streams[self.peer] -= 1
        with suppress(OSError):
            await self._transport.call(self._close)

    async def _read(self) -> bytes:
        try:
            return await self._stream.read(READ_BYTES)
        except StreamEOF:
            return b""

    async def _close(self) -> None:
        with trio.move_on_after(_CLOSE_TIMEOUT_S):
            await self._stream.close()
        # When both ends dial at once, their two streams may share a connection.
        if not self._transport.open_streams[self.peer]:
            with trio.move_on_after(_CLOSE_TIMEOUT_S):
                await self._transport.host.disconnect(self._stream.muxed_conn.peer_id)


class Libp2pTransport:
    def __init__(self, guest: Guest, group: Group, identity: Identity, address: Address) -> None:
        self.address = address
        self.open_streams: Counter[int] = Counter()
        self._guest = guest
        self._protocol = TProtocol(f"/lightbin/1/{group.id.hex()}")
        self._ids = [peer_id(member.key) for member in group.members]
        self._members = {libp2p_id: member for member, libp2p_id in enumerate(self._ids)}
        self.host = new_noise_host(identity, self._members)
        self._swarm = cast("Swarm", self.host.get_network())

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        try:
            return await self._guest.call(function, *arguments)
        except Exception as error:  # py-libp2p's errors share no base class.
            raise ConnectionError(str(error) or type(error).__name__) from error

    async def dial(self, peer: int, address: Address) -> Libp2pStream:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(HANDSHAKE_TIMEOUT_S):
            found = await loop.getaddrinfo(*address, type=socket.SOCK_STREAM)
            host = min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0]
            stream = await self.call(self._open, self._ids[peer], Address(str(host), address.port))
        return Libp2pStream(self, peer, stream)

    async def run(self, accept: Accept, listening: asyncio.Event, stop: trio.Event) -> None:
        loop = asyncio.get_running_loop()

        async def admit(stream: INetStream) -> None:
            member = self._members[stream.muxed_conn.peer_id]
            loop.call_soon(accept, Libp2pStream(self, member, stream))

        self.host.set_stream_handler(self._protocol, admit)
        async with self.host.run([multiaddr(self.address)]):
            # Left on, it dials whatever addresses other peers advertise.
            await self._swarm.auto_connector.stop()
            if self.host.get_transport_addrs():
                listening.set()
                await stop.wait()
            with trio.move_on_after(_CLOSE_TIMEOUT_S):
                await self.host.close()

    async def _open(self, libp2p_id: ID, address: Address) -> INetStream:
        # `host.connect` would wait 250 ms, and refuse for minutes a peer that was once down.
        if not self._swarm.get_connections(libp2p_id):
            await self._swarm.dial_addr(multiaddr(address), libp2p_id)
        return await self.host.new_stream(libp2p_id, [self._protocol])


@asynccontextmanager
async def listen(
    group: Group, identity: Identity, address: Address, accept: Accept
) -> AsyncIterator[Transport]:
    # py-libp2p binds with SO_REUSEPORT, and so would share a port with another node unawares.
    # Claim the port first, and only then allow that one socket in.
    with bind(address) as claim:
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        async with shared_guest() as guest:
            transport = Libp2pTransport(guest, group, identity, Address(*claim.getsockname()[:2]))
            listening, stop = asyncio.Event(), trio.Event()
            running = asyncio.create_task(guest.call(transport.run, accept, listening, stop))
            running.add_done_callback(lambda _: listening.set())
            try:
                await listening.wait()
                if running.done():
                    raise LightbinError(f"cannot listen on {address}") from running.exception()
                claim.close()
                yield transport
            finally:
                stop.set()
                await asyncio.wait([running])
