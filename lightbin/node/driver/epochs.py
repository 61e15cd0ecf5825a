"""An epoch as the layers above the board see it, whether it is under way or long over."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lightbin.node.store.board import BoardStore
from lightbin.node.store.database import StoreError
from lightbin.protocol.board.ledger import SealedRound, rebuild_ledger
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.charter.charter import RunRecord
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.group import Group
from lightbin.protocol.scoring.adaptive.carryover import Carryover
from lightbin.protocol.wire import Violation


@dataclass(eq=False)
class Epoch:
    """Only what is sealed, and on disk."""

    group: Group
    rounds: list[SealedRound] = field(default_factory=list)
    open_entries: tuple[Entry, ...] = ()
    run: RunRecord | None = None
    """Once round 0 has closed."""
    has_unscored: bool = False
    """Whether objects are waiting for a run."""
    is_over: bool = False
    is_void: bool = False
    """Whether it was on a branch that has been given up, to mend a fork."""

    @property
    def number(self) -> int:
        return self.group.epoch

    @property
    def objects(self) -> Sequence[str]:
        """What its run scores."""
        return self.run.objects if self.run else ()

    def public_state(self, past: Carryover, *, observed: bool = False) -> PublicState:
        return PublicState.of(self.group, self.run, past, observed=observed)


def load_epoch(store: BoardStore, founding: Group, number: int) -> Epoch:
    """One that scored, and is over."""
    run = store.run(number)
    group = founding.in_epoch(number, run.anchor, run.members)
    try:
        rounds = rebuild_ledger(group, store.load(group)).rounds
    except Violation as violation:
        raise StoreError(f"{store.path} is damaged in epoch {number}: {violation}") from None
    return Epoch(group, rounds, run=run, is_over=True)
