"""What adversaries know: the truth, each other, and the board so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive import clusters
from lightbin.protocol.scoring.adaptive.allowance import Allowance
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints
from lightbin.protocol.scoring.strategy import Phase

_TASTE_OBJECTS = 62
_OUTLIERS_TRIED = 8


def like_minded(truth: Grades, player: int) -> Ints:
    """The player's cluster, by true opinions."""
    columns = RandomStream("plot").permutation(truth.shape[1])[:_TASTE_OBJECTS]
    tastes = np.sign(truth[:, columns])
    labels = clusters.nearest(tastes, clusters.find_centres(tastes))
    return np.flatnonzero(labels == labels[player])


@dataclass(frozen=True)
class Plot:
    truth: Grades
    secrets: Mapping[int, bytes]
    """Each accomplice's private randomness."""
    seed: int
    aim: int | None = None
    """They attack this player's cluster, or else that of the first honest player."""

    @cached_property
    def accomplices(self) -> list[int]:
        return sorted(self.secrets)

    @cached_property
    def honest(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.truth)), self.accomplices)

    @cached_property
    def victims(self) -> Ints:
        honest = self.honest
        if self.aim is not None:
            mates = np.intersect1d(like_minded(self.truth, self.aim), honest)
            if len(mates):
                return mates
        return np.intersect1d(like_minded(self.truth, int(honest[0])), honest)

    @cached_property
    def centre(self) -> Grades:
        """The victims' median grades."""
        medians = np.median(self.truth[self.victims], axis=0)
        return np.where(np.abs(medians) < 1, TOP_GRADE, medians).astype(np.int8)

    @cached_property
    def ranks(self) -> Ints:
        """A random order of the objects, on which the accomplices agree."""
        return np.argsort(RandomStream("targets", self.seed).permutation(self.truth.shape[1]))

    def outlier_on(self, sample: Ints) -> int:
        """The honest player that is left with the fewest honest cluster mates if all accomplices
        copy its sample. Those who are furthest from any centre are tried, after the first victim.
        """
        tastes = np.sign(self.truth[:, sample])

        def honest_mates(player: int) -> int:
            shown = tastes.copy()
            shown[self.accomplices] = tastes[player]
            labels = clusters.nearest(shown, clusters.find_centres(shown))
            return int(np.count_nonzero(labels[self.honest] == labels[player]))

        honest = tastes[self.honest]
        centres = clusters.find_centres(honest)
        flips = (honest * centres[clusters.nearest(honest, centres)] < 0).sum(axis=1)
        furthest = self.honest[np.argsort(-flips, kind="stable")[:_OUTLIERS_TRIED]]
        return min([int(self.victims[0]), *furthest.tolist()], key=honest_mates)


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
    def outlier(self) -> int:
        """The honest peer whom the accomplices can best cut off, now that the sample is known."""
        assert self.survey
        return self._plot.outlier_on(self.survey.sample)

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
