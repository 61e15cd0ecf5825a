"""What a run leaves for the checker, whether it was simulated or real."""

from dataclasses import dataclass

from lightbin.protocol.epoch import PublicState
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet.scenario import Scenario


@dataclass
class PeerRecord:
    pid: int | None = None
    probes: int = 0
    """Counted by the probe function, not by the peer."""
    outcome: Outcome | None = None
    board_hash: str | None = None
    seed: str | None = None


@dataclass
class Run:
    scenario: Scenario
    driver: str
    """`sim`, or the name of the transport."""
    peers: list[PeerRecord]
    public: PublicState | None = None
    """As far as the board got. For a real run, it is recomputed from the verified store."""
    board_hash: str | None = None
    seconds: float = 0.0
    failure: str | None = None
    """Why the run ended early."""
    was_impossible: bool = False
    """The scenario is at fault, as with more Byzantine sealers than the group tolerates."""
    board_fault: str | None = None
    """Why the stored board does not verify."""
