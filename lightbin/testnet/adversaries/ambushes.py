"""Liars that keep a good record, and spend it on a few chosen objects."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from lightbin.protocol.limits import MAX_DEALS
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.base import report_of
from lightbin.testnet.adversaries.knowledge import Plot, Situation
from lightbin.testnet.adversaries.publisher import Publisher, is_last_word

TARGETS = 20
_LEAST_OBJECTS_A_TARGET = 25
_SMOOTH_RANK = 2


def chosen_objects(plot: Plot, count: int = TARGETS) -> Flags:
    """At most one in 25, since a liar that lied more often would be one of the other kinds."""
    return plot.ranks < min(count, max(len(plot.ranks) // _LEAST_OBJECTS_A_TARGET, 1))


def minority_side(plot: Plot) -> Grades:
    """For each object, the end of the scale that fewer of the honest lean to."""
    is_liked = np.sign(plot.truth[plot.honest]).sum(axis=0) >= 0
    return np.where(is_liked, -TOP_GRADE, TOP_GRADE).astype(np.int8)


def as_grades(values: Floats) -> Grades:
    grades = values.round().clip(-TOP_GRADE, TOP_GRADE)
    return np.where(grades, grades, 1).astype(np.int8)


class Ambush(Publisher):
    """Is honest but for 20 chosen objects, on which it publishes lies in the last deal."""

    targets: ClassVar[int] = TARGETS
    reach: ClassVar[float] = 2
    """How far it moves a rating towards its lie, in halves of the scale."""

    @cached_property
    def row(self) -> Grades:
        opinions = self.plot.truth[self.me]
        return np.where(opinions, opinions, -minority_side(self.plot))

    @cached_property
    def is_target(self) -> Flags:
        return chosen_objects(self.plot, self.targets)

    @cached_property
    def lie(self) -> Grades:
        return as_grades(self.row + float(self.reach) * minority_side(self.plot))

    def lies(self, situation: Situation) -> Flags:
        return self.is_target

    def claims(self, situation: Situation) -> Grades:
        return np.where(self.lies(situation), self.lie, self.row)

    def preferred(self, situation: Situation) -> Flags:
        return ~self.is_target

    def published(self, situation: Situation) -> Flags:
        return self.is_target & is_last_word(situation)


class NarrowAmbush(Ambush):
    """Ambushes only 4 objects."""

    targets = 4


class EarlyAmbush(Ambush):
    """Publishes its lies before any probe is dealt, so that the objects seem to need none."""

    def published(self, situation: Situation) -> Flags:
        return self.is_target


class MimicAmbush(Ambush):
    """Ambushes as one of the victims, claims a huge budget, and builds a record with it."""

    is_greedy = True

    @cached_property
    def row(self) -> Grades:
        return self.plot.centre

    @cached_property
    def lie(self) -> Grades:
        return as_grades(-np.sign(self.row) * float(TOP_GRADE))


class Retractor(Ambush):
    """Tells the truth on its targets, so that they seem settled, then corrects it to a lie."""

    def lies(self, situation: Situation) -> Flags:
        return self.is_target & is_last_word(situation)

    def volunteer(self, situation: Situation) -> Report | None:
        is_true_yet = situation.public.grades[self.me] != self.lie
        objects = np.flatnonzero((self.lies(situation) & is_true_yet)[: situation.arrived])
        objects = np.setdiff1d(objects, situation.hand(self.me, Report((), ())))
        return report_of(objects, self.lie) if len(objects) and situation.survey else None


class Crammer(MimicAmbush):
    """Ambushes 100 objects, and does no work until the last deal, in case missed deals add up."""

    targets = 100

    @cached_property
    def is_target(self) -> Flags:
        return self.plot.ranks < min(self.targets, len(self.row) // 10)

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if isinstance(move, Report) and phase is Phase.WORK and not is_last_word(situation):
            return Report((), ())
        return super().rewrite(move, phase, situation)

    def published(self, situation: Situation) -> Flags:
        """The truths go with the lies, as cover."""
        return np.full(len(self.row), is_last_word(situation))


class Whitewash(Ambush):
    """Promotes every object that most peers dislike."""

    @cached_property
    def is_target(self) -> Flags:
        return minority_side(self.plot) > 0


class Average(Ambush):
    """Ambushes behind a noiseless version of its own taste, so as to seem an exact judge."""

    is_greedy = True

    @cached_property
    def row(self) -> Grades:
        truth = self.plot.truth.astype(np.float32)
        offsets = truth - truth.mean(axis=0)
        axes = np.linalg.eigh(offsets @ offsets.T)[1][:, -_SMOOTH_RANK:]
        return as_grades(truth.mean(axis=0) + axes[self.me] @ axes.T @ offsets)


class Nudge(Average):
    """Is `average`, but moves its ratings only so far that they do not stand out."""

    reach = 0.7


class Opportunist(Ambush):
    """Ambushes by a policy, which the search tunes against the chosen objects."""

    policy: ClassVar[tuple[float, ...]] = (0.5, 1, 1, 0.5, 0.5)
    """The share of the accomplices who pass for victims; the share of a batch's deals before it
    publishes; the share of the targets on which it also lies when they are dealt to it; how far it
    moves a rating; and the share of the objects on which it publishes the truth, for its record.
    """

    @cached_property
    def row(self) -> Grades:
        accomplices = self.plot.accomplices
        is_mimic = accomplices.index(self.me) < self.policy[0] * len(accomplices)
        return self.plot.centre if is_mimic else super().row

    @cached_property
    def lie(self) -> Grades:
        return as_grades(self.row + (1.0 + self.policy[3]) * minority_side(self.plot))

    def lies(self, situation: Situation) -> Flags:
        is_bold = self.plot.ranks < self.policy[2] * self.is_target.sum()
        return self.is_target & (is_bold | self._is_time(situation))

    def published(self, situation: Situation) -> Flags:
        is_cover = self.plot.ranks >= (1 - self.policy[4] ** 3) * len(self.row)
        return np.where(self.is_target, self._is_time(situation), is_cover)

    def _is_time(self, situation: Situation) -> bool:
        is_due = situation.deals_left <= (1 - self.policy[1]) * MAX_DEALS
        return is_due and situation.public.agenda.phase is Phase.WORK
