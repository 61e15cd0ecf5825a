"""The node's own libp2p transport: TCP, Noise and yamux, with trio as a guest of the loop.

It runs no py-libp2p host. One error on any stream ends a host, and a host counts every connection
that it ever accepted against its limit.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from libp2p.crypto import ed25519, x25519
from libp2p.security.noise import transport as noise

from lightbin.bridges.to_trio import Guest, shared_guest
from lightbin.crypto.keys import Identity
from lightbin.node.net.transports import HANDSHAKE_TIMEOUT_S, Accept, Address, Transport
from lightbin.node.net.transports.libp2p.connection import Connection
from lightbin.node.net.transports.libp2p.streams import BridgedTransport, Libp2pStream, TrioStream
from lightbin.node.net.transports.sockets import connect


class Libp2pTransport(BridgedTransport):
    def __init__(self, guest: Guest, group_id: bytes, identity: Identity, accept: Accept) -> None:
        super().__init__(guest, group_id, accept)
        self.address: Address | None = None
        self._security = noise.Transport(
            ed25519.create_new_key_pair(identity.private_bytes),
            x25519.create_new_key_pair().private_key,
        )
        self._guest = guest
        self._connections: set[Connection] = set()

    async def dial(self, peer: bytes, address: Address) -> Libp2pStream:
        async with asyncio.timeout(HANDSHAKE_TIMEOUT_S):
            return Libp2pStream(self, *await self._link(await connect(address), is_dialler=True))

    async def greet(self, tcp: socket.socket) -> None:
        await self._link(tcp, is_dialler=False)

    def close(self) -> None:
        self.is_closed = True
        for connection in self._connections:
            connection.hang_up()

    async def _link(self, tcp: socket.socket, *, is_dialler: bool) -> tuple[bytes, TrioStream]:
        connection = Connection(self._security, self.protocol, self.take)

        async def run() -> None:
            await connection.run(tcp, is_dialler=is_dialler)
            self._connections.remove(connection)

        self._connections.add(connection)
        self._guest.start_soon(run)
        try:
            stream = await self.call(connection.first_link)
        except asyncio.CancelledError:
            connection.hang_up()
            raise
        return connection.peer, stream


@asynccontextmanager
async def listen(
    group_id: bytes, identity: Identity, address: Address | None, accept: Accept
) -> AsyncIterator[Transport]:
    async with shared_guest() as guest:
        with closing(Libp2pTransport(guest, group_id, identity, accept)) as transport:
            async with (
                transport.running(guest.watch()),
                transport.accepting(address, transport.greet) as transport.address,
            ):
                yield transport
