"""All that passes between the launcher and a peer. None of it is protocol data."""

from dataclasses import dataclass
from pathlib import Path

from lightbin.node.status import Status
from lightbin.protocol.scoring.arrays import Grades
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet.adversaries.base import Adversary


@dataclass(frozen=True)
class Brief:
    home: Path
    log_file: Path
    row: Grades
    budget: int
    mechanism: str
    adversary: Adversary | None


@dataclass(frozen=True)
class Addresses:
    by_name: dict[str, str]


class Start:
    pass


@dataclass(frozen=True)
class Listening:
    pid: int
    address: str


@dataclass(frozen=True)
class Progress:
    status: Status
    probes: int


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    board_hash: str
    seed: str
    probes: int


@dataclass(frozen=True)
class Failed:
    reason: str
    is_bad_input: bool


Order = Brief | Addresses | Start | None
"""`None` is the order to stop."""
News = Listening | Progress | Finished | Failed
