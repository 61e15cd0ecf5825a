"""Noticing that a user's adversary is still on an old post when the run ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from lightbin.testnet.adversaries.base import Adversary

_HUNG_S = 3


class Watched(Adversary):
    _asked: tuple[int, float] | None = None

    @contextmanager
    def thinking(self, round_number: int) -> Iterator[None]:
        self._asked = round_number, time.monotonic()
        try:
            yield
        finally:
            self._asked = None

    def hang(self) -> str | None:
        if (asked := self._asked) and time.monotonic() - asked[1] > _HUNG_S:
            return f"hung in round {asked[0]}"
        return None
