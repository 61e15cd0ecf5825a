"""Calling trio from asyncio, for the sake of py-libp2p: as a guest of the loop, or from afar."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from typing import Protocol, TypeVar, cast

import trio
from outcome import Outcome

T = TypeVar("T")

_Schedule = Callable[[Callable[[], None]], None]

_TICKS_A_TURN = 32

_this_thread = threading.local()


class Bridge(Protocol):
    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Await a trio function from asyncio. Cancelling the caller cancels it."""


class Visitor:
    """A bridge to a trio run that somebody else started, on any thread. Make it inside that run."""

    def __init__(self) -> None:
        self._token = trio.lowlevel.current_trio_token()

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        answer: Future[T] = Future()
        scope = trio.CancelScope()
        self._token.run_sync_soon(
            trio.lowlevel.spawn_system_task, _relay, scope, answer, function, arguments
        )
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(scope.cancel)
            raise


async def _relay(
    scope: trio.CancelScope,
    answer: "Future[T] | asyncio.Future[T]",
    function: Callable[..., Awaitable[T]],
    arguments: tuple[object, ...],
) -> None:
    # The caller may have gone, and cancelled the answer.
    with scope, suppress(InvalidStateError, asyncio.InvalidStateError):
        try:
            answer.set_result(await function(*arguments))
        except Exception as error:
            answer.set_exception(error)
        finally:
            if not answer.done():
                answer.set_exception(RuntimeError("trio has stopped"))


class Guest:
    def __init__(self) -> None:
        self._loop = loop = asyncio.get_running_loop()
        self._nursery: asyncio.Future[trio.Nursery] = loop.create_future()
        self.ended: asyncio.Future[Outcome[None]] = loop.create_future()
        self.users = 0
        self._stop = trio.Event()
        self._ticks: deque[Callable[[], object]] = deque()
        trio.lowlevel.start_guest_run(
            self._serve,
            run_sync_soon_threadsafe=cast("_Schedule", loop.call_soon_threadsafe),
            run_sync_soon_not_threadsafe=self._tick_soon,
            done_callback=self.ended.set_result,
            host_uses_signal_set_wakeup_fd=True,
        )

    async def call(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        nursery = self._nursery.result() if self._nursery.done() else await self._started()
        answer: asyncio.Future[T] = self._loop.create_future()
        scope = trio.CancelScope()
        nursery.start_soon(_relay, scope, answer, function, arguments)
        try:
            return await answer
        except asyncio.CancelledError:
            scope.cancel()
            raise

    def stop(self) -> None:
        self._stop.set()

    def _tick_soon(self, tick: Callable[[], object]) -> None:
        if not self._ticks:
            self._loop.call_soon(self._run_ticks)
        self._ticks.append(tick)

    def _run_ticks(self) -> None:
        """A frame takes py-libp2p some twenty ticks, and a turn of the loop for each adds up."""
        for _ in range(_TICKS_A_TURN):
            self._ticks[0]()
            self._ticks.popleft()
            if not self._ticks:
                return
        self._loop.call_soon(self._run_ticks)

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
