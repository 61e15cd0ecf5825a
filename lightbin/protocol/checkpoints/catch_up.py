"""Finding and fetching a checkpoint for a peer that is far behind.

It takes the word of the sealers that it last knew. If its invite pins later ones it takes only
theirs, and until it has reached their time it believes nothing of the log.
"""

from typing import NamedTuple

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.schedule import EPOCHS_A_CHECKPOINT
from lightbin.protocol.checkpoints.download import Download
from lightbin.protocol.checkpoints.records import Checkpoint, Pin, sealer_keys
from lightbin.protocol.link.frames import CheckpointRequest, Finalizations, Piece
from lightbin.protocol.link.table import LinkTable
from lightbin.protocol.recovery.forks import ForkWatch

LEAST_EPOCHS_SKIPPED = 2 * EPOCHS_A_CHECKPOINT
"""Fewer are quicker to fold, unless the group has deleted them."""

_ASK_AGAIN_DELAYS = 2


class Jump(NamedTuple):
    charter: bytes
    scoring: bytes | None = None
    checkpoint: Checkpoint | None = None
    """Without these two, the log itself has been found to lead to the pin."""


class CatchUp:
    def __init__(
        self,
        group_id: bytes,
        pin: Pin | None,
        charter: Charter,
        link_table: LinkTable,
        forks: ForkWatch,
    ) -> None:
        self.jump: Jump | None = None
        """For the peer to take."""
        self.is_stranded = False
        """Whether a member says that the log which this peer needs is gone, and shows no way on."""
        self.pieces_taken = 0
        self._group_id = group_id
        self._pin = pin
        self._charter = charter
        self._link_table = link_table
        self._forks = forks
        self._offers: dict[bytes, Checkpoint] = {}
        self._chosen: Checkpoint | None = None
        self._downloads: list[Download] = []
        self._has_failed: set[bytes] = set()

    @property
    def unreached_pin(self) -> Pin | None:
        return self._pin if self._pin and self._charter.epoch < self._pin.epoch else None

    def take_offer(self, key: bytes, checkpoint: Checkpoint) -> None:
        link, pin = self._link_table.links[key], self.unreached_pin
        is_asked_for, link.owes_an_offer = link.owes_an_offer, False
        if (
            not is_asked_for
            or len(checkpoint.blobs) < 2
            or checkpoint.start.anchor in self._forks.void
        ):
            return
        sealers = checkpoint.sealers if pin else sealer_keys(self._charter)
        is_trusted = not pin or pin.vouches_for(checkpoint)
        if is_trusted and checkpoint.is_certified_by(self._group_id, sealers):
            self._offers[key] = checkpoint
        else:
            self.is_stranded |= checkpoint.kept_from > self._charter.epoch

    def take_piece(self, key: bytes, piece: Piece) -> None:
        for download in self._downloads:
            before = download.pieces_taken
            download.take(key, piece)
            self.pieces_taken += download.pieces_taken - before

    def run(self, clock: Clock, latest: Finalizations | None, *, prefers_the_log: bool) -> None:
        """`latest` is the peer's last finalization. Nobody answers whose log does not have it."""
        links = self._link_table.links
        self._offers = {
            key: offer
            for key, offer in self._offers.items()
            if key in links and self._is_worth_it(offer, prefers_the_log=prefers_the_log)
        }
        if self._chosen not in self._offers.values():
            self._choose()
        if self._chosen:
            self._fetch(clock, self._chosen)
        if not self._chosen:
            self._ask(clock, None if self.unreached_pin else latest)

    def _is_worth_it(self, checkpoint: Checkpoint, *, prefers_the_log: bool) -> bool:
        epoch = self._charter.epoch
        if self.unreached_pin:
            return True
        is_far = checkpoint.epoch >= epoch + LEAST_EPOCHS_SKIPPED and not prefers_the_log
        return not self._forks.record.rival and (is_far or checkpoint.kept_from > epoch)

    def _choose(self) -> None:
        links = self._link_table.links
        self._has_failed &= links.keys()
        asked = {key for key, link in links.items() if link.owes_an_offer}
        # Whoever has offered what it would not give waits until nobody else is left to ask.
        if self._has_failed >= asked | self._offers.keys():
            self._has_failed.clear()
        offers = (offer for key, offer in self._offers.items() if key not in self._has_failed)
        self._chosen = max(offers, key=lambda offer: offer.epoch, default=None)
        blobs = self._chosen.blobs if self._chosen else []
        self._downloads = [Download(blob, self._link_table) for blob in blobs]

    def _fetch(self, clock: Clock, chosen: Checkpoint) -> None:
        sources = [key for key, offer in self._offers.items() if offer.blobs == chosen.blobs]
        for download in self._downloads:
            download.run(clock, sources)
        charter, scoring = (download.result for download in self._downloads)
        if charter is not None and scoring is not None:
            self.jump = Jump(charter, scoring, chosen)
        elif all(each.source or each.result is not None for each in self._downloads):
            return
        else:
            self._has_failed.update(sources)
        self._offers, self._chosen, self._downloads = {}, None, []

    def _ask(self, clock: Clock, latest: Finalizations | None) -> None:
        pin = self.unreached_pin
        least = pin.epoch if pin else self._charter.epoch + EPOCHS_A_CHECKPOINT
        for key, link in self._link_table.links.items():
            if link.epoch >= least and not link.is_stranger and clock.reached(link.ask_again_at):
                link.ask_again_at = clock.now + _ASK_AGAIN_DELAYS * clock.base_delay_s
                link.owes_an_offer = True
                clock.reached(link.ask_again_at)
                self._link_table.send(key, CheckpointRequest(latest))
