"""What a run leaves for the checker, whether it was simulated or real."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.scenario.faults import Fault
from lightbin.testnet.scenario.scenario import Scenario

SIM = "sim"


class State(StrEnum):
    DOWN = "down"
    RUNNING = "running"
    PAUSED = "paused"


@dataclass
class PeerRecord:
    pid: int | None = None
    probes: int = 0
    """Counted by the probe function, not by the peer."""
    outcome: Outcome | None = None
    board_hash: str | None = None
    seed: str | None = None
    state: State = State.DOWN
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
    public: PublicState | None = None
    """As far as the board got. For a real run, it is recomputed from the verified store."""
    rounds: Sequence[SealedRound] = ()
    board_hash: str | None = None
    seconds: float = 0.0
    opened_at_s: list[float] = field(default_factory=list)
    """When each round opened, which is when the one before it was sealed."""
    applied_faults: list[AppliedFault] = field(default_factory=list)
    left_out: list[Fault] = field(default_factory=list)
    """Faults that an ideal board cannot have, or that a real run ended before."""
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

    @property
    def sealed(self) -> int:
        return max(0, len(self.opened_at_s) - 1)

    @property
    def outcomes(self) -> dict[int, Outcome]:
        """Of the honest players who finished."""
        return {p: outcome for p in self.scenario.honest if (outcome := self.peers[p].outcome)}


Observer = Callable[[Run], None]
"""Called as a run goes on."""
