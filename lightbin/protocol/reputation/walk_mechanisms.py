"""The mechanisms that score a peer by random walks: PageRank, hitting time and distrust."""

from dataclasses import dataclass

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.reputation import distrust
from lightbin.protocol.reputation.arrays import Ints, row_of_entries, spread_over
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanism import TAKES_AT_MOST_ITS_OWN, Guarantee, Mechanism, View
from lightbin.protocol.reputation.paths import Path, likeliest_walks
from lightbin.protocol.reputation.visits import Visits, iterated_visits
from lightbin.protocol.reputation.walks import margin_of_error, sample_hits

# Graphs past both are sampled without trying to solve them, unless the caller insists.
MAX_PEERS_EXACT_BY_DEFAULT, MAX_EDGES_EXACT_BY_DEFAULT = 50_000, 250_000
# The largest dense inverse by default, which takes seconds, and for a caller who insists.
MAX_CORE_PEERS_BY_DEFAULT, MAX_CORE_PEERS = 4096, 8192


@dataclass(frozen=True)
class _RandomWalk(Mechanism):
    restart: float

    def starts(self, graph: TrustGraph, source: int) -> Ints:
        return np.array([source])


class PageRank(_RandomWalk):
    """The share of its time that an endless walk spends at the peer.

    It restarts at the viewer, by chance or when it meets a peer with no edges.
    """

    name = "pagerank"

    def __call__(self, graph: TrustGraph, source: int) -> View:
        visits = self._visits(graph, self.starts(graph, source))
        return visits / float(visits.sum())

    @property
    def guarantee(self) -> Guarantee:
        # Theorem 2: at best, every step from any other peer leads to the attacker.
        most = (1 - self.restart) / (2 - self.restart)
        return Guarantee(value=most, rank=1, swing=1 + most)

    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        starts, ends = self.starts(graph, source), np.array([target])
        # A first visit brings its returns with it.
        weight = self._visits(graph, ends)[target] / self._visits(graph, starts).sum()
        walks = likeliest_walks(graph, starts, ends, self.restart, count)
        return self._paths([(peers, float(chance * weight)) for peers, chance in walks], count)

    def _visits(self, graph: TrustGraph, starts: Ints) -> View:
        return iterated_visits(graph.steps, self.restart, spread_over(graph.size, starts))


class GlobalPageRank(PageRank):
    """It restarts at any peer, sybils included."""

    name = "global-pagerank"

    def starts(self, graph: TrustGraph, source: int) -> Ints:
        return np.arange(graph.size)

    @property
    def guarantee(self) -> Guarantee:
        # Restarts reach the attacker too: most of all when it is the far end of a lone edge.
        most = (2 - self.restart) / (3 - self.restart)
        return Guarantee(value=most, rank=1, swing=1 + most)


class EigenTrust(PageRank):
    """It restarts at the pre-trusted peers, or at the viewer if there are none.

    The guarantee is against those who are not pre-trusted.
    """

    name = "eigentrust"

    def starts(self, graph: TrustGraph, source: int) -> Ints:
        return np.array(graph.pretrusted or [source])


@dataclass(frozen=True)
class _ExactOrSampled(_RandomWalk):
    """Exact if `walks` is 0, and sampled if it is more. With `None`, exact where that is quick."""

    walks: int | None
    seed: int
    usual_walks = 1_000_000

    def _walks(self, graph: TrustGraph) -> int:
        if self.walks:
            return self.walks
        is_worth_trying = (
            self.walks == 0
            or graph.size <= MAX_PEERS_EXACT_BY_DEFAULT
            or graph.ratings.nnz <= MAX_EDGES_EXACT_BY_DEFAULT
        )
        if is_worth_trying and self._is_solvable(graph):
            return 0
        if self.walks == 0:
            raise InputError(f"the graph is too large and tangled for exact {self.name}: use walks")
        return self.usual_walks

    def _is_solvable(self, graph: TrustGraph) -> bool:
        return self._visits(graph) is not None

    def _visits(self, graph: TrustGraph) -> Visits | None:
        most = MAX_CORE_PEERS if self.walks == 0 else MAX_CORE_PEERS_BY_DEFAULT
        return graph.visits(self.restart, most)

    def error(self, graph: TrustGraph) -> float:
        walks = self._walks(graph)
        return margin_of_error(walks) if walks else 0


class HittingTime(_ExactOrSampled):
    """The chance that a walk from the viewer meets the peer before its first restart."""

    name = "hitting-time"
    guarantee = TAKES_AT_MOST_ITS_OWN

    def __call__(self, graph: TrustGraph, source: int) -> View:
        starts = self.starts(graph, source)
        if walks := self._walks(graph):
            return sample_hits(graph, starts, self.restart, walks, self.seed)
        visits = self._visits(graph)
        assert visits
        chances = visits.starting(spread_over(graph.size, starts)) / visits.returns
        if visits.changes:
            # Corrections subtract, which would leave a peer that was cut off a hair from zero.
            chances = np.where(graph.reached_from(starts), np.maximum(chances, 0), 0)
        if len(starts) == 1:
            chances[starts] = 1
        return chances

    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        starts, ends = self.starts(graph, source), np.array([target])
        return self._paths(likeliest_walks(graph, starts, ends, self.restart, count), count)


class GlobalHittingTime(HittingTime):
    """The walk starts at a pre-trusted peer, or at any founder if there are none."""

    name = "global-hitting-time"

    def starts(self, graph: TrustGraph, source: int) -> Ints:
        return np.array(graph.pretrusted) if graph.pretrusted else np.arange(graph.founders)


class Distrust(_ExactOrSampled):
    """From 0 to 1, by the good and bad verdicts that the viewer's walk hears on the peer."""

    name = "distrust"
    guarantee = Guarantee(value=0, rank=1, swing=1, newcomers_gain=True)
    usual_walks = 100_000

    def __call__(self, graph: TrustGraph, source: int) -> View:
        if walks := self._walks(graph):
            heard = distrust.sample_verdicts(graph, source, self.restart, walks, self.seed)
        else:
            visits = self._visits(graph)
            assert visits
            heard = distrust.exact_verdicts(graph, visits, source, self.restart)
        return distrust.scores_of(graph, source, *heard)

    def _is_solvable(self, graph: TrustGraph) -> bool:
        return graph.derived(distrust.is_solvable, self.restart) and super()._is_solvable(graph)

    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        if source == target:
            return self._paths([([source], 1)], count)
        about_target = graph.ratings.indices == target
        raters = row_of_entries(graph.ratings)[about_target]
        signs = dict(zip(raters.tolist(), np.sign(graph.ratings.data[about_target]), strict=True))
        walks = likeliest_walks(graph, np.array([source]), raters, self.restart, count)
        routes = [([*peers, target], float(signs[peers[-1]] * chance)) for peers, chance in walks]
        return self._paths(routes, count)
