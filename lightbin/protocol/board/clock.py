"""Time as the machines see it: a number that the driver passes in."""

import math

_BACKOFF = 1.5
_MAX_BACKOFF_STEPS = 12


class Clock:
    """Rules ask whether a time has come. The earliest that has not is when to ask again."""

    def __init__(self, gossip_delay_s: float) -> None:
        self.now = 0.0
        self.wake_at = math.inf
        self.base_delay_s = gossip_delay_s
        self._backoff_steps = 0

    @property
    def delay_s(self) -> float:
        """How long a message is given to reach everyone. It grows while slots fail."""
        return self.base_delay_s * _BACKOFF**self._backoff_steps

    def start_turn(self, now: float) -> None:
        self.now, self.wake_at = now, math.inf

    def reached(self, moment: float) -> bool:
        if self.now < moment:
            self.wake_at = min(self.wake_at, moment)
        return self.now >= moment

    def slow_down(self) -> None:
        self._backoff_steps = min(self._backoff_steps + 1, _MAX_BACKOFF_STEPS)

    def speed_up(self) -> None:
        self._backoff_steps = max(self._backoff_steps - 1, 0)
