"""The paths that carry a score."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, yen

from lightbin.protocol.reputation.arrays import Floats, Ints, Sparse, entries_of, row_of_entries
from lightbin.protocol.reputation.graph import TrustGraph

Route = tuple[list[int], float]

# What is left on an edge below this share of the whole flow is rounding.
_ROUNDING = 1e-12
# Each further walk costs a search of the graph for each step of the one before.
_LONGEST_WITH_ALTERNATIVES = 64


@dataclass(frozen=True)
class Path[Peer]:
    """`amount` is the part of the score that it carries under `mechanism`.

    For distrust it is the chance of this verdict instead, and negative for a bad one.
    """

    peers: tuple[Peer, ...]
    amount: float
    mechanism: str


def likeliest_walks(
    graph: TrustGraph, starts: Ints, ends: Ints, restart: float, count: int
) -> list[Route]:
    """Those without loops, from any of `starts` to their first visit to any of `ends`."""
    steps, (entry, exit_) = graph.steps, (graph.size, graph.size + 1)
    rows = row_of_entries(steps)
    going_on = ~np.isin(rows, ends) & (steps.data > 0)
    tails = np.r_[rows[going_on], np.full(len(starts), entry), ends]
    heads = np.r_[steps.indices[going_on], starts, np.full(len(ends), exit_)]
    # Every walk takes one edge from the entry and one to the exit, so their cost is arbitrary.
    costs = np.r_[-np.log((1 - restart) * steps.data[going_on]), np.ones(len(starts) + len(ends))]
    edges = csr_array((costs, (tails.astype(np.int32), heads.astype(np.int32))), (exit_ + 1,) * 2)
    totals, parents = yen(edges, entry, exit_, 1, return_predecessors=True)
    if len(totals) and len(_route_to(exit_, parents[0])) <= _LONGEST_WITH_ALTERNATIVES:
        totals, parents = yen(edges, entry, exit_, count, return_predecessors=True)
    return [
        (_route_to(exit_, row)[1:-1], float(np.exp(2 - total)) / len(starts))
        for total, row in zip(totals, parents, strict=True)
    ]


def shortest_route(edges: Sparse, source: int, target: int) -> list[int]:
    """Empty if there is none."""
    route = _route_to(target, breadth_first_order(edges, source)[1])
    return route if route[0] == source else []


def routes_of_flow(flow: Sparse, source: int, target: int) -> list[Route]:
    """Takes `flow` apart, the shortest routes first."""
    negligible = _ROUNDING * flow.data[entries_of(flow, source)].sum()
    routes: list[Route] = []
    while True:
        flow.data[flow.data <= negligible] = 0
        flow.eliminate_zeros()
        if not (route := shortest_route(flow, source, target)):
            return routes
        amounts: Floats = flow[route[:-1], route[1:]]
        flow[route[:-1], route[1:]] = amounts - amounts.min()
        routes.append((route, float(amounts.min())))


def _route_to(peer: int, parents: NDArray[np.int32]) -> list[int]:
    route = [peer]
    while parents[route[-1]] >= 0:
        route.append(int(parents[route[-1]]))
    return route[::-1]
