"""A checkpoint's description, and whose word a peer takes for one."""

from collections.abc import Collection, Iterable
from typing import Annotated, Self

from msgspec import Meta, Struct, structs

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import is_signed_by
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.schedule import Blob, EpochStart
from lightbin.protocol.group import statement, tolerance_of
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.wire import Count, Hash, Key, Record, Signature, encode

Signatures = Annotated[tuple[tuple[Key, Signature], ...], Meta(max_length=MAX_MEMBERS)]


class Checkpoint(Record, frozen=True):
    start: EpochStart
    kept_from: Count
    """The group deletes the epochs before this one."""
    sealers: Annotated[tuple[Key, ...], Meta(max_length=MAX_MEMBERS)]
    """Those of the epoch that begins."""
    scoring: Blob | None = None
    """Only a draft lacks it."""
    signatures: Signatures = ()

    @property
    def epoch(self) -> int:
        return self.start.epoch

    @property
    def digest(self) -> bytes:
        return digest("checkpoint", encode(structs.replace(self, signatures=())))

    @property
    def blobs(self) -> list[Blob]:
        return list(filter(None, (self.start.charter, self.scoring)))

    def statement(self, group_id: bytes) -> bytes:
        return statement(group_id, self.epoch, "checkpoint", self.digest)

    def is_certified_by(self, group_id: bytes, sealers: Collection[bytes]) -> bool:
        """Whether one of these who is honest must have signed it."""
        keys, signed = set(sealers), self.statement(group_id)
        own = [(key, signature) for key, signature in dict(self.signatures).items() if key in keys]
        return len(own) > tolerance_of(len(keys)) and all(
            is_signed_by(key, signed, signature) for key, signature in own
        )


class CheckpointRecord(Struct, frozen=True, array_like=True):
    """The checkpoints that a peer holds."""

    draft: Checkpoint | None = None
    """It waits for scoring to reach its epoch."""
    latest: Checkpoint | None = None
    certified: tuple[Checkpoint, ...] = ()
    """The last is offered. The one before stays for those who are still fetching it."""

    @property
    def offered(self) -> Checkpoint | None:
        return self.certified[-1] if self.certified else None

    @property
    def blobs(self) -> list[Blob]:
        held = filter(None, (self.draft, self.latest, *self.certified))
        return [blob for checkpoint in held for blob in checkpoint.blobs]


class Pin(Record, frozen=True):
    """The checkpoint at which a group's present sealers took over, as an invite names it.

    Earlier sealers' keys may be in anybody's hands, and could sign another history.
    """

    epoch: Count
    anchor: Hash
    sealers: Hash

    @classmethod
    def of(cls, charter: Charter) -> Self | None:
        """A group that still has its first sealers needs none."""
        epoch, anchor = charter.schedule.seated
        return cls(epoch, anchor, _digest_of(sealer_keys(charter))) if epoch else None

    def vouches_for(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.epoch >= self.epoch and _digest_of(checkpoint.sealers) == self.sealers


def sealer_keys(charter: Charter) -> tuple[bytes, ...]:
    return tuple(member.key for member in charter.seats.sealers.values())


def _digest_of(keys: Iterable[bytes]) -> bytes:
    return digest("sealers", *sorted(keys))
