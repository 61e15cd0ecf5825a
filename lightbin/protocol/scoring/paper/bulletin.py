"""The paper's bulletin board, and the sizes that its constants come to for one group."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Any, Self

import numpy as np

from lightbin.protocol.group import Group
from lightbin.protocol.paper_constants import PaperConstants
from lightbin.protocol.scoring.arrays import ONE, Flags, Ints, Opinions, log2

_LN_2 = Fraction(693, 1000)


class Bulletin:
    def __init__(self, players: int, objects: int, constants: PaperConstants) -> None:
        self.constants = constants
        self.players: Ints = np.arange(players)
        self.objects: Ints = np.arange(objects)
        self.ln_n = max(Fraction(1), _LN_2 * log2(players) / ONE)
        self.bound = Fraction(constants.slack) * constants.b
        self.vectors: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        self.reports: Opinions = np.zeros((players, objects), np.int8)
        self._known: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, group: Group) -> Self:
        assert group.paper
        return cls(len(group.members), len(group.terms.objects), group.paper)

    def logs(self, factor: float | Fraction) -> int:
        """`factor` times ln n, rounded up. Fractions keep it the same on every machine."""
        return math.ceil(Fraction(factor) * self.ln_n)

    def leaf_size(self, bound: Fraction) -> int:
        return max(2, self.logs(Fraction(self.constants.leaf) * bound))

    def depth(self, bound: Fraction) -> int:
        """How often ZeroRadius may halve the players. Each level takes a round."""
        return (len(self.players) // self.leaf_size(bound)).bit_length()

    def part_count(self, diameter: int) -> int:
        return math.ceil(Fraction(self.constants.parts) * math.isqrt(diameter**3))

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """For what all players would compute alike."""
        if key not in self._known:
            self._known[key] = compute()
        result: T = self._known[key]
        return result

    def follow(self, topics: Iterable[str]) -> None:
        """A player reads a topic only once it has posted on it itself."""
        for topic in topics:
            self.vectors.setdefault(topic, {})

    def take_vectors(self, player: int, by_topic: Mapping[str, bytes]) -> None:
        """Other topics are dropped, or one post could make every peer keep 50,000 of them."""
        for topic in by_topic.keys() & self.vectors.keys():
            self.vectors[topic].setdefault(player, by_topic[topic])

    def posted(self, topic: str, players: Ints, length: int) -> dict[int, bytes]:
        """Those players' vectors, packed, leaving out any of the wrong length."""
        vectors, size = self.vectors[topic], -(-length // 8)
        return {p: vectors[p] for p in players.tolist() if len(vectors.get(p, b"")) == size > 0}

    def popular(self, topic: str, players: Ints, length: int, votes: Fraction) -> Flags:
        """The vectors that at least `votes` of the players posted, or else their majority."""

        def count() -> Flags:
            counts = Counter(self.posted(topic, players, length).values())
            if common := [vector for vector, number in counts.most_common() if number >= votes]:
                return unpack(common, length)
            everyone = unpack(list(counts.elements()), length)
            majority: Flags = 2 * everyone.sum(axis=0, keepdims=True) > len(everyone)
            return majority

        return self.once(("popular", topic, players[:1].tobytes()), count)


def pack(vector: Flags) -> bytes:
    return np.packbits(vector).tobytes()


def unpack(vectors: list[bytes], length: int) -> Flags:
    packed = np.frombuffer(b"".join(vectors), np.uint8).reshape(len(vectors), -(-length // 8))
    return np.unpackbits(packed, axis=1, count=length).astype(bool)
