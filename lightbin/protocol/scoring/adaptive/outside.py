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

# The outside model's lead is the probes that went its way, less those that did not. Most small
# clusters are honest, so it takes more to leave one than to stay.
_STAY_AT, _LEAVE_AT = -4, 6
_LEAST_LEAD_TO_LEAVE = 2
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
    tried = 0
    for item in untried[player.choices.permutation(len(untried))][: notebook.left]:
        if not _STAY_AT < lead < _LEAVE_AT or lead + notebook.left < _LEAST_LEAD_TO_LEAVE:
            break
        yield from notebook.probe(np.array([item]), foreseen)
        lead += int(sides[item] * np.sign(notebook.grades[item]))
        tried += 1
    return lead >= min(max(tried // 4, _LEAST_LEAD_TO_LEAVE), _LEAVE_AT)
