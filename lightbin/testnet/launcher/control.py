"""All that passes between the launcher and a peer. None of it is protocol data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from lightbin.protocol.scoring.arrays import Floats, Grades
from lightbin.protocol.scoring.rate import Rate
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.knowledge import Plot
from lightbin.testnet.results.run import Outcome
from lightbin.testnet.results.stream import FirstVerdicts
from lightbin.testnet.scenario.roles import Part
from lightbin.values import Status

LOG_FILE = "peer.log"
PROBES_FILE = "probes.tally"
"""It grows by a byte for each probe, so that the count survives a kill."""


@dataclass(frozen=True)
class AdversaryConfig:
    part: Part
    plot: Plot
    plot_folder: Path
    timeout_s: float


@dataclass(frozen=True)
class LinkFaults:
    """On one peer's links, by the player at the other end."""

    blocked: frozenset[int] = frozenset()
    delays_s: Mapping[int, float] = field(default_factory=dict)
    losses: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Conditions:
    link_faults: LinkFaults
    pace: float
    barriers: frozenset[int]
    """Rounds in which the peer may not post yet, since others are not ready or faults are due."""


@dataclass(frozen=True)
class PeerConfig:
    player: int
    home: Path
    row: Grades
    objects: Sequence[str]
    budget: int
    rate: Rate | None
    """In a stream."""
    mechanism: str
    seed: int
    secret: bytes
    adversary: AdversaryConfig | None
    exec_peers: frozenset[int]
    """Players that are programs of their own."""
    conditions: Conditions


@dataclass(frozen=True)
class Connect:
    by_name: dict[str, str]
    awaited: frozenset[str]
    """The peer is `LINKED` once it hears all of these."""


@dataclass(frozen=True)
class AddObjects:
    names: Sequence[str]
    is_first: bool


@dataclass(frozen=True)
class SendStanding:
    lots: int
    rounds: int | None
    """If given, the peer answers once so many are sealed and the board rests."""


class Instruction(Enum):
    START = auto()
    SEND_STATUS = auto()


class Milestone(Enum):
    LISTENING = auto()
    LINKED = auto()
    OLDER_EPOCH_FETCHED = auto()


@dataclass(frozen=True)
class ExecPeerHeard:
    exec_peer: int


@dataclass(frozen=True)
class RoundsSealed:
    """Sent when the peer is ready to post in a round, and after the last."""

    rounds: int
    closing_block: bytes | None


@dataclass(frozen=True)
class Counters:
    """Totals since the process started."""

    bytes_sent: int
    refusals: Counter[tuple[int, str]]
    conduct: Conduct | None


@dataclass(frozen=True)
class PeerStanding:
    request: SendStanding
    rounds: int
    view: Floats
    distrusted: Sequence[int]
    board_hash: str | None
    seed: str | None


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    board_hash: str | None
    seed: str | None


@dataclass(frozen=True)
class Failed:
    reason: str
    is_bad_input: bool


ToPeer = PeerConfig | Connect | Conditions | AddObjects | SendStanding | Instruction | None
"""`None` tells it to stop."""
FromPeer = (
    Milestone
    | ExecPeerHeard
    | RoundsSealed
    | Counters
    | Status
    | FirstVerdicts
    | PeerStanding
    | Finished
    | Failed
)
