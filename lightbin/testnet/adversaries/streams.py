"""Liars that make use of time: of a long record, of old objects, and of hands that lapse."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.ambushes import Ambush, MimicAmbush
from lightbin.testnet.adversaries.base import Mimic, report_of
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.adversaries.liars import Lone
from lightbin.testnet.adversaries.publisher import Publisher, is_last_word

HONEST_OBJECTS = 300
_OLD_AGE = 100


class Turncoat(Mimic):
    """Is honest on the first 300 objects, or the first half if that is less, and then hijacks."""

    def lies(self, situation: Situation) -> Flags:
        return np.arange(len(self.row)) >= min(HONEST_OBJECTS, len(self.row) // 2)


class Investor(MimicAmbush):
    """Earns say by publishing truths ahead of the probes, and spends it on 20 chosen objects."""

    is_greedy = False
    every: ClassVar[int] = 4
    """It publishes on one object in so many."""

    def published(self, situation: Situation) -> Flags:
        is_investment: Flags = ~self.is_target & (self.plot.ranks % self.every == 0)
        return super().published(situation) | is_investment


class Padder(MimicAmbush):
    """Adds the easier lots of a stream itself, builds a record on them, and ambushes."""

    is_greedy = False

    @cached_property
    def _ease(self) -> Floats:
        accord = abs(np.sign(self.plot.truth).mean(axis=0))
        return np.asarray(accord - accord.mean())

    def adds(self, lot: range) -> bool:
        return bool(self._ease[lot].mean() > 0)

    def published(self, situation: Situation) -> Flags:
        is_own = np.zeros(len(self.row), bool)
        if situation.survey:
            objects = situation.survey.state.objects
            is_own[objects.number[np.isin(objects.adder, self.plot.accomplices)]] = True
        return super().published(situation) | is_own & ~self.is_target


class Spender(Ambush):
    """Earns say by publishing truths on a third of the objects, and then lies on all the rest."""

    def lies(self, situation: Situation) -> Flags:
        return situation.unreported(self.me) & ~self._is_investment

    @cached_property
    def lie(self) -> Grades:
        return -self.row

    @cached_property
    def _is_investment(self) -> Flags:
        return 3 * self.plot.ranks >= 2 * len(self.row)

    def published(self, situation: Situation) -> Flags:
        return self._is_investment | is_last_word(situation)


class Deluge(Publisher):
    """Does honest work, and publishes a lie on every other object as soon as that arrives."""

    def lies(self, situation: Situation) -> Flags:
        return situation.unreported(self.me)

    def published(self, situation: Situation) -> bool:
        return True


class Revisionist(Mimic):
    """Does honest work, and publishes lies on old objects, which nobody is probing any more."""

    def lies(self, situation: Situation) -> Flags:
        return np.zeros(len(self.row), bool)

    def volunteer(self, situation: Situation) -> Report | None:
        """It also takes back its own reports on them."""
        age = min(_OLD_AGE, len(self.row) // 4)
        said: Grades = situation.public.grades[self.me]
        objects = np.flatnonzero((said != -self.row)[: max(situation.arrived - age, 0)])
        is_under_way = situation.public.agenda.is_batch and situation.deals_left
        return report_of(objects, -self.row) if len(objects) and not is_under_way else None


class Shirker(Lone):
    """Is `lone`, but lets each object lapse on which a victim could contradict it."""

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        post = super().rewrite(move, phase, situation)
        if not (isinstance(post, Report) and phase is Phase.WORK):
            return post
        objects = np.array(post.objects, np.int64)
        return report_of(objects[situation.unwitnessed[objects]], -self.row)
