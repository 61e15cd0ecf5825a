"""A fresh shared seed for each deal of work, from the leaders' second hash chains.

One honest leader makes a seed unpredictable. It does not make it unbiased: a dishonest leader can
see the result and withhold its link. It can do that once, because it is then dropped.
"""

from collections.abc import Collection, Mapping

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.commitments import honoured


class Beacon:
    def __init__(self) -> None:
        self.seeds: list[bytes] = []
        self._links: dict[int, bytes] = {}

    @property
    def leaders(self) -> Collection[int]:
        """Those who have revealed every link so far."""
        return self._links.keys()

    def appoint(self, anchors: Mapping[int, bytes]) -> None:
        self._links = dict(anchors)

    def draw(self, revealed: Mapping[int, bytes]) -> bytes:
        self._links = honoured(self._links, revealed)
        previous = self.seeds[-1] if self.seeds else b""
        self.seeds.append(digest("seed", previous, *self._links.values()))
        return self.seeds[-1]
