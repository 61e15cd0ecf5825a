"""Whom a peer trusts and distrusts, and the view that it takes of everybody."""

import numpy as np
from scipy.special import xlogy

from lightbin.protocol.limits import MAX_TRUST_EDGES
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.scoring.adaptive.credibility import LEAST_SAY
from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.tables import Kind, Reports, find

MOST_VIEWED = 512
"""A view reaches only so many peers, the nearest, so its cost does not grow with the group."""

_FULL_TRUST = 255
_LEAST_LIKENESS = 0.25
_FAIRLY_SURE, _NEARLY_ALL = 0.65, 0.7
_MATE, _TRAITOR = 0.9, 0.25
_EVIDENCE = 5
_MOST_POLLED = 64
_TELLING_REPORTS = 24

Edges = list[tuple[int, int]]


def edges(outlook: Outlook, seat: Ints, taste: Floats, grades: Ints) -> Edges:
    """To members of like taste, as far as they are believed, and to guests that agree with it."""
    members, tastes, reports = (
        outlook.state.members,
        outlook.state.model.tastes.mean,
        outlook.window.reports,
    )
    likeness = tastes @ taste / np.sqrt(((tastes**2).sum(axis=1) + 1) * (taste @ taste + 1))
    has_reported = outlook.state.asked() > members.lapsed
    trust = (likeness - _LEAST_LIKENESS * likeness.max(initial=0)) * members.say * has_reported
    if members.is_guest.any():
        guests = reports.where(reports.kind == Kind.GUEST)
        sides = np.sign(guests.grade * grades[guests.object])
        right, wrong = (np.bincount(guests.member, sides == s, len(members)) for s in (1, -1))
        trust = np.where(members.is_guest, (right - 2 * wrong) / (right + wrong + 8), trust)
    weights = (trust * _FULL_TRUST).astype(np.int64) * members.is_present
    weights[seat] = weights[outlook.muted] = 0
    # Members come first, so that a crowd of guests cannot take their places.
    best = np.lexsort((-weights, members.is_guest, weights <= 0))[:MAX_TRUST_EDGES]
    best = np.sort(best[weights[best] > 0])
    return list(zip(members.serial[best].tolist(), weights[best].tolist(), strict=True))


def view(outlook: Outlook, seat: Ints, own: Edges, mechanism: Mechanism) -> Floats:
    """By row of the members. The peer's own edges are the fresh ones, posted or not."""
    members, posted = outlook.state.members, outlook.state.trust
    heard = set(members.serial[members.is_present].tolist()) - set(
        members.serial[outlook.muted].tolist()
    )
    me = int(members.serial[seat[0]]) if len(seat) else -1
    nearest, places, table = [me], {me: 0}, []
    for source in nearest:
        for target, weight in own if source == me else posted.get(source, []):
            if target not in places and target in heard and len(nearest) < MOST_VIEWED:
                places[target] = len(nearest)
                nearest.append(target)
            if target in places:
                table.append((places[source], places[target], float(weight)))
    # The last place takes an observer's score for itself.
    scores = np.zeros(len(members) + 1)
    scores[find(members.serial, np.array(nearest))] = mechanism(TrustGraph(len(nearest), table), 0)
    return scores[:-1]


def voices(guests: Reports, view: Floats) -> Floats:
    """Each report's part in the one voice, from -1 to 1, that all guests have on its object."""
    weights = np.maximum(view[guests.member], 0)
    totals = np.bincount(guests.object, weights)[guests.object]
    return np.asarray(np.sign(guests.grade) * weights / np.maximum(totals, 1e-12))


def distrusted(outlook: Outlook, chances: Floats) -> Ints:
    """Rows of members, given the peer's chance of liking each object of the window.

    Another taste is no reason: the model reads a contrary member in reverse, and is glad of it.
    """
    state, reports = outlook.state, outlook.window.reports
    is_sure = np.maximum(chances, 1 - chances) > _FAIRLY_SURE
    rows = np.flatnonzero(
        (reports.grade != 0) & (reports.kind != Kind.GUEST) & is_sure[reports.object]
    )
    rows = rows[np.lexsort((reports.round[rows], reports.member[rows]))]
    authors, objects, count = reports.member[rows], reports.object[rows], len(state.members)
    agrees = (reports.grade[rows] > 0) == (chances[objects] > 0.5)

    tastes = state.model.tastes.mean
    polled = tastes[state.is_seated()][:: count // _MOST_POLLED + 1]
    with_me = (polled @ outlook.window.traits.mean.T > 0) == (chances > 0.5)
    is_plain = (with_me.sum(axis=0) > _NEARLY_ALL * len(polled))[objects]
    against = np.log(np.where(agrees, _TRAITOR / 2, 1 - _TRAITOR / 2) * 2) * is_plain
    contradicts = np.bincount(authors, against, count) > _EVIDENCE

    power = (tastes[:, 1:] ** 2).sum(axis=1) / state.members.noise
    is_known = np.bincount(authors, minlength=count) >= _TELLING_REPORTS
    tells_nothing = is_known & (
        power < np.median(power[is_known]) / 16 if is_known.any() else False
    )
    is_suspect = contradicts | tells_nothing | (state.members.say <= LEAST_SAY)
    return np.flatnonzero((is_suspect | _has_turned(authors, agrees, count)) & state.is_seated())


def _has_turned(authors: Ints, agrees: Flags, count: int) -> Flags:
    """Whether agreeing up to some report and disagreeing after it fits better than any one rate."""
    as_mate, as_traitor = (
        np.log(np.where(agrees, rate, 1 - rate)) for rate in (_MATE, _TRAITOR / 2)
    )
    running = np.concatenate([[0], np.cumsum(as_mate - as_traitor)])
    best = np.zeros(count)
    np.maximum.at(best, authors, running[1:] - running[authors.searchsorted(authors)])
    right, total = np.bincount(authors, agrees, count), np.bincount(authors, minlength=count)
    steady = xlogy(right, right) + xlogy(total - right, total - right) - xlogy(total, total)
    return np.asarray(best + np.bincount(authors, as_traitor, count) - steady > _EVIDENCE)
