"""Byzantine peers. Each runs the honest script and rewrites what it is about to post."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.limits import MAX_TRUST_EDGES, MAX_TRUST_WEIGHT
from lightbin.protocol.moves import Move, Report, Trust
from lightbin.protocol.schedule import Phase
from lightbin.protocol.scoring import clusters
from lightbin.protocol.scoring.adaptive import Outcome
from lightbin.protocol.scoring.arrays import Flags, Opinions
from lightbin.protocol.script import Probe, Publish, Script, resume

_TASTE_OBJECTS = 62


@dataclass(frozen=True)
class Plot:
    """What adversaries share. It comes from everyone's true opinions."""

    accomplices: list[int]
    victims_like: Flags
    """The majority opinions of the first player's cluster."""

    @classmethod
    def against_first_player(cls, truth: Opinions, accomplices: list[int]) -> "Plot":
        tastes = truth[:, RandomStream("plot").permutation(truth.shape[1])[:_TASTE_OBJECTS]]
        labels = clusters.nearest(tastes, clusters.find_centres(tastes))
        return cls(accomplices, truth[labels == labels[0]].sum(axis=0) >= 0)


class Adversary:
    speaks: ClassVar[bool] = True

    def __init__(self, me: int, plot: Plot, seed: int) -> None:
        self.me = me
        self.plot = plot
        self.seed = seed

    def rewrite(self, move: Move, public: PublicState) -> Move:
        return move

    def corrupt(self, script: Script[Outcome], public: PublicState) -> Script[Outcome]:
        step = resume(script, None)
        while isinstance(step, Probe | Publish):
            if isinstance(step, Publish):
                step = Publish(self.rewrite(step.move, public))
            step = resume(script, (yield step))
        return step


class Silent(Adversary):
    """Links up, then never posts, votes or relays."""

    speaks = False


class Random(Adversary):
    """Reports coin tosses."""

    def rewrite(self, move: Move, public: PublicState) -> Move:
        if not isinstance(move, Report):
            return move
        coins = RandomStream("lies", self.seed, self.me, public.round).words(len(move.objects))
        return Report(move.objects, tuple((coins % 2 == 1).tolist()))


class Hijack(Adversary):
    """Mimics one cluster on the sample, then reports its opposite, and trusts only accomplices."""

    def rewrite(self, move: Move, public: PublicState) -> Move:
        match move:
            case Report(objects):
                likes = self.plot.victims_like[np.array(objects, int)]
                claims = likes if public.phase is Phase.SAMPLE else ~likes
                return Report(objects, tuple(claims.tolist()))
            case Trust():
                others = [peer for peer in self.plot.accomplices if peer != self.me]
                return Trust(tuple((peer, MAX_TRUST_WEIGHT) for peer in others[:MAX_TRUST_EDGES]))
            case _:
                return move


ADVERSARIES: dict[str, type[Adversary]] = {"silent": Silent, "random": Random, "hijack": Hijack}
