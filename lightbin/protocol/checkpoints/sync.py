"""All that a peer does about checkpoints and skipped history, as its router sees it."""

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.checkpoints.backfill import Backfill
from lightbin.protocol.checkpoints.catch_up import CatchUp
from lightbin.protocol.checkpoints.download import Download
from lightbin.protocol.checkpoints.endorser import Endorser
from lightbin.protocol.link.frames import (
    CheckpointOffer,
    Endorsements,
    Envelope,
    Finalizations,
    LinkFrame,
    Piece,
)
from lightbin.protocol.link.table import LinkTable


class StateSync:
    def __init__(self, endorser: Endorser, catch_up: CatchUp, link_table: LinkTable) -> None:
        self.endorser = endorser
        self.catch_up = catch_up
        self.backfill: Backfill | None = None
        self.old_charter: Download | None = None
        """The driver sets these two, since it knows what the store lacks."""
        self._link_table = link_table

    def take(self, key: bytes, frame: LinkFrame, now: float) -> None:
        match frame:
            case Endorsements():
                self.endorser.take(self._link_table.links[key], frame)
            case CheckpointOffer(checkpoint):
                self.catch_up.take_offer(key, checkpoint)
            case Piece():
                self.catch_up.take_piece(key, frame)
                if self.old_charter:
                    self.old_charter.take(key, frame)
            case Envelope() if self.backfill:
                self.backfill.take(key, frame, now)

    def run(self, clock: Clock, latest: Finalizations | None, *, prefers_the_log: bool) -> None:
        self.endorser.run(clock)
        self.catch_up.run(clock, latest, prefers_the_log=prefers_the_log)
        if self.old_charter:
            self.old_charter.run(clock, self._link_table.ahead_of(0))
        if self.backfill:
            self.backfill.run(clock)
