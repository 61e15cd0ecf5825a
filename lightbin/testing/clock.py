"""An event loop on which a deadline takes no time, and a slow machine misses none."""

import asyncio
import selectors
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from typing import Any

_TICK_S = 1e-7


class _Selector(selectors.DefaultSelector):
    def __init__(self) -> None:
        super().__init__()
        self.now = time.monotonic()
        self.jobs = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        # Or a timer that rounding has made a hair early would be set again for ever.
        self.now += _TICK_S
        if not timeout or self.jobs:
            return super().select(timeout and None)
        if not (events := super().select(0)):
            self.now += timeout
        return events


class VirtualClockLoop(asyncio.SelectorEventLoop):
    """Its time stands still while a task or a thread of its own is at work. Then it leaps ahead."""

    def __init__(self) -> None:
        self._clock = _Selector()
        super().__init__(self._clock)

    def time(self) -> float:
        return self._clock.now

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:  # noqa: ASYNC109
        """Any time-out would pass at once, since a thread of asyncio's own does the waiting."""
        await super().shutdown_default_executor()

    def run_in_executor[T, *Ts](
        self, executor: Executor | None, func: Callable[[*Ts], T], *args: *Ts
    ) -> asyncio.Future[T]:
        def note_end(_: object) -> None:
            self._clock.jobs -= 1

        job = super().run_in_executor(executor, func, *args)
        self._clock.jobs += 1
        job.add_done_callback(note_end)
        return job


def run[T](main: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, on a virtual clock."""
    with asyncio.Runner(loop_factory=VirtualClockLoop) as runner:
        return runner.run(main)
