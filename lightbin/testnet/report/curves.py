"""Error against probes: what the board's reports were worth after each deal."""

from collections import defaultdict
from copy import copy

import numpy as np

from lightbin.protocol.scoring.adaptive.camps import form_camps
from lightbin.protocol.scoring.adaptive.reports import SAMPLE_DEAL, ReportTable
from lightbin.protocol.scoring.arrays import Opinions
from lightbin.testnet.results.accuracy import survey_of
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.run import Run

Curves = dict[str, list[tuple[float, float]]]
"""By method: an honest peer's mean probes, and its mean share of wrong objects."""


def error_curves(run: Run, verdict: Verdict) -> Curves:
    if not (accuracy := verdict.accuracy):
        return {}
    players = list(run.outcomes)
    truth = np.sign(run.scenario.table.cells[players])
    curves: Curves = defaultdict(list)
    if survey := survey_of(run):
        dealt_in = np.abs(survey.dealt_in[players])
        for deal in range(SAMPLE_DEAL, survey.deals + 1):
            probed = (dealt_in > 0) & (dealt_in <= deal)
            for method, sides in _votes_after(survey, deal).items():
                # A tie is a coin toss, and so half wrong.
                wrong = (1 - sides[players] * truth)[(truth != 0) & ~probed].sum() / 2
                error = wrong / max(1, np.count_nonzero(truth))
                curves[method].append((probed.sum(axis=1).mean(), error))
    probes = float(np.mean([run.peers[player].probes for player in players]))
    curves["probing alone"].append((probes, accuracy.alone.rates.mean()))
    curves["lightbin"].append((probes, accuracy.lightbin.rates.mean()))
    return curves


def _votes_after(survey: ReportTable, deal: int) -> dict[str, Opinions]:
    """For each member and object: the side that its cluster's vote took."""
    past = copy(survey)
    past.reports = survey.reports * (survey.dealt_in <= deal)
    plain, weighted = np.zeros_like(past.reports), np.zeros_like(past.reports)
    for votes in past.votes_by_cluster():
        plain[votes.members] = np.sign(votes.tally(np.ones_like(votes.members))[0])
        # The first camp that holds a member is its own.
        for camp in reversed(list(form_camps(votes))):
            weighted[camp.votes.members] = np.sign(camp.votes.tally(camp.weights)[0])
    return {"plain majority": plain, "weighted vote": weighted}
