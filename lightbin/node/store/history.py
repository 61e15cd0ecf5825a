"""How much of the log a store holds, and changing that: by a jump, a backfill or a deletion."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from msgspec import Struct, structs

from lightbin.node.store import board_format as f
from lightbin.node.store import board_rows as rows
from lightbin.node.store.tables import Damage, Transaction
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.schedule import GENESIS, Blob, EpochStart
from lightbin.protocol.checkpoints.records import CheckpointRecord, Pin
from lightbin.protocol.group import Group
from lightbin.protocol.history import FoldedEpoch
from lightbin.protocol.limits import PIECE_BYTES

_UNKNOWN_COUNT = 2**53 - 1


class Extent(Struct, frozen=True, array_like=True):
    """The store holds the epochs from `oldest` on, but for those from `gap` to before `recent`."""

    oldest: EpochStart = GENESIS
    gap: EpochStart = GENESIS
    recent: EpochStart = GENESIS
    cuts: tuple[EpochStart, ...] = ()
    """Where the group cuts its history now, and then where it will."""

    @property
    def has_gap(self) -> bool:
        return self.gap.epoch < self.recent.epoch

    @property
    def awaits_pin(self) -> bool:
        """Then nothing is known of `recent` but its anchor."""
        return self.has_gap and not self.recent.charter

    def holds(self, epoch: int) -> bool:
        return self.oldest.epoch <= epoch < self.gap.epoch or epoch >= self.recent.epoch

    @property
    def blobs(self) -> list[Blob]:
        return [s.charter for s in (self.oldest, self.gap, self.recent, *self.cuts) if s.charter]


class History:
    def __init__(self, transaction: Callable[[], AbstractContextManager[Transaction]]) -> None:
        self._transaction = transaction

    def extent(self) -> Extent:
        with self._transaction() as sql:
            return rows.state(sql, f.EXTENT, Extent) or Extent()

    def checkpoints(self) -> CheckpointRecord:
        with self._transaction() as sql:
            return rows.state(sql, f.CHECKPOINTS, CheckpointRecord) or CheckpointRecord()

    def piece(self, blob: bytes, index: int) -> bytes:
        with self._transaction() as sql:
            found = sql.select(f.BLOBS, "digest = ? AND number = ?", blob, index)
        return found[0][-1] if found else b""

    def blob(self, blob: Blob) -> bytes | None:
        with self._transaction() as sql:
            found = sql.select(f.BLOBS, "digest = ? ORDER BY number", blob.digest)
            if found and Blob.of(raw := b"".join(row[-1] for row in found)) != blob:
                raise Damage(f.BLOBS)
        return raw if found else None

    def charter_at(self, start: EpochStart, founding: Group) -> Charter | None:
        if not start.epoch:
            return Charter.found(founding)
        raw = self.blob(start.charter) if start.charter else None
        return Charter.from_bytes(raw) if raw else None

    def keep_blob(self, raw: bytes) -> None:
        with self._transaction() as sql:
            if not self.piece(name := Blob.of(raw).digest, 0):
                for index, start in enumerate(range(0, len(raw), PIECE_BYTES)):
                    sql.insert(f.BLOBS, [(name, index, raw[start : start + PIECE_BYTES])])

    def keep_checkpoints(self, record: CheckpointRecord, cuts: Sequence[EpochStart]) -> None:
        with self._transaction() as sql:
            rows.set_state(sql, f.CHECKPOINTS, record)
            extent = self.extent()
            self._keep(sql, structs.replace(extent, cuts=tuple(cuts or extent.cuts)))

    def await_pin(self, pin: Pin) -> None:
        self.skip_to(EpochStart(pin.epoch, pin.anchor, _UNKNOWN_COUNT, None))

    def skip_to(self, start: EpochStart) -> None:
        with self._transaction() as sql:
            extent = self.extent()
            if not extent.has_gap and (raw := sql.read_pieces(f.CHARTER)):
                self.keep_blob(raw)
                extent = structs.replace(extent, gap=Charter.from_bytes(raw).start_of(raw))
            sql.clear(f.PENDING)
            if start.charter:
                # What was fetched on the way to a pin may reach further, and be false.
                self._drop_unchecked(sql, from_epoch=start.epoch)
                rows.delete_derived(sql, start.epoch, _UNKNOWN_COUNT)
                sql.delete(f.APP_POSTS, "number > ?", start.app_posts)
                sql.insert(f.EPOCHS, [(start.epoch, start.anchor)])
                rows.set_state(sql, f.APP_POST_COUNT, start.app_posts)
            rows.set_state(sql, f.EXTENT, structs.replace(extent, recent=start))

    def fill(self, epoch: FoldedEpoch, fetched: Sequence[Stored], posts_before: int) -> bool:
        """Keep an epoch of the gap, unseen until that closes. Returns whether it fits there."""
        with self._transaction() as sql:
            extent, number, posts = self.extent(), epoch.group.epoch, epoch.charter.app_posts
            if (
                not extent.gap.epoch <= number < extent.recent.epoch
                or posts > extent.recent.app_posts
            ):
                return False
            if fetched:
                sql.insert(f.UNCHECKED, [(number,)])
                rows.save_sealed(sql, number, fetched)
            rows.delete_derived(sql, number, number + 1)
            sql.delete(f.APP_POSTS, "number > ? AND number <= ?", posts_before, posts)
            rows.save_derived(sql, epoch, posts_before)
        return True

    def close_gap(self, reached: int, anchor: bytes) -> bool:
        """Returns whether the log that was filled in leads to what follows it."""
        with self._transaction() as sql:
            extent = self.extent()
            if extent.awaits_pin or (reached, anchor) != (
                extent.recent.epoch,
                extent.recent.anchor,
            ):
                return False
            sql.clear(f.UNCHECKED)
            self._keep(sql, structs.replace(extent, gap=extent.oldest, recent=extent.oldest))
        return True

    def drop_unchecked(self) -> None:
        with self._transaction() as sql:
            self._drop_unchecked(sql, from_epoch=0)

    def delete_before(self, start: EpochStart) -> None:
        with self._transaction() as sql:
            extent = self.extent()
            if extent.awaits_pin or start not in extent.cuts:
                return
            rows.delete_log(sql, 0, start.epoch)
            rows.delete_derived(sql, 0, start.epoch)
            sql.delete(f.UNCHECKED, "epoch < ?", start.epoch)
            sql.delete(f.APP_POSTS, "number <= ?", start.app_posts)
            gap, recent = (
                max(s, start, key=lambda s: s.epoch) for s in (extent.gap, extent.recent)
            )
            if gap.epoch >= recent.epoch:
                gap = recent = start
            self._keep(sql, Extent(start, gap, recent, extent.cuts))

    def _drop_unchecked(self, sql: Transaction, from_epoch: int) -> None:
        for (epoch,) in sql.select(f.UNCHECKED, "epoch >= ?", from_epoch):
            rows.delete_log(sql, epoch, epoch + 1)
        sql.delete(f.UNCHECKED, "epoch >= ?", from_epoch)

    def _keep(self, sql: Transaction, extent: Extent) -> None:
        """And of the blobs, only those that are still named."""
        rows.set_state(sql, f.EXTENT, extent)
        named = {blob.digest for blob in (*extent.blobs, *self.checkpoints().blobs)}
        held = sql.connection.execute(f"SELECT DISTINCT digest FROM {f.BLOBS.name}").fetchall()
        for name in {name for (name,) in held} - named:
            sql.delete(f.BLOBS, "digest = ?", name)
