"""How far each report is believed: its weight is the chance that it is sincere.

Agreeing with the board proves nothing, since anybody can copy it. A member keeps its say only by
foretelling: by reports that became more likely once later ones, dealt from later seeds, were in.
This is the idea of Resnick and Sami's influence limiter (2007).
"""

from decimal import Context, Decimal

import numpy as np

from lightbin.protocol.scoring.adaptive.fixed import (
    Flags,
    Floats,
    Ints,
    clip,
    constant,
    outer_squares,
    quantile,
    snap,
    sqrt,
    sum_by,
)
from lightbin.protocol.scoring.adaptive.model import Fit
from lightbin.protocol.scoring.adaptive.state import State
from lightbin.protocol.scoring.adaptive.tables import Kind, Reports

LEAST_SAY = 1 / 16
_PRIOR_RECORD = 5
_FULL_SAY_AT = 0.9375
_NO_SAY_AT = -0.125
_FORGIVENESS, _PLAUSIBLE = 4, 0.625
_RECENT_OBJECTS = 192
_COST_OF_CHANGE = 3
_MOST_TELLING = 2**17

_UNEARNED_REPORTS = 20
_ONE_VOICE, _LATE_VOICE, _DISPUTING_VOICE = 0.875, 0.5, 0.25
_THRONG, _MOST_THRONG = 2.5, 8
_EARNINGS, _FINE = 32, 4
_DISSENTING, _CONTRADICTING = 0.5, 0.375

_ALARM = 7
_ODDS_PER_UNIT, _MOST_ODDS = 32, 8


def _surprise(place: int) -> Decimal:
    """How much likelier a report at these odds is under a taste that is half contrary, as a log."""
    odds = max(place, 0.5) / _ODDS_PER_UNIT
    return Decimal(max(3 - odds, 1) / 2 / odds).ln(Context(prec=12))


_SURPRISES = snap(np.array(list(map(_surprise, range(_MOST_ODDS * _ODDS_PER_UNIT + 1))), float))


def weigh_reports(state: State, fit: Fit, odds: Floats) -> Floats:
    """Set each report's weight for its object, and return that for its author's taste."""
    members, reports = state.members, fit.reports
    for_taste = (reports.round >= members.taste_round[reports.member]).astype(np.float64)
    reports.weight = for_taste * members.say[reports.member] * ~reports.is_replaced
    if len(rows := np.flatnonzero(reports.kind != Kind.DEALT)):
        shares, voices = _volunteers_shares(state, reports[rows])
        for_taste[rows] *= shares
        # Volunteers fill gaps. They cannot outvote dealt reports, only have the object dealt again.
        dealt = reports.weight * (reports.kind == Kind.DEALT)
        has_dealt = sum_by(reports.object, dealt) > 0
        heeded = snap(np.minimum(odds[rows] / _DISSENTING, 1) ** 2)
        heeded[~has_dealt[reports.object[rows]]] = 1
        alone = np.zeros(len(reports))
        alone[rows] = snap(snap(reports.weight[rows] * shares) * heeded)
        crowds = np.maximum(_crowds(fit, rows, alone), voices)
        # A throng on an object that its taste was dealt is likely to be copying that report.
        throngs = np.clip(snap(crowds / voices) - _THRONG, 0, _MOST_THRONG)
        redundancy = 1 + snap(throngs * _crowds(fit, rows, dealt))
        reports.weight[rows] = snap(snap(alone[rows] * voices / crowds) / redundancy)
    if len(reports) > _MOST_TELLING:
        counts = np.maximum(np.bincount(reports.member), _MOST_TELLING)
        for_taste = snap(for_taste * _MOST_TELLING / counts[reports.member])
    return for_taste


def _volunteers_shares(state: State, reports: Reports) -> tuple[Floats, float]:
    """A volunteer has so many reports' worth of say, spread over all that it volunteers.

    It has a little to start with, what it has earned, and as much as most members use. Also
    returns how many voices the volunteers of one taste may have on one object.
    """
    members, window, is_seated = state.members, state.reports, state.is_seated()
    is_volunteered = (window.kind == Kind.VOLUNTEERED) & (window.grade != 0)
    counts = sum_by(window.member, is_volunteered, len(members))
    usual, is_late = quantile(counts[is_seated], 1, 2), reports.kind == Kind.LATE
    count = np.maximum(counts[reports.member] + members.late[reports.member] * is_late, 1)
    shares = snap((_UNEARNED_REPORTS + usual + members.earned[reports.member]) / count)
    shares = np.clip(shares, 0, np.where(is_late, _LATE_VOICE, _ONE_VOICE))
    return shares, _ONE_VOICE + constant(usual * int(is_seated.sum()) / max(len(state.objects), 1))


def _crowds(fit: Fit, rows: Ints, weights: Floats) -> Floats:
    """For these reports: the weight of all on the same object, as far as their tastes are alike."""
    tastes, reports = fit.model.tastes.mean[:, 1:], fit.reports
    lengths = sqrt(np.einsum("ni,ni->n", tastes, tastes) + 2**-8)
    squares = outer_squares(snap(tastes / lengths[:, None]))
    totals = fit.by_object(weights, squares)
    return snap(np.einsum("ri,ri->r", totals[reports.object[rows]], squares[reports.member[rows]]))


def credit_foresight(
    reports: Reports, is_new: Flags, is_live: Flags, before: Floats, after: Floats
) -> Floats:
    """Note the change that new dealt reports have made in the odds of the earlier ones.

    By Bayes' rule, that is also how much an earlier one helped to predict the new ones. Returns
    what this round has multiplied each report's odds by.
    """
    is_checked = sum_by(reports.object, is_new & (reports.kind == Kind.DEALT)) > 0
    rows = np.flatnonzero(is_checked[reports.object] & ~is_new & is_live)
    news = np.where(is_new, after, 1)
    news[rows] = snap(after[rows] / np.maximum(before[rows], 2**-8))
    reports.gain[rows] = np.clip(snap((1 + reports.gain[rows]) * news[rows]), 2**-6, 16) - 1
    return news


def review(state: State) -> None:
    """A member's say follows from the worst of three records.

    They are on the whole window, on its latest part, and on the objects that others added. So
    neither a long past nor easy objects of its own can cover for lies.
    """
    members, objects, count = state.members, state.objects, len(state.members)
    rows = np.flatnonzero(state.reports.gain)
    authors, on = state.reports.member[rows], state.reports.object[rows]
    # A report that was contradicted is forgiven as far as the model has since come round to it.
    forgiven = np.minimum(_FORGIVENESS * (state.reports.odds[rows] - _PLAUSIBLE), 0)
    gains = clip(np.maximum(state.reports.gain[rows], forgiven), 1)
    squares = snap(gains * gains)

    def sincerity(is_counted: Flags | bool) -> Floats:
        """Gains average 0 in reports that know nothing, and their own square in sincere ones."""
        totals = sum_by(authors, gains * is_counted, count) - _COST_OF_CHANGE * members.changes
        scale = sum_by(authors, squares * is_counted, count)
        return snap((totals + _PRIOR_RECORD) / (scale + _PRIOR_RECORD))

    is_recent = objects.added_round[on] >= objects.added_round[-_RECENT_OBJECTS:].min()
    is_foreign = objects.adder[on] != members.serial[authors]
    worst = np.stack([sincerity(part) for part in (True, is_recent, is_foreign)]).min(axis=0)
    full = constant(_FULL_SAY_AT * max(quantile(worst[state.is_seated()], 1, 2), 1))
    say = np.clip(snap((worst - _NO_SAY_AT) / (full - _NO_SAY_AT)), 0, 1)
    members.say = np.maximum(snap(say * say), LEAST_SAY)

    volunteered = state.reports.where(
        (state.reports.kind == Kind.VOLUNTEERED) & (state.reports.grade != 0)
    )
    earnings = _EARNINGS * clip(volunteered.gain, 1) - _FINE * (volunteered.odds < _CONTRADICTING)
    members.earned = sum_by(volunteered.member, earnings, count)


def changed_tastes(state: State, authors: Ints, news: Floats, weights: Floats) -> Ints:
    """The members whose earlier reports no longer tell of their taste.

    The test is Page's cumulative sum of surprises. A taste can change only between lots.
    """
    surprises = _SURPRISES[(np.minimum(news, _MOST_ODDS) * _ODDS_PER_UNIT + 0.5).astype(np.int64)]
    members, added = state.members, state.objects.added_round
    members.alarm_round[members.alarm == 0] = added.max()
    members.alarm += sum_by(authors, snap(surprises * weights), len(members))
    is_ringing = members.alarm > _ALARM
    has_changed = is_ringing & (members.alarm_round > np.maximum(members.taste_round, added.min()))
    members.taste_round[has_changed] = members.alarm_round[has_changed]
    members.changes += has_changed
    members.alarm[is_ringing | (members.alarm < 0)] = 0
    return np.flatnonzero(has_changed)


def disputed(state: State) -> Ints:
    """The objects on which a volunteer in good standing has just contradicted the others."""
    reports = state.reports
    is_new = (reports.round == state.round) & (reports.kind == Kind.VOLUNTEERED)
    rows = np.flatnonzero(is_new & (reports.grade != 0) & (reports.odds < _DISSENTING))
    if not len(rows):
        return rows
    shares = _volunteers_shares(state, reports[rows])[0] * state.members.say[reports.member[rows]]
    return np.unique(reports.object[rows[shares >= _DISPUTING_VOICE]])
