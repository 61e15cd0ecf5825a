"""Choosing seeds. A real leader has one choice, once; the ideal simulator can grant many."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, Present, Reveal
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.strategy import Phase
from lightbin.testnet.adversaries.election import known_links, without
from lightbin.testnet.adversaries.knowledge import Plot, Situation
from lightbin.testnet.adversaries.liars import Lone


class CapturedSeed(Lone):
    """Is `lone`, and withholds its link for a worse seed; in `sim`, picks the worst of 32."""

    seed_choices = 32

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        beacon, strategy = situation.public.beacon, situation.public.strategy
        may_withhold = isinstance(move, Reveal) and not isinstance(beacon, _CapturedBeacon)
        if not (may_withhold and phase is Phase.SEED and isinstance(strategy, Adaptive)):
            return super().rewrite(move, phase, situation)

        def harm(links: Mapping[int, bytes]) -> int:
            return _harm(strategy.survey, self.plot, deepcopy(beacon).draw(links))

        links = known_links(self.plot, situation)
        for member in sorted(beacon.links.keys() & self.plot.secrets.keys()):
            links = max(links, without(links, member), key=harm)
        return move if self.me in links else Present()


class _CapturedBeacon(Beacon):
    def __init__(self, survey: ReportTable, plot: Plot, choices: int) -> None:
        super().__init__()
        self._survey = survey
        self._plot = plot
        self._choices = choices

    def draw(self, revealed: Mapping[int, bytes]) -> bytes:
        honest_seed = super().draw(revealed)
        offers = (digest("captured", honest_seed, choice) for choice in range(self._choices))
        self.seeds[-1] = max(offers, key=lambda seed: _harm(self._survey, self._plot, seed))
        return self.seeds[-1]


def capture_seeds(public: PublicState, plot: Plot, choices: int) -> None:
    if isinstance(public.strategy, Adaptive):
        public.beacon = _CapturedBeacon(public.strategy.survey, plot, choices)


def _harm(survey: ReportTable, plot: Plot, seed: bytes) -> int:
    """Objects dealt to liars that no victim would have been dealt."""
    # A trial deal needs none of the past reports, so they are not copied.
    trial = deepcopy(survey, {id(survey.accepted): []})
    trial.deal(seed, list(range(len(plot.truth))))
    liars, victims = (trial.dealt_in[who] > 0 for who in (plot.accomplices, plot.victims))
    return int(np.count_nonzero(liars & ~victims.any(axis=0)))
