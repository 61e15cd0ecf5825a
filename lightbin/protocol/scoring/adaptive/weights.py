"""How much each voter counts, from how often the rest of its cluster outvotes it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.scoring.arrays import ONE, Flags, Ints, log2, lower_median, sum_by

_ITERATIONS = 8
# Until shown otherwise, a voter has been compared this often and erred at this rate.
PRIOR_COMPARISONS = 2
PRIOR_ERROR = ONE // 8

_LOG_ODDS = np.array([max(0, log2(ONE - e) - log2(max(e, 1))) for e in range(ONE)] + [0])
PRIOR_WEIGHT = int(_LOG_ODDS[PRIOR_ERROR])


@dataclass(frozen=True)
class Votes:
    """The work reports of one cluster. The sample is left out, because mimicry is free there."""

    members: Ints
    object_count: int
    voter: Ints
    """A place in `members`, for each vote."""
    object: Ints
    value: Ints
    deal: NDArray[np.int8]

    def tally(self, weights: Ints) -> tuple[Ints, Ints]:
        """For each object: the weight of likes less dislikes, and of both together."""
        cast = weights[self.voter]
        return (
            sum_by(self.object, cast * self.value, self.object_count),
            sum_by(self.object, cast, self.object_count),
        )

    def among(self, voters: Flags) -> "Votes":
        kept, places = voters[self.voter], voters.cumsum() - 1
        voter = places[self.voter[kept]]
        return Votes(
            self.members[voters],
            self.object_count,
            voter,
            self.object[kept],
            self.value[kept],
            self.deal[kept],
        )


@dataclass(frozen=True)
class Camp:
    """Voters who believe each other."""

    votes: Votes
    weights: Ints
    error_rates: Ints


def vote_weights(error_rates: Ints, typical_error: int) -> Ints:
    """The log-odds of being right, cut down for voters who err over twice as often as is typical.

    Log-odds alone would leave a careful liar, wrong on one object in ten, nearly half a vote.
    """
    rates = np.clip(error_rates, 1, ONE)
    weights: Ints = _LOG_ODDS[rates] * np.minimum(rates, 2 * max(typical_error, 1)) // rates
    return weights


def error_rates(votes: Votes, against: Ints, compared: Ints) -> Ints:
    """For each voter, from the weight against each vote and the weight it was compared with."""
    size, prior = len(votes.members), PRIOR_COMPARISONS * PRIOR_WEIGHT
    wrong = sum_by(votes.voter, against, size) * ONE + prior * PRIOR_ERROR
    rates: Ints = wrong // (sum_by(votes.voter, compared, size) + prior)
    return rates


def weigh(votes: Votes) -> Camp:
    """Judge each voter by the others' vote, reweigh, and repeat."""
    weights = np.full(len(votes.members), PRIOR_WEIGHT)
    for iteration in range(_ITERATIONS):
        margins, _ = votes.tally(weights)
        support = margins[votes.object] * votes.value - weights[votes.voter]
        # Being outvoted by a doubtful voter says less than by a sound one.
        evidence = np.minimum(np.abs(support), PRIOR_WEIGHT)
        rates = error_rates(votes, evidence * (support < 0), evidence)
        # Half steps first, or two equal sides would discredit and clear each other for ever.
        estimate = vote_weights(rates, lower_median(rates))
        weights = (weights + estimate) // 2 if iteration < _ITERATIONS - 1 else estimate
    return Camp(votes, weights, rates)
