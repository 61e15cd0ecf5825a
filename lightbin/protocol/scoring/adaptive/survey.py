"""The public state of scoring: a fold of the board's events, the same at every peer.

Events come in rounds. After a round's events, `close_round` learns from its reports and says what
has settled. If `wants_deal` is then true, `deal` hands out the next probes. An event that makes no
sense, such as a report by a stranger, is ignored, since it may come from anybody.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_DEALS, MAX_OBJECTS, MAX_TRUST_EDGES
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive import (
    allowance,
    credibility,
    dealing,
    learning,
    storage,
    waves,
)
from lightbin.protocol.scoring.adaptive.allowance import BURST, PRIVATE_BUDGET, PRIVATE_SHARE
from lightbin.protocol.scoring.adaptive.fixed import Ints, constant, snap
from lightbin.protocol.scoring.adaptive.model import Model
from lightbin.protocol.scoring.adaptive.state import Eviction, State
from lightbin.protocol.scoring.adaptive.tables import Entry, Kind, Members, Objects

NOBODY = -1
_DEALT = int(Kind.DEALT)


@dataclass(frozen=True)
class Deal:
    is_sample: bool
    hands: Mapping[int, list[int]]
    """By member: the objects that it is to probe, in increasing order. No hand is empty."""
    free_choices: Mapping[int, int]
    """By member: how many more probes it offered than it may be dealt."""
    deals_left: int
    """How many work deals can follow this one, for the objects that are open now."""


@dataclass(frozen=True)
class Changes:
    """What a round did."""

    objects: list[int]
    """Those that have settled, or have a new report."""
    evicted: list[Eviction]
    late: list[Entry]
    """Reports on objects that had left the window."""


class Survey:
    def __init__(self, *, graded: bool, deals: int = MAX_DEALS) -> None:
        if not 1 <= deals <= MAX_DEALS:
            raise InputError(f"deals must be from 1 to {MAX_DEALS}, not {deals}")
        self.state = State(Model.empty(graded), deals)
        self._evicted: list[Eviction] = []

    def to_bytes(self) -> bytes:
        return storage.save(self.state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        survey = cls.__new__(cls)
        survey.state, survey._evicted = storage.load(data), []
        return survey

    def join(self, members: Collection[int], *, as_guests: bool = False) -> None:
        """Joining again changes the role. A guest's reports never come to count as a member's."""
        state = self.state
        new = np.setdiff1d(np.array(list(members), np.int64), state.members.serial)
        state.add_members(Members.of(len(new), serial=new, noise=1, say=1))
        if as_guests:
            for member in state.members.serial[self._seats(members)].tolist():
                self.withdraw(member)
        rows = state.member_rows(list(members))
        state.members.is_present[rows], state.members.is_guest[rows] = True, as_guests

    def leave(self, member: int) -> None:
        """Its reports still count, until they leave the window."""
        self.withdraw(member)
        self.state.members.is_present[self.state.member_rows([member])] = False
        self.state.trust.pop(member, None)

    def forget_before(self, round_: int) -> list[int]:
        """Reports of earlier rounds. Returns the objects that they were on."""
        state = self.state
        is_old = state.reports.round < round_
        touched = np.unique(state.objects.number[state.reports.object[is_old]])
        state.reports = state.reports.where(~is_old)
        old = np.flatnonzero((state.objects.added_round < round_) & ~state.objects.is_open)
        if len(old := old[~state.is_pending()[old]]):
            self._evicted.append(state.evict(old))
        return list(touched.tolist())

    def number(self, count: int) -> range:
        """Give out the next numbers. The objects do not wait for probes until they are opened."""
        self.state.object_count += count
        return range(self.state.object_count - count, self.state.object_count)

    def open(self, objects: Collection[int], by: int = NOBODY) -> None:
        """Earlier reports on them stay only on their authors' records."""
        state, numbers = self.state, np.unique(np.array(objects, np.int64))
        if len(seen := state.object_rows(numbers)):
            self.retire(objects)
            state.reports.is_replaced |= np.isin(state.reports.object, seen)
            state.stale.update(state.objects.number[seen].tolist())
        self._evicted += state.slide_window()
        allowance.cap_credit(state)
        state.members.credit += state.members.share * len(numbers)
        state.put_objects(
            Objects.of(
                len(numbers), number=numbers, adder=by, added_round=state.round, is_open=True
            )
        )

    def end_waves(self, objects: Collection[int]) -> None:
        """They settle with this round, unless a hand holds them."""
        table, rows = self.state.objects, self.state.object_rows(list(objects))
        self.state.lapsed.difference_update(objects)
        table.waves[rows] = table.wave[rows] = np.maximum(table.wave[rows], 1)

    def retire(self, objects: Collection[int]) -> None:
        state, retired = self.state, set(objects)
        rows = state.object_rows(list(retired))
        state.objects.is_retired[rows], state.objects.is_open[rows] = True, False
        hands = {m: {n: hand[n] for n in hand.keys() - retired} for m, hand in state.hands.items()}
        state.hands = {member: hand for member, hand in hands.items() if hand}

    def offer(self, member: int, probes: int, through_round: int = 0) -> None:
        """A budget for the objects added up to that round, in place of what is left of another."""
        state, seat = self.state, self._seats([member])
        probes = min(max(probes, 0), MAX_OBJECTS)
        state.members.budget[seat] = probes - int(probes * PRIVATE_BUDGET)
        state.members.budget_round[seat] = through_round

    def reopen(self, after_round: int) -> None:
        """Give new waves to the settled objects that were added since then."""
        objects = self.state.objects
        rows = (objects.added_round > after_round) & ~objects.is_open & ~objects.is_retired
        objects.is_open[rows], objects.waves[rows], objects.wave[rows] = True, 0, 0

    def follow(self, member: int, share: float | None) -> None:
        """Offer this many probes, from 0 to 1, with each object that arrives. `None` stops."""
        members, seat = self.state.members, self._seats([member])
        is_new = ~members.is_following[seat]
        members.is_following[seat] = share is not None
        members.share[seat] = constant(constant(min(max(share or 0, 0), 1)) * (1 - PRIVATE_SHARE))
        members.credit[seat] *= share is not None
        members.credit[seat] += is_new * snap(
            members.share[seat] * allowance.work_left(self.state).sum()
        )

    def top_up(self, member: int, probes: int) -> None:
        """A follower's credit grows by this much, as far as it may save."""
        members, seat = self.state.members, self._seats([member])
        members.credit[seat] += min(probes, BURST) * members.is_following[seat]
        allowance.cap_credit(self.state)

    def report(self, member: int, objects: Sequence[int], grades: Sequence[int]) -> None:
        """Whatever is not in the member's hand is volunteered: a free choice, or published."""
        hand = self.state.hands.get(member, {})
        self._receive(member, objects, grades, hand)
        if not hand:
            self.state.hands.pop(member, None)

    def inherit(self, member: int, objects: Sequence[int], grades: Sequence[int]) -> None:
        """Reports from before this survey began, which count as dealt if it has a seat."""
        hand = dict.fromkeys(objects, _DEALT) if len(self._seats([member])) else {}
        self._receive(member, objects, grades, hand)
        self.state.sampled, self.state.has_inherited = waves.SAMPLE, True

    def lapse(self, member: int, objects: Collection[int] | None = None) -> None:
        """Its hand, or this part of it, goes to others. It does not get the probes back."""
        state = self.state
        hand = state.hands.pop(member, {})
        lost = set(hand) if objects is None else hand.keys() & set(objects)
        if kept := {number: kind for number, kind in hand.items() if number not in lost}:
            state.hands[member] = kept
        state.members.lapsed[state.member_rows([member])] += len(lost)
        state.lapsed.update(lost)

    def trust(self, member: int, edges: Sequence[tuple[int, int]]) -> None:
        """In place of its earlier edges."""
        if self.state.members.is_present[self.state.member_rows([member])].any():
            self.state.trust[member] = list(edges[:MAX_TRUST_EDGES])

    def close_round(self) -> Changes:
        state = self.state
        objects, was_open = state.objects, state.objects.is_open.copy()
        entries = learning.learn(state, waves.is_ending(state))
        disputed = credibility.disputed(state)
        waves.end_budgets(state)
        waves.give_extra_wave(state, state.object_rows(list(state.lapsed)))
        objects.is_disputed[waves.give_extra_wave(state, disputed[~was_open[disputed]])] = True
        waves.settle(state)
        state.lapsed.clear()
        state.forget_leavers()
        state.round += 1
        evicted, self._evicted = self._evicted, []
        settled, reported = objects.number[was_open & ~objects.is_open], {e[1] for e in entries}
        outside = reported.difference(objects.number[state.object_rows(list(reported))].tolist())
        late = [entry for entry in entries if entry[1] in outside] if outside else []
        return Changes(sorted(reported.union(settled.tolist())), evicted, late)

    @property
    def wants_deal(self) -> bool:
        return self.state.wants_deal

    def deal(self, seed: bytes) -> Deal:
        """The seed must have been unknown until the last round's reports were final."""
        state, stream = self.state, RandomStream("deal", seed)
        objects, members = state.objects, state.members
        is_due = waves.is_due(state)
        sample = waves.draw_sample(state, waves.plan(state, is_due), stream)
        if len(sample):
            sizes = allowance.charge_sample(state, len(sample))
            who, places = np.nonzero(np.arange(len(sample)) < sizes[:, None])
            what, excess = sample[places], np.zeros_like(sizes)
        else:
            allowed = allowance.allow(state, is_due, stream)
            who, what = dealing.deal_work(state, np.flatnonzero(is_due), allowed, stream)
            waves.advance(state, is_due)
            allowance.charge(state, allowed, np.bincount(who, minlength=len(members)))
            excess = allowed.excess
        state.wants_deal = False
        choosers = np.flatnonzero(excess)
        return Deal(
            len(sample) > 0,
            self._hand_out(who, what),
            dict(zip(members.serial[choosers].tolist(), excess[choosers].tolist(), strict=True)),
            int((objects.waves - objects.wave)[objects.is_open].max(initial=0)),
        )

    def hand(self, member: int) -> list[int]:
        """All that it was dealt and has not answered, of however many deals."""
        return sorted(self.state.hands.get(member, ()))

    def promised(self, member: int) -> int:
        """The probes that it must keep for its hand, and for deals from what it has offered."""
        members, seat = self.state.members, self._seats([member])
        return int((members.budget[seat] + members.credit[seat]).sum()) + len(self.hand(member))

    def open_objects(self) -> list[int]:
        numbers: list[int] = self.state.objects.number[self.state.objects.is_open].tolist()
        return numbers

    def _receive(
        self, member: int, objects: Sequence[int], grades: Sequence[int], hand: dict[int, int]
    ) -> None:
        state = self.state
        row = int(state.members.serial.searchsorted(member))
        is_known = row < len(state.members) and state.members.serial[row] == member
        if not (is_known and state.members.is_present[row] and len(objects) == len(grades)):
            return
        unasked = int(Kind.GUEST if state.members.is_guest[row] else Kind.VOLUNTEERED)
        said = {
            number: grade
            for number, grade in zip(objects, grades, strict=True)
            if 0 <= number < state.object_count and abs(grade) <= TOP_GRADE
        }
        state.inbox += [
            (member, number, grade, hand.pop(number, unasked), state.round)
            for number, grade in said.items()
        ]

    def _hand_out(self, who: Ints, what: Ints) -> dict[int, list[int]]:
        state, order = self.state, np.lexsort((what, who))
        rows, starts = np.unique(who[order], return_index=True)
        numbers, bounds = state.objects.number[what[order]].tolist(), [*starts.tolist(), len(who)]
        hands = {
            member: numbers[bounds[place] : bounds[place + 1]]
            for place, member in enumerate(state.members.serial[rows].tolist())
        }
        for member, hand in hands.items():
            state.hands.setdefault(member, {}).update(dict.fromkeys(hand, _DEALT))
        return hands

    def withdraw(self, member: int) -> None:
        self.lapse(member)
        self.offer(member, 0)
        self.follow(member, None)

    def _seats(self, members: Collection[int]) -> Ints:
        rows = self.state.member_rows(list(members))
        return rows[self.state.members.is_present[rows] & ~self.state.members.is_guest[rows]]
