"""Recommendation as reputation (section 5.2 of the thesis)."""

import numpy as np

from lightbin.protocol.reputation.arrays import Floats
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanism import Mechanism

_ROUNDING = 1e-9


def recommend(
    mechanism: Mechanism, graph: TrustGraph, source: int, votes: Floats, objects: int
) -> Floats:
    """For each object, the score of *for* less that of *against*: its sign is the advice.

    `votes` has a row for each: peer, object and weight, which is negative against. An object's two
    alternatives become peers, and each vote an edge to one. The viewer's own votes are left out.
    """
    voters, voted_on, weights = votes[votes[:, 0] != source].T
    alternatives = graph.size + 2 * voted_on + (weights < 0)
    edges = np.concatenate([graph.edges(), np.column_stack([voters, alternatives, abs(weights)])])
    view = mechanism(graph.with_edges(edges, newcomers=2 * objects), source)
    in_favour, against = view[graph.size :].reshape(objects, 2).T
    return np.where(np.isclose(in_favour, against, rtol=_ROUNDING, atol=0), 0, in_favour - against)
