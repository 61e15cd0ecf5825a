"""A search for the attacker's best manipulation. What it finds is possible; more may be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.reputation.arrays import spread_over
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.manipulations import (
    Manipulation,
    misreport,
    sybil_ring,
    sybil_star,
    whitewash,
)
from lightbin.protocol.reputation.mechanism import Mechanism

MAX_SYBILS = 100_000
USUAL_SYBILS = 20

_PARTNERS_TRIED = 8
_STEPS_FOR_PARTNERS, _GOING_ON = 32, 0.85
# A smaller share of a score is rounding, and neither a gain nor a lead.
_ROUNDING = 1e-8

Report = dict[int, float]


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
    report: Report = {}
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
    top = max(standing.score for standing in tried)
    for_score = next(standing for standing in tried if standing.score >= top * (1 - _ROUNDING))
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
        arrivals = np.maximum(only_attacker, _GOING_ON * np.asarray(graph.steps @ arrivals))
    arrivals[attacker] = 0
    best = np.argsort(-arrivals, kind="stable")[:_PARTNERS_TRIED]
    return [int(peer) for peer in best if arrivals[peer] > 0]


def _vouching(report: Report, name: Callable[[int], str]) -> Manipulation:
    return misreport(report.items(), f"vouch only for {', '.join(map(name, report))}")
