"""Finding the honest members of a cluster in which liars are half or more.

The board alone cannot tell which side is honest, and need not. Any part that agrees far better
with itself than with the rest is dealt work as a camp of its own, and its members believe it.
"""

import numpy as np

from lightbin.protocol.limits import MAX_DEALS
from lightbin.protocol.scoring.adaptive.weights import PRIOR_WEIGHT, Camp, Votes, error_rates, weigh
from lightbin.protocol.scoring.arrays import ONE, Flags, lower_median, sum_by

_SMALLEST_CAMP = 3
_POWER_STEPS = 8
_LEAST_GAIN = ONE // 64


def form_camps(votes: Votes) -> list[Camp]:
    """A member belongs to the first camp that has it. The last is the whole cluster."""
    whole, camps = weigh(votes), []
    if len(votes.members) > _SMALLEST_CAMP:
        side = _one_side(whole)
        for voters in (_vindicated(votes), side, ~side):
            if np.count_nonzero(voters) >= _SMALLEST_CAMP:
                camp = weigh(votes.among(voters))
                inside, overall = map(lower_median, (camp.error_rates, whole.error_rates[voters]))
                if 2 * inside + _LEAST_GAIN < overall:
                    camps.append(camp)
    return [*sorted(camps, key=lambda camp: -len(camp.votes.members)), whole]


def _one_side(whole: Camp) -> Flags:
    """Of the line along which the cluster disagrees most, found by power iteration."""
    votes, size = whole.votes, len(whole.weights)
    margins, turnouts = votes.tally(np.ones(size, np.int64))
    surprises = votes.value * ONE - (margins * ONE // np.maximum(turnouts, 1))[votes.object]
    places = whole.weights - lower_median(whole.weights)
    for _ in range(_POWER_STEPS):
        pulls = surprises * (places * ONE // max(np.abs(places).max(), 1))[votes.voter] // ONE
        others = sum_by(votes.object, pulls, votes.object_count)[votes.object] - pulls
        places = sum_by(votes.voter, surprises * others // ONE, size)
    return places > 0


def _vindicated(votes: Votes) -> Flags:
    """Those whom later votes rarely contradict. Who lies only while unwatched is not among them."""
    counts = np.zeros((MAX_DEALS + 2, 2, votes.object_count), np.int16)
    sides = (votes.value > 0).astype(np.int64)
    np.add.at(counts, (votes.deal, sides, votes.object), 1)
    later = counts.sum(axis=0, dtype=np.int16) - counts.cumsum(axis=0, dtype=np.int16)
    against, alike = (
        later[votes.deal, 1 - sides, votes.object],
        later[votes.deal, sides, votes.object],
    )
    rates = error_rates(votes, PRIOR_WEIGHT * (against > 0), PRIOR_WEIGHT * (against + alike > 0))
    flags: Flags = 3 * rates < lower_median(rates)
    return flags
