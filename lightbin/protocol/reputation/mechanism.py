"""What every mechanism offers, and the hybrid of any two."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from lightbin.protocol.reputation.arrays import Floats
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.paths import Path, Route

View = Floats


@dataclass(frozen=True)
class Guarantee:
    """What a peer can gain by misreports and sybils, with scores scaled to run from 0 to 1.

    It can raise its own score by at most `value`, and cannot pass a peer that leads it by `rank` or
    more. So 0 is strategyproof, and 1 promises nothing. `swing` is how much it can take off the
    lead of a peer that is no more hops away, and 0 only for a score that depends on hops alone.
    If `newcomers_gain`, a stranger can outscore a known peer, who may then return as one.
    """

    value: float
    rank: float
    swing: float
    newcomers_gain: bool = False

    def __str__(self) -> str:
        claims = [
            f"{kind}-strategyproof" if epsilon == 0 else f"{epsilon:.3g}-{kind}-strategyproof"
            for kind, epsilon in (("value", self.value), ("rank", self.rank))
            if epsilon < 1
        ]
        caveat = ", but whitewashing can pay" if self.newcomers_gain else ""
        return ", ".join(claims) + caveat if claims else "none"


# Theorem 3: a peer can take from another no more than its own score, so it cannot pass one that
# has twice as much. A lead of a half is always that. The same goes for flows.
TAKES_AT_MOST_ITS_OWN = Guarantee(value=0, rank=0.5, swing=1)


class Mechanism(ABC):
    name: str

    @abstractmethod
    def __call__(self, graph: TrustGraph, source: int) -> View:
        """Every peer's raw score in the eyes of `source`."""

    @property
    @abstractmethod
    def guarantee(self) -> Guarantee: ...

    def scale(self, graph: TrustGraph, source: int) -> float:
        """Scores divided by this run from 0 to 1. Only the viewer's own edges may affect it:
        dividing by a sum or a maximum would let a peer gain by cutting others off.
        """
        return 1

    def error(self, graph: TrustGraph) -> float:
        """0 if exact. A sampled chance is this near the truth at least 95% of the time."""
        return 0

    @abstractmethod
    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        """Up to `count` of the paths that carry most of `target`'s score, the weightiest first."""

    def _paths(self, routes: list[Route], count: int) -> list[Path[int]]:
        return _weightiest(
            [Path(tuple(peers), amount, self.name) for peers, amount in routes], count
        )


@dataclass(frozen=True)
class Hybrid(Mechanism):
    """`alpha` of the first and the rest of the second, each scaled to run from 0 to 1."""

    first: Mechanism
    second: Mechanism
    alpha: float
    name = "hybrid"

    def __call__(self, graph: TrustGraph, source: int) -> View:
        view = np.zeros(graph.size)
        for part, share in self._parts:
            view += share * (part(graph, source) / part.scale(graph, source))
        return view

    @property
    def guarantee(self) -> Guarantee:
        if len(self._parts) == 1:
            return self._parts[0][0].guarantee
        value = sum(share * part.guarantee.value for part, share in self._parts)
        swing = sum(share * part.guarantee.swing for part, share in self._parts)
        # Theorem 13. A peer that is more hops away leads by less than the share of the parts that
        # are not shortest paths, which is at most `swing`; any other loses at most `swing`.
        newcomers_gain = any(part.guarantee.newcomers_gain for part, _ in self._parts)
        return Guarantee(value, min(swing, 1), swing, newcomers_gain)

    def error(self, graph: TrustGraph) -> float:
        return sum(share * part.error(graph) for part, share in self._parts)

    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        paths = [
            replace(path, amount=share * path.amount / part.scale(graph, source))
            for part, share in self._parts
            for path in part.explain(graph, source, target, count)
        ]
        return _weightiest(paths, count)

    @property
    def _parts(self) -> list[tuple[Mechanism, float]]:
        shares = (self.first, self.alpha), (self.second, 1 - self.alpha)
        return [(part, share) for part, share in shares if share]


def _weightiest(paths: list[Path[int]], count: int) -> list[Path[int]]:
    return sorted(paths, key=lambda path: -abs(path.amount))[:count]
