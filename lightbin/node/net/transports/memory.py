"""Streams between nodes of one event loop, with no socket under them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lightbin.crypto.keys import Identity
from lightbin.node.net.transports import Accept, Address, Transport


class _End:
    def __init__(self, peer: bytes, incoming: asyncio.Queue[bytes], outgoing: asyncio.Queue[bytes]):
        self.peer = peer
        self._incoming, self._outgoing = incoming, outgoing

    async def read(self) -> bytes:
        return await self._incoming.get()

    async def write(self, data: bytes) -> None:
        self._outgoing.put_nowait(data)

    async def close(self) -> None:
        self._outgoing.put_nowait(b"")


class _Line:
    def __init__(
        self, lines: dict[Address, _Line], key: bytes, address: Address | None, accept: Accept
    ) -> None:
        self.address = address
        self._lines, self._key, self._accept = lines, key, accept

    async def dial(self, peer: bytes, address: Address) -> _End:
        if not (far := self._lines.get(address)):
            raise ConnectionRefusedError(f"nobody listens at {address}")
        there, back = asyncio.Queue[bytes](), asyncio.Queue[bytes]()
        far._accept(_End(self._key, there, back))
        return _End(far._key, back, there)

    async def failure(self) -> BaseException:
        return await asyncio.Future[BaseException]()


class Switchboard:
    has_key = False

    def __init__(self) -> None:
        self._lines: dict[Address, _Line] = {}
        self._ports: dict[str, int] = {}

    def address_of(self, name: str) -> str:
        return f"memory:{self._ports.setdefault(name, len(self._ports) + 1)}"

    @asynccontextmanager
    async def listen(
        self, group_id: bytes, identity: Identity, address: Address | None, accept: Accept
    ) -> AsyncIterator[Transport]:
        line = _Line(self._lines, identity.public_key, address, accept)
        if address:
            self._lines[address] = line
        try:
            yield line
        finally:
            if address:
                del self._lines[address]
