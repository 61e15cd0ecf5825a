"""The log as the layers above the board read it, and folding stored epochs again."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from lightbin.protocol.board.ledger import Ledger, Stored, rebuild_ledger
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.charter.charter import Charter, SealedAct
from lightbin.protocol.charter.inputs import Input
from lightbin.protocol.group import Group, Member
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import Violation

Load = Callable[[Group], Sequence[Stored]]
"""Everything that is stored of the group's epoch."""


class SealedBlock(NamedTuple):
    """What scoring is told of a finalized block."""

    hash: bytes
    height: int
    entries: Sequence[Entry]
    """One of a round that has closed is late."""
    inputs: Sequence[Input]
    closes: bool
    ends: bool
    """Whether the epoch ends with it, by whatever rule."""
    excluded: frozenset[int] = frozenset()
    version: int = VERSION


class EpochRecord(Struct, frozen=True, array_like=True):
    """What it takes, beside its ledger, to tell scoring of an epoch that is over."""

    epoch: int
    anchor: bytes
    members: Sequence[Member]
    height: int
    inputs: dict[int, Sequence[Input]]
    """By height."""

    def blocks(self, ledger: Ledger) -> list[SealedBlock]:
        return [
            _sealed_block(ledger, height, self.inputs.get(height, ()), ends=height == self.height)
            for height in range(1, self.height + 1)
        ]


class Fold:
    """Feeds one epoch's ledger to the charter, as far as it has grown."""

    def __init__(self, group: Group, ledger: Ledger, charter: Charter) -> None:
        self.blocks: list[SealedBlock] = []
        self.size = 0
        """Of the blocks so far, in bytes."""
        self._group = group
        self._ledger = ledger
        self._charter = charter

    def advance(self) -> list[tuple[int, SealedAct]]:
        """Returns the acts that newly count, each with the slot of its block."""
        charter, ledger, acts = self._charter, self._ledger, []
        while (index := len(self.blocks)) < len(ledger.chain) and not charter.last_block:
            signed = ledger.chain[index]
            counted, inputs = charter.absorb(self._group, signed, ledger.outcomes[index])
            acts += [(signed.block.slot, sealed) for sealed in counted]
            self.blocks.append(_sealed_block(ledger, index + 1, inputs, bool(charter.last_block)))
            self.size += len(signed.proposal.payload)
        return acts

    def record(self) -> EpochRecord | None:
        """Of an epoch that is over, unless nothing in it concerns scoring."""
        group, blocks = self._group, self.blocks
        if not (self._charter.last_block and any(b.inputs or b.entries for b in blocks)):
            return None
        inputs = {block.height: block.inputs for block in blocks if block.inputs}
        return EpochRecord(group.epoch, group.anchor, group.members, len(blocks), inputs)


class FoldedEpoch(NamedTuple):
    group: Group
    ledger: Ledger
    charter: Charter
    """As the epoch leaves it. The next step of the iteration changes it."""
    blocks: list[SealedBlock]
    record: EpochRecord | None
    acts: list[tuple[int, SealedAct]]


def fold_epochs(founding: Group, load: Load, charter: Charter) -> Iterator[FoldedEpoch]:
    """From where the charter stands, through the epoch that is under way."""
    group = charter.group_like(founding)
    while True:
        ledger = rebuild_ledger(group, load(group))
        fold = Fold(group, ledger, charter)
        acts = fold.advance()
        yield FoldedEpoch(group, ledger, charter, fold.blocks, fold.record(), acts)
        if not charter.last_block:
            return
        group = charter.open_next_epoch(group)


def skip_to(epoch: int, founding: Group, load: Load, charter: Charter) -> None:
    """Bring a charter to the start of a later epoch."""
    if charter.epoch < epoch:
        for folded in fold_epochs(founding, load, charter):
            if folded.group.epoch + 1 == epoch and charter.last_block:
                charter.open_next_epoch(folded.group)
                return
        raise Violation(f"the log ends in epoch {charter.epoch}, short of epoch {epoch}")


def _sealed_block(ledger: Ledger, height: int, inputs: Sequence[Input], ends: bool) -> SealedBlock:
    signed, exposed = ledger.chain[height - 1], ledger.outcomes[height - 1].exposed
    block = signed.block
    entries = [ledger.posts[name].entry for name in block.posts]
    return SealedBlock(
        signed.hash, height, entries, inputs, block.closes, ends, exposed, block.version
    )
