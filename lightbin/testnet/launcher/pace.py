"""A clock that slows while the machine is busy, so that a starved peer is not taken for absent."""

from time import monotonic

import psutil

_SAMPLE_S = 0.5
# The least number of idle cores for each pace.
_STEPS = ((0.5, 1.0), (0.2, 0.5), (0.0, 0.25))


class LoadAwareClock:
    def __init__(self, *, adapts: bool) -> None:
        self.pace = 1.0
        self._adapts = adapts
        self._sampled_at = monotonic()
        self._paced_s = 0.0
        self._idle_cores = _STEPS[0][0]
        _idle_cores()

    def now(self) -> float:
        return self._paced_s + (monotonic() - self._sampled_at) * self.pace

    def sample(self) -> bool:
        """Whether it was time to look at the machine again."""
        if monotonic() < self._sampled_at + _SAMPLE_S:
            return False
        self._paced_s, self._sampled_at = self.now(), monotonic()
        if self._adapts:
            self._idle_cores = (self._idle_cores + min(_idle_cores(), 1)) / 2
            self.pace = next(pace for least, pace in _STEPS if self._idle_cores >= least)
        return True


def _idle_cores() -> float:
    """Since the last call, among the cores that this process may use."""
    busy = psutil.cpu_percent(percpu=True)
    usable = psutil.Process().cpu_affinity() if psutil.LINUX else range(len(busy))
    return sum(1 - float(percent) / 100 for core, percent in enumerate(busy) if core in usable)
