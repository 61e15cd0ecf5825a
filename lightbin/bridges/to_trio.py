"""Calling trio from asyncio: as a guest of the loop, or from afar."""

import asyncio
import signal
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from contextvars import Context, copy_context
from types import FrameType
from typing import Protocol

import trio
from outcome import Error, Outcome
from trio.lowlevel import spawn_system_task

_SignalHandler = Callable[[int, FrameType | None], object]

_TICKS_A_TURN = 32
_STOPPED = "the trio run has ended"

_this_thread = threading.local()


class Bridge(Protocol):
    async def call[T](
        self, function: Callable[..., Awaitable[T]], *arguments: object, grace_s: float = 0
    ) -> T:
        """Await a trio function from asyncio. Cancelling the caller cancels it, after the grace."""


class Visitor:
    """A bridge to a trio run that somebody else started, on any thread. Make it inside that run."""

    def __init__(self) -> None:
        self._token = trio.lowlevel.current_trio_token()

    async def call[T](
        self, function: Callable[..., Awaitable[T]], *arguments: object, grace_s: float = 0
    ) -> T:
        scope = trio.CancelScope()
        try:
            return await self._start(scope, function, arguments)
        except asyncio.CancelledError:
            self._cancel(scope, grace_s)
            raise

    async def call_to_the_end[T](self, function: Callable[[], Awaitable[T]]) -> T:
        """With the caller's context variables. If cancelled, it waits for the function to end."""
        scope = trio.CancelScope()
        answer = self._start(scope, function, (), copy_context())
        try:
            await asyncio.wait([answer])
        except asyncio.CancelledError:
            self._cancel(scope, 0)
            await asyncio.gather(answer, return_exceptions=True)
            raise
        return answer.result()

    def _start[T](
        self,
        scope: trio.CancelScope,
        function: Callable[..., Awaitable[T]],
        arguments: tuple[object, ...],
        context: Context | None = None,
    ) -> asyncio.Future[T]:
        answer: Future[T] = Future()

        def start() -> None:
            try:
                spawn_system_task(_relay, scope, answer, function, arguments, context=context)
            except RuntimeError:  # The run is ending, and an error here would crash it.
                with suppress(InvalidStateError):
                    answer.set_exception(trio.RunFinishedError(_STOPPED))

        self._token.run_sync_soon(start)
        return asyncio.wrap_future(answer)

    def _cancel(self, scope: trio.CancelScope, grace_s: float) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(_cancel_after, scope, grace_s)


def _cancel_after(scope: trio.CancelScope, grace_s: float) -> None:
    scope.deadline = trio.current_time() + grace_s


async def _relay[T](
    scope: trio.CancelScope,
    answer: Future[T] | asyncio.Future[T],
    function: Callable[..., Awaitable[T]],
    arguments: tuple[object, ...],
) -> None:
    # The caller may have gone, and cancelled the answer.
    with scope, suppress(InvalidStateError, asyncio.InvalidStateError):
        try:
            answer.set_result(await function(*arguments))
        except (Exception, SystemExit) as error:
            answer.set_exception(error)
        finally:
            if not answer.done():
                answer.set_exception(trio.RunFinishedError(_STOPPED))


class Guest:
    """A trio run on the asyncio loop that makes it."""

    def __init__(self) -> None:
        self._loop = loop = asyncio.get_running_loop()
        self.nursery: asyncio.Future[trio.Nursery] = loop.create_future()
        self.ended: asyncio.Future[BaseException] = loop.create_future()
        self.users = 0
        self._stop = trio.Event()
        self._ticks: deque[Callable[[], object]] = deque()
        self._is_ticking = False
        self.is_serving = True
        # In place of Python's own handler, trio would put one by which Ctrl-C ends only trio.
        _replace_sigint_handler(signal.default_int_handler, self._interrupt)
        trio.lowlevel.start_guest_run(
            self._serve,
            run_sync_soon_threadsafe=self._tick_from_thread,
            run_sync_soon_not_threadsafe=self._tick_soon,
            done_callback=self._end,
            host_uses_signal_set_wakeup_fd=True,
        )

    async def call[T](
        self, function: Callable[..., Awaitable[T]], *arguments: object, grace_s: float = 0
    ) -> T:
        answer: asyncio.Future[T] = self._loop.create_future()
        scope = trio.CancelScope()
        self.start_soon(_relay, scope, answer, function, arguments)
        try:
            return await answer
        except asyncio.CancelledError:
            if self.is_serving:
                _cancel_after(scope, grace_s)
            raise

    def start_soon(self, function: Callable[..., Awaitable[object]], *arguments: object) -> None:
        if not self.is_serving:
            raise ConnectionError(_STOPPED)
        self.nursery.result().start_soon(function, *arguments)

    async def watch(self) -> None:
        """Raises whatever ends the run."""
        raise await asyncio.shield(self.ended)

    def stop(self) -> None:
        if self.is_serving:
            self._stop.set()

    def _end(self, outcome: Outcome[None]) -> None:
        _replace_sigint_handler(self._interrupt, signal.default_int_handler)
        self.is_serving = False
        crash = outcome.error if isinstance(outcome, Error) else None
        self.ended.set_result(crash or trio.RunFinishedError(_STOPPED))

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        """As Python's own handler, but it waits until trio's code is off the stack."""
        if self._is_ticking:
            self._loop.call_soon_threadsafe(signal.default_int_handler, number, None)
        else:
            signal.default_int_handler(number, frame)

    def _tick_from_thread(self, tick: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(self._tick_at_once, tick)

    def _tick_at_once(self, tick: Callable[[], object]) -> None:
        self._ticks.append(tick)
        self._run_ticks()

    def _tick_soon(self, tick: Callable[[], object]) -> None:
        if not self._ticks:
            self._loop.call_soon(self._run_ticks)
        self._ticks.append(tick)

    def _run_ticks(self) -> None:
        """A frame takes py-libp2p some twenty ticks, and a turn of the loop for each adds up."""
        self._is_ticking = True
        try:
            for _ in range(_TICKS_A_TURN):
                self._ticks[0]()
                self._ticks.popleft()
                if not self._ticks:
                    return
            self._loop.call_soon(self._run_ticks)
        finally:
            self._is_ticking = False

    async def _serve(self) -> None:
        async with trio.open_nursery() as nursery:
            self.nursery.set_result(nursery)
            try:
                await self._stop.wait()
            finally:
                self.is_serving = False
            nursery.cancel_scope.cancel()


def _replace_sigint_handler(old: _SignalHandler, new: _SignalHandler) -> None:
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and signal.getsignal(signal.SIGINT) == old:
        signal.signal(signal.SIGINT, new)


@asynccontextmanager
async def shared_guest() -> AsyncIterator[Guest]:
    """A thread can hold only one guest, so all nodes of a loop share it."""
    guest: Guest | None = getattr(_this_thread, "guest", None)
    while guest and not (guest.users and guest.is_serving) and not guest.ended.done():
        await asyncio.shield(guest.ended)
        guest = _this_thread.guest
    if guest is None or guest.ended.done():
        guest = _this_thread.guest = Guest()
    guest.users += 1
    try:
        await asyncio.shield(guest.nursery)
        yield guest
    finally:
        guest.users -= 1
        if not guest.users:
            guest.stop()
            await asyncio.shield(guest.ended)
