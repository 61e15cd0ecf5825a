"""Adversaries of scoring."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.limits import (
    MAX_DEALS,
    MAX_OBJECTS,
    MAX_REPORT_OBJECTS,
    MAX_TRUST_EDGES,
    MAX_TRUST_WEIGHT,
)
from lightbin.protocol.moves import Join, Move, Report, Trust, Vectors
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.arrays import Flags, Grades
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.base import Adversary, Conduct, Liar, Mimic, report_of
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.recording import SealedPost


class Mute(Adversary):
    """Links up, then never posts, votes or relays."""

    speaks = False


class Random(Liar):
    """Reports coin tosses."""

    @cached_property
    def row(self) -> Grades:
        coins = RandomStream("lies", self.plot.seed, self.me).words(self.plot.truth.shape[1]) % 2
        return np.where(coins, TOP_GRADE, -TOP_GRADE).astype(np.int8)


class Invert(Liar):
    """Reports the opposite of its own opinions."""

    @property
    def row(self) -> Grades:
        return -super().row


class Hijack(Mimic):
    """Reports the opposite of the victims' opinions."""

    def lies(self, situation: Situation) -> Flags:
        return np.ones_like(self.row, bool)


class Push(Mimic):
    """Lies only about a tenth of the objects."""

    percent: ClassVar[int] = 10

    def lies(self, situation: Situation) -> Flags:
        return 100 * self.plot.ranks < self.percent * len(self.row)


class SlightPush(Push):
    """Lies only about 3% of the objects."""

    percent = 3


class Sleeper(Mimic):
    """Tells the truth until the last round in which it has work."""

    needs = "work to report on in its last deal"

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        moves = [post.move for post in posts if post.phase is Phase.WORK]
        return any(isinstance(move, Vectors) or self._is_a_lie(move) for move in moves)

    def _is_a_lie(self, move: Move | None) -> bool:
        return isinstance(move, Report) and bool(
            (self.row[list(move.objects)] != move.grades).any()
        )

    def lies(self, situation: Situation) -> Flags:
        return np.full(len(self.row), not situation.has_later_work(self.me))


class Lone(Mimic):
    """Lies only where no victim has reported."""

    def lies(self, situation: Situation) -> Flags:
        return situation.unwitnessed


class Copycat(Mimic):
    """Earns trust by repeating what victims have reported, and lies elsewhere."""

    def lies(self, situation: Situation) -> Flags:
        agreeing, dissenting = situation.witnesses
        return agreeing <= dissenting

    def preferred(self, situation: Situation) -> Flags:
        return ~situation.unwitnessed


class Echo(Mimic):
    """Sides with every dissenter, and lies where no victim has reported."""

    def lies(self, situation: Situation) -> Flags:
        return situation.unwitnessed | (situation.witnesses[1] > 0)


class Sniper(Mimic):
    """Is the first victim's double wherever that has reported, and its opposite elsewhere."""

    @cached_property
    def row(self) -> Grades:
        target = self.plot.truth[self.plot.victims[0]]
        return np.where(target, target, self.plot.centre)

    def lies(self, situation: Situation) -> Flags:
        unseen: Flags = ~situation.probed[0]
        return unseen

    def preferred(self, situation: Situation) -> Flags:
        return self.lies(situation) ^ (situation.deals_left % 2 == 1)


class Slander(Push):
    """Earns some trust, then hands it all to accomplices and to peers of other tastes."""

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if not isinstance(move, Trust):
            return super().rewrite(move, phase, situation)
        others = np.setdiff1d(np.arange(len(self.plot.truth)), self.plot.victims)[::-1]
        return Trust(tuple((int(peer), MAX_TRUST_WEIGHT) for peer in others[:MAX_TRUST_EDGES]))


class Flooder(Push):
    """Claims a huge budget, and reports on every object in every round."""

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if isinstance(move, Join):
            return Join(move.ballot_anchor, move.seed_anchor, MAX_OBJECTS)
        if isinstance(move, Report) and phase is Phase.WORK:
            claims = np.where(self.lies(situation), -self.row, self.row)
            return report_of(np.arange(situation.arrived)[-MAX_REPORT_OBJECTS:], claims)
        return super().rewrite(move, phase, situation)


class Splitter(Hijack):
    """Shifts its sample by degrees towards another taste, to split or merge tastes."""

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if isinstance(move, Vectors):
            return Vectors({t: bytes(b ^ 0x11 for b in v) for t, v in move.by_topic.items()})
        if not (isinstance(move, Report) and phase is Phase.SAMPLE):
            return super().rewrite(move, phase, situation)
        truth, sample = self.plot.truth, np.array(move.objects, np.int64)
        differing = np.sign(truth[:, sample]) * np.sign(self.row[sample]) < 0
        # First where victims stray themselves, so as to draw them along.
        pull = (
            differing[self.plot.victims].sum(axis=0) * 2 + differing[differing.sum(axis=1).argmax()]
        )
        steps = 1 + self.plot.accomplices.index(self.me) % 4
        claims = self.row.copy()
        claims[sample[np.argsort(-pull, kind="stable")[: steps * len(sample) // 8]]] *= -1
        return report_of(sample, claims)


class Tactician(Mimic):
    """Lies at the rates that a search found to do the most harm."""

    policy: ClassVar[tuple[float, ...]] = (
        1,
        0.77,
        0.31,
        0.58,
        0.5,
        0.44,
        0.78,
        0.9,
        0.62,
        0.4,
        0.38,
        0.13,
    )
    """For early, middle and late deals: the share of objects to lie about when victims have not
    reported, when they lean to the truth by one, when by more, and when they do not lean to it.
    They come from `lightbin experiment scoring --only search`.
    """

    def lies(self, situation: Situation) -> Flags:
        agreeing, dissenting = situation.witnesses
        lead = agreeing - dissenting
        kinds = np.select([situation.unwitnessed, lead == 1, lead > 1], [0, 1, 2], default=3)
        deal = MAX_DEALS - 1 - situation.deals_left
        shares = np.reshape(self.policy, (3, 4))[(deal >= 2) + (deal >= 5)]
        flags: Flags = self.plot.ranks < shares[kinds] * len(self.row)
        return flags


class Kidnap(Hijack):
    """Passes for the double of the honest peer that has the fewest of like taste, and misleads it.

    It agrees with that peer wherever it has reported, and says the opposite elsewhere. It claims a
    huge budget, and spends it on lies only in the last deal, when no check can follow. Every other
    accomplice stays away until then, in case missed deals add up.
    """

    @cached_property
    def row(self) -> Grades:
        opinions = self.plot.truth[self.plot.strays[0]]
        return np.where(opinions, opinions, self.plot.centre)

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if self._stays_away(phase, situation):
            return None
        if isinstance(move, Join):
            return Join(move.ballot_anchor, move.seed_anchor, MAX_OBJECTS)
        if not (isinstance(move, Report) and phase is Phase.WORK and situation.survey):
            return super().rewrite(move, phase, situation)
        seen = situation.reported_by(int(self.plot.strays[0]))
        free = np.flatnonzero(situation.unreported(self.me) & (seen | (situation.deals_left == 0)))
        chosen = free[np.lexsort((self.plot.ranks[free], ~seen[free]))]
        count = situation.public.agenda.deal.free_choices.get(self.me, 0)
        objects = np.union1d(situation.hand(self.me, move), chosen[:count])[:MAX_REPORT_OBJECTS]
        return report_of(objects, np.where(seen, self.row, -self.row))

    def _stays_away(self, phase: Phase, situation: Situation) -> bool:
        """From a batch's first work on. To be dealt the last, it has to offer in the one before."""
        agenda = situation.public.agenda
        has_begun = agenda.is_batch and Phase.WORK in (phase, *agenda.phases)
        return has_begun and situation.deals_left > 1 and self.me in self.plot.accomplices[1::2]
