"""A peer's candidate predictions, as log-odds that it likes each object.

Where the peer has reported, a candidate uses only what others had reported by that deal. Later
reports were dealt because of the peer's own, so they would give its answer away.
"""

import numpy as np

from lightbin.protocol.scoring.arrays import Floats, Ints
from lightbin.protocol.scoring.evidence import Cluster, Evidence
from lightbin.protocol.scoring.weights import PRIOR_WEIGHT

# The weight that each side of a vote has before anybody reports.
_DOUBT = PRIOR_WEIGHT / 8


def weighted_vote(evidence: Evidence, cluster: Cluster, weights: Ints, me: int) -> Floats:
    weights = np.where(cluster.members == me, 0, weights)
    margins, turnouts = cluster.votes.tally(weights)
    mine = np.flatnonzero(evidence.dealt_in[me])
    cells = np.ix_(cluster.members, mine)
    known = evidence.reports[cells] * (evidence.dealt_in[cells] <= evidence.dealt_in[me, mine])
    margins[mine], turnouts[mine] = weights @ known, weights @ np.abs(known)
    likes, dislikes = (turnouts + margins) / 2, (turnouts - margins) / 2
    odds: Floats = np.log((likes + _DOUBT) / (dislikes + _DOUBT))
    return odds
