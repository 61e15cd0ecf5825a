"""Fetching a blob in pieces, from one peer at a time, so that a bad one has only one suspect."""

import math
from collections.abc import Iterable

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.charter.schedule import Blob
from lightbin.protocol.limits import PIECE_BYTES
from lightbin.protocol.link.frames import Piece, PieceRequest
from lightbin.protocol.link.table import LinkTable
from lightbin.protocol.wire import Violation

_PATIENCE_DELAYS = 20


class Download:
    def __init__(self, blob: Blob, link_table: LinkTable) -> None:
        self.result: bytes | None = None
        self.source: bytes | None = None
        """Whom it waits for. With no result either, all that it was given have failed."""
        self.pieces_taken = 0
        self._blob = blob
        self._link_table = link_table
        self._pieces: list[bytes] = []
        self._tried: set[bytes] = set()
        self._give_up_at = math.inf

    def run(self, clock: Clock, sources: Iterable[bytes]) -> None:
        if self.result is not None:
            return
        links = self._link_table.links
        if self.source not in links or clock.reached(self._give_up_at):
            untried = (key for key in sources if key in links and key not in self._tried)
            self.source, self._pieces, self._give_up_at = next(untried, None), [], math.inf
        if self.source and self._give_up_at == math.inf:
            self._tried.add(self.source)
            self._link_table.send(self.source, PieceRequest(self._blob.digest, len(self._pieces)))
            clock.reached(deadline := clock.now + _PATIENCE_DELAYS * clock.base_delay_s)
            self._give_up_at = deadline

    def take(self, key: bytes, piece: Piece) -> None:
        if (key, piece.blob, piece.index) != (self.source, self._blob.digest, len(self._pieces)):
            return
        left = self._blob.size - PIECE_BYTES * len(self._pieces)
        if len(piece.data) != min(left, PIECE_BYTES):
            self.source = None
            return
        self._pieces.append(piece.data)
        self.pieces_taken, self._give_up_at = self.pieces_taken + 1, math.inf
        if left <= PIECE_BYTES:
            raw, self.source, self._pieces = b"".join(self._pieces), None, []
            if Blob.of(raw) != self._blob:
                raise Violation("a checkpoint's contents are not those that were signed")
            self.result = raw
