"""Answering a peer that is in an earlier epoch. Only the disk remembers those."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from lightbin.protocol.board.messages import Message, Status, write_frames
from lightbin.protocol.board.repair import limit_answer
from lightbin.protocol.board.votes import Certificate
from lightbin.protocol.limits import MAX_REPAIR_BLOCKS
from lightbin.protocol.link.frames import Envelope
from lightbin.protocol.wire import encode


class Lookup(NamedTuple):
    peer: bytes
    epoch: int
    status: Status


class Archive(Protocol):
    def finalizations(self, epoch: int, after_slot: int, most: int) -> Sequence[Certificate]:
        """Those after the slot, or else the last: the asker's may be of a block beyond the end."""

    def find(self, epoch: int, names: Sequence[bytes]) -> Iterable[Message]:
        """The blocks and posts that have these hashes."""


def recall(archive: Archive, lookup: Lookup) -> tuple[list[bytes], float]:
    """The frames to send, and how long the asker must then wait for more."""
    _, epoch, status = lookup
    finalizations = archive.finalizations(epoch, status.finalized_slot, MAX_REPAIR_BLOCKS)
    answer, rest_s = limit_answer(
        chain(finalizations, archive.find(epoch, status.wanted)), thorough=False
    )
    return [encode(Envelope(epoch, frame)) for frame in write_frames(answer)], rest_s
