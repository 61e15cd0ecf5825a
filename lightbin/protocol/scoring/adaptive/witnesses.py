"""Where scoring meets reputation: whom a peer trusts, and what its view does to their votes.

A raw reputation score is a bad vote weight, since colluders who endorse only each other outscore
honest peers. The view weighs witnesses instead. What a witness saw is recounted from the board, so
nobody can slander.
"""

import numpy as np

from lightbin.protocol.limits import MAX_TRUST_EDGES, MAX_TRUST_WEIGHT
from lightbin.protocol.moves import Trust
from lightbin.protocol.reputation.mechanisms import View
from lightbin.protocol.scoring.adaptive.weights import PRIOR_COMPARISONS, PRIOR_ERROR, vote_weights
from lightbin.protocol.scoring.arrays import ONE, Flags, Floats, Ints, Opinions

_DISAGREEMENT_COST = 2
# Large, because one stray opinion is counted once by each of its witnesses.
_DEVIATIONS = 8
_REHEARINGS = 2


def trust_edges(mates: Ints, their_reports: Opinions, my_opinions: Opinions) -> Trust:
    """Edges to the cluster mates whose work best matches the peer's own probes."""
    products = their_reports * my_opinions
    credit = (products > 0).sum(axis=1) - _DISAGREEMENT_COST * (products < 0).sum(axis=1)
    best = np.argsort(-credit, kind="stable")[:MAX_TRUST_EDGES]
    return Trust(
        tuple((int(mates[i]), min(int(credit[i]), MAX_TRUST_WEIGHT)) for i in best if credit[i] > 0)
    )


def as_witnesses(view: View, me: int) -> View:
    """Any mechanism's view as `Testimony` needs it: the viewer counts 1, and all others less."""
    relative = np.minimum(view / (view[me] or 1), np.nextafter(1, 0))
    relative[me] = 1
    return relative


class Testimony:
    """How often each cluster mate disagrees with witnesses, as far as a view trusts those.

    Only the viewer may score 1: it alone stays a full witness whatever the others say of it.
    """

    def __init__(self, view: View, disagreements: Floats, overlaps: Floats) -> None:
        self._hear(view, disagreements, overlaps)
        # A liar may have earned some trust. Once discredited, it counts for less as a witness too.
        for _ in range(_REHEARINGS):
            credit = np.maximum(self.weights / max(self.weights.max(initial=0), 1), view == 1)
            self._hear(view * credit, disagreements, overlaps)

    def _hear(self, view: View, disagreements: Floats, overlaps: Floats) -> None:
        self._wrong, self._compared = view @ disagreements, view @ overlaps
        prior = PRIOR_COMPARISONS / 2
        rates = (self._wrong * ONE + prior * PRIOR_ERROR) / (self._compared + prior)
        self._rates = rates.astype(np.int64)
        # The median by trust, so that it stays an honest one's where liars are the majority.
        order = np.argsort(self._rates, kind="stable")
        middle = np.searchsorted(view[order].cumsum(), view.sum() / 2)
        self.typical_error = int(self._rates[order[middle]]) if len(view) else PRIOR_ERROR

    @property
    def weights(self) -> Ints:
        return vote_weights(self._rates, self.typical_error)

    @property
    def discredited(self) -> Flags:
        """Those who count for little, on more evidence than bad luck would give."""
        expected = self._compared * self.typical_error / ONE
        unlucky = self._wrong <= expected + _DEVIATIONS * np.sqrt(expected + 1)
        typical_weight = vote_weights(np.array([self.typical_error]), self.typical_error)
        flags: Flags = (4 * self.weights <= typical_weight) & ~unlucky
        return flags
