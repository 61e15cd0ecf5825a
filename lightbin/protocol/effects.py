"""What passes between a peer and its driver."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.charter.acts import Admit, QueuedAct, Redeem
from lightbin.protocol.charter.charter import Charter, SealedAct
from lightbin.protocol.charter.schedule import EpochStart
from lightbin.protocol.checkpoints.records import CheckpointRecord, Pin
from lightbin.protocol.history import EpochRecord, SealedBlock
from lightbin.protocol.link.archive import Lookup
from lightbin.protocol.link.frames import Finalizations, JoinRequest, Mend, SignedAddress
from lightbin.protocol.recovery.forks import ForkRecord
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.recovery.orphans import OrphanedAct


@dataclass(frozen=True)
class StartConfig:
    """What a peer is told each time that it starts."""

    nonce: int = 0
    """Random, and below 2 ** 52."""
    time_ms: int = 0
    """By the wall clock. It only numbers the peer's heartbeats."""
    reachable: bool = True
    """Whether others can dial it."""
    stays: bool = True
    """Not on a brief visit, which is no sign that it could serve as a sealer."""
    join_request: JoinRequest | None = None
    """An observer's, for every link."""
    pin: Pin | None = None


@dataclass
class SavedState:
    """What a peer finds in its store."""

    charter: Charter
    """As it stood when the latest epoch began."""
    stored: Sequence[Stored] = ()
    """Of that epoch."""
    outbox: list[QueuedAct] = field(default_factory=list)
    addresses: Sequence[SignedAddress] = ()
    incarnation: Incarnation = field(default_factory=Incarnation)
    forks: ForkRecord = field(default_factory=ForkRecord)
    orphaned: Sequence[OrphanedAct] = ()
    latest: Finalizations | None = None
    """The last finalization, in whichever epoch."""
    checkpoints: CheckpointRecord = field(default_factory=CheckpointRecord)


@dataclass
class Writes:
    """What a turn adds to the store, in one transaction."""

    epoch: int
    stored: list[Stored] = field(default_factory=list)
    done: list[QueuedAct] = field(default_factory=list)
    """Own acts that are new."""
    sealed: list[SealedAct] = field(default_factory=list)
    """Anybody's acts."""
    own_sealed: list[int] = field(default_factory=list)
    """Nonces, to take out of the outbox."""
    released: list[int] = field(default_factory=list)
    """Nonces, to take out of what is carried over."""
    next_anchor: bytes | None = None
    """If this turn ends the epoch."""
    record: EpochRecord | None = None
    """Of that epoch."""
    jump: EpochStart | None = None
    """If this turn skips to a later epoch instead."""
    charter: bytes | None = None
    """Of the epoch that begins, when it is worth storing."""
    cuts: Sequence[EpochStart] = ()
    """With a checkpoint: where history is cut now, and where it will be."""
    checkpoints: CheckpointRecord | None = None
    blobs: list[bytes] = field(default_factory=list)
    """Those that are new in it."""
    addresses: list[SignedAddress] = field(default_factory=list)
    forgotten: list[bytes] = field(default_factory=list)
    """Keys whose addresses are to go."""
    incarnation: Incarnation | None = None
    forks: ForkRecord | None = None

    def __bool__(self) -> bool:
        return any(value for name, value in vars(self).items() if name != "epoch")


@dataclass(frozen=True)
class Progress:
    """How far the board is, as one peer sees it. Members go by their ids."""

    epoch: int
    height: int
    round: int
    posted: frozenset[int]
    """Those whose post for that round is here, sealed or not."""
    awaited: frozenset[int]
    me: int | None
    may_post: bool
    """Whether it has yet to post in that round, and could."""
    is_excluded: bool
    """Whether it is known to have forked its feed."""


@dataclass
class Effects:
    writes: Writes
    frames: list[tuple[bytes, bytes]]
    hang_ups: list[bytes]
    """To be ended once their frames have left."""
    links: frozenset[bytes]
    blocks: list[SealedBlock]
    """Of the epoch of the writes. After a start, they begin with that epoch's first."""
    lookups: list[Lookup]
    """To be answered from the archive. The driver then calls `answered`."""
    requests: list[Redeem | Admit]
    """Of strangers at the door."""
    disowned_by: Mend | None
    """If the store holds a void branch. The driver must then start the peer over."""
    wake_at: float
