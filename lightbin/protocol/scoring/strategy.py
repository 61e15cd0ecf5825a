"""What a scoring strategy is given, and what it gives back."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.moves import Move
from lightbin.protocol.reputation.mechanisms import Mechanism, View
from lightbin.protocol.scoring.arrays import Flags, Floats
from lightbin.protocol.scoring.own_probes import OwnProbes
from lightbin.protocol.script import Script

# Above this, predictions are little better than coin tosses.
GUESSING_ERROR = 0.35


class Phase(StrEnum):
    JOIN = "join"
    ELECTION = "election"
    SEED = "seed"
    SAMPLE = "sample"
    WORK = "work"
    TRUST = "trust"


@dataclass(frozen=True)
class Player:
    """One peer's private side."""

    me: int
    notebook: OwnProbes
    choices: RandomStream
    mechanism: Mechanism
    draw_seed: Callable[[], Script[None]]
    pinned: Set[int] = frozenset()
    """Members that it believes as much as any, whatever they report."""
    muted: Set[int] = frozenset()
    """Members whose reports it ignores."""


@dataclass(frozen=True)
class Outcome:
    probabilities: Floats
    """That the peer likes each object."""
    probed: Flags
    view: View
    """The peer's reputation score for each member."""
    distrusted: Sequence[int] = ()
    """Cluster mates whose votes the peer all but ignores."""
    grades: Floats | None = None
    """Where the group has a scale: the predicted grade of each object."""
    weights: NDArray[np.float32] | None = None
    """What each member's vote counted for, in log-odds."""

    @property
    def likes(self) -> Flags:
        return self.probabilities >= 0.5

    @property
    def expected_error(self) -> float:
        """The share of the objects that it did not probe which the peer expects to get wrong."""
        doubts = np.minimum(self.probabilities, 1 - self.probabilities)[~self.probed]
        return float(doubts.mean()) if len(doubts) else 0.0

    @property
    def is_guessing(self) -> bool:
        return self.expected_error > GUESSING_ERROR


class Strategy(Protocol):
    """The public side: a fold of the rounds after the election, whose kinds are `phases`."""

    @property
    def phases(self) -> Sequence[Phase]: ...

    def enrol(self, member: int, budget: int) -> None: ...

    def take_seed(self, beacon: Beacon, present: Sequence[int]) -> None: ...

    def take_move(self, member: int, step: int, move: Move) -> None:
        """`step` is the place in `phases` of the round that the move was made for."""

    def play(self, player: Player) -> Script[Outcome]: ...

    def predict(self, player: Player) -> Script[Outcome]:
        """From the rounds so far, without taking part."""
