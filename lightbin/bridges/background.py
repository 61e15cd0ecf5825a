"""One asyncio loop on a thread of its own, for all callers that have none.

`run_coroutine_threadsafe` cannot wait for a cancelled task to clean up. anyio's portal can, but it
cancels each step of that cleaning too, and drops a result that crossed with the cancellation.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache

from lightbin.errors import LightbinError

_starting = threading.Lock()
_this_thread = threading.local()


class BackgroundCall[T]:
    """A task on that loop, with the caller's context variables."""

    def __init__(self, function: Callable[[], Awaitable[T]]) -> None:
        if is_in_background():
            raise LightbinError("this call would block the event loop that has to answer it")
        self.outcome: Future[T] = Future()
        """Set only once the task has ended, even if it is cancelled."""
        with _starting:
            self._loop = _loop_of(os.getpid())
        self._loop.call_soon_threadsafe(self._start, function)

    @property
    def has_succeeded(self) -> bool:
        return self.outcome.done() and self.outcome.exception() is None

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())

    def wait(self) -> T:
        """Blocks. Ctrl-C cancels the task and lets it clean up, unless it is pressed again."""
        try:
            self.outcome.exception()
        except BaseException:
            self.cancel()
            self.outcome.exception()
            raise
        return self.outcome.result()

    def _start(self, function: Callable[[], Awaitable[T]]) -> None:
        async def run() -> None:
            try:
                self.outcome.set_result(await function())
            except BaseException as error:
                self.outcome.set_exception(error)

        # Eagerly, so that no cancellation can come before the `try`.
        self._task = asyncio.create_task(run(), eager_start=True)


def is_in_background() -> bool:
    return hasattr(_this_thread, "loop")


def call_in_background[T](function: Callable[[], T]) -> T:
    """For a plain function that touches what lives on that loop."""

    async def call() -> T:
        return function()

    return function() if is_in_background() else BackgroundCall(call).wait()


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """A forked child has none of its parent's threads, so it gets a loop of its own."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        _this_thread.loop = loop
        while True:
            # A task that raises these also keeps them, for whoever awaits it.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    context = contextvars.Context()
    threading.Thread(target=run, name="lightbin", daemon=True, context=context).start()
    return loop
