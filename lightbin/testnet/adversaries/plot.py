"""What all accomplices know."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive import clusters
from lightbin.protocol.scoring.arrays import Grades, Ints

_TASTE_OBJECTS = 62
_STRAYS_TRIED = 8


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

    def stray_on(self, sample: Ints) -> int:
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
        furthest = self.honest[np.argsort(-flips, kind="stable")[:_STRAYS_TRIED]]
        return min([int(self.victims[0]), *furthest.tolist()], key=honest_mates)
