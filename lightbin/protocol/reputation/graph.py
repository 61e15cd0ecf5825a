"""The trust graph. Every mechanism reads its edges by the same rules, which are all here."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, dijkstra, shortest_path

from lightbin.errors import InputError
from lightbin.protocol.reputation.arrays import Flags, Floats, Ints, Sparse, row_of_entries
from lightbin.protocol.reputation.visits import Visits

Edge = tuple[int, int, float]

_ROUNDING = 1e-13
_MOST_PEERS_FOR_ALL_PAIRS = 64


class TrustGraph:
    """Signed, weighted, directed edges among peers 0 to `size` - 1. It never changes.

    Repeated edges add up, so good minus bad interactions is a weight. Self loops are dropped. Only
    an edge whose total is positive carries a walk, flow or path; one of zero is a neutral rating.

    `edges` are triples, or an array with a row for each. `founders` is how many of the peers were
    there before any manipulation; those after them are its sybils.
    """

    def __init__(
        self,
        size: int,
        edges: Iterable[Edge] | Floats,
        pretrusted: Sequence[int] = (),
        founders: int | None = None,
    ) -> None:
        table = _as_table(edges)
        sources, targets, weights = table.T
        with np.errstate(over="ignore"):
            if not np.isfinite(np.abs(weights).sum()):
                raise InputError("every weight, and the sum of them all, must be a finite number")
        kept = sources != targets
        ends = sources[kept].astype(np.int32), targets[kept].astype(np.int32)
        self.size = size
        self.ratings: Sparse = csr_array((weights[kept], ends), shape=(size, size))
        if self.ratings.nnz < len(ends[0]) and (weights < 0).any():
            # 0.1 + 0.2 - 0.3 is a neutral rating, and any residue above 0 would be all of a trust.
            gross = csr_array((np.abs(weights[kept]), ends), shape=(size, size))
            self.ratings.data[np.abs(self.ratings.data) <= _ROUNDING * gross.data] = 0
        self.pretrusted = sorted(set(pretrusted))
        self.founders = size if founders is None else founders
        self._visits: dict[tuple[float, int], Visits | None] = {}
        self._derived: dict[Hashable, Any] = {}

    @cached_property
    def weights(self) -> Sparse:
        """The positive edges."""
        if (self.ratings.data > 0).all():
            return self.ratings
        weights = self.ratings.copy()
        np.maximum(weights.data, 0, out=weights.data)
        weights.eliminate_zeros()
        return weights

    @cached_property
    def capacities(self) -> Floats:
        """All the trust that each peer gives."""
        return np.asarray(self.weights @ np.ones(self.size))

    @cached_property
    def steps(self) -> Sparse:
        """The chance that a walk takes each edge. It ends at a peer that has none."""
        weights = self.weights
        shares = weights.data / np.repeat(self.capacities, np.diff(weights.indptr))
        return csr_array((shares, weights.indices, weights.indptr), shape=weights.shape)

    def edges(self) -> Floats:
        ratings = self.ratings
        return np.column_stack([row_of_entries(ratings), ratings.indices, ratings.data])

    def hops(self, source: int) -> Floats:
        """The fewest edges from `source` to each peer; infinite where there is no path."""
        if self.size <= _MOST_PEERS_FOR_ALL_PAIRS:
            return np.array(self._all_hops[source])
        order, parents = breadth_first_order(self.weights, source)
        # The search lists peers level by level, so a level ends with the last one's children.
        children_so_far = np.bincount(parents[order[1:]], minlength=self.size)[order].cumsum()
        ends = [0, 1]
        while ends[-1] < len(order):
            ends.append(1 + children_so_far[ends[-1] - 1])
        hops = np.full(self.size, np.inf)
        hops[order] = np.repeat(np.arange(len(ends) - 1.0), np.diff(ends))
        return hops

    def reached_from(self, starts: Ints) -> Flags:
        """The peers to which a path leads from any of `starts`."""
        return np.isfinite(dijkstra(self.weights, indices=starts, unweighted=True, min_only=True))

    def visits(self, restart: float, most_core_peers: int) -> Visits | None:
        """Exact counts for walks from any peer, or `None` if they need a larger dense inverse."""
        key = restart, most_core_peers
        if key not in self._visits:
            self._visits[key] = Visits.of(self.steps, *key)
        return self._visits[key]

    def derived[T](self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(self, *arguments)`, worked out once for all viewers."""
        key = compute, *arguments
        if key not in self._derived:
            self._derived[key] = compute(self, *arguments)
        result: T = self._derived[key]
        return result

    def with_edges(self, edges: Floats, newcomers: int = 0) -> TrustGraph:
        return TrustGraph(self.size + newcomers, edges, self.pretrusted, self.founders)

    def with_report(self, peer: int, report: Iterable[tuple[int, float]]) -> TrustGraph:
        """The graph with `peer`'s edges replaced. Exact counts are corrected, not made again."""
        edges, reported = self.edges(), _as_table((peer, *edge) for edge in report)
        graph = self.with_edges(np.concatenate([edges[edges[:, 0] != peer], reported]))
        only_peer = np.arange(self.size) == peer
        change = only_peer @ graph.steps - only_peer @ self.steps
        for (restart, limit), visits in self._visits.items():
            if visits and visits.takes_changes:
                graph._visits[restart, limit] = visits.changed(peer, (1 - restart) * change)
        return graph

    @cached_property
    def _all_hops(self) -> Floats:
        return shortest_path(self.weights, method="FW", unweighted=True)


def _as_table(edges: Iterable[Edge] | Floats) -> Floats:
    flat = (
        edges if isinstance(edges, np.ndarray) else np.fromiter(chain.from_iterable(edges), float)
    )
    return np.asarray(flat, np.float64).reshape(-1, 3)
