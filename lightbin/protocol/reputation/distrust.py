"""Distrust: on the viewer's walk, the first peer who has rated the target gives the verdict.

The walk follows positive edges only, so an enemy's opinions count for nothing. Whatever a peer and
its sybils do, they decide at most the walks that reach that peer with no verdict yet, and the peer
decides all of those by rating the target itself.
"""

import numpy as np
from scipy.sparse import csc_array

from lightbin.protocol.reputation.arrays import Floats, entries_of, ranges, spread_over
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.visits import Visits
from lightbin.protocol.reputation.walks import sample_walks

MAX_EXACT_RATERS = 8192

# The chance of a good verdict that doubles the odds, and of a bad one that halves them. People
# seldom rate badly, so it says more when they do.
_DECISIVE_GOOD, _DECISIVE_BAD = 3e-3, 3e-4
# The ratings that a viewer is taken to have made beyond its own.
_PRIOR_GOOD, _PRIOR_BAD = 4, 0.5
_MOST_SOLVING_STEPS = 1e12
_RATERS_PER_SOLVE = 128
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


def is_solvable(graph: TrustGraph) -> bool:
    raters_of_each = np.bincount(graph.ratings.indices).astype(np.float64)
    raters = np.count_nonzero(np.diff(graph.ratings.indptr))
    return bool(raters <= MAX_EXACT_RATERS and (raters_of_each**3).sum() <= _MOST_SOLVING_STEPS)


def exact_verdicts(graph: TrustGraph, source: int, restart: float) -> tuple[Floats, Floats]:
    """The chance of a good verdict on each peer, and of a bad one."""
    visits, good, bad = graph.derived(_weights_of_visits, restart)
    seen = visits.starting(spread_over(graph.size, [source]))
    return np.asarray(seen @ good).clip(0, 1), np.asarray(seen @ bad).clip(0, 1)


def _weights_of_visits(
    graph: TrustGraph, restart: float
) -> tuple[Visits, csc_array[np.float64], csc_array[np.float64]]:
    """What a visit to each rater adds to the chance of each verdict, for any viewer.

    Visits to a target's raters R follow first arrivals: N[viewer, R] = arrivals · N[R, R].
    """
    visits = graph.visits(restart)
    assert visits
    raters = np.flatnonzero(np.diff(graph.ratings.indptr))
    arriving = np.empty((len(raters), len(raters)))
    for start in range(0, len(raters), _RATERS_PER_SOLVE):
        some = raters[start : start + _RATERS_PER_SOLVE]
        starts = np.zeros((graph.size, len(some)))
        starts[some, np.arange(len(some))] = 1
        arriving[start : start + len(some)] = visits.starting(starts)[raters].T

    ratings = graph.ratings.tocsc()
    numbers = np.searchsorted(raters, ratings.indices)
    weight = np.column_stack([ratings.data > 0, ratings.data < 0]).astype(np.float64)
    counts = np.diff(ratings.indptr)
    for count in np.unique(counts[counts > 0]):
        firsts = ratings.indptr[:-1][counts == count]
        # Targets with equally many raters are solved together, as many as fit.
        for some in np.array_split(firsts, 1 + len(firsts) * int(count) ** 2 // _RATINGS_PER_BATCH):
            entries = some[:, None] + np.arange(count)
            among = numbers[entries]
            weight[entries] = np.linalg.solve(
                arriving[among[:, :, None], among[:, None]], weight[entries]
            )
    good, bad = (
        csc_array((w, ratings.indices, ratings.indptr), ratings.shape) for w in weight.T.copy()
    )
    return visits, good, bad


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
