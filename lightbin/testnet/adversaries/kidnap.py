"""Getting a cluster alone with one honest peer, so that all of its candidates come from liars."""

import numpy as np

from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.protocol.moves import Join, Move, Report
from lightbin.protocol.scoring.adaptive.reports import SAMPLE_DEAL
from lightbin.protocol.scoring.strategy import Phase
from lightbin.testnet.adversaries.base import report_of
from lightbin.testnet.adversaries.liars import Hijack
from lightbin.testnet.adversaries.situation import Situation


class Kidnap(Hijack):
    """Copies a stray peer's sample to get a cluster alone with it, and then misleads it.

    It agrees with that peer wherever it has reported, and says the opposite elsewhere. It claims a
    huge budget, and spends it on lies only in the last deal, when no check can follow. Every other
    accomplice stays away until then, in case missed deals add up.
    """

    _mark: int | None = None

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        if isinstance(move, Join):
            return Join(move.ballot_anchor, move.seed_anchor, MAX_OBJECTS)
        if self._stays_away(situation):
            return None
        if not (isinstance(move, Report) and (survey := situation.survey)):
            return super().rewrite(move, phase, situation)
        if self._mark is None:
            self._mark = situation.stray
        opinions = self.plot.truth[self._mark]
        double = np.where(opinions, opinions, self.row)
        if phase is Phase.SAMPLE:
            return report_of(survey.sample, double)
        seen = situation.reported_by(self._mark)
        free = np.flatnonzero(situation.unreported(self.me) & (seen | (situation.deals_left == 0)))
        chosen = free[np.lexsort((self.plot.ranks[free], ~seen[free]))]
        objects = np.union1d(survey.hand(self.me), chosen[: survey.free_choices[-1][self.me]])
        return report_of(objects, np.where(seen, double, -double))

    def _stays_away(self, situation: Situation) -> bool:
        """From the first work on. To be dealt the last, it has to post in the one before."""
        has_begun = situation.survey is not None and situation.survey.deals > SAMPLE_DEAL
        return has_begun and situation.deals_left > 1 and self.me in self.plot.accomplices[1::2]
