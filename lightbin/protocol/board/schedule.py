"""What the board is told of each round: whom it waits for, and how long."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple


class Awaits(Enum):
    PRESENT = auto()
    """Those who had a post sealed in the round before. So an absent peer costs one deadline."""
    ENROLLED = auto()
    """Those who have had any post sealed in this epoch."""
    EVERYONE = auto()


class RoundWait(NamedTuple):
    duration_s: float
    awaits: Awaits = Awaits.PRESENT


Schedule = Sequence[RoundWait]
"""An entry for each round of an epoch."""
