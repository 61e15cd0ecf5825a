"""What guests' reports are worth to a peer.

Anybody may be a guest, any number of times. So guests have no part in the clusters, the deal, the
votes or the model. All of them together get one voice, only where the members leave doubt, and only
so far as the peer's private probes, which no guest can foresee, bear that voice out.
"""

import numpy as np
from scipy.special import expit, logit

from lightbin.protocol.reputation.mechanisms import View
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.arrays import Floats, Opinions, weighted_sum

_DOUBTFUL = 0.25
# Before any probe, the guests have been right once and wrong twice.
_PRIOR_RIGHT, _PRIOR_WRONG = 1, 2


def heed_guests(
    survey: ReportTable, view: View, probabilities: Floats, private_opinions: Opinions
) -> tuple[Floats, Floats]:
    """The new probabilities, and the weight that each member had in the guests' voice."""
    weights = np.where(survey.seated, 0, np.maximum(view, 0))
    heard = np.flatnonzero(weights)
    margins = weighted_sum(weights[heard], survey.reports[heard])
    voice = np.sign(margins) * (abs(probabilities - 0.5) < _DOUBTFUL)
    right, wrong = (np.count_nonzero(voice * private_opinions == side) for side in (1, -1))
    log_odds = np.log((right + _PRIOR_RIGHT) / (wrong + _PRIOR_WRONG))
    if log_odds <= 0:
        return probabilities, np.zeros_like(weights)
    heeded: Floats = expit(logit(probabilities) + log_odds * voice).round(6)
    return heeded, weights * log_odds / weights.sum()
