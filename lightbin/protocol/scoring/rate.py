"""A follower's budget: a token bucket, filled by objects as they arrive or by time."""

import math
from dataclasses import dataclass

from msgspec import Struct

DEFAULT_SHARE = 0.25
ADVANCE = 8
"""The probes that a new follower may make before it has earned any."""
MOST_SAVED = 24


@dataclass(frozen=True)
class Rate:
    share: float = 0
    """Probes for each object."""
    per_hour: float = 0
    total: float = math.inf
    """The most probes in all."""
    advance: int = ADVANCE

    def __bool__(self) -> bool:
        return bool(self.share or self.per_hour)


class Bucket(Struct, array_like=True):
    tokens: float | None = None
    spent: int = 0
    objects: int = 0
    time_s: float = 0
    """It has been filled for so many objects, and up to this time."""

    def fill(self, rate: Rate, objects: int, undecided: int, time_s: float) -> None:
        """What the `undecided` objects have earned is not yet savings."""
        if not rate:
            return
        if self.tokens is None:
            self.tokens, self.time_s = rate.advance, time_s
        # A count or a clock that has gone back earns nothing twice.
        self.tokens += rate.share * max(objects - self.objects, 0)
        self.tokens += rate.per_hour * max(time_s - self.time_s, 0) / 3600
        self.tokens = min(self.tokens, MOST_SAVED + rate.share * undecided)
        self.objects, self.time_s = max(objects, self.objects), max(time_s, self.time_s)

    def left(self, rate: Rate) -> int:
        return max(int(min(self.tokens or 0, rate.total - self.spent)), 0) if rate else 0

    def seconds_to_next(self, rate: Rate) -> float:
        tokens = self.tokens or 0
        is_filling = rate.per_hour and tokens < MOST_SAVED
        return (1 - tokens % 1) * 3600 / rate.per_hour if is_filling else math.inf

    def spend(self, probes: int) -> None:
        self.tokens, self.spent = (self.tokens or 0) - probes, self.spent + probes
