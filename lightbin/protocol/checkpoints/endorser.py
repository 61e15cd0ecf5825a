"""Making this peer's checkpoints, and gathering the sealers' signatures on them."""

import math
from collections.abc import Iterable

from msgspec import structs

from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.charter.schedule import Blob
from lightbin.protocol.checkpoints.records import Checkpoint, CheckpointRecord
from lightbin.protocol.group import tolerance_of
from lightbin.protocol.link.frames import Endorsements
from lightbin.protocol.link.table import LinkState, LinkTable
from lightbin.protocol.wire import Violation

# More than are needed, for a member who has been away and knows only some of the sealers.
_SIGNATURES_WANTED = 16
_GOSSIP_DELAYS = 0.25


class Endorser:
    def __init__(self, group_id: bytes, record: CheckpointRecord, link_table: LinkTable) -> None:
        self.record = record
        self._group_id = group_id
        self._link_table = link_table
        self._unstored: list[bytes] = []
        self._gossip_at = -math.inf

    def begin(self, draft: Checkpoint, charter: bytes) -> None:
        self.record = structs.replace(self.record, draft=draft)
        self._unstored.append(charter)

    def complete(self, epoch: int, scoring: bytes, identities: Iterable[Identity]) -> None:
        """With scoring's public state as that epoch began."""
        if not (draft := self.record.draft) or draft.epoch != epoch:
            return
        latest = structs.replace(draft, scoring=Blob.of(scoring))
        self.record = structs.replace(self.record, draft=None, latest=latest)
        self._unstored.append(scoring)
        signed = latest.statement(self._group_id)
        self._add(
            [(i.public_key, i.sign(signed)) for i in identities if i.public_key in draft.sealers]
        )

    def adopt(self, checkpoint: Checkpoint | None, blobs: Iterable[bytes]) -> None:
        """In place of all its own, which are older."""
        self.record = CheckpointRecord(None, checkpoint, (checkpoint,) if checkpoint else ())
        self._unstored += blobs

    def take_unstored(self) -> list[bytes]:
        unstored, self._unstored = self._unstored, []
        return unstored

    def take(self, link: LinkState, frame: Endorsements) -> None:
        """One that comes too soon is sent again when this peer has made the checkpoint too."""
        if not (latest := self.record.latest) or frame.checkpoint != latest.digest:
            return
        held, signed = dict(latest.signatures), latest.statement(self._group_id)
        most = max(tolerance_of(len(latest.sealers)) + 1, _SIGNATURES_WANTED)
        new = [pair for pair in dict(frame.signatures).items() if pair[0] not in held]
        new = new[: max(most - len(held), 0)]
        if not all(k in latest.sealers and is_signed_by(k, signed, s) for k, s in new):
            raise Violation("a bad signature on a checkpoint")
        if new:
            self._add(new)
        is_level = len(frame.signatures) >= len(held) + len(new)
        link.endorsed = (latest.epoch, len(held) + len(new)) if is_level else None

    def run(self, clock: Clock) -> None:
        if not (latest := self.record.latest):
            return
        state = latest.epoch, len(latest.signatures)
        behind = {
            key: link
            for key, link in self._link_table.links.items()
            if link.admitted and link.epoch >= latest.epoch and link.endorsed != state
        }
        if behind and clock.reached(self._gossip_at):
            self._gossip_at = clock.now + _GOSSIP_DELAYS * clock.base_delay_s
            frame = Endorsements(latest.digest, latest.signatures)
            for key, link in behind.items():
                link.endorsed = state
                self._link_table.send(key, frame)

    def _add(self, signatures: list[tuple[bytes, bytes]]) -> None:
        record = self.record
        assert record.latest
        latest = structs.replace(record.latest, signatures=(*record.latest.signatures, *signatures))
        earlier = tuple(each for each in record.certified if each.epoch < latest.epoch)
        is_certified = len(latest.signatures) > tolerance_of(len(latest.sealers))
        certified = (*earlier[-1:], latest) if is_certified else record.certified
        self.record = structs.replace(record, latest=latest, certified=certified)
