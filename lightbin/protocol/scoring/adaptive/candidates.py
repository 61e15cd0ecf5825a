"""A cluster's weighted vote, as a candidate prediction for one of its members."""

import numpy as np
from scipy.special import expit, logit

from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.adaptive.weights import Votes
from lightbin.protocol.scoring.arrays import ONE, Floats, Ints, weighted_sum


def weighted_vote(
    survey: ReportTable, votes: Votes, weights: Ints, dissent: int, me: int
) -> Floats:
    """The log-odds of a like, for a peer that differs from its cluster at the rate `dissent`.

    `weights` has one for every member. Where the peer has reported, only votes up to that deal
    count. Later ones were dealt because of its own, so they would give its answer away.
    """
    margins, _ = votes.tally(weights[votes.members])
    voters = np.flatnonzero(weights)
    pinned = np.setdiff1d(voters, votes.members, assume_unique=True)
    margins += weighted_sum(weights[pinned], survey.reports[pinned])
    mine = np.flatnonzero(survey.dealt_in[me])
    cells = np.ix_(voters, mine)
    earlier = survey.dealt_in[cells] <= np.abs(survey.dealt_in[me, mine])
    margins[mine] = weighted_sum(weights[voters], survey.reports[cells] * earlier)
    cluster_likes = expit(margins * np.log(2) / ONE)
    rate = np.clip(dissent / ONE, 1 / ONE, 0.5)
    odds: Floats = logit(rate + (1 - 2 * rate) * cluster_likes)
    return odds
