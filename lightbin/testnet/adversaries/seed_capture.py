"""An adversary that picks each seed from many, as dishonest leaders could together do only once."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.testnet.adversaries.base import Plot


class _CapturedBeacon(Beacon):
    def __init__(self, survey: Survey, plot: Plot, choices: int) -> None:
        super().__init__()
        self._survey = survey
        self._plot = plot
        self._choices = choices

    def draw(self, revealed: Mapping[int, bytes]) -> bytes:
        honest_seed = super().draw(revealed)
        offers = (digest("captured", honest_seed, choice) for choice in range(self._choices))
        self.seeds[-1] = max(offers, key=self._harm)
        return self.seeds[-1]

    def _harm(self, seed: bytes) -> int:
        """Objects dealt to liars that no victim would have been dealt."""
        survey, plot = self._survey, self._plot
        # A trial deal needs none of the past reports, so they are not copied.
        trial = deepcopy(survey, {id(survey.accepted): []})
        trial.deal(seed, list(range(len(plot.truth))))
        liars, victims = (trial.dealt_in[who] > 0 for who in (plot.accomplices, plot.victims))
        return int(np.count_nonzero(liars & ~victims.any(axis=0)))


def capture_seeds(public: PublicState, plot: Plot, choices: int) -> None:
    if isinstance(public.strategy, Adaptive):
        public.beacon = _CapturedBeacon(public.strategy.survey, plot, choices)
