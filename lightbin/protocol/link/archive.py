"""Questions about earlier blocks. Only the disk remembers those."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from msgspec.msgpack import decode

from lightbin.protocol.board.blocks import Block, Proposal
from lightbin.protocol.board.messages import Message, SyncStatus, write_frames
from lightbin.protocol.board.repair import limit_answer, rest_after
from lightbin.protocol.board.votes import Certificate
from lightbin.protocol.checkpoints.records import CheckpointRecord
from lightbin.protocol.limits import MAX_REPAIR_BLOCKS, MAX_REPAIRS_PER_S
from lightbin.protocol.link.frames import (
    CheckpointOffer,
    CheckpointRequest,
    Envelope,
    Finalizations,
    Inquiry,
    Mend,
    Piece,
    PieceRequest,
    envelop,
)
from lightbin.protocol.wire import encode

# Certificates are at most this large in one answer, and so fit a frame.
_MOST_SIGNATURES = 16_384


class OldStatus(NamedTuple):
    """From a peer that is in an earlier epoch."""

    epoch: int
    status: SyncStatus


Query = OldStatus | Inquiry | Finalizations | Mend | CheckpointRequest | PieceRequest
Held = Sequence[bool | None]
"""Of each block that a question names: whether the chain has it, if that reaches its slot."""


class Lookup(NamedTuple):
    peer: bytes
    question: Query


class LookupResult(NamedTuple):
    frames: Sequence[bytes] = ()
    """For the asker."""
    held: Held = ()
    rest_s: float = 1 / MAX_REPAIRS_PER_S
    """How long the asker must wait for more."""


class Archive(Protocol):
    def anchor(self, epoch: int) -> bytes | None:
        """Unless the epoch is skipped, deleted or yet to come."""

    def checkpoints(self) -> CheckpointRecord: ...

    def piece(self, blob: bytes, index: int) -> bytes: ...

    def finalizations(self, epoch: int, after_slot: int, most: int) -> Sequence[Certificate]:
        """Those after the slot, or else the last: the asker's may be of a block beyond the end."""

    def find(self, epoch: int, names: Sequence[bytes]) -> Iterable[Message]:
        """The blocks and posts that have these hashes."""


def look_up(archive: Archive, question: Query) -> LookupResult:
    match question:
        case OldStatus(epoch, status):
            if not (anchor := archive.anchor(epoch)):
                return LookupResult()
            finalizations = archive.finalizations(epoch, status.finalized_slot, MAX_REPAIR_BLOCKS)
            messages, rest_s = limit_answer(
                chain(finalizations, archive.find(epoch, status.wanted)), thorough=False
            )
            envelopes: list[Envelope] = [envelop(epoch, anchor, f) for f in write_frames(messages)]
            return LookupResult(list(map(encode, envelopes)), rest_s=rest_s)
        case Inquiry(epoch, after_slot):
            most = MAX_REPAIR_BLOCKS
            found = archive.finalizations(epoch, after_slot, most) if archive.anchor(epoch) else ()
            later = [certificate for certificate in found if certificate.slot > after_slot]
            most = _MOST_SIGNATURES // max((len(c.signatures) for c in later), default=1)
            return LookupResult([encode(Finalizations(epoch, after_slot, tuple(later[:most])))])
        case Finalizations(epoch, _, certificates):
            return LookupResult(
                held=[_holds(archive, epoch, c.slot, c.block) for c in certificates]
            )
        case Mend(epoch, slot, void):
            return LookupResult(held=[_holds(archive, epoch, slot, void[0])])
        case CheckpointRequest(latest):
            shown = [(latest.epoch, c.slot, c.block) for c in latest.certificates] if latest else []
            is_forked = any(_holds(archive, *block) is False for block in shown[:1])
            offered = None if is_forked else archive.checkpoints().offered
            return LookupResult([encode(CheckpointOffer(offered))] if offered else [])
        case PieceRequest(blob, index):
            piece = Piece(blob, index, archive.piece(blob, index))
            return LookupResult([encode(piece)], rest_s=rest_after(len(piece.data)))


def _holds(archive: Archive, epoch: int, slot: int, block: bytes) -> bool | None:
    """A block may have been finalized only through a descendant, so this walks back from one."""
    later = archive.finalizations(epoch, slot - 1, 1) if archive.anchor(epoch) else ()
    if not later or later[0].slot < slot:
        return None
    name, at = later[0].block, later[0].slot
    while name != block and at > slot:
        found = next(iter(archive.find(epoch, [name])), None)
        if not isinstance(found, Proposal):
            return None
        child = decode(found.payload, type=Block)
        name, at = child.parent, child.slot if child.height > 1 else 0
    return name == block
