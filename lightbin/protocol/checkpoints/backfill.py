"""Fetching an epoch that a peer has skipped, beside its work in the present one."""

import math
from collections.abc import Sequence

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import SyncStatus, write_frames
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Group
from lightbin.protocol.history import Fold, FoldedEpoch
from lightbin.protocol.link.frames import Envelope, envelop
from lightbin.protocol.link.table import LinkTable

_PATIENCE_DELAYS = 4


class Backfill:
    """A replica checks what comes, but only the anchor at the gap's end shows it to be true."""

    def __init__(
        self,
        group: Group,
        charter: Charter,
        stored: Sequence[Stored],
        link_table: LinkTable,
        source: bytes | None,
    ) -> None:
        self.source = source
        """The peer that is being asked."""
        self.fetched: list[Stored] = []
        self.is_stalled = False
        """Whether every peer that could have the epoch has been asked in vain."""
        self._group = group
        self._charter = charter
        self._link_table = link_table
        # The anchor depends on the members, so this key is none of theirs.
        self._replica = Replica(group, Identity(digest("nobody", group.anchor)), stored)
        self._link = len(group.members) + 1
        self._replica.link_up(self._link)
        self._fold = Fold(group, self._replica.ledger, charter)
        self._acts = self._fold.advance()
        self._asked_with: SyncStatus | None = None
        self._tried: set[bytes | None] = set()
        self._give_up_at = math.inf

    @property
    def result(self) -> FoldedEpoch | None:
        if not self._charter.last_block:
            return None
        fold, ledger = self._fold, self._replica.ledger
        return FoldedEpoch(
            self._group, ledger, self._charter, fold.blocks, fold.record(), self._acts
        )

    def take(self, key: bytes, envelope: Envelope, now: float) -> None:
        is_wanted = key == self.source and not self._charter.last_block
        if is_wanted and envelope == envelop(self._group.epoch, self._group.anchor, envelope.frame):
            self._replica.receive(self._link, envelope.frame, now)
            self.fetched += self._replica.poll(now).store
            self._acts += self._fold.advance()

    def run(self, clock: Clock) -> None:
        if self._charter.last_block:
            return
        group, status = self._group, self._replica.repair.status()
        sources = self._link_table.ahead_of(group.epoch)
        if has_news := status != self._asked_with:
            self._tried.clear()
        if self.source not in sources or (not has_news and clock.reached(self._give_up_at)):
            self._tried.add(self.source)
            self.source, has_news = (
                next((key for key in sources if key not in self._tried), None),
                True,
            )
            self.is_stalled = bool(sources) and not self.source
        if self.source and has_news:
            self._asked_with = status
            self._give_up_at = clock.now + _PATIENCE_DELAYS * clock.base_delay_s
            clock.reached(self._give_up_at)
            (frame,) = write_frames([status])
            self._link_table.send(self.source, envelop(group.epoch, group.anchor, frame))
