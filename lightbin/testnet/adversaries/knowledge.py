"""What adversaries know: the truth, each other, and the board so far."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades, Ints
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.recording import Recording

_TASTE_OBJECTS = 256
_NEAREST = 5


def epoch_secret(secret: bytes, epoch: int) -> bytes:
    return digest("testnet epoch", secret, epoch) if epoch else secret


def agreement(truth: Grades, players: Ints) -> Floats:
    """Of each of these players with every player, from -1 to 1, on a sample of the objects."""
    columns = RandomStream("plot").permutation(truth.shape[1])[:_TASTE_OBJECTS]
    signs = np.sign(truth[:, columns]).astype(np.float32)
    shared = abs(signs[players]) @ abs(signs).T
    # Two who have few opinions in common are not yet known to agree.
    return np.asarray(signs[players] @ signs.T / (shared + 2))


def clusters_of(truth: Grades) -> Ints:
    """A label for each player. The first that has none takes all the rest that are like it."""
    labels = np.full(len(truth), -1)
    for label, agreed in enumerate(agreement(truth, np.arange(len(truth)))):
        if labels[label] < 0:
            labels[_is_near(agreed, label) & (labels < 0)] = label
    return np.unique(labels, return_inverse=True)[1]


def like_minded(truth: Grades, player: int) -> Ints:
    """The player's cluster, by true opinions."""
    return np.flatnonzero(_is_near(agreement(truth, np.array([player]))[0], player))


def _is_near(agreed: Floats, player: int) -> Flags:
    """Whether each agrees with the player at least half as well as its nearest does."""
    best = max(np.delete(agreed, player).max(initial=0), agreed[player] / 2)
    return np.asarray((2 * agreed >= best) | (np.arange(len(agreed)) == player))


@dataclass(frozen=True)
class Plot:
    truth: Grades
    objects: Sequence[str]
    secrets: Mapping[int, bytes]
    """Each accomplice's private randomness: see `epoch_secret`."""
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
    def strays(self) -> Ints:
        """The honest players, with those first who have many opinions and few of like taste."""
        honest = self.honest
        nearest = np.sort(agreement(self.truth, honest)[:, honest])[:, -1 - _NEAREST :].mean(axis=1)
        turnout = np.count_nonzero(self.truth[honest], axis=1)
        return honest[np.lexsort((nearest, 2 * turnout < np.median(turnout)))]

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
    """The board as an adversary sees it when it is about to post."""

    def __init__(
        self, plot: Plot, public: Recording, overhear: Callable[[], Mapping[int, Move]]
    ) -> None:
        self.public = public
        self.survey = None if public.group.paper else public.survey
        """There is none under the paper's strategy."""
        self.round = len(public.rounds)
        self.arrived = public.survey.state.object_count
        """How many objects there are so far."""
        self._plot = plot
        self._overhear = overhear

    @cached_property
    def deals_left(self) -> int:
        """How many deals of work can follow, for the objects that are open."""
        if not self.survey:
            return int(self.public.agenda.phase is not Phase.WORK)
        state = self.survey.state
        left = np.where(state.objects.waves, state.objects.waves - state.objects.wave, state.deals)
        return int(left[state.objects.is_open].max(initial=0))

    @cached_property
    def overheard(self) -> Mapping[int, Move]:
        """The others' moves of this very round. Asking waits until the honest have posted."""
        return self._overhear()

    def hand(self, member: int, report: Report) -> Ints:
        return np.array(self.survey.hand(member) if self.survey else report.objects, np.int64)

    def unreported(self, member: int) -> Flags:
        """The objects that it may choose: those that it has neither reported nor been dealt."""
        flags = np.zeros_like(self._plot.centre, bool)
        if self.survey:
            flags[: self.arrived] = ~self.public.is_reported[member, : self.arrived]
            flags[self.survey.hand(member)] = False
        return flags

    def has_later_work(self, member: int) -> bool:
        """A small budget runs out before the last deal."""
        survey = self.survey
        has_probes = not survey or survey.promised(member) > len(survey.hand(member))
        return bool(self.deals_left) and has_probes

    def reported_by(self, member: int) -> Flags:
        """The objects that an honest member has reported on, this round included."""
        flags: Flags = self.public.is_reported[member].copy()
        if isinstance(report := self.overheard.get(member), Report):
            flags[list(report.objects)] = True
        return flags

    @cached_property
    def probed(self) -> Flags:
        """`reported_by` each victim."""
        return np.array([self.reported_by(victim) for victim in self._plot.victims.tolist()])

    @cached_property
    def witnesses(self) -> tuple[Ints, Ints]:
        """For each object: how many victims have reported with the centre, and against it."""
        sides = (
            np.sign(self._plot.truth[self._plot.victims]) * np.sign(self._plot.centre) * self.probed
        )
        return (sides > 0).sum(axis=0), (sides < 0).sum(axis=0)

    @cached_property
    def unwitnessed(self) -> Flags:
        return np.asarray(~self.probed.any(axis=0))
