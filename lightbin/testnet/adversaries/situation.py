"""What an adversary knows of the board."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scoring.adaptive.allowance import Allowance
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
        self.survey = public.strategy.survey if isinstance(public.strategy, Adaptive) else None
        """There is none under the paper's strategy."""
        self.round = public.round
        self.deals_left = public.phases[public.round + 1 :].count(Phase.WORK)

    @cached_property
    def overheard(self) -> Mapping[int, Move]:
        """The others' moves of this very round. Asking waits until the honest have posted."""
        return self._overhear()

    def hand(self, member: int, report: Report) -> Ints:
        return self.survey.hand(member) if self.survey else np.array(report.objects, np.int64)

    def unreported(self, member: int) -> Flags:
        return (
            self.survey.dealt_in[member] == 0
            if self.survey
            else np.zeros_like(self._plot.centre, bool)
        )

    def has_later_work(self, member: int) -> bool:
        """A small budget runs out before the last deal."""
        if not ((survey := self.survey) and self.deals_left):
            return bool(self.deals_left)
        allowance = Allowance(survey.seated, survey.work_deals)
        everyone, next_deal = np.ones_like(survey.seated), survey.work_deals - self.deals_left
        sizes = allowance.take(survey.budgets, everyone, survey.new_sample_size, next_deal)
        return bool(sizes[member])

    def reported_by(self, member: int) -> Flags:
        """The objects that an honest member has reported on, this round included."""
        flags = ~self.unreported(member) if self.survey else np.zeros_like(self._plot.centre, bool)
        if isinstance(report := self.overheard.get(member), Report):
            flags[list(report.objects)] = True
        return flags

    @cached_property
    def probed(self) -> Flags:
        """`reported_by` each victim."""
        return np.array([self.reported_by(victim) for victim in self._plot.victims.tolist()])

    @cached_property
    def stray(self) -> int:
        """The honest peer whom the accomplices can best cut off, now that the sample is known."""
        assert self.survey
        return self._plot.stray_on(self.survey.sample)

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
