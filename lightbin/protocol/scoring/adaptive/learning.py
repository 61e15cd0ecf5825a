"""From a round's reports to the model."""

from dataclasses import replace
from fractions import Fraction
from itertools import chain

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.adaptive import credibility, rank
from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints, snap, sqrt, sum_by
from lightbin.protocol.scoring.adaptive.model import Comparison, Fit, unknown_traits
from lightbin.protocol.scoring.adaptive.state import State
from lightbin.protocol.scoring.adaptive.tables import Entry, Kind, Reports, find

_MOST_UNASKED = 256
"""The most volunteered reports that are kept on one object, and the most by guests."""
_RELEARN_PART = 12
_OVERDUE_ROUNDS, _OVERDUE_PART = 16, 64
_MOST_SWEEPS, _LAST_SWEEPS, _HISTORY_SWEEPS = 6, 2, 16


def learn(state: State, is_ending: Flags) -> list[Entry]:
    """Take in the round's reports, and return them as they are to be stored.

    Objects with a new report are fitted again at once. Tastes are when a fair part of all reports
    is new, so the cost for each report is about the same in a batch and in a stream.
    """
    entries, is_touched = _file_inbox(state)
    is_touched[state.object_rows(list(state.stale))] = True
    state.stale.clear()
    if not is_touched.any():
        return entries
    is_opinion = state.is_opinion()
    new, total = _unlearnt_part(state, is_opinion)
    is_overdue = (
        state.round - state.learnt_round >= _OVERDUE_ROUNDS and new * _OVERDUE_PART >= total
    )
    is_last, sweeps = bool((is_ending & is_touched).any()), 0
    if is_opinion.any() and (new * _RELEARN_PART >= total or is_overdue or is_last):
        sweeps = max(_MOST_SWEEPS * min(new, total) ** 2 // total**2, 1) + _LAST_SWEEPS * is_last
        sweeps += _HISTORY_SWEEPS * state.has_inherited
        state.unlearnt, state.learnt_round, state.has_inherited = 0, state.round, False
        is_touched = sum_by(state.reports.object, is_opinion, len(is_touched)) > 0
    _refit(state, is_touched, np.flatnonzero(is_touched[state.reports.object] & is_opinion), sweeps)
    return entries


def infer_traits(state: State, fit: Fit, passes: int) -> None:
    """With tastes as they stand."""
    for _ in range(passes):
        seen = fit.compare()
        credibility.weigh_reports(state, fit, seen.evidence.odds)
        fit.fit_factors(seen)
        fit.fit_traits()


def tabulate(state: State, entries: list[Entry], numbers: Ints) -> Reports:
    """Their objects become rows of the sorted `numbers`. Unknown objects and members become -1."""
    columns = np.fromiter(chain.from_iterable(entries), np.int64).reshape(-1, 5).T
    return Reports.of(
        len(entries),
        member=find(state.members.serial, columns[0]),
        object=find(numbers, columns[1]),
        grade=columns[2],
        kind=columns[3],
        round=columns[4],
        odds=1,
    )


def without_repeats(reports: Reports) -> Reports:
    """A member's last word on an object replaces its others. The first stays on its record, and so
    does any that has counted against it.
    """
    pairs = reports.object << 32 | reports.member
    order = np.argsort(pairs, kind="stable")
    is_new_pair = np.diff(pairs[order], prepend=-1, append=-1) != 0
    is_first, is_last = np.empty((2, len(reports)), bool)
    is_first[order], is_last[order] = is_new_pair[:-1], is_new_pair[1:]
    reports.is_replaced |= ~is_last
    is_kept = is_first | is_last | (reports.gain < 0)
    for kind in (Kind.VOLUNTEERED, Kind.GUEST):
        rows = np.flatnonzero((reports.kind == kind) & is_kept)
        place = np.arange(len(rows)) - reports.object[rows].searchsorted(reports.object[rows])
        is_kept[rows[place >= _MOST_UNASKED]] = False
    return reports if is_kept.all() else reports.where(is_kept)


def _unlearnt_part(state: State, is_opinion: Flags) -> tuple[int, int]:
    """Of all opinions, or of the dealt ones if that is larger, so that no flood can delay a fit."""
    rounds = state.reports.round[is_opinion & (state.reports.kind == Kind.DEALT)]
    dealt = min(int((rounds > state.learnt_round).sum()), state.unlearnt), max(len(rounds), 1)
    whole = state.unlearnt, max(int(is_opinion.sum()), 1)
    return max(whole, dealt, key=lambda part: Fraction(*part))


def _file_inbox(state: State) -> tuple[list[Entry], Flags]:
    """Also returns, for each object, whether it has a new report by a member."""
    entries, state.inbox = state.inbox, []
    if not entries:
        return entries, np.zeros(len(state.objects), bool)
    new = tabulate(state, entries, state.objects.number)
    is_late = (new.object < 0) & (new.kind == Kind.VOLUNTEERED) & (new.member >= 0)
    state.members.late += np.bincount(new.member[is_late], minlength=len(state.members))
    for place in np.flatnonzero(is_late).tolist():
        entries[place] = (*entries[place][:3], int(Kind.LATE), state.round)
    new = new.where((new.object >= 0) & (new.member >= 0))
    state.add_reports(new)
    if state.reports.kind.any() or state.reports.is_replaced.any():
        state.reports = without_repeats(state.reports)
    is_members = new.kind != Kind.GUEST
    state.unlearnt += int(np.count_nonzero(new.grade[is_members]))
    return entries, sum_by(new.object, is_members, len(state.objects)) > 0


def _refit(state: State, is_chosen: Flags, rows: Ints, sweeps: int) -> None:
    """Fit the chosen objects to these reports. With any sweeps, they must be all opinions."""
    objects, reports = np.flatnonzero(is_chosen), state.reports[rows]
    in_window, reports.object = reports.object, (np.cumsum(is_chosen) - 1)[reports.object]
    model = replace(state.model, traits=state.model.traits[objects])
    fit, is_new = Fit(model, reports, state.members.noise), reports.round == state.round

    # New dealt reports go in first and alone, to see what they make of the earlier ones.
    before = fit.compare()
    is_dealt = reports.kind == Kind.DEALT
    reports.weight[is_new] = (state.members.say[reports.member] * is_dealt)[is_new]
    fit.fit_factors(before)
    fit.fit_traits()
    seen = fit.compare()
    reports.foreseen[is_new], reports.odds = (
        _favour(state, reports, before.expected, before)[is_new],
        seen.evidence.odds,
    )
    # A corrected report is still checked, unless its object or its author's taste has changed.
    since = state.objects.added_round[in_window], state.members.taste_round[reports.member]
    is_live = reports.round >= np.maximum(*since)
    news = credibility.credit_foresight(
        reports, is_new, is_live, before.evidence.odds, reports.odds
    )
    state.reports.gain[rows], state.reports.odds[rows] = reports.gain, reports.odds
    credibility.review(state)

    telling = credibility.weigh_reports(state, fit, reports.odds)
    changed = credibility.changed_tastes(state, reports.member, news, telling)
    if len(changed):
        telling, state.learnt_round = (
            credibility.weigh_reports(state, fit, reports.odds),
            -_OVERDUE_ROUNDS,
        )
    fit.fit_factors(seen)
    for sweep in range(sweeps):
        if sweep:
            fit.fit_traits()
            seen = fit.compare()
            telling = credibility.weigh_reports(state, fit, seen.evidence.odds)
            fit.fit_factors(seen)
        _learn_tastes(
            fit, seen, telling, None if sweep % 2 else RandomStream("traits", state.round, sweep)
        )
    fit.fit_traits()

    # Half of a report's pull on its author's taste is taken out too, which calibrates best.
    unaided = seen.expected - snap(seen.blur * seen.evidence.slope / 2)
    reports.expected, reports.object = _favour(state, reports, unaided, seen), in_window
    state.reports.put(rows, reports)
    if sweeps:
        state.model = replace(model, traits=unknown_traits(len(state.objects), model.size))
    state.model.traits.put(objects, model.traits)


def _learn_tastes(fit: Fit, seen: Comparison, telling: Floats, stream: RandomStream | None) -> None:
    """With a stream, also look for new traits."""
    active = np.flatnonzero(sum_by(fit.reports.member, telling))
    if fit.model.graded:
        fit.fit_noise(seen, telling)
    fit.fit_tastes(seen, telling)
    fit.fit_usual_taste(active)
    fit.standardise(active)
    rank.drop_idle_trait(fit.model, active)
    if stream:
        rank.add_traits(fit, seen, stream)


def _favour(state: State, reports: Reports, means: Floats, seen: Comparison) -> Floats:
    return snap(np.sign(reports.grade) * (means - state.threshold()) / sqrt(seen.variance))
