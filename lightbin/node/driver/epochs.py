"""An epoch as the layers above the board see it, whether it is under way or long over."""

from dataclasses import dataclass, field

from lightbin.node.store.board import BoardStore
from lightbin.node.store.database import StoreError
from lightbin.protocol.board.ledger import rebuild_ledger
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.wire import Violation


@dataclass(eq=False)
class Epoch:
    """Only what is sealed, and on disk."""

    group: Group
    blocks: list[SealedBlock] = field(default_factory=list)
    is_skipped: bool = False
    """Whether the node has left it for a checkpoint, and will hear no more of it."""

    @property
    def number(self) -> int:
        return self.group.epoch


class NotHeldError(LookupError):
    """The store has skipped or deleted the epoch."""


def next_to_score(store: BoardStore, founding: Group, first: int, end: int) -> Epoch | None:
    """The first in that range that concerns scoring."""
    with store.snapshot():
        if first < store.history.extent().recent.epoch:
            raise NotHeldError
        numbers = store.recorded_epochs(first - 1, end, most=1)
    return load_epoch(store, founding, numbers[0]) if numbers else None


def load_epoch(store: BoardStore, founding: Group, number: int) -> Epoch:
    """One of the store's `recorded_epochs`."""
    record = store.record(number)
    group = founding.in_epoch(number, record.anchor, record.members)
    try:
        return Epoch(group, record.blocks(rebuild_ledger(group, store.load(group))))
    except (Violation, IndexError) as error:
        raise StoreError(f"{store.path} is damaged in epoch {number}: {error}") from None
