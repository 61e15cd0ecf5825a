"""The task that fetches the history which a node has skipped, and deletes what is too old."""

import asyncio
from collections.abc import Callable
from functools import partial

from lightbin.node.driver.driver import Driver
from lightbin.node.driver.events import EventSource
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.schedule import EpochStart
from lightbin.protocol.checkpoints.backfill import Backfill
from lightbin.protocol.checkpoints.catch_up import Jump
from lightbin.protocol.checkpoints.download import Download
from lightbin.protocol.wire import Violation

_FIRST_PAUSE_DELAYS, _LONGEST_PAUSE_DELAYS = 2, 256
_PATIENCE_DELAYS = 8


class Archivist:
    def __init__(self, driver: Driver, events: EventSource) -> None:
        self._driver = driver
        self._history = driver.store.history
        self._events = events
        self._source: bytes | None = None
        self._pause_delays = _FIRST_PAUSE_DELAYS

    async def run(self) -> None:
        driver = self._driver
        while await driver.until(lambda: self._cut_due() or driver.extent.has_gap):
            if cut := self._cut_due():
                await asyncio.to_thread(driver.store.delete_before, cut)
                await driver.read_extent()
            elif await self._fill_the_gap():
                self._pause_delays = _FIRST_PAUSE_DELAYS
            else:
                await asyncio.to_thread(self._history.drop_unchecked)
                await driver.until(self._cut_due, self._pause_delays * driver.delay_s)
                self._pause_delays = min(2 * self._pause_delays, _LONGEST_PAUSE_DELAYS)

    async def until_whole(self) -> None:
        """For as long as what is missing keeps coming."""
        driver = self._driver

        def has_moved_from(steps: int) -> bool:
            return not driver.extent.has_gap or driver.sync_steps != steps

        while driver.extent.has_gap and await driver.until(
            partial(has_moved_from, driver.sync_steps), _PATIENCE_DELAYS * driver.delay_s
        ):
            pass

    def _cut_due(self) -> EpochStart | None:
        """Not before there is a checkpoint from which a newcomer could start."""
        extent, offered = self._driver.extent, self._driver.peer.sync.endorser.record.offered
        kept = extent.cuts[0] if extent.cuts and not extent.awaits_pin else extent.oldest
        is_due = offered and extent.oldest.epoch < kept.epoch <= offered.epoch
        return kept if is_due else None

    async def _fill_the_gap(self) -> bool:
        """Returns whether it has done so, or the gap has moved. Otherwise what came was no use."""
        driver, peer, start = self._driver, self._driver.peer, self._driver.extent.gap

        def is_moot() -> bool:
            extent = driver.extent
            has_moved = not extent.has_gap or extent.gap != start or driver.peer is not peer
            return has_moved or bool(self._cut_due())

        if not (charter := await self._charter_at(start, is_moot)):
            return is_moot()
        while charter.epoch < driver.extent.recent.epoch:
            if is_moot() or not await self._fill_epoch(charter, is_moot):
                return is_moot()
        pin, reached = peer.sync.catch_up.unreached_pin, (charter.epoch, charter.anchor)
        if pin and reached == (pin.epoch, pin.anchor):
            peer.sync.catch_up.jump = Jump(charter.to_bytes())
            driver.wake()
            await driver.until(lambda: not driver.extent.awaits_pin or is_moot())
        end = driver.extent.recent
        if not await asyncio.to_thread(self._history.close_gap, *reached):
            # The next peer is asked first, since this one may have shown another history.
            self._source = self._after(self._source)
            return end.epoch != charter.epoch or is_moot()
        await driver.read_extent()
        await self._events.note_gap_closed()
        return True

    async def _charter_at(self, start: EpochStart, is_moot: Callable[[], bool]) -> Charter | None:
        driver, sync = self._driver, self._driver.peer.sync
        if charter := await asyncio.to_thread(self._history.charter_at, start, driver.founding):
            return charter
        assert start.charter
        sync.old_charter = download = Download(start.charter, driver.peer.link_table)
        try:
            await driver.next_turn()
            await driver.until(lambda: not download.source or is_moot())
        finally:
            sync.old_charter = None
        if not download.result:
            return None
        await asyncio.to_thread(self._history.keep_blob, download.result)
        return Charter.from_bytes(download.result)

    async def _fill_epoch(self, charter: Charter, is_moot: Callable[[], bool]) -> bool:
        """And take the charter to the next."""
        driver, peer, posts_before = self._driver, self._driver.peer, charter.app_posts
        group = charter.group_like(driver.founding)

        def begin() -> Backfill:
            return Backfill(group, charter, driver.store.load(group), peer.link_table, self._source)

        try:
            peer.sync.backfill = backfill = await asyncio.to_thread(begin)
            driver.wake()
            await driver.until(lambda: charter.last_block or backfill.is_stalled or is_moot())
        except Violation:
            return False
        finally:
            peer.sync.backfill = None
        self._source = backfill.source or self._after(self._source)

        def keep() -> bool:
            epoch = backfill.result
            if not (epoch and self._history.fill(epoch, backfill.fetched, posts_before)):
                return False
            blobs: list[bytes] = []
            charter.open_next_epoch(group, blobs.append)
            if blobs and charter.start_of(blobs[0]) in driver.extent.cuts:
                self._history.keep_blob(blobs[0])
            return True

        if is_kept := await asyncio.to_thread(keep):
            driver.epochs_filled += 1
            driver.notify()
        return is_kept

    def _after(self, source: bytes | None) -> bytes | None:
        sources = sorted(self._driver.peer.link_table.ahead_of(0))
        return next((key for key in (*(k for k in sources if k > (source or b"")), *sources)), None)
