"""What a peer can do to the graph: misreport, add sybils, start afresh, or several in turn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.reputation.graph import Edge, TrustGraph

# In a sybil strategy's edges, this is the attacker; `sybil(n)` is its nth sybil.
ATTACKER = -1


def sybil(number: int) -> int:
    return ATTACKER - 1 - number


@dataclass(frozen=True)
class Manipulation:
    """`apply(graph, attacker)` gives the new graph, and who the attacker is in it."""

    description: str
    apply: Callable[[TrustGraph, int], tuple[TrustGraph, int]]

    def then(self, other: "Manipulation") -> "Manipulation":
        return Manipulation(
            f"{self.description}, then {other.description}",
            lambda graph, attacker: other.apply(*self.apply(graph, attacker)),
        )


def misreport(report: Iterable[tuple[int, float]], description: str = "misreport") -> Manipulation:
    """The attacker's edges become `report`."""
    edges = list(report)
    return Manipulation(description, lambda graph, peer: (graph.with_report(peer, edges), peer))


def sybils(count: int, edges: Iterable[Edge], description: str = "add sybils") -> Manipulation:
    """`edges` are added. They may lead anywhere, but only from the attacker and its sybils."""
    added = np.array(list(edges), np.float64).reshape(-1, 3)
    if (added[:, 0] > ATTACKER).any() or (added[:, :2] < sybil(count - 1)).any():
        raise InputError("an attacker can add edges only from itself and its own sybils")

    def apply(graph: TrustGraph, attacker: int) -> tuple[TrustGraph, int]:
        ends = added[:, :2]
        peers = np.select(
            [ends == ATTACKER, ends < ATTACKER], [attacker, graph.size + sybil(0) - ends], ends
        )
        joined = np.concatenate([graph.edges(), np.column_stack([peers, added[:, 2]])])
        return graph.with_edges(joined, newcomers=count), attacker

    return Manipulation(description, apply)


def sybil_star(count: int, weight: float = 1) -> Manipulation:
    """The attacker and each sybil vouch for one another: the best attack on PageRank."""
    spokes = [(ATTACKER, sybil(n), weight) for n in range(count)]
    back = [(end, start, weight) for start, end, _ in spokes]
    return sybils(
        count, spokes + back, f"add a star of {count} sybils" if count > 1 else "add a sybil"
    )


def sybil_ring(count: int, weight: float = 1) -> Manipulation:
    ring = [ATTACKER, *map(sybil, range(count))]
    edges = zip(ring, [*ring[1:], ATTACKER], [weight] * len(ring), strict=True)
    return sybils(count, edges, f"add a ring of {count} sybils")


def whitewash() -> Manipulation:
    """The attacker leaves, and returns under a new name with its report and none about it."""

    def apply(graph: TrustGraph, attacker: int) -> tuple[TrustGraph, int]:
        edges = graph.edges()
        edges[edges[:, 0] == attacker, 0] = graph.size
        return graph.with_edges(edges[edges[:, 1] != attacker], newcomers=1), graph.size

    return Manipulation("return under a new name", apply)
