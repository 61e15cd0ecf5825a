"""Where scoring meets reputation: whom a peer trusts, and what its view does to their votes.

A raw reputation score is a bad vote weight, since colluders who endorse only each other outscore
honest peers. The view weighs witnesses instead. What a witness saw is recounted from the board, so
nobody can slander.
"""

import numpy as np

from lightbin.protocol.limits import MAX_TRUST_EDGES, MAX_TRUST_WEIGHT
from lightbin.protocol.moves import Trust
from lightbin.protocol.reputation.mechanisms import View
from lightbin.protocol.scoring.arrays import ONE, Floats, Ints, Opinions
from lightbin.protocol.scoring.weights import PRIOR_COMPARISONS, PRIOR_ERROR, vote_weights

_DISAGREEMENT_COST = 2


def trust_edges(mates: Ints, their_reports: Opinions, my_opinions: Opinions) -> Trust:
    """Edges to the cluster mates whose work best matches the peer's own probes."""
    products = their_reports * my_opinions
    credit = (products > 0).sum(axis=1) - _DISAGREEMENT_COST * (products < 0).sum(axis=1)
    best = np.argsort(-credit, kind="stable")[:MAX_TRUST_EDGES]
    return Trust(
        tuple((int(mates[i]), min(int(credit[i]), MAX_TRUST_WEIGHT)) for i in best if credit[i] > 0)
    )


def witnessed_error_rates(view: View, disagreements: Floats, overlaps: Floats) -> Floats:
    """How often each member disagrees with witnesses, each counted as far as the view trusts it."""
    prior = PRIOR_COMPARISONS / 2
    rates: Floats = (view @ disagreements + prior * PRIOR_ERROR / ONE) / (view @ overlaps + prior)
    return rates


def witnessed_weights(view: View, disagreements: Floats, overlaps: Floats) -> Ints:
    rates = (ONE * witnessed_error_rates(view, disagreements, overlaps)).astype(np.int64)
    # The median by trust, so that it stays an honest one's where liars are the majority.
    order = np.argsort(rates, kind="stable")
    middle = np.searchsorted(view[order].cumsum(), view.sum() / 2)
    return vote_weights(rates, int(rates[order[middle]]))
