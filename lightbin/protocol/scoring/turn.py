"""What passes between a participant and whoever drives it: a node or a simulator."""

import math
from collections.abc import Set
from dataclasses import dataclass, field

from msgspec import Struct

from lightbin.protocol.charter.acts import Notice
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.scoring.rate import Rate


class Call(Struct, array_like=True):
    """A budget for one lot: the objects that were added within some rounds of the survey."""

    budget: int
    after_round: int
    through_round: int | None = None
    """Not known until a run has begun for those that wait."""
    spent: int = 0


@dataclass(frozen=True)
class Means:
    """What a peer has to work with, at one moment."""

    purpose: Call | Rate | None = None
    left: int = 0
    """The probes that it may begin."""
    under_way: Set[int] = frozenset()
    is_quick: bool = True
    """Whether its probes are worth waiting for, in a stream."""
    may_post: bool = True
    posted: Set[int] = frozenset()
    """The members whose post for the open round it has seen."""
    is_heard: bool = True
    """Whether the public state has taken in all its notices."""


@dataclass
class Turn:
    probes: list[int] = field(default_factory=list)
    """In place of those of the last turn that have not begun."""
    move: Move | None = None
    """For the open round."""
    late: Report | None = None
    """Answers that have missed their round, and are to be published."""
    notices: list[Notice] = field(default_factory=list)
    decided: list[int] = field(default_factory=list)
    """The objects whose verdicts are due."""
    is_done: bool = False
    """Whether the call is."""
    is_waiting: bool = False
    """Whether the call has nothing left but to wait for others."""
    wake_at: float = math.inf
