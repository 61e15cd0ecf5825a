"""From the board and a peer's own probes to its prediction of every object.

It needs nothing to be finished, and spends whatever is left of the budget in private. So it also
serves a peer that came late, an observer, and whoever wants to know how things stand.
"""

import numpy as np
from scipy.special import logit

from lightbin.protocol.scoring.adaptive.allowance import PRIVATE_SHARE
from lightbin.protocol.scoring.adaptive.blend import blend
from lightbin.protocol.scoring.adaptive.candidates import weighted_vote
from lightbin.protocol.scoring.adaptive.dealing import least_certain, most_worthwhile
from lightbin.protocol.scoring.adaptive.evidence import Evidence
from lightbin.protocol.scoring.adaptive.guests import heed_guests
from lightbin.protocol.scoring.adaptive.lowrank import LowRankModel
from lightbin.protocol.scoring.adaptive.outside import is_small, prefers_outside
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.adaptive.trusting import private_opinions, take_view, tested_opinions
from lightbin.protocol.scoring.adaptive.weights import PRIOR_WEIGHT
from lightbin.protocol.scoring.adaptive.witnesses import Testimony, as_witnesses
from lightbin.protocol.scoring.arrays import ONE, Floats, Grades, Ints, lower_median
from lightbin.protocol.scoring.strategy import Outcome, Player
from lightbin.protocol.script import Script

_CATCH_UP_STEPS = 6
_FOLDS = 4


def predict(evidence: Evidence, player: Player) -> Script[Outcome]:
    survey, me, notebook = evidence.survey, player.me, player.notebook
    model = evidence.final_model()
    yield from _catch_up(survey, model, player)
    _foresee_held_opinions(survey, model, player)
    row = me
    if model.report_count(me) < np.count_nonzero(notebook.grades):
        model, row = model.fitted_to(notebook.grades), 0

    # By its own notes, since a peer that came late may have no sample on the board.
    cluster = evidence.cluster(survey.nearest_cluster(notebook.opinions))
    view = take_view(evidence, player, with_guests=False)
    testimony = Testimony(as_witnesses(view, me)[cluster.members], *cluster.comparisons)
    camp = cluster.camp_of(me)
    own_rate = camp.error_rates[camp.votes.members == me]
    dissent = lower_median(own_rate if len(own_rate) else camp.error_rates)
    by_camp = _weights(survey, player, camp.votes.members, camp.weights)
    by_view = _weights(survey, player, cluster.members, testimony.weights)
    is_foreseen = notebook.probed & ~np.isnan(notebook.foreseen)
    candidates = np.array(
        [
            weighted_vote(survey, camp.votes, by_camp, dissent, me),
            weighted_vote(survey, cluster.votes, by_view, testimony.typical_error, me),
            np.where(is_foreseen, notebook.foreseen, model.predict(row)[0]),
        ]
    )
    weights = (by_camp + by_view) * np.log(2) / (2 * ONE)
    if is_small(survey, cluster.members):
        outside_model, outside = _unswayed_by(evidence, player, cluster.members)
        inside = logit(blend(candidates, tested_opinions(survey, player)))
        if (yield from prefers_outside(survey, player, inside, outside, candidates[-1])):
            model, row = outside_model, 0
            candidates[:], weights[:] = outside, 0
    probabilities = yield from _select(survey, player, candidates)

    if survey.reports[~survey.seated].any():
        view = take_view(evidence, player, with_guests=True)
        others = np.where(np.arange(len(view)) == me, 0, view)
        private = private_opinions(survey, player)
        probabilities, guest_weights = heed_guests(survey, others, probabilities, private)
        weights += guest_weights
    probabilities = np.where(notebook.grades == 0, probabilities, notebook.grades > 0)

    grades = None
    if evidence.graded:
        # Where the blend overrules the model on a like, the grade stops at the middle.
        grades = np.where(notebook.grades, notebook.grades, model.grades(row))
        grades = np.where(probabilities >= 0.5, np.maximum(grades, 1), np.minimum(grades, -1))
    distrusted = sorted(set(cluster.members[testimony.discredited].tolist()) - {me} - player.pinned)
    return Outcome(probabilities, notebook.probed, view, distrusted, grades, weights.astype("f4"))


def _catch_up(survey: ReportTable, model: LowRankModel, player: Player) -> Script[None]:
    """Work that the peer was not there to be dealt goes where the model is least sure of it."""
    notebook = player.notebook
    for steps_left in range(_CATCH_UP_STEPS, 0, -1):
        spare = notebook.left - notebook.budget // PRIVATE_SHARE
        available = notebook.unknown & survey.is_new
        if spare <= 0 or not available.any():
            return
        log_odds, worth = model.fitted_to(notebook.grades).predict(0)
        chosen = most_worthwhile(player.choices, worth, available, -(-spare // steps_left))
        yield from notebook.probe(chosen, log_odds)


def _foresee_held_opinions(survey: ReportTable, model: LowRankModel, player: Player) -> None:
    """What the model would have said of them, so that they can test it as probes do."""
    notebook = player.notebook
    held = np.flatnonzero(np.isnan(notebook.foreseen) & (tested_opinions(survey, player) != 0))
    notebook.foreseen[held] = _held_out(model, notebook.grades, held)


def _unswayed_by(evidence: Evidence, player: Player, mates: Ints) -> tuple[LowRankModel, Floats]:
    """A model of the peer that has not heard its cluster mates, and its log-odds."""
    grades = player.notebook.grades
    model = evidence.model_without(frozenset(mates.tolist()) - player.pinned)
    own = model.fitted_to(grades)
    log_odds, held = own.predict(0)[0], np.flatnonzero(private_opinions(evidence.survey, player))
    log_odds[held] = _held_out(model, grades, held)
    return own, log_odds


def _held_out(model: LowRankModel, grades: Grades, objects: Ints) -> Floats:
    """The log-odds of each of these objects, by a taste that was fitted without it."""
    log_odds = np.zeros(len(objects))
    for first in range(min(_FOLDS, len(objects))):
        fold, others = objects[first::_FOLDS], grades.copy()
        others[fold] = 0
        log_odds[first::_FOLDS] = model.fitted_to(others).predict(0)[0][fold]
    return log_odds


def _weights(survey: ReportTable, player: Player, voters: Ints, earned: Ints) -> Ints:
    """For every member, once the peer has had its own say on whom to believe."""
    weights = np.zeros(len(survey.reports), np.int64)
    weights[voters] = earned
    weights[list(player.pinned)] = earned.max(initial=PRIOR_WEIGHT)
    weights[[player.me, *player.muted]] = 0
    return weights


def _select(survey: ReportTable, player: Player, candidates: Floats) -> Script[Floats]:
    """Spend the rest of the budget unseen by liars, where candidates clash or are unsure."""
    notebook = player.notebook

    def probe_least(certainties: Floats, count: int) -> Script[None]:
        fixed, available = (certainties * ONE).astype(np.int64), notebook.unknown & survey.is_new
        chosen = least_certain(player.choices, fixed, available, count)
        return notebook.probe(chosen, candidates[-1])

    clash = np.minimum(candidates.max(axis=0), -candidates.min(axis=0))
    yield from probe_least(-clash, (notebook.left + 1) // 2)
    if notebook.left:
        sureness = np.abs(blend(candidates, tested_opinions(survey, player)) - 0.5)
        yield from probe_least(sureness, notebook.left)
    return blend(candidates, tested_opinions(survey, player))
