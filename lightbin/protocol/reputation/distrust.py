"""Distrust: on the viewer's walk, the first peer who has rated the target gives the verdict.

The walk follows positive edges only, so an enemy's opinions count for nothing. Whatever a peer and
its sybils do, they decide at most the walks that reach that peer with no verdict yet, and the peer
decides all of those by rating the target itself.
"""

import numpy as np
from scipy.sparse import csc_array

from lightbin.protocol.reputation.arrays import (
    Floats,
    Ints,
    batches,
    entries_of,
    ranges,
    spread_over,
)
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.visits import Visits
from lightbin.protocol.reputation.walks import sample_walks

# The chance of a good verdict that doubles the odds, and of a bad one that halves them. People
# seldom rate badly, so it says more when they do.
_DECISIVE_GOOD, _DECISIVE_BAD = 3e-3, 3e-4
# The ratings that a viewer is taken to have made beyond its own.
_PRIOR_GOOD, _PRIOR_BAD = 4, 0.5
_ROUNDING = 1e-15
_MOST_SOLVING_NS = 3e10
_PAIR_NS = 100
_RATINGS_PER_BATCH = 2**21


def scores_of(graph: TrustGraph, source: int, good: Floats, bad: Floats) -> Floats:
    """From 0 to 1. The odds start as those of the viewer's own ratings, and verdicts move them."""
    own = entries_of(graph.ratings, source)
    rated, ratings = graph.ratings.indices[own], graph.ratings.data[own]
    in_favour = (np.sum(ratings > 0) + _PRIOR_GOOD) * (1 + good / _DECISIVE_GOOD)
    against = (np.sum(ratings < 0) + _PRIOR_BAD) * (1 + bad / _DECISIVE_BAD)
    scores: Floats = in_favour / (in_favour + against)
    scores[rated[ratings < 0]] = 0
    scores[source] = 1
    return scores


def is_solvable(graph: TrustGraph, restart: float) -> bool:
    return bool(np.minimum(*_costs_ns(graph, restart)).sum() <= _MOST_SOLVING_NS)


def _costs_ns(graph: TrustGraph, restart: float) -> tuple[Floats, float]:
    """Roughly, of weighing each target's raters by their pairs, and any target's by steps."""
    raters = np.bincount(graph.ratings.indices, minlength=graph.size).astype(np.float64)
    steps = np.log(_ROUNDING) / np.log1p(-restart)
    return _PAIR_NS * raters**2 + raters**3 / 30, steps * (graph.ratings.nnz + 4 * graph.size)


def exact_verdicts(
    graph: TrustGraph, visits: Visits, source: int, restart: float
) -> tuple[Floats, Floats]:
    """The chance of a good verdict on each peer, and of a bad one."""
    good, bad = graph.derived(_weights_of_visits, visits, restart)
    seen = visits.starting(spread_over(graph.size, [source]))
    return np.asarray(seen @ good).clip(0, 1), np.asarray(seen @ bad).clip(0, 1)


def _weights_of_visits(
    graph: TrustGraph, visits: Visits, restart: float
) -> list[csc_array[np.float64]]:
    """What a visit to each rater adds to the chance of each verdict, for any viewer.

    Visits to a target's raters R follow first arrivals: N[viewer, R] = arrivals · N[R, R]. So the
    weights are N[R, R]⁻¹ · verdicts.
    """
    ratings = graph.ratings.tocsc()
    raters, bounds = ratings.indices.astype(np.int64), ratings.indptr.astype(np.int64)
    counts = np.diff(bounds)
    weights = np.column_stack([ratings.data > 0, ratings.data < 0]).astype(np.float64)
    is_popular = np.greater(*_costs_ns(graph, restart))
    for target in np.flatnonzero(is_popular):
        own = slice(bounds[target], bounds[target + 1])
        weights[own] = _weights_by_steps(graph, raters[own], weights[own], restart)

    targets = np.flatnonzero(~is_popular & (counts > 0))
    targets = targets[np.argsort(counts[targets])]
    for batch in batches(counts[targets] ** 2, _RATINGS_PER_BATCH):
        firsts, lengths = bounds[targets[batch]], counts[targets[batch]]
        entries, widths = ranges(firsts, lengths), lengths.repeat(lengths)
        among = visits.between(
            raters[entries].repeat(widths), raters[ranges(firsts.repeat(lengths), widths)]
        )
        # Targets with equally many raters are solved together.
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True):
            some, entries = np.split(entries, [count * length])
            blocks, among = np.split(among, [count * length**2])
            some = some.reshape(count, length)
            weights[some] = np.linalg.solve(blocks.reshape(count, length, length), weights[some])
    return [csc_array((w, raters, bounds), ratings.shape) for w in weights.T.copy()]


def _weights_by_steps(graph: TrustGraph, raters: Ints, verdicts: Floats, restart: float) -> Floats:
    """The same, as a rater's own verdict less the one that a walk would hear after leaving it."""
    going_on = np.full(graph.size, 1 - restart)
    going_on[raters] = 0
    heard = np.zeros((2, graph.size))
    heard[:, raters] = verdicts.T
    for sign, latest in enumerate(heard):
        while latest.max() > _ROUNDING * restart:
            latest = going_on * (graph.steps @ latest)
            heard[sign] += latest
    return np.asarray(verdicts - (1 - restart) * (graph.steps @ heard.T)[raters])


def sample_verdicts(
    graph: TrustGraph, source: int, restart: float, count: int, seed: int
) -> tuple[Floats, Floats]:
    """The share of walks that give each peer a good verdict, and a bad one."""
    ratings = graph.ratings
    firsts, degrees = ratings.indptr.astype(np.int64), np.diff(ratings.indptr).astype(np.int64)
    deciding = np.zeros(ratings.nnz)
    for walks, peers in sample_walks(graph, np.array([source]), restart, count, seed):
        # A second visit hears nothing new.
        first_visits = np.sort(np.unique(walks << 32 | peers, return_index=True)[1])
        walks, peers = walks[first_visits], peers[first_visits]
        heard_by_end_of_walk = np.bincount(walks, degrees[peers]).cumsum()
        parts = (heard_by_end_of_walk // _RATINGS_PER_BATCH)[walks]
        for part in np.unique(parts):
            in_part = parts == part
            lengths = degrees[peers[in_part]]
            heard = ranges(firsts[peers[in_part]], lengths)
            cases = np.repeat(walks[in_part], lengths) << 32 | ratings.indices[heard]
            np.add.at(deciding, heard[np.unique(cases, return_index=True)[1]], 1.0)
    good, bad = (
        np.bincount(ratings.indices, deciding * has_sign, graph.size) / count
        for has_sign in (ratings.data > 0, ratings.data < 0)
    )
    return good, bad
