"""Who probes what.

A probe is worth the error that it saves its member, and more where it also teaches the others.
Members take turns, in an order drawn from the seed. Each takes the objects that are worth most to
it, and these then count as better known, so that the next member of that taste looks elsewhere.
A few probes go by lot instead, or nobody would ever test what the model is sure of.
"""

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.adaptive.allowance import Allowance, price
from lightbin.protocol.scoring.adaptive.fixed import (
    STEP,
    Flags,
    Floats,
    Ints,
    fractions,
    outer_squares,
    snap,
    sqrt,
)
from lightbin.protocol.scoring.adaptive.likelihood import risk
from lightbin.protocol.scoring.adaptive.state import State
from lightbin.protocol.scoring.adaptive.tables import Kind

_TURNS = 16
_CHOICES_PER_PROBE = 16
_MEMBERS_PER_TABLE = 32
_JITTER = 0.625
_BY_LOT = 1 / 32
_TEACHING = 2
_DISPUTED_RISK = 0.25
_CLARITY, _MOST_CLARITY = 2, 0.75
_BARRED, _DRAWN = -2, 4

_Turn = tuple[slice, slice]


def is_worth_a_probe(state: State, objects: Ints, members: Ints) -> Flags:
    """For each of a few objects: whether any of these members would pay for it from its credit."""
    worth, _ = _Tables(state, members[None], objects[None]).worth(np.s_[:, :])
    return np.asarray((worth > price(state.members.credit[members, None] - 1)).any(axis=(0, 1)))


def deal_work(
    state: State, objects: Ints, allowance: Allowance, stream: RandomStream
) -> tuple[Ints, Ints]:
    """The member and the object of each probe."""
    members = np.flatnonzero(allowance.limit)
    if not (len(members) and len(objects)):
        return members[:0], objects[:0]
    most = min(int(allowance.limit.max()), len(objects))
    seated, laid = _lay_tables(members, objects, most, stream)
    tables, (seats, width) = _Tables(state, seated, laid), (seated.shape[1], laid.shape[1])
    lots = fractions(stream, tables.appeal.size).reshape(tables.appeal.shape)
    tables.appeal = snap(tables.appeal * (1 - snap(lots * _JITTER)))
    is_drawn = lots * width < snap(allowance.usual * _BY_LOT)[seated, None]
    prices = allowance.prices(seated, most)

    per_turn, picks = -(-seats // _TURNS), []
    for first in range(0, seats, per_turn):
        turn = np.s_[:, first : first + per_turn]
        worth, doubt = tables.worth(turn)
        worth = np.where(tables.appeal[turn] > 0, worth + _DRAWN * is_drawn[turn], _BARRED)
        # No two keys are equal, so every sorting algorithm gives the same order.
        keys = (worth / -STEP).astype(np.int64) * width + np.arange(width)
        ranks, columns = np.divmod(np.sort(np.partition(keys, most - 1)[:, :, :most]), width)
        table, seat, place = np.nonzero(ranks * -STEP > prices[turn])
        column = columns[table, seat, place]
        picks.append((seated[table, first + seat], laid[table, column]))
        if len(table) and first + per_turn < seats:
            tables.expect(table, first + seat, column, doubt[table, seat, column])
    dealt_to, dealt = map(np.concatenate, zip(*picks, strict=True))
    return dealt_to, dealt


def _lay_tables(members: Ints, objects: Ints, most: int, stream: RandomStream) -> tuple[Ints, Ints]:
    """A large group splits into tables, each with a random part of the members and the objects.

    So the work grows with the probes, not with members times objects. An empty seat is -1.
    """
    count = (
        min(len(objects) // (_CHOICES_PER_PROBE * most), len(members) // _MEMBERS_PER_TABLE) or 1
    )
    seated = np.full(-(-len(members) // count) * count, -1)
    seated[: len(members)] = members[stream.permutation(len(members))]
    laid = objects[stream.permutation(len(objects))[: len(objects) // count * count]]
    return seated.reshape(-1, count).T, laid.reshape(count, -1)


class _Tables:
    """Arrays run over tables, then the members at a table, then the objects on it."""

    def __init__(self, state: State, members: Ints, objects: Ints) -> None:
        model = state.model
        tastes, traits = model.tastes[members.ravel()], model.traits[objects.ravel()]

        def by_table(rows: Floats) -> Floats:
            return rows.reshape(len(members), -1, rows.shape[-1])

        def product(of_members: Floats, of_objects: Floats) -> Floats:
            return snap(by_table(of_members) @ by_table(of_objects).mT)

        self._tastes, self._squares = by_table(tastes.mean), by_table(outer_squares(tastes.mean))
        self._spreads = by_table(traits.spreads())
        blur = np.maximum(product(tastes.spreads(), traits.moments()), 0)
        self._rest = blur + state.members.noise[members, None]
        self._variance = self._doubt(np.s_[:, :]) + self._rest
        self._risk = risk(product(tastes.mean, traits.mean), sqrt(self._variance), model.graded)
        if state.objects.is_disputed.any():
            floors = state.objects.is_disputed[objects][:, None] * _DISPUTED_RISK
            self._risk = np.maximum(self._risk, floors)
        self._is_graded = model.graded

        by_member, by_object = state.answer_rates()
        self._heard = snap(by_member * state.members.say)[members]
        self.appeal = snap(by_member[members, None] * by_object[objects][:, None])
        """The chance that a probe finds an opinion, or 0 where it may not be dealt."""
        self.appeal[_already_dealt(state, members, objects)] = 0
        latest = np.where(state.members.credit >= 1, state.round, state.members.budget_round)
        self.appeal *= state.objects.added_round[objects][:, None] <= latest[members, None]

    def worth(self, turn: _Turn) -> tuple[Floats, Floats]:
        """Also returns the doubt that is left once the probes dealt so far are answered."""
        doubt, before = self._doubt(turn), self._variance[turn]
        left = snap((doubt + self._rest[turn]) / before)
        use = snap(left * (left + _TEACHING * snap(doubt / before)))
        return snap(snap(self._risk[turn] * use) * self.appeal[turn]), doubt

    def expect(self, table: Ints, seat: Ints, column: Ints, doubt: Floats) -> None:
        """Narrow the objects' traits by as much as these probes' reports can be expected to."""
        taste, cell = self._tastes[table, seat], (table, seat, column)
        rows, spreads = table * self._spreads.shape[1] + column, self._spreads.reshape(-1)
        entries = rows[:, None] * taste.shape[1] ** 2 + np.arange(taste.shape[1] ** 2)
        along = snap(np.einsum("nij,nj->ni", spreads[entries].reshape(*taste.shape, -1), taste))
        # A rating measures an affinity. A like only does so in part, and less when it is foreseen.
        clarity = (
            1 if self._is_graded else np.minimum(snap(self._risk[cell] * _CLARITY), _MOST_CLARITY)
        )
        # Probes of one object in one turn may well tell the same, so they are averaged.
        shared = (doubt + self._rest[cell]) * np.bincount(rows)[rows]
        gain = snap(along * snap(clarity * self._heard[table, seat] / shared)[:, None])
        np.subtract.at(spreads, entries.ravel(), snap(np.einsum("ni,nj->nij", gain, along)).ravel())

    def _doubt(self, turn: _Turn) -> Floats:
        return np.maximum(snap(self._squares[turn] @ self._spreads.mT), 0)


def _already_dealt(state: State, members: Ints, objects: Ints) -> tuple[Ints, Ints, Ints]:
    """Volunteering does not count, or liars could pick their hands by volunteering the rest."""
    reports = state.reports
    counts = (reports.kind == Kind.DEALT) & ~reports.is_replaced
    who, what = zip((reports.member[counts], reports.object[counts]), state.held(), strict=True)
    # One more place than there are members, for the empty seats.
    seats, columns = np.full(len(state.members) + 1, -1), np.full(len(state.objects), -1)
    seats[members.ravel()] = np.arange(members.size)
    columns[objects.ravel()] = np.arange(objects.size)
    table, seat = np.divmod(seats[np.concatenate(who)], members.shape[1])
    its_table, column = np.divmod(columns[np.concatenate(what)], objects.shape[1])
    meet = (table == its_table) & (table >= 0)
    return table[meet], seat[meet], column[meet]
