"""What an adversary knows of the board."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.arrays import Flags, Ints
from lightbin.protocol.scoring.strategy import Phase
from lightbin.testnet.adversaries.plot import Plot


class Situation:
    """The board as an adversary sees it when it is about to post."""

    def __init__(
        self,
        plot: Plot,
        public: PublicState,
        sealed: Sequence[SealedRound],
        overhear: Callable[[], Mapping[int, Move]],
    ) -> None:
        self.public = public
        self.sealed = sealed
        self._plot = plot
        self._overhear = overhear
        self._survey = public.strategy.survey if isinstance(public.strategy, Adaptive) else None
        self.round = public.round
        self.deals_left = public.phases[public.round + 1 :].count(Phase.WORK)
        self._reports = self._survey.reports if self._survey else np.zeros_like(plot.truth)

    @cached_property
    def overheard(self) -> Mapping[int, Move]:
        """The others' moves of this very round. Asking waits until the honest have posted."""
        return self._overhear()

    def hand(self, member: int, report: Report) -> Ints:
        return self._survey.hand(member) if self._survey else np.array(report.objects, np.int64)

    def unreported(self, member: int) -> Flags:
        return (
            self._survey.dealt_in[member] == 0
            if self._survey
            else np.zeros_like(self._plot.centre, bool)
        )

    @cached_property
    def probed(self) -> Flags:
        """For each victim: the objects that it has reported on, this round included."""
        victims = self._plot.victims
        probed = (
            self._survey.dealt_in[victims] != 0 if self._survey else self._reports[victims] != 0
        )
        for row, victim in zip(probed, victims.tolist(), strict=True):
            if isinstance(report := self.overheard.get(victim), Report):
                row[list(report.objects)] = True
        return np.asarray(probed, bool)

    @cached_property
    def witnesses(self) -> tuple[Ints, Ints]:
        """For each object: how many victims have reported with the centre, and against it."""
        sides = (
            np.sign(self._plot.truth[self._plot.victims]) * np.sign(self._plot.centre) * self.probed
        )
        return (sides > 0).sum(axis=0), (sides < 0).sum(axis=0)

    @property
    def unwitnessed(self) -> Flags:
        flags: Flags = self.probed.sum(axis=0) == 0
        return flags
