"""A fresh shared seed for each deal of work, from the leaders' second hash chains.

One honest leader makes a seed unpredictable. It does not make it unbiased: a dishonest leader can
see the result and withhold its link. It can do that once, because it is then dropped.
"""

from collections.abc import Mapping

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.commitments import honoured


class Beacon:
    def __init__(self) -> None:
        self.seeds: list[bytes] = []
        self.links: dict[int, bytes] = {}
        """The latest link of each leader that has revealed them all, in the order of the races."""

    def appoint(self, anchors: Mapping[int, bytes]) -> None:
        self.links = dict(anchors)

    def draw(self, revealed: Mapping[int, bytes]) -> bytes:
        self.links = honoured(self.links, revealed)
        previous = self.seeds[-1] if self.seeds else b""
        self.seeds.append(digest("seed", previous, *self.links.values()))
        return self.seeds[-1]
