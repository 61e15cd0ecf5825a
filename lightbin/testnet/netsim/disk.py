"""A simulated store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.msgpack import decode

from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.posts import Post
from lightbin.protocol.board.replica import FOUNDING_INCARNATION
from lightbin.protocol.board.votes import Certificate, Kind
from lightbin.protocol.charter.acts import Deed
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Group
from lightbin.protocol.turn import Changes, Memory


class Disk:
    def __init__(self, incarnation: int = FOUNDING_INCARNATION) -> None:
        self.stored: defaultdict[int, list[Stored]] = defaultdict(list)
        """By epoch."""
        self._incarnation = incarnation
        self._outbox: dict[int, Deed] = {}
        self._checkpoint: bytes | None = None

    def save(self, changes: Changes) -> None:
        self.stored[changes.epoch] += changes.stored
        self._outbox.update((deed.nonce, deed) for deed in changes.done)
        for nonce in changes.own_sealed:
            self._outbox.pop(nonce, None)
        self._checkpoint = changes.checkpoint or self._checkpoint

    def recall(self, founding: Group) -> Memory:
        raw = self._checkpoint
        charter = decode(raw, type=Charter) if raw else Charter.found(founding)
        outbox = list(self._outbox.values())
        return Memory(charter, self.stored[charter.epoch], outbox, (), self._incarnation)

    def finalizations(self, epoch: int, after_slot: int, most: int) -> list[Certificate]:
        certificates = (item for item in self.stored[epoch] if isinstance(item, Certificate))
        final = [certificate for certificate in certificates if certificate.kind is Kind.FINALIZE]
        return [certificate for certificate in final if certificate.slot > after_slot][
            :most
        ] or final[-1:]

    def find(self, epoch: int, names: Sequence[bytes]) -> Iterator[Message]:
        for item in self.stored[epoch]:
            if isinstance(item, Post | SignedBlock) and item.hash in names:
                yield item.raw if isinstance(item, Post) else item.proposal
