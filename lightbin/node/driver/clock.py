"""The clock that deadlines run on."""

import asyncio
import time


class PacedClock:
    """The loop's monotonic clock, at a pace that whoever shares out the machine may lower."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pace = 1.0
        self._set_at = self._reading = self._loop.time()

    @property
    def pace(self) -> float:
        return self._pace

    @pace.setter
    def pace(self, pace: float) -> None:
        self._reading, self._set_at, self._pace = self.now(), self._loop.time(), pace

    def now(self) -> float:
        return self._reading + self._pace * (self._loop.time() - self._set_at)

    def wall_time(self) -> float:
        """For what must outlast a restart. On a virtual clock, it leaps with the loop's."""
        return time.time() + self._loop.time() - time.monotonic()

    def real_seconds_until(self, moment: float) -> float:
        return (moment - self.now()) / self._pace
