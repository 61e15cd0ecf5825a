"""Trio, run as a guest of the current asyncio loop, for the sake of py-libp2p."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar, cast

import trio
from outcome import Outcome

T = TypeVar("T")

_Schedule = Callable[[Callable[[], None]], None]

_this_thread = threading.local()


class Guest:
    def __init__(self) -> None:
        self._loop = loop = asyncio.get_running_loop()
        self._nursery: asyncio.Future[trio.Nursery] = loop.create_future()
        self.ended: asyncio.Future[Outcome[None]] = loop.create_future()
        self.users = 0
        self._stop = trio.Event()
        trio.lowlevel.start_guest_run(
            self._serve,
            run_sync_soon_threadsafe=cast("_Schedule", loop.call_soon_threadsafe),
            run_sync_soon_not_threadsafe=cast("_Schedule", loop.call_soon),
            done_callback=self.ended.set_result,
            host_uses_signal_set_wakeup_fd=True,
        )

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Await a trio function from asyncio. Cancelling the caller cancels it."""
        nursery = self._nursery.result() if self._nursery.done() else await self._started()
        answer: asyncio.Future[T] = self._loop.create_future()
        scope = trio.CancelScope()

        async def relay() -> None:
            with scope:
                try:
                    result = await function(*arguments)
                except Exception as error:
                    if not answer.done():
                        answer.set_exception(error)
                else:
                    if not answer.done():
                        answer.set_result(result)
                finally:
                    if not answer.done():
                        answer.set_exception(RuntimeError("trio has stopped"))

        nursery.start_soon(relay)
        try:
            return await answer
        except asyncio.CancelledError:
            scope.cancel()
            raise

    def stop(self) -> None:
        self._stop.set()

    async def _started(self) -> trio.Nursery:
        return await asyncio.shield(self._nursery)

    async def _serve(self) -> None:
        async with trio.open_nursery() as nursery:
            self._nursery.set_result(nursery)
            await self._stop.wait()
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def shared_guest() -> AsyncIterator[Guest]:
    """A thread can hold only one guest, so all nodes of a loop share it."""
    guest: Guest | None = getattr(_this_thread, "guest", None)
    while guest and not guest.users and not guest.ended.done():
        await asyncio.shield(guest.ended)
        guest = _this_thread.guest
    if guest is None or guest.ended.done():
        guest = _this_thread.guest = Guest()
    guest.users += 1
    try:
        yield guest
    finally:
        guest.users -= 1
        if not guest.users:
            guest.stop()
            (await asyncio.shield(guest.ended)).unwrap()
