"""The group's result: for each object, the share of the members who like it."""

from typing import NamedTuple

import numpy as np

from lightbin.protocol.scoring.adaptive.consensus import consensus
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.arrays import Floats, Ints
from lightbin.testnet.results.run import Run


class Shares(NamedTuple):
    """Arrays run over the objects that have arrived."""

    share: Floats
    low: Floats
    high: Floats
    reported: Ints
    grade: Floats
    true_share: Floats
    """Among the honest players who have an opinion. It is NaN if none has."""

    @property
    def errors(self) -> Floats:
        return abs(self.share - self.true_share)


def shares_of(run: Run) -> Shares:
    """As the board stands in the end."""
    public, scenario = run.public, run.scenario
    outlook = _outlook_on_paper(run) if scenario.paper else public.outlook()
    count = min(public.survey.state.object_count, len(scenario.table.objects))
    columns = np.zeros((5, count))
    for numbers, scene in public.scenes(range(count)):
        tally = consensus(outlook, numbers, scene)
        columns[:, numbers] = tally.share, tally.low, tally.high, tally.reported, tally.grade
    share, low, high, reported, grade = columns
    truth = scenario.table.cells[scenario.honest, :count]
    with np.errstate(invalid="ignore"):
        true_share = (truth > 0).sum(axis=0) / np.count_nonzero(truth, axis=0)
    return Shares(share, low, high, reported.astype(np.int64), grade, true_share)


def _outlook_on_paper(run: Run) -> Outlook:
    """The paper's strategy has no model, so one is fitted to its reports."""
    survey = Survey(graded=False)
    survey.join(range(run.scenario.peers))
    survey.open(survey.number(len(run.scenario.table.objects)))
    for player, grades in enumerate(run.public.grades):
        survey.inherit(player, np.flatnonzero(grades).tolist(), grades[grades != 0].tolist())
    survey.close_round()
    return Outlook(survey)
