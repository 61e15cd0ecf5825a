"""Reputation mechanisms (Tang, 2008). Each gives one peer's view of all, from 0 to 1.

Under all of these, no peer can raise its own score by misreporting its edges or adding sybils: a
walk or path has already reached it before those edges count. Scores stay raw for that reason.
Dividing by their sum or maximum would let a peer gain by cutting others off.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lightbin.errors import InputError
from lightbin.protocol.reputation.graph import TrustGraph

View = NDArray[np.float64]
Mechanism = Callable[[TrustGraph, int], View]


def hitting_time(graph: TrustGraph, source: int) -> View:
    """The chance that a walk from `source` meets the peer before its first restart."""
    visits = graph.expected_visits
    # Rounding would otherwise leave unreachable peers a hair off zero.
    return np.where(np.isfinite(graph.hops(source)), visits[source] / visits.diagonal(), 0)


def shortest_path(graph: TrustGraph, source: int) -> View:
    """One over the hops from `source`, which itself scores 1."""
    return 1 / np.maximum(graph.hops(source), 1)


def hybrid(first: Mechanism, second: Mechanism, first_share: float) -> Mechanism:
    def blended(graph: TrustGraph, source: int) -> View:
        return first_share * first(graph, source) + (1 - first_share) * second(graph, source)

    return blended


DEFAULT_MECHANISM = "hybrid"
MECHANISMS: dict[str, Mechanism] = {
    "hitting-time": hitting_time,
    "shortest-path": shortest_path,
    "hybrid": hybrid(hitting_time, shortest_path, first_share=0.5),
}


def mechanism_named(name: str) -> Mechanism:
    if name not in MECHANISMS:
        raise InputError(f"unknown mechanism {name!r}; choose from {', '.join(MECHANISMS)}")
    return MECHANISMS[name]
