"""The trust graph, and the walks and paths over it that mechanisms are made of."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

RESTART = 0.15


class TrustGraph:
    """Weighted, directed edges among peers 0 to `size` - 1.

    Repeated edges add up. Self loops and edges without a positive weight carry no trust.
    """

    def __init__(self, size: int, edges: Iterable[tuple[int, int, float]]) -> None:
        kept = np.array([edge for edge in edges if edge[0] != edge[1] and edge[2] > 0], float)
        sources, targets, weights = kept.reshape(-1, 3).T
        ends = (sources.astype(np.int32), targets.astype(np.int32))
        self.weights = csr_array((weights, ends), shape=(size, size))

    def hops(self, source: int) -> NDArray[np.float64]:
        """The fewest edges from `source` to each peer; infinite where there is no path."""
        return shortest_path(self.weights, method="D", unweighted=True, indices=source)

    @cached_property
    def expected_visits(self) -> NDArray[np.float64]:
        """How often a walk from the row's peer meets the column's before its first restart.

        A walk follows edges in proportion to their weights and ends at a peer that has none.
        """
        steps = self.weights.toarray()
        totals = steps.sum(axis=1, keepdims=True)
        np.divide(steps, totals, out=steps, where=totals > 0)
        return np.linalg.inv(np.eye(len(steps)) - (1 - RESTART) * steps).astype(np.float64)
