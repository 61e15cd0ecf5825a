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

    @property
    def number(self) -> int:
        return self.group.epoch


def load_epoch(store: BoardStore, founding: Group, number: int) -> Epoch:
    """One of the store's `recorded_epochs`."""
    record = store.record(number)
    group = founding.in_epoch(number, record.anchor, record.members)
    try:
        return Epoch(group, record.blocks(rebuild_ledger(group, store.load(group))))
    except (Violation, IndexError) as error:
        raise StoreError(f"{store.path} is damaged in epoch {number}: {error}") from None
