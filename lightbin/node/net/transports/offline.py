"""A host with no network, on which a node only reads what its home holds."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext

from lightbin.node.net.transports import Address, ByteStream, Transport


class Offline:
    address: Address | None = None
    has_key = False

    def listen(self, *_: object, **__: object) -> AbstractAsyncContextManager[Transport]:
        return nullcontext(self)

    async def dial(self, peer: bytes, address: Address) -> ByteStream:
        raise OSError("this node is offline")

    async def failure(self) -> BaseException:
        return await asyncio.Future[BaseException]()
