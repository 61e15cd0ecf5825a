"""The default recommendation: a mean of the votes that the viewer's trust reaches.

A mean is accurate because it counts many voters equally, and weights that fall with distance lose
that. So everybody who is reached has one vote. What trust limits is how many votes on an object can
come by way of any one peer, as in SumUp (Tran, Min, Li and Subramanian, 2009).

Votes travel to the viewer back along each voter's likeliest walk. A peer whose hitting chance is h
passes on at most 1 + `VOTES_PER_CHANCE` · h of them. All sybils behind one edge must go by way of
the first, and nothing that they report can raise its h.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from lightbin.protocol.reputation.arrays import Floats, Ints, entries_of, row_of_entries, sums
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.walk_mechanisms import HittingTime

VOTES_PER_CHANCE = 100

# A voter whose likeliest walk is less likely is out of reach. This bounds the length of routes.
_LEAST_CHANCE = 1e-12
_ROUNDING = 1e-9


def poll(
    hitting: HittingTime, graph: TrustGraph, source: int, votes: Floats, objects: int
) -> tuple[Floats, float]:
    """The viewer's likely vote on each object, or 0 if none is heard; and the chances' error.

    `votes` has a row for each: peer, object and weight, which is negative against.
    """
    graph = _as_seen_by(graph, source)
    routes = _VoteRoutes(graph, source, hitting)
    voters, voted_on, values = _ballots(votes, graph.size, objects)

    # Each mean starts from one imagined vote, so that a lone voter does not top the ranking.
    each_voter, places, counts = np.unique(voters, return_inverse=True, return_counts=True)
    means = sums(places, values, len(counts)) / counts
    (heard,), (total,) = routes.gather(each_voter, np.zeros_like(each_voter), means, 1)
    usual_vote = total / (heard + 1)
    heard, totals = routes.gather(voters, voted_on, values, objects)
    advice = (totals + usual_vote) / (heard + 1)

    # Some viewers are kinder than the rest, and some harsher.
    is_comparable = (voters == source) & (heard[voted_on] > 0)
    leniency = (values - advice[voted_on])[is_comparable].sum() / (is_comparable.sum() + 1)
    return np.where(heard > 0, (advice + leniency).clip(-1, 1), 0), hitting.error(graph)


def _as_seen_by(graph: TrustGraph, source: int) -> TrustGraph:
    """With no way into a peer that the viewer rates badly, and one to each pre-trusted peer."""
    own = entries_of(graph.ratings, source)
    rated, ratings = graph.ratings.indices[own], graph.ratings.data[own]
    anchors = np.setdiff1d(graph.pretrusted, rated)
    if not len(anchors) and (ratings >= 0).all():
        return graph
    # Together they weigh as much as one of the viewer's own edges.
    weight = ratings[ratings > 0].mean() if (ratings > 0).any() else 1
    added = np.reshape([(source, peer, weight / len(anchors)) for peer in anchors], (-1, 3))
    edges = graph.edges()
    return graph.with_edges(np.r_[edges[~np.isin(edges[:, 1], rated[ratings < 0])], added])


def _ballots(votes: Floats, size: int, objects: int) -> tuple[Ints, Ints, Floats]:
    """One vote for each voter and object, from -1 to 1, so that nobody gains by shouting."""
    keys, places = np.unique(votes[:, :2].astype(np.int64) @ [objects, 1], return_inverse=True)
    values = sums(places, votes[:, 2], len(keys))
    voters, voted_on = np.divmod(keys[values != 0], objects)
    values, loudest = values[values != 0], np.ones(size)
    np.maximum.at(loudest, voters, abs(values))
    return voters, voted_on, values / loudest[voters]


class _VoteRoutes:
    """The likeliest walks from the viewer. Where several tie, a vote is shared among them."""

    def __init__(self, graph: TrustGraph, source: int, hitting: HittingTime) -> None:
        costs = graph.steps.copy()
        with np.errstate(divide="ignore"):
            costs.data = -np.log((1 - hitting.restart) * costs.data)
        least = dijkstra(costs, indices=source, limit=-np.log(_LEAST_CHANCE))
        tails, heads = row_of_entries(costs), costs.indices
        is_best = np.isfinite(least[heads]) & (
            least[tails] + costs.data <= least[heads] + _ROUNDING
        )
        best = np.column_stack([tails, heads, is_best])
        hops = graph.with_edges(best).hops(source)
        backwards = best[is_best & (hops[tails] + 1 == hops[heads])][:, [1, 0, 2]]
        self._onward = graph.with_edges(backwards).steps.T.tocsr()
        self._depths = np.where(np.isfinite(hops), hops, 0).astype(np.int64)
        self._most_votes = 1 + VOTES_PER_CHANCE * hitting(graph, source)

    def gather(
        self, voters: Ints, voted_on: Ints, values: Floats, objects: int
    ) -> tuple[Floats, Floats]:
        """How many votes on each object reach the viewer from others, and their sum."""
        depths, shape = self._depths[voters], (len(self._depths), objects)
        # By peer and object. The real part counts the votes, and the imaginary part adds them up.
        held: Any = csr_array(shape, dtype=np.complex128)
        for depth in range(depths.max(initial=0), 0, -1):
            here = depths == depth
            cast = csr_array((1 + 1j * values[here], (voters[here], voted_on[here])), shape)
            held = held + cast
            most = self._most_votes.repeat(np.diff(held.indptr))
            held.data *= most / np.maximum(held.data.real, most)
            held = self._onward @ held
        arrived = np.asarray(held.sum(axis=0))
        return arrived.real, arrived.imag
