"""A second opinion for a peer in a small cluster, which may be one that liars made for it.

Mimicry is free on the sample. Liars who copy a stray peer's get a cluster alone with it, and then
all of its candidates come from them. So it holds the paper's RSelect between those and a model
that has not heard the cluster, with private probes, which liars can neither see nor steer.
"""

import numpy as np

from lightbin.protocol.scoring.adaptive.reports import NO_CLUSTER, ReportTable
from lightbin.protocol.scoring.adaptive.trusting import private_opinions
from lightbin.protocol.scoring.arrays import Floats, Ints
from lightbin.protocol.scoring.strategy import Player
from lightbin.protocol.script import Script

# In probes that went to one side, less those that went to the other.
_LEAD_TO_STOP = 4
_LEAD_TO_LEAVE = 2
_SURE_LOG_ODDS = 1


def is_small(survey: ReportTable, cluster: Ints) -> bool:
    """Whether it has under half of the members. A larger one has room for more than liars."""
    placed = survey.seated & (survey.cluster_of != NO_CLUSTER)
    return 2 * len(cluster) < int(placed.sum())


def prefers_outside(
    survey: ReportTable, player: Player, inside: Floats, outside: Floats, foreseen: Floats
) -> Script[bool]:
    """Probe at random where two rows of log-odds disagree, until one has a clear lead."""
    notebook = player.notebook
    sides = np.where(outside > 0, 1, -1) * ((inside > 0) != (outside > 0))
    lead = 0
    if not notebook.left:
        # As when a finished run is predicted again. Most private probes went where the doubt was
        # greatest, and say little of the rest. So they count only as far as both rows are sure.
        sureness = np.minimum(np.minimum(np.abs(inside), np.abs(outside)) / _SURE_LOG_ODDS, 1)
        lead = round((sides * sureness) @ private_opinions(survey, player))
    untried = np.flatnonzero((sides != 0) & notebook.unknown & survey.is_new)
    untried = untried[player.choices.permutation(len(untried))]
    while len(untried) and notebook.left and abs(lead) < _LEAD_TO_STOP:
        tried, untried = np.split(untried, [_LEAD_TO_STOP - abs(lead)])
        yield from notebook.probe(tried, foreseen)
        lead += int(sides[tried] @ notebook.opinions[tried])
    return lead >= _LEAD_TO_LEAVE
