"""Recommendation as reputation (section 5.2 of the thesis)."""

import numpy as np

from lightbin.protocol.reputation.arrays import Floats, entries_of
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanism import Mechanism

_ROUNDING = 1e-9


def recommend(
    mechanism: Mechanism, graph: TrustGraph, source: int, votes: Floats, objects: int
) -> tuple[Floats, float]:
    """For each object, the score of *for* less that of *against*; and the error of each score.

    `votes` has a row for each: peer, object and weight, which is negative against. An object's two
    alternatives become peers, and each vote an edge to one. The viewer's own votes are left out.
    """
    voters, voted_on, weights = votes[votes[:, 0] != source].T
    alternatives = graph.size + 2 * voted_on + (weights < 0)
    # The thesis weighs a vote like an edge. Only the viewer's own are beyond others' reach.
    own = graph.weights.data[entries_of(graph.weights, source)]
    as_edges = np.column_stack(
        [voters, alternatives, abs(weights) * (own.mean() if len(own) else 1)]
    )
    reduced = graph.with_edges(np.concatenate([graph.edges(), as_edges]), newcomers=2 * objects)
    in_favour, against = mechanism(reduced, source)[graph.size :].reshape(objects, 2).T
    is_tied = np.isclose(in_favour, against, rtol=_ROUNDING, atol=0)
    return np.where(is_tied, 0, in_favour - against), mechanism.error(reduced)
