"""A clock that slows while a machine is busy, so that a starved peer is not taken for absent."""

from collections.abc import Callable
from time import monotonic

import psutil

_SAMPLE_S = 0.5
# The least number of idle cores for each pace.
_STEPS = ((0.5, 1.0), (0.2, 0.5), (0.0, 0.25))


class LoadAwareClock:
    def __init__(self, measure_idle_cores: Callable[[], float], *, adapts: bool) -> None:
        self.pace = 1.0
        self._measure_idle_cores = measure_idle_cores
        self._adapts = adapts
        self._sampled_at = monotonic()
        self._paced_s = 0.0
        self._idle_cores = _STEPS[0][0]

    def now(self) -> float:
        return self._paced_s + (monotonic() - self._sampled_at) * self.pace

    def sample(self) -> bool:
        """Whether it was time to look at the load again."""
        if monotonic() < self._sampled_at + _SAMPLE_S:
            return False
        # The clock stands still meanwhile, so that a host that is slow to answer stalls no run.
        self._paced_s, idle = self.now(), self._measure_idle_cores()
        self._sampled_at = monotonic()
        if self._adapts:
            self._idle_cores = (self._idle_cores + min(idle, 1)) / 2
            self.pace = next(pace for least, pace in _STEPS if self._idle_cores >= least)
        return True


def idle_cores() -> float:
    """Since the last call, among the cores that this process may use."""
    busy = psutil.cpu_percent(percpu=True)
    usable = psutil.Process().cpu_affinity() if psutil.LINUX else range(len(busy))
    return sum(1 - float(percent) / 100 for core, percent in enumerate(busy) if core in usable)
