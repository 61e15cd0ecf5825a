"""What passes between a peer and its driver."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lightbin.protocol.board.ledger import SealedRound, Stored
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.board.replica import FOUNDING_INCARNATION
from lightbin.protocol.charter.acts import Admit, Deed, Enter
from lightbin.protocol.charter.charter import Charter, Run, SealedDeed
from lightbin.protocol.link.archive import Lookup
from lightbin.protocol.link.frames import (
    Whereabouts,
)


@dataclass
class Memory:
    """What a peer finds in its store."""

    charter: Charter
    """As it stood when the latest epoch began."""
    stored: Sequence[Stored] = ()
    """Of that epoch."""
    outbox: list[Deed] = field(default_factory=list)
    addresses: Sequence[Whereabouts] = ()
    incarnation: int = FOUNDING_INCARNATION


@dataclass
class Changes:
    """What a turn adds to the store, in one transaction."""

    epoch: int
    stored: list[Stored] = field(default_factory=list)
    done: list[Deed] = field(default_factory=list)
    """Own acts that are new."""
    sealed: list[SealedDeed] = field(default_factory=list)
    """Anybody's acts."""
    own_sealed: list[int] = field(default_factory=list)
    """Nonces, to take out of the outbox."""
    run: Run | None = None
    checkpoint: bytes | None = None
    """The charter of the next epoch, if this turn ends one."""
    addresses: list[Whereabouts] = field(default_factory=list)
    forgotten: list[bytes] = field(default_factory=list)
    """Keys whose addresses are to go."""

    def __bool__(self) -> bool:
        return bool(self.stored or self.done or self.addresses or self.forgotten or self.checkpoint)


@dataclass
class Turn:
    changes: Changes
    frames: list[tuple[bytes, bytes]]
    hang_ups: list[bytes]
    """To be ended once their frames have left."""
    links: frozenset[bytes]
    rounds: list[SealedRound]
    open_entries: tuple[Entry, ...]
    """All that is sealed so far of the round after those."""
    lookups: list[Lookup]
    """To be answered from the archive. The driver then calls `answered`."""
    requests: list[Enter | Admit]
    """Of strangers at the door."""
    wake_at: float
