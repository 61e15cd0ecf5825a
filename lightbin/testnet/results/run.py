"""What a run leaves for the checker, whether it was simulated or real."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from lightbin.protocol.scoring.adaptive.predictor import GUESSING_ERROR
from lightbin.protocol.scoring.arrays import Flags, Floats
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.recording import Recording
from lightbin.testnet.results.stream import Stream
from lightbin.testnet.scenario.faults import Fault
from lightbin.testnet.scenario.scenario import Scenario

SIM = "sim"


class PeerState(StrEnum):
    DOWN = "down"
    RUNNING = "running"
    PAUSED = "paused"


@dataclass(frozen=True)
class Outcome:
    probabilities: Floats
    """That the peer likes each object."""
    probed: Flags
    view: Floats
    """The peer's reputation score for each player."""
    distrusted: Sequence[int]
    grades: Floats | None
    """Where the group has a scale: the predicted grade of each object."""

    @property
    def likes(self) -> Flags:
        return self.probabilities >= 0.5

    @property
    def is_guessing(self) -> bool:
        doubts = np.minimum(self.probabilities, 1 - self.probabilities)[~self.probed]
        return bool(len(doubts) and doubts.mean() > GUESSING_ERROR)


@dataclass
class PeerRecord:
    pid: int | None = None
    worker: str | None = None
    """The address of the Dask worker that it ran on."""
    probes: int = 0
    """Counted by the probe function, not by the peer."""
    outcome: Outcome | None = None
    board_hash: str | None = None
    seed: str | None = None
    state: PeerState = PeerState.DOWN
    rounds: int = 0
    """How many it has seen sealed."""
    cpu_s: float = 0.0
    memory_bytes: int = 0
    bytes_sent: int = 0
    conduct: Conduct = field(default_factory=Conduct)
    """It stays empty for an honest peer."""
    refusals: Counter[tuple[int, str]] = field(default_factory=Counter)
    """What this peer's board turned away, by whose it was and why."""


class AppliedFault(NamedTuple):
    fault: Fault
    round: int
    at_s: float


@dataclass
class Run:
    scenario: Scenario
    driver: str
    """`SIM`, or the name of the transport."""
    peers: list[PeerRecord]
    public: Recording
    """As far as the board got. For a real run, it is recomputed from the verified store."""
    seconds: float = 0.0
    opened_at_s: list[float] = field(default_factory=list)
    """When each round opened, which is when the one before it was sealed."""
    applied_faults: list[AppliedFault] = field(default_factory=list)
    left_out: list[Fault] = field(default_factory=list)
    """Faults that an ideal board cannot have, or that the run ended before."""
    claimed_blocks: dict[tuple[int, bytes], int] = field(default_factory=dict)
    """For each round and the block said to close it: the first honest peer that said so."""
    pace: float = 1.0
    slowest_pace: float = 1.0
    failure: str | None = None
    """Why the run ended early."""
    was_impossible: bool = False
    """The scenario is at fault, as with more Byzantine sealers than the group tolerates."""
    board_error: str | None = None
    """Why the stored board does not verify."""

    def __post_init__(self) -> None:
        self.stream = Stream(self.scenario) if self.scenario.is_stream else None

    def outcome_in_stream(self, player: int, view: Floats, distrusted: Sequence[int]) -> Outcome:
        stream = self.stream
        assert stream
        grades = stream.grades[player] if self.scenario.table.scale else None
        return Outcome(
            stream.probabilities[player], stream.probed[player], view, distrusted, grades
        )

    @property
    def sealed(self) -> int:
        return max(0, len(self.opened_at_s) - 1)

    @property
    def board_hash(self) -> str | None:
        return self.public.board_hash.hex() if self.public.board_hash else None

    @property
    def seed(self) -> str | None:
        return self.public.seed.hex() if self.public.seed else None

    @property
    def outcomes(self) -> dict[int, Outcome]:
        """Of the honest players who finished."""
        return {p: outcome for p in self.scenario.honest if (outcome := self.peers[p].outcome)}


class RunInterrupted(Exception):
    pass


Observer = Callable[[Run], None]
"""Called as a run goes on. It ends the run in good order by raising `RunInterrupted`."""
