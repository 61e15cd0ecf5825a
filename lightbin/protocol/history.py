"""Folding stored epochs again, one after another."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lightbin.protocol.board.ledger import Ledger, Stored, rebuild_ledger
from lightbin.protocol.board.schedule import Schedule
from lightbin.protocol.charter.charter import Charter, RunRecord, SealedAct
from lightbin.protocol.group import Group
from lightbin.protocol.wire import Violation

Load = Callable[[Group], Sequence[Stored]]
"""Everything that is stored of the group's epoch."""
ScheduleOf = Callable[[Group], Schedule]


class Fold:
    """Feeds one epoch's ledger to the charter, as far as it has grown."""

    def __init__(self, group: Group, ledger: Ledger, charter: Charter, round_count: int) -> None:
        self.run: RunRecord | None = None
        self.rounds_closed = 0
        self.size = 0
        """Of the blocks so far, in bytes."""
        self._group = group
        self._ledger = ledger
        self._charter = charter
        self._round_count = round_count
        self._height = 0

    def advance(self) -> list[tuple[int, SealedAct]]:
        """Returns the acts that newly count, each with the slot of its block."""
        charter, ledger, acts = self._charter, self._ledger, []
        while self._height < len(ledger.chain) and not charter.last_block:
            signed, outcome = ledger.chain[self._height], ledger.outcomes[self._height]
            counted = charter.absorb(self._group, signed, outcome, self._round_count)
            acts += [(signed.block.slot, sealed) for sealed in counted]
            if charter.run and not self.run:
                self.run = RunRecord(
                    charter.epoch, charter.anchor, charter.members, charter.run, charter.version
                )
            self._height += 1
            self.rounds_closed += signed.block.closes
            self.size += len(signed.proposal.payload)
        return acts


class FoldedEpoch(NamedTuple):
    group: Group
    ledger: Ledger
    charter: Charter
    """As the epoch leaves it. The next step of the iteration changes it."""
    run: RunRecord | None
    acts: list[tuple[int, SealedAct]]


def fold_epochs(
    founding: Group,
    load: Load,
    schedule_of: ScheduleOf,
    charter: Charter | None = None,
) -> Iterator[FoldedEpoch]:
    """From the genesis or a checkpoint, through the epoch that is under way."""
    charter = charter or Charter.found(founding)
    group = charter.group_like(founding)
    while True:
        ledger = rebuild_ledger(group, load(group))
        fold = Fold(group, ledger, charter, len(schedule_of(group)))
        acts = fold.advance()
        yield FoldedEpoch(group, ledger, charter, fold.run, acts)
        if not charter.last_block:
            return
        group = charter.open_next_epoch(group)


def skip_to(
    epoch: int, founding: Group, load: Load, schedule_of: ScheduleOf, charter: Charter
) -> None:
    """Bring a checkpoint to the start of a later epoch."""
    if charter.epoch < epoch:
        for folded in fold_epochs(founding, load, schedule_of, charter):
            if folded.group.epoch + 1 == epoch and charter.last_block:
                charter.open_next_epoch(folded.group)
                return
        raise Violation(f"the log ends in epoch {charter.epoch}, short of epoch {epoch}")
