"""All that the public state holds, and how it is kept within bounds."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints, quantile, snap, sum_by
from lightbin.protocol.scoring.adaptive.likelihood import GRADES_PER_UNIT
from lightbin.protocol.scoring.adaptive.model import Model, unknown_traits
from lightbin.protocol.scoring.adaptive.tables import Entry, Kind, Members, Objects, Reports, find

WINDOW = 1024
"""Settled objects that are kept, beside all open ones."""


class Eviction(NamedTuple):
    """Objects that have left the window, and each member's last word on them."""

    objects: Ints
    entries: Ints
    """A row for each `Entry`, by increasing object."""


@dataclass
class State:
    model: Model
    deals: int
    """The most work deals that an object takes part in."""
    members: Members = field(default_factory=lambda: Members.of(0))
    objects: Objects = field(default_factory=lambda: Objects.of(0))
    reports: Reports = field(default_factory=lambda: Reports.of(0))
    hands: dict[int, dict[int, int]] = field(default_factory=dict)
    """By member: the objects that it was dealt and has not answered, each with its `Kind`."""
    trust: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    inbox: list[Entry] = field(default_factory=list)
    """The reports of this round."""
    lapsed: set[int] = field(default_factory=set)
    stale: set[int] = field(default_factory=set)
    """The objects that have lapsed in this round, and those that have been added again."""
    round: int = 0
    object_count: int = 0
    sampled: int = 0
    wants_deal: bool = False
    has_inherited: bool = False
    unlearnt: int = 0
    learnt_round: int = 0
    """How many reports have come since tastes were last fitted, and in which round that was."""

    def member_rows(self, serials: ArrayLike) -> Ints:
        """Of those that are known."""
        rows = find(self.members.serial, np.asarray(serials, np.int64))
        return rows[rows >= 0]

    def object_rows(self, numbers: ArrayLike) -> Ints:
        """Of those that are in the window."""
        rows = find(self.objects.number, np.asarray(numbers, np.int64))
        return rows[rows >= 0]

    def held(self) -> tuple[Ints, Ints]:
        """The member and the object of each probe that is not yet answered."""
        if not self.hands:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        sizes = [len(hand) for hand in self.hands.values()]
        numbers = [number for hand in self.hands.values() for number in hand]
        return self.member_rows(list(self.hands)).repeat(sizes), self.object_rows(numbers)

    def is_pending(self) -> Flags:
        return np.bincount(self.held()[1], minlength=len(self.objects)) > 0

    def asked(self) -> Floats:
        """For each member: on how many objects of the window it was dealt, and answered or not."""
        is_dealt = self.reports.kind == Kind.DEALT
        return sum_by(self.reports.member, is_dealt, len(self.members)) + self.members.lapsed

    def answer_rates(self) -> tuple[Floats, Floats]:
        """How often each member has an opinion to give; and each object, beside what is usual."""
        reports, objects = self.reports, len(self.objects)
        is_dealt = reports.kind == Kind.DEALT
        has_opinion = is_dealt & (reports.grade != 0)
        answers = sum_by(reports.member, has_opinion, len(self.members))
        by_member = snap((answers + 2) / (self.asked() + 2))
        expected = sum_by(reports.object, by_member[reports.member] * is_dealt, objects)
        return by_member, snap((sum_by(reports.object, has_opinion, objects) + 4) / (expected + 4))

    def is_seated(self) -> Flags:
        return self.members.is_present & ~self.members.is_guest

    def is_opinion(self) -> Flags:
        """For each report: whether it is a member's, and no pass."""
        flags: Flags = (self.reports.grade != 0) & (self.reports.kind != Kind.GUEST)
        return flags

    def threshold(self) -> float:
        """The affinity that parts likes from dislikes. On a scale of stars it lies between two."""
        if not self.model.graded:
            return 0
        grades = self.reports.grade[self.reports.kind == Kind.DEALT]
        likes, dislikes = grades[grades > 0], grades[grades < 0]
        if not (len(likes) and len(dislikes)):
            return 0
        return (quantile(likes, 1, 16) + quantile(dislikes, 15, 16)) / 2 / GRADES_PER_UNIT

    def add_members(self, members: Members) -> None:
        self.members += members
        self.model.tastes += self.model.strangers(len(members))
        self._keep_members(np.argsort(self.members.serial))

    def put_objects(self, objects: Objects) -> None:
        """In place of any with the same numbers, whose reports they take over."""
        rows = find(self.objects.number, objects.number)
        self.objects.put(rows[rows >= 0], objects.where(rows >= 0))
        self.objects += objects.where(rows < 0)
        self.model.traits += unknown_traits(int((rows < 0).sum()), self.model.size)
        if (np.diff(self.objects.number) < 0).any():
            self.keep_objects(np.argsort(self.objects.number))

    def add_reports(self, reports: Reports) -> None:
        joined = self.reports + reports
        self.reports = joined[np.argsort(joined.object, kind="stable")]

    def slide_window(self) -> list[Eviction]:
        """Forget the oldest settled objects, some at a time."""
        settled = np.flatnonzero(~self.objects.is_open)
        if len(settled) < WINDOW + WINDOW // 16:
            return []
        oldest = settled[np.argsort(self.objects.added_round[settled], kind="stable")[:-WINDOW]]
        return [self.evict(oldest)]

    def evict(self, rows: Ints) -> Eviction:
        """These objects have settled."""
        gone = self.reports.where(np.isin(self.reports.object, rows) & ~self.reports.is_replaced)
        columns = self.members.serial[gone.member], self.objects.number[gone.object]
        entries = np.column_stack([*columns, gone.grade, gone.kind, gone.round])
        eviction = Eviction(np.sort(self.objects.number[rows]), entries)
        settled = int((~self.objects.is_open).sum())
        self.keep_objects(np.delete(np.arange(len(self.objects)), rows))
        for counts in (self.members.lapsed, self.members.changes):
            counts[:] = snap(counts * (settled - len(rows)) / settled)
        return eviction

    def forget_leavers(self) -> None:
        """Those whose reports have all left the window."""
        is_kept = self.members.is_present.copy()
        is_kept[self.reports.member] = True
        if not is_kept.all():
            self._keep_members(np.flatnonzero(is_kept))

    def keep_objects(self, rows: Ints) -> None:
        self.reports.object = _renumbering(rows, len(self.objects))[self.reports.object]
        order = np.argsort(self.reports.object, kind="stable")
        self.reports = self.reports[order[self.reports.object[order] >= 0]]
        self.objects, self.model.traits = self.objects[rows], self.model.traits[rows]

    def _keep_members(self, rows: Ints) -> None:
        self.reports.member = _renumbering(rows, len(self.members))[self.reports.member]
        self.members, self.model.tastes = self.members[rows], self.model.tastes[rows]


def _renumbering(kept: Ints, count: int) -> Ints:
    rows = np.full(count, -1)
    rows[kept] = np.arange(len(kept))
    return rows
