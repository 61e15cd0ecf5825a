"""The frame of the liars that also publish reports which nobody asked for."""

from typing import ClassVar

import numpy as np

from lightbin.protocol.limits import MAX_OBJECTS, MAX_REPORT_OBJECTS
from lightbin.protocol.moves import Join, Move, Report
from lightbin.protocol.scoring.arrays import Flags, Grades
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.base import Mimic, report_of
from lightbin.testnet.adversaries.knowledge import Situation


class Publisher(Mimic):
    is_greedy: ClassVar[bool] = False
    """Whether it offers to probe everything."""

    def claims(self, situation: Situation) -> Grades:
        """For every object: what it would report now."""
        return np.where(self.lies(situation), -self.row, self.row)

    def published(self, situation: Situation) -> Flags | bool:
        """The objects on which it speaks up now, unless it has already."""
        return False

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if isinstance(move, Join) and self.is_greedy:
            return Join(move.ballot_anchor, move.seed_anchor, MAX_OBJECTS)
        post = super().rewrite(move, phase, situation)
        if isinstance(post, Report) and phase is Phase.WORK:
            return report_of(np.array(post.objects, np.int64), self.claims(situation))
        return post

    def volunteer(self, situation: Situation) -> Report | None:
        objects = np.flatnonzero(self.published(situation) & situation.unreported(self.me))
        if not len(objects):
            return None
        return report_of(objects[-MAX_REPORT_OBJECTS:], self.claims(situation))


def is_last_word(situation: Situation) -> bool:
    """Whether the open objects may settle with this round, as in a stream they may with any."""
    agenda = situation.public.agenda
    return agenda.phase is Phase.WORK and not (agenda.is_batch and situation.deals_left)
