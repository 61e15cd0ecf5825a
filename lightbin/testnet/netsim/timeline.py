"""Virtual time."""

import heapq
from collections.abc import Callable
from itertools import count


class Timeline:
    def __init__(self) -> None:
        self.now = 0.0
        self._events: list[tuple[float, int, Callable[..., object], tuple[object, ...]]] = []
        self._order = count()

    def after(self, delay_s: float, action: Callable[..., object], *arguments: object) -> None:
        heapq.heappush(self._events, (self.now + delay_s, next(self._order), action, arguments))

    def step(self) -> None:
        self.now, _, action, arguments = heapq.heappop(self._events)
        action(*arguments)
