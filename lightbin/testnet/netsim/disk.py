"""A simulated store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy

from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.posts import Post
from lightbin.protocol.board.votes import Certificate, VoteKind
from lightbin.protocol.charter.acts import QueuedAct
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.schedule import Blob
from lightbin.protocol.checkpoints.records import CheckpointRecord
from lightbin.protocol.effects import SavedState, Writes
from lightbin.protocol.group import Group
from lightbin.protocol.history import skip_to
from lightbin.protocol.limits import PIECE_BYTES
from lightbin.protocol.link.frames import Finalizations
from lightbin.protocol.recovery.incarnation import Incarnation


class Disk:
    def __init__(self, incarnation: Incarnation | None = None) -> None:
        self.stored: defaultdict[int, list[Stored]] = defaultdict(list)
        """By epoch."""
        self.messages: set[Message] = set()
        """All of that, as it travels."""
        self.post_hashes: set[bytes] = set()
        self._incarnation = incarnation or Incarnation()
        self._outbox: dict[int, QueuedAct] = {}
        self.anchors: dict[int, bytes] = {}
        self._charter: bytes | None = None
        self.blobs: dict[bytes, bytes] = {}
        self._checkpoints = CheckpointRecord()
        self._latest: Finalizations | None = None

    def copy(self) -> Disk:
        disk = copy(self)
        disk.stored = defaultdict(list, {epoch: [*items] for epoch, items in self.stored.items()})
        disk.messages, disk._outbox = set(self.messages), dict(self._outbox)
        disk.post_hashes, disk.anchors = set(self.post_hashes), dict(self.anchors)
        disk.blobs = dict(self.blobs)
        return disk

    def save(self, writes: Writes) -> None:
        self.stored[writes.epoch] += writes.stored
        self.messages.update(map(_as_message, writes.stored))
        self.post_hashes.update(item.hash for item in writes.stored if isinstance(item, Post))
        for certificate in _finalizations_among(writes.stored):
            self._latest = Finalizations.of(writes.epoch, certificate)
        self._outbox.update((queued.nonce, queued) for queued in writes.done)
        for nonce in writes.own_sealed:
            self._outbox.pop(nonce, None)
        if writes.next_anchor:
            self.anchors[writes.epoch + 1] = writes.next_anchor
        self._charter = writes.charter or self._charter
        if writes.jump:
            self.anchors[writes.jump.epoch] = writes.jump.anchor
        self.blobs |= {Blob.of(raw).digest: raw for raw in writes.blobs}
        self._checkpoints = writes.checkpoints or self._checkpoints
        self._incarnation = writes.incarnation or self._incarnation

    def recall(self, founding: Group) -> SavedState:
        self.anchors[0], raw = founding.id, self._charter
        charter = Charter.from_bytes(raw) if raw else Charter.found(founding)
        skip_to(max(self.anchors), founding, lambda g: self.stored[g.epoch], charter)
        stored, outbox = self.stored[charter.epoch], list(self._outbox.values())
        return SavedState(
            charter,
            stored,
            outbox,
            (),
            self._incarnation,
            latest=self._latest,
            checkpoints=self._checkpoints,
        )

    def anchor(self, epoch: int) -> bytes | None:
        return self.anchors.get(epoch)

    def checkpoints(self) -> CheckpointRecord:
        return self._checkpoints

    def piece(self, blob: bytes, index: int) -> bytes:
        return self.blobs.get(blob, b"")[index * PIECE_BYTES :][:PIECE_BYTES]

    def finalizations(self, epoch: int, after_slot: int, most: int) -> list[Certificate]:
        final = _finalizations_among(self.stored[epoch])
        later = [certificate for certificate in final if certificate.slot > after_slot]
        return later[:most] or final[-1:]

    def find(self, epoch: int, names: Sequence[bytes]) -> Iterator[Message]:
        for item in self.stored[epoch]:
            if isinstance(item, Post | SignedBlock) and item.hash in names:
                yield _as_message(item)


def _as_message(item: Stored) -> Message:
    if isinstance(item, Post):
        return item.raw
    return item.proposal if isinstance(item, SignedBlock) else item


def _finalizations_among(items: Sequence[Stored]) -> list[Certificate]:
    return [
        item for item in items if isinstance(item, Certificate) and item.kind is VoteKind.FINALIZE
    ]
