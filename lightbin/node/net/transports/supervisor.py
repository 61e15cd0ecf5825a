"""What the real transports share: tasks that must not end, and telling the owner if one does."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager

from lightbin.node.net.transports import Accept, Address, ByteStream, bind
from lightbin.node.net.transports.sockets import Greet, accept_connections
from lightbin.protocol.limits import MAX_HANDSHAKES


class Supervisor:
    def __init__(self, accept: Accept) -> None:
        self._accept = accept
        self._cause: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    async def failure(self) -> BaseException:
        return await asyncio.shield(self._cause)

    def hand_over(self, stream: ByteStream) -> None:
        try:
            self._accept(stream)
        except Exception as error:
            self._fail(error)

    @asynccontextmanager
    async def running(self, work: Coroutine[object, object, None]) -> AsyncIterator[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._note_end)
        try:
            yield
        finally:
            task.remove_done_callback(self._note_end)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    @asynccontextmanager
    async def accepting(
        self, address: Address | None, greet: Greet
    ) -> AsyncIterator[Address | None]:
        """Yields the address that it got."""
        if address is None:
            yield None
            return
        with bind(address, listening=True) as listener:
            async with self.running(accept_connections(listener, greet, MAX_HANDSHAKES)):
                yield Address(*listener.getsockname()[:2])

    def _note_end(self, task: asyncio.Task[None]) -> None:
        cause = None if task.cancelled() else task.exception()
        self._fail(cause or ConnectionError("a task of the transport was stopped"))

    def _fail(self, cause: BaseException) -> None:
        if not self._cause.done():
            self._cause.set_result(cause)
