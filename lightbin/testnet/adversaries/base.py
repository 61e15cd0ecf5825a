"""What an adversary is, and the frame that the liars among them share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from lightbin.protocol.limits import MAX_TRUST_EDGES, MAX_TRUST_WEIGHT
from lightbin.protocol.moves import Move, Report, Trust, Vectors
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.knowledge import Plot, Situation
from lightbin.testnet.netsim.byzantine import Byzantine
from lightbin.testnet.recording import SealedPost

_MOST_REASONS = 16


@dataclass
class Conduct:
    """How an adversary itself fared."""

    broken: str | None = None
    """Why its attack did not run, or not to the end."""
    exit_status: int | None = None
    """Negative for a signal. There is none if it had to be stopped."""
    error_output: str = ""
    refused: Counter[str] = field(default_factory=Counter)
    """By reason."""
    misbehaving_processes: int = 0
    """Of a board adversary: how many have departed from the protocol."""

    def note_misbehaviour(self) -> None:
        """In the process that did it."""
        self.misbehaving_processes = 1

    def refuse(self, reason: str, count: int = 1) -> None:
        is_listed = reason in self.refused or len(self.refused) < _MOST_REASONS
        self.refused[reason if is_listed else "other reasons"] += count

    def add(self, later: Conduct) -> None:
        """A restarted adversary has a record for each of its processes."""
        self.broken = self.broken or later.broken
        if not self.exit_status and later.exit_status is not None:
            self.exit_status = later.exit_status
        self.error_output += later.error_output
        self.refused += later.refused
        self.misbehaving_processes += later.misbehaving_processes


class Adversary:
    """Runs an honest node. Override `row`, `rewrite` or `volunteer` to make it lie."""

    speaks: ClassVar[bool] = True
    seed_choices: ClassVar[int] = 1
    replica: ClassVar[type[Byzantine] | None] = None
    """What it runs in place of the honest board."""
    needs_network: ClassVar[bool] = False
    """Whether an ideal board would leave it nothing to attack."""
    needs: ClassVar[str] = ""
    """What it lacked, if it never `had_its_chance`."""
    needs_seat: ClassVar[bool] = False
    processes: ClassVar[int] = 1

    def __init__(self, me: int, plot: Plot) -> None:
        self.me = me
        self.plot = plot
        self.conduct = Conduct()

    @classmethod
    def is_reliable(cls) -> bool:
        """Whether it can be counted on to link up, and to follow the board to its end."""
        return cls.speaks and not cls.needs_network

    @property
    def row(self) -> Grades:
        """What its probes return."""
        row: Grades = self.plot.truth[self.me]
        return row

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
        """What to post in place of the honest move. `None` is silence."""
        return move

    def volunteer(self, situation: Situation) -> Report | None:
        """What to publish unasked. It is asked once a round, and again when objects arrive."""
        return None

    def adds(self, lot: range) -> bool:
        """In a stream: whether these objects come from it, and not from an honest peer."""
        return False

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        """Whether its attack ran, to any effect or none. `posts` are its own."""
        return True

    def start(self, plot_folder: Path, timeout_s: float) -> None:
        """Called before the first round."""

    def stop(self) -> None:
        """Called when the run ends, however it does."""


class Liar(Adversary):
    """Lies in its reports."""

    needs = "objects to report on"

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        """Vectors are empty where the paper has everyone probe everything, which is its defence."""
        moves = (post.move for post in posts)
        return any(isinstance(m, Vectors) or (isinstance(m, Report) and m.objects) for m in moves)


class Mimic(Liar):
    """Passes for a victim on the sample, lies in its work, and trusts only accomplices."""

    needs = "work to report on, after the sample"

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        return super().had_its_chance(conduct, [post for post in posts if post.phase is Phase.WORK])

    @property
    def row(self) -> Grades:
        return self.plot.centre

    def lies(self, situation: Situation) -> Flags:
        """For every object: whether it would lie about it now."""
        raise NotImplementedError

    def preferred(self, situation: Situation) -> Flags:
        """Where it likes to report, when it may choose."""
        return self.lies(situation)

    def rewrite(self, move: Move, phase: Phase, situation: Situation) -> Move | None:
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
