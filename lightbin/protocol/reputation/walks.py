"""Sampled walks, for graphs too large to solve exactly.

A walk's length and each of its draws depend on the seed alone, and where a draw leads depends only
on the edges of the peer at hand. So up to its first visit to a peer, a walk is the same whatever
that peer and its sybils report. Estimates from first visits are therefore exactly as
value-strategyproof as the true chances, and not just on average.
"""

from collections.abc import Iterator

import numpy as np

from lightbin.protocol.reputation.arrays import Floats, Ints
from lightbin.protocol.reputation.graph import TrustGraph

_STEPS_PER_BATCH = 2**18
_UNITS_PER_PEER = 2**32


def margin_of_error(walks: int) -> float:
    """Two standard errors at the worst, which is a chance of a half."""
    return float(walks**-0.5)


def sample_walks(
    graph: TrustGraph, starts: Ints, restart: float, count: int, seed: int
) -> Iterator[tuple[Ints, Ints]]:
    """Batches of visits, in order of time: the walk's number in its batch, and the peer."""
    draws, sampler = np.random.default_rng(seed), graph.derived(_EdgeSampler)
    batch = int(_STEPS_PER_BATCH * restart)
    for done in range(0, count, batch):
        going = min(batch, count - done)
        walks, peers = np.arange(going), starts[draws.integers(len(starts), size=going)]
        visits = [(walks, peers)]
        # Walks are alike, so those that go on may as well be the lowest numbered.
        while going := draws.binomial(going, 1 - restart):
            moving = (walks < going) & (sampler.degrees[peers] > 0)
            walks = walks[moving]
            peers = sampler.follow(peers[moving], draws.random(going)[walks])
            visits.append((walks, peers))
        yield np.concatenate([w for w, _ in visits]), np.concatenate([p for _, p in visits])


def sample_hits(graph: TrustGraph, starts: Ints, restart: float, count: int, seed: int) -> Floats:
    """The share of walks that meet each peer."""
    hits = np.zeros(graph.size)
    for walks, peers in sample_walks(graph, starts, restart, count, seed):
        visits = np.sort(peers << 32 | walks)
        np.add.at(hits, visits[np.diff(visits, prepend=-1) > 0] >> 32, 1.0)
    return hits / count


class _EdgeSampler:
    """Chances are whole units, so that no rounding carries from one peer's edges to the next's."""

    def __init__(self, graph: TrustGraph) -> None:
        steps = graph.steps
        self.degrees = np.diff(steps.indptr)
        self._targets, self._first_edges = steps.indices, steps.indptr
        self._bounds = np.r_[0, np.ceil(steps.data * _UNITS_PER_PEER).astype(np.int64).cumsum()]
        self._first_units = self._bounds[steps.indptr]

    def follow(self, peers: Ints, draws: Floats) -> Ints:
        first = self._first_units[peers]
        units = first + (draws * (self._first_units[peers + 1] - first)).astype(np.int64)
        # Where a peer's weights are equal this guess is right, and spares the search.
        edges = self._first_edges[peers] + (draws * self.degrees[peers]).astype(np.int64)
        wrong = (units < self._bounds[edges]) | (units >= self._bounds[edges + 1])
        edges[wrong] = np.searchsorted(self._bounds, units[wrong], side="right") - 1
        return self._targets[edges].astype(np.int64)
