"""Finding the honest members of a cluster in which liars are the majority.

The board alone cannot tell which side is honest, and need not. A minority that agrees far better
with itself than with the rest is dealt work as a camp of its own, and its members believe it.
"""

import numpy as np

from lightbin.protocol.scoring.adaptive.dealing import WORK_DEALS
from lightbin.protocol.scoring.adaptive.weights import PRIOR_WEIGHT, Camp, Votes, error_rates, weigh
from lightbin.protocol.scoring.arrays import Flags, lower_median

_SMALLEST_CAMP = 3


def form_camps(votes: Votes) -> list[Camp]:
    """The minority's camp if there is one, and then the whole cluster."""
    whole = weigh(votes)
    outvoted = 3 * whole.weights < lower_median(whole.weights)
    for voters in (_vindicated(votes), outvoted):
        if np.count_nonzero(voters) >= _SMALLEST_CAMP:
            minority = weigh(votes.among(voters))
            if 2 * lower_median(minority.error_rates) < lower_median(whole.error_rates[voters]):
                return [minority, whole]
    return [whole]


def _vindicated(votes: Votes) -> Flags:
    """Those whom later votes rarely contradict. Who lies only while unwatched is not among them."""
    counts = np.zeros((WORK_DEALS + 2, 2, votes.object_count), np.int16)
    sides = (votes.value > 0).astype(np.int64)
    np.add.at(counts, (votes.deal, sides, votes.object), 1)
    later = counts.sum(axis=0) - counts.cumsum(axis=0)
    against, alike = (
        later[votes.deal, 1 - sides, votes.object],
        later[votes.deal, sides, votes.object],
    )
    rates = error_rates(votes, PRIOR_WEIGHT * (against > 0), PRIOR_WEIGHT * (against + alike > 0))
    flags: Flags = 3 * rates < lower_median(rates)
    return flags
