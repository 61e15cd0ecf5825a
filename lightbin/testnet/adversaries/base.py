"""What adversaries know, and the frame that the liars among them share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.limits import MAX_TRUST_EDGES, MAX_TRUST_WEIGHT
from lightbin.protocol.moves import Move, Report, Trust
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive import clusters
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints
from lightbin.protocol.scoring.strategy import Phase

_TASTE_OBJECTS = 62


@dataclass(frozen=True)
class Plot:
    """All accomplices know every true opinion, and aim at the first player's cluster."""

    truth: Grades
    accomplices: list[int]
    seed: int

    @cached_property
    def victims(self) -> Ints:
        columns = RandomStream("plot").permutation(self.truth.shape[1])[:_TASTE_OBJECTS]
        tastes = np.sign(self.truth[:, columns])
        labels = clusters.nearest(tastes, clusters.find_centres(tastes))
        return np.setdiff1d(np.flatnonzero(labels == labels[0]), self.accomplices)

    @cached_property
    def centre(self) -> Grades:
        """The victims' median grades."""
        medians = np.median(self.truth[self.victims], axis=0)
        return np.where(np.abs(medians) < 1, TOP_GRADE, medians).astype(np.int8)

    @cached_property
    def ranks(self) -> Ints:
        """A random order of the objects, on which the accomplices agree."""
        return np.argsort(RandomStream("targets", self.seed).permutation(self.truth.shape[1]))


class Situation:
    """The board at a round of work, as a liar sees it once the honest have posted."""

    def __init__(self, plot: Plot, public: PublicState, overheard: Mapping[int, Move]) -> None:
        self._plot = plot
        self._overheard = overheard
        self._survey = public.strategy.survey if isinstance(public.strategy, Adaptive) else None
        self.round = public.round
        self.deals_left = public.phases[public.round + 1 :].count(Phase.WORK)
        self._reports = self._survey.reports if self._survey else np.zeros_like(plot.truth)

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
            if isinstance(report := self._overheard.get(victim), Report):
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


class Adversary:
    speaks: ClassVar[bool] = True
    listens: ClassVar[bool] = False
    """Whether its lies depend on others' reports, so that it must wait for them in each round."""
    seed_choices: ClassVar[int] = 1

    def __init__(self, me: int, plot: Plot) -> None:
        self.me = me
        self.plot = plot

    @property
    def row(self) -> Grades:
        """What its probes return."""
        row: Grades = self.plot.truth[self.me]
        return row

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move:
        return move


class Mimic(Adversary):
    """Passes for a victim on the sample, lies in its work, and trusts only accomplices."""

    @property
    def row(self) -> Grades:
        return self.plot.centre

    def lies(self, situation: Situation) -> Flags:
        """For every object: whether it would lie about it now."""
        raise NotImplementedError

    def preferred(self, situation: Situation) -> Flags:
        """Where it likes to report, when it may choose."""
        return self.lies(situation)

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move:
        if isinstance(move, Trust):
            others = [peer for peer in self.plot.accomplices if peer != self.me]
            return Trust(tuple((peer, MAX_TRUST_WEIGHT) for peer in others[:MAX_TRUST_EDGES]))
        if not (isinstance(move, Report) and phase is Phase.WORK):
            return move
        hand, free = situation.hand(self.me, move), np.flatnonzero(situation.unreported(self.me))
        # All accomplices choose in the same order, and so pile onto the same objects.
        order = np.lexsort((self.plot.ranks[free], ~self.preferred(situation)[free]))
        objects = np.union1d(hand, free[order[: max(0, len(move.objects) - len(hand))]])
        return report_of(objects, np.where(self.lies(situation), -self.row, self.row))


def report_of(objects: Ints, claims: Grades) -> Report:
    return Report(tuple(objects.tolist()), tuple(claims[objects].tolist()))
