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

MOST_VIEWED = 256
"""A view reaches only so many peers, the nearest, so its cost does not grow with the group."""

_FULL_TRUST = 255
_LEAST_LIKENESS = 0.25
_FAIRLY_SURE, _NEARLY_ALL = 0.65, 0.7
_MATE, _TRAITOR = 0.9, 0.25
_EVIDENCE = 5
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
    trust = (
        (likeness - _LEAST_LIKENESS * likeness.max(initial=0)) * members.say * outlook.has_reported
    )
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
    members, (targets, weights) = outlook.state.members, outlook.posted_trust
    own_targets, own_weights = np.array(own, np.int64).reshape(-1, 2).T
    own_targets = find(members.serial, own_targets)
    # The last place stands for no member: for padding, and for an observer itself.
    is_new = np.append(members.is_present, False)
    is_new[outlook.muted] = is_new[seat] = False
    others, reached = seat[:0], own_targets
    while len(reached := reached[is_new[reached]]) and len(others) < MOST_VIEWED - 1:
        level = reached[np.sort(np.unique(reached, return_index=True)[1])]
        others, is_new[level] = np.append(others, level)[: MOST_VIEWED - 1], False
        reached = targets[level].ravel()

    places = np.full(len(is_new), -1)
    places[seat], places[others] = 0, np.arange(1, len(others) + 1)
    own_edges = [np.zeros_like(own_targets), places[own_targets], own_weights]
    sources = places[others].repeat(targets.shape[1])
    table = np.hstack(
        [own_edges, [sources, places[targets[others]].ravel(), weights[others].ravel()]]
    )
    graph = TrustGraph(len(others) + 1, table.T[table[1] >= 0].astype(np.float64))
    return np.take(np.append(mechanism(graph, 0), 0), places[:-1])


def voices(guests: Reports, view: Floats) -> Floats:
    """Each report's part in the one voice, from -1 to 1, that all guests have on its object."""
    weights = np.maximum(view[guests.member], 0)
    totals = np.bincount(guests.object, weights)[guests.object]
    return np.asarray(np.sign(guests.grade) * weights / np.maximum(totals, 1e-12))


def distrusted(outlook: Outlook, chances: Floats) -> Ints:
    """Rows of members, given the peer's chance of liking each object of the window.

    Another taste is no reason: the model reads a contrary member in reverse, and is glad of it.
    """
    state, (authors, likes, dislikes) = outlook.state, outlook.sides_by_round
    tastes, count = state.model.tastes.mean, len(state.members)

    def tally(objects: Flags) -> tuple[Floats, Floats]:
        """For each member and round: its reports on these that agree, and those that do not."""
        liked, disliked = objects * (chances > 0.5) * 1.0, objects * (chances <= 0.5) * 1.0
        return likes @ liked + dislikes @ disliked, likes @ disliked + dislikes @ liked

    is_sure = np.maximum(chances, 1 - chances) > _FAIRLY_SURE
    is_plain = np.where(chances > 0.5, outlook.popularity, 1 - outlook.popularity) > _NEARLY_ALL
    right, wrong = tally(is_sure & is_plain)
    against = right * np.log(_TRAITOR) + wrong * np.log(2 - _TRAITOR)
    contradicts = np.bincount(authors, against, count) > _EVIDENCE

    right, wrong = tally(is_sure)
    power = (tastes[:, 1:] ** 2).sum(axis=1) / state.members.noise
    is_known = np.bincount(authors, right + wrong, count) >= _TELLING_REPORTS
    tells_nothing = is_known & (
        power < np.median(power[is_known]) / 16 if is_known.any() else False
    )
    is_suspect = contradicts | tells_nothing | (state.members.say <= LEAST_SAY)
    return np.flatnonzero(
        (is_suspect | _has_turned(authors, right, wrong, count)) & state.is_seated()
    )


def _has_turned(authors: Ints, right: Floats, wrong: Floats, count: int) -> Flags:
    """Whether agreeing up to some round and disagreeing after it fits better than any one rate."""
    as_mate, as_traitor = (
        right * np.log(rate) + wrong * np.log(1 - rate) for rate in (_MATE, _TRAITOR / 2)
    )
    running = np.concatenate([[0], np.cumsum(as_mate - as_traitor)])
    firsts = np.flatnonzero(np.diff(authors, prepend=-1))
    best = np.zeros(count)
    best[authors[firsts]] = (np.maximum.reduceat(running[1:], firsts) - running[firsts]).clip(0)
    right, total = np.bincount(authors, right, count), np.bincount(authors, right + wrong, count)
    steady = xlogy(right, right) + xlogy(total - right, total - right) - xlogy(total, total)
    return np.asarray(best + np.bincount(authors, as_traitor, count) - steady > _EVIDENCE)
