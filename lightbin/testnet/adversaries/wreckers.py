"""Liars that go for the model of tastes, or for the honest peers' records, and not for objects."""

from functools import cached_property

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scale import NO_OPINION
from lightbin.protocol.scoring.arrays import Flags, Grades
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.base import Liar, Mimic
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.adversaries.liars import Random


class Shatter(Liar):
    """Invents a taste for each pair of accomplices, to crowd the true ones out of the model."""

    @cached_property
    def row(self) -> Grades:
        return Random(self.plot.accomplices.index(self.me) // 2, self.plot).row


class Blender(Liar):
    """Mixes two honest peers' opinions on the sample, to merge their tastes, and does no work."""

    @cached_property
    def row(self) -> Grades:
        stream, honest = RandomStream("blend", self.plot.seed, self.me), self.plot.honest
        first, second = self.plot.truth[honest[stream.permutation(len(honest))[[0, -1]]]]
        return np.asarray(np.where(stream.words(len(first)) % 2, first, second))

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        return Report((), ()) if isinstance(move, Report) and phase is Phase.WORK else move


class Passer(Liar):
    """Is honest on the sample, and has no opinion on any of its work."""

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if isinstance(move, Report) and phase is Phase.WORK:
            return Report(move.objects, (NO_OPINION,) * len(move.objects))
        return move


class Framer(Mimic):
    """Is right wherever it is first, and contradicts a lone victim, to ruin that one's record."""

    def lies(self, situation: Situation) -> Flags:
        return np.asarray(situation.witnesses[0] == 1)
