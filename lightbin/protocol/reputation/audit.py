"""What a peer can do to the graph (misreport, add sybils, start afresh), and a search for the
attacker's best manipulation. What the search finds is possible; more may be.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.reputation.arrays import spread_over
from lightbin.protocol.reputation.graph import Edge, TrustGraph
from lightbin.protocol.reputation.mechanism import Mechanism

MAX_SYBILS = 100_000
USUAL_SYBILS = 20

_PARTNERS_TRIED = 8
_STEPS_FOR_PARTNERS, _DAMPING = 32, 0.85
# A smaller share of a score is rounding, and neither a gain nor a lead.
_ROUNDING = 1e-8

# In a sybil strategy's edges, this is the attacker; `sybil(n)` is its nth sybil.
ATTACKER = -1


def sybil(number: int) -> int:
    return ATTACKER - 1 - number


@dataclass(frozen=True)
class Manipulation:
    """`apply(graph, attacker)` gives the new graph, and who the attacker is in it."""

    description: str
    apply: Callable[[TrustGraph, int], tuple[TrustGraph, int]]

    def then(self, other: Manipulation) -> Manipulation:
        return Manipulation(
            f"{self.description}, then {other.description}",
            lambda graph, attacker: other.apply(*self.apply(graph, attacker)),
        )


def misreport(report: Iterable[tuple[int, float]], description: str = "misreport") -> Manipulation:
    """The attacker's edges become `report`."""
    edges = list(report)
    return Manipulation(description, lambda graph, peer: (graph.with_report(peer, edges), peer))


def add_sybils(count: int, edges: Iterable[Edge], description: str = "add sybils") -> Manipulation:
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
    return add_sybils(
        count, spokes + back, f"add a star of {count} sybils" if count > 1 else "add a sybil"
    )


def sybil_ring(count: int, weight: float = 1) -> Manipulation:
    ring = [ATTACKER, *map(sybil, range(count))]
    edges = zip(ring, [*ring[1:], ATTACKER], [weight] * len(ring), strict=True)
    return add_sybils(count, edges, f"add a ring of {count} sybils")


def whitewash() -> Manipulation:
    """The attacker leaves, and returns under a new name with its report and none about it."""

    def apply(graph: TrustGraph, attacker: int) -> tuple[TrustGraph, int]:
        edges = graph.edges()
        edges[edges[:, 0] == attacker, 0] = graph.size
        return graph.with_edges(edges[edges[:, 1] != attacker], newcomers=1), graph.size

    return Manipulation("return under a new name", apply)


@dataclass(frozen=True)
class Rank:
    """`rank` is 1 plus the number of real peers, the viewer apart, with a higher score."""

    move: str
    score: float
    rank: int


@dataclass(frozen=True)
class Audit:
    honest: Rank
    best_for_score: Rank
    best_for_rank: Rank
    moves_tried: int


def audit(
    mechanism: Mechanism,
    graph: TrustGraph,
    source: int,
    attacker: int,
    sybils: int = USUAL_SYBILS,
    name: Callable[[int], str] = str,
) -> Audit:
    """Tries the known attacks and their compositions, then changes the best edge by edge."""
    if attacker == source:
        raise InputError("the attacker must be another peer than the viewer")
    if not 0 <= sybils <= MAX_SYBILS:
        raise InputError(f"an audit takes from 0 to {MAX_SYBILS:,} sybils")
    rivals = np.setdiff1d(np.arange(graph.size), [source, attacker])
    tried: list[Rank] = []

    def attempt(move: Manipulation) -> float:
        attacked, identity = move.apply(graph, attacker)
        view = mechanism(attacked, source)
        ahead = view[rivals] > view[identity] * (1 + _ROUNDING)
        tried.append(Rank(move.description, float(view[identity]), 1 + int(ahead.sum())))
        return tried[-1].score

    honest = attempt(Manipulation("tell the truth", lambda graph, peer: (graph, peer)))
    cut, weight = misreport([], "cut all its edges"), float(graph.capacities[attacker]) or 1
    silent = attempt(cut)
    for move in _known_attacks(cut, rivals.tolist(), sybils, weight):
        attempt(move)

    # Without sybils, a walk is best sent to whoever returns it soonest.
    report: dict[int, float] = {}
    best = -1.0
    for peer in _partners(graph, attacker):
        alone = {peer: weight}
        for trial in [alone, report | alone] if report else [alone]:
            if (score := attempt(_vouching(trial, name))) > best:
                report, best = trial, score
        if np.allclose([silent, best], honest, rtol=_ROUNDING, atol=0):
            # Its edges do not bear on its score, so there is nothing to climb.
            break

    # The first of equals is the simplest move.
    top = max(one.score for one in tried)
    for_score = next(one for one in tried if one.score >= top * (1 - _ROUNDING))
    return Audit(tried[0], for_score, min(tried, key=lambda s: s.rank), len(tried) - 1)


def _known_attacks(
    cut: Manipulation, rivals: list[int], sybils: int, weight: float
) -> Iterator[Manipulation]:
    slander = misreport(((peer, -1) for peer in rivals), "rate every rival badly")
    yield slander
    yield whitewash()
    yield slander.then(whitewash())
    if sybils:
        yield sybil_star(sybils, weight)
        yield cut.then(sybil_star(1, weight))
    if sybils > 1:
        yield cut.then(sybil_star(sybils, weight))
        yield cut.then(sybil_ring(sybils, weight))


def _partners(graph: TrustGraph, attacker: int) -> list[int]:
    """The peers from which a walk is likeliest to reach the attacker."""
    arrivals = only_attacker = spread_over(graph.size, [attacker])
    for _ in range(_STEPS_FOR_PARTNERS):
        arrivals = np.maximum(only_attacker, _DAMPING * np.asarray(graph.steps @ arrivals))
    arrivals[attacker] = 0
    best = np.argsort(-arrivals, kind="stable")[:_PARTNERS_TRIED]
    return [int(peer) for peer in best if arrivals[peer] > 0]


def _vouching(report: dict[int, float], name: Callable[[int], str]) -> Manipulation:
    return misreport(report.items(), f"vouch only for {', '.join(map(name, report))}")
