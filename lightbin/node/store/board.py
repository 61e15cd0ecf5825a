"""A peer's disk: `board.db`. All of it is public, so any peer's copy can be verified."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from lightbin.errors import InputError
from lightbin.node.net.transports import Address
from lightbin.node.store import board_format as f
from lightbin.node.store import board_rows as rows
from lightbin.node.store.database import Database, StoreError
from lightbin.node.store.history import History
from lightbin.node.store.tables import Damage, Row, Transaction
from lightbin.protocol.board.blocks import Proposal
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.votes import Certificate
from lightbin.protocol.charter.acts import AppPost, QueuedAct
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.schedule import EpochStart
from lightbin.protocol.checkpoints.records import CheckpointRecord
from lightbin.protocol.effects import SavedState, Writes
from lightbin.protocol.group import Group
from lightbin.protocol.history import EpochRecord, FoldedEpoch, Load, fold_epochs, skip_to
from lightbin.protocol.link.frames import Finalizations, SignedAddress
from lightbin.protocol.names import canonical
from lightbin.protocol.recovery.forks import ForkRecord
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.recovery.orphans import OrphanedAct
from lightbin.protocol.wire import Violation, encode

log = logging.getLogger("lightbin")

_PAGE_ROWS = 256


class BoardStore:
    """`pending` holds own votes and other certificates, until a finalization makes them moot."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.path = path
        self._is_read_only = read_only
        self._database = Database(path, f.FORMAT, read_only=read_only)
        self.history = History(self._transaction)

    @property
    def lost_saves(self) -> int:
        return self._database.lost_saves

    def close(self) -> None:
        self._database.close()

    def export(self, destination: Path) -> None:
        self._database.export(destination)

    def incarnation(self) -> Incarnation | None:
        return self._state(f.INCARNATION, Incarnation)

    def forks(self) -> ForkRecord:
        return self._state(f.FORKS, ForkRecord) or ForkRecord()

    def bind(self, group: Group) -> None:
        with self._transaction() as sql:
            if not (genesis := self.bound_genesis()):
                sql.insert(f.ORIGIN, [(group.genesis,)])
            elif genesis != group.genesis:
                raise InputError(f"{self.path} is the board of another group")

    def bound_genesis(self) -> bytes | None:
        with self._transaction() as sql:
            return next((genesis for (genesis,) in sql.select_all(f.ORIGIN)), None)

    def founding(self) -> Group:
        if not (genesis := self.bound_genesis()):
            raise StoreError(f"{self.path} holds no group")
        return Group(genesis)

    def save(self, writes: Writes) -> None:
        with self._transaction() as sql:
            rows.save_log(sql, writes.epoch, writes.stored)
            _save_own(sql, writes)
            self._save_derived(sql, writes)
            if writes.next_anchor:
                sql.clear(f.PENDING)
            for blob in writes.blobs:
                self.history.keep_blob(blob)
            if writes.jump:
                self.history.skip_to(writes.jump)
            if writes.charter:
                sql.write_pieces(f.CHARTER, writes.charter)
            if writes.checkpoints:
                self.history.keep_checkpoints(writes.checkpoints, writes.cuts)

    def delete_before(self, start: EpochStart) -> None:
        self.history.delete_before(start)
        self._database.give_back_space()

    def start_over(self, saved: SavedState) -> None:
        """Hold only what `saved` says of the peer itself, in one step."""
        with self._transaction() as sql:
            for table in (f.STATE, f.OUTBOX, f.ORPHANED, f.BLOBS, f.UNCHECKED, *f.LOG, *f.DERIVED):
                sql.clear(table)
            sql.insert(f.ORPHANED, [(each.queued.nonce, encode(each)) for each in saved.orphaned])
            _save_own(sql, Writes(0, incarnation=saved.incarnation, forks=saved.forks))

    def recall(self, founding: Group) -> SavedState:
        """All that a peer needs to go on. Earlier epochs stay on disk."""
        with self._transaction() as sql:
            charter, stored, latest = Charter.found(founding), list[Stored](), None
            if not self.history.extent().awaits_pin:
                charter = self._current_charter(sql, founding)
                stored = self.load(charter.group_like(founding))
                last = sql.select(f.FINALIZATIONS, "1 ORDER BY epoch DESC, slot DESC LIMIT 1")
                for epoch, _, raw in last:
                    latest = Finalizations.of(epoch, rows.read(Certificate, raw))
            return SavedState(
                charter,
                stored,
                rows.records(sql, f.OUTBOX, QueuedAct),
                rows.records(sql, f.ADDRESSES, SignedAddress),
                self.incarnation() or Incarnation(),
                self.forks(),
                rows.records(sql, f.ORPHANED, OrphanedAct),
                latest,
                self.checkpoints(),
            )

    def epochs(self, founding: Group, load: Load | None = None) -> Iterator[FoldedEpoch]:
        """From the oldest after which none is missing."""
        extent = self.history.extent()
        if extent.awaits_pin:
            return fold_epochs(founding, lambda _: (), Charter.found(founding))
        if not (charter := self.history.charter_at(extent.recent, founding)):
            raise StoreError(f"{self.path} has lost its oldest checkpoint: delete it to fetch anew")
        return fold_epochs(founding, load or self.load, charter)

    def checkpoints(self) -> CheckpointRecord:
        return self.history.checkpoints()

    def piece(self, blob: bytes, index: int) -> bytes:
        return self.history.piece(blob, index)

    def contacts(self) -> dict[str, str]:
        """The addresses that can be dialled, as `network.json` has them."""
        with self._transaction() as sql:
            records = rows.records(sql, f.ADDRESSES, SignedAddress)
        return {r.key.hex(): r.address for r in records if Address.read(r.address)}

    def app_post_count(self) -> int:
        return self._state(f.APP_POST_COUNT, int) or 0

    def app_posts(self, topic: str | None, after: int, most: int) -> list[Row]:
        found: list[Row] = []
        # The topic is compared here and not by SQLite, which would pass over a damaged row.
        topic = topic and canonical(topic)
        while len(found) < most:
            with self._reading_derived() as sql:
                after, count = self._posts_at_hand(after)
                size = min(
                    count - after, _PAGE_ROWS if topic else min(_PAGE_ROWS, most - len(found))
                )
                if size <= 0:
                    break
                page = sql.select(f.APP_POSTS, "number > ? ORDER BY number LIMIT ?", after, size)
                if [row[0] for row in page] != list(range(after + 1, after + size + 1)):
                    raise Damage(f.APP_POSTS)
            found += (row for row in page if topic in (None, canonical(row[2])))
            after += size
        return found[:most]

    def record(self, epoch: int) -> EpochRecord:
        with self._reading_derived() as sql:
            return rows.read(EpochRecord, rows.only(sql, f.RECORDS, epoch))

    def recorded_epochs(self, after: int, before: int, *, most: int = -1) -> list[int]:
        """Those that are over, and that concern scoring."""
        with self._reading_derived() as sql:
            where = "epoch > ? AND epoch < ? ORDER BY epoch LIMIT ?"
            return [epoch for (epoch,) in sql.select(f.SCORED, where, after, before, most)]

    def anchor(self, epoch: int) -> bytes | None:
        with self._reading_derived() as sql:
            extent = self.history.extent()
            last = extent.gap.epoch - 1 if extent.awaits_pin else rows.last_epoch(sql)
            is_held = extent.holds(epoch) and epoch <= last
            return rows.only(sql, f.EPOCHS, epoch) if is_held else None

    def finalizations(self, epoch: int, after_slot: int, most: int) -> list[Certificate]:
        with self._transaction() as sql:
            found = sql.select(
                f.FINALIZATIONS,
                "epoch = ? AND slot > ? ORDER BY slot LIMIT ?",
                *(epoch, after_slot, most),
            ) or sql.select(f.FINALIZATIONS, "epoch = ? ORDER BY slot DESC LIMIT 1", epoch)
            return [rows.read(Certificate, raw) for _, _, raw in found]

    def find(self, epoch: int, names: Sequence[bytes]) -> Iterator[Message]:
        wanted = dict.fromkeys(names)
        for table in (f.BLOCKS, f.POSTS):
            with self._transaction() as sql:
                query = f"SELECT hash, rowid FROM {table.name} WHERE epoch = ?"
                rowids = dict(sql.connection.execute(query, (epoch,)))
            # In the order asked, since the asker drops a block until it has the child.
            for name in [name for name in wanted if name in rowids]:
                with self._transaction() as sql:
                    raws = [row[-1] for row in sql.select(table, "rowid = ?", rowids[name])]
                    found = [raw if table is f.POSTS else rows.read(Proposal, raw) for raw in raws]
                del wanted[name]
                yield from found
            if not wanted:
                return

    def load(self, group: Group) -> list[Stored]:
        """Everything saved in the group's epoch. A row that has changed is refused by name."""
        with self._transaction() as sql:
            try:
                return [
                    rows.item_of(group, table, row)
                    for table in f.LOG
                    for row in sql.select_all(table, group.epoch if table.is_by_epoch else None)
                    if table.is_by_epoch or row[0] == group.epoch
                ]
            except Damage as damage:
                raise StoreError(f"{self.path}: {rows.name_of(group, damage)}") from None

    def check_derived(self, epoch: FoldedEpoch, posts_before: int) -> int:
        """That what is stored of the epoch follows from its log. Returns its count of app posts."""
        posts = rows.app_post_rows([queued for _, queued in epoch.acts], posts_before)
        if self._state(f.IS_DERIVED, bool):
            number = epoch.group.epoch
            scored = self.recorded_epochs(number - 1, number + 1, most=1)
            if (
                self.anchor(number) != epoch.group.anchor
                or [*map(encode, map(self.record, scored))]
                != [encode(epoch.record)] * bool(epoch.record)
                or self.app_posts(None, posts_before, len(posts)) != posts
            ):
                raise StoreError(f"{self.path}: what it holds of epoch {number} is not in the log")
        return len(posts)

    def check_tables(self) -> None:
        """All but the log, which is checked an epoch at a time."""
        self._database.check_pages()
        with self._transaction() as sql:
            for table in f.FORMAT.tables:
                if not table.is_by_epoch:
                    sql.check(table)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within it, a node that is saving meanwhile changes nothing."""
        with self._transaction():
            yield

    def _posts_at_hand(self, after: int) -> tuple[int, int]:
        """A reader stops at a gap, or it would never come back for what belongs there."""
        extent = self.history.extent()
        after = max(after, extent.oldest.app_posts)
        is_before_gap = extent.has_gap and after < extent.recent.app_posts
        return after, extent.gap.app_posts if is_before_gap else self.app_post_count()

    def _current_charter(self, sql: Transaction, founding: Group) -> Charter:
        if not self._state(f.IS_DERIVED, bool):
            return self._derive_anew(sql, founding)
        try:
            for table in (f.SCORED, f.EPOCHS):
                sql.check(table)
            raw, epoch = sql.read_pieces(f.CHARTER), rows.last_epoch(sql)
        except Damage as damage:
            log.warning("%s: %s. It is made anew from the log", self.path, damage)
            return self._derive_anew(sql, founding)
        charter = Charter.from_bytes(raw) if raw else Charter.found(founding)
        if charter.epoch < epoch:
            skip_to(epoch, founding, self.load, charter)
            if not self._is_read_only:
                sql.write_pieces(f.CHARTER, charter.to_bytes())
        return charter

    def _derive_anew(self, sql: Transaction, founding: Group) -> Charter:
        for table in f.DERIVED:
            sql.clear(table)
        extent = self.history.extent()
        rows.set_state(sql, f.EXTENT, structs.replace(extent, gap=extent.oldest))
        posts = extent.recent.app_posts
        for epoch in self.epochs(founding):
            rows.save_derived(sql, epoch, posts)
            posts = epoch.charter.app_posts
        rows.set_state(sql, f.APP_POST_COUNT, posts)
        rows.set_state(sql, f.IS_DERIVED, True)
        if extent.recent.charter:
            sql.write_pieces(f.CHARTER, self.history.blob(extent.recent.charter) or b"")
        return self._current_charter(sql, founding)

    def _save_derived(self, sql: Transaction, writes: Writes) -> None:
        if any(isinstance(queued.act, AppPost) for _, queued in writes.sealed):
            posts = rows.app_post_rows(writes.sealed, self.app_post_count())
            sql.insert(f.APP_POSTS, posts)
            rows.set_state(sql, f.APP_POST_COUNT, posts[-1][0])
        rows.save_record(sql, writes.record)
        if writes.next_anchor:
            sql.insert(f.EPOCHS, [(writes.epoch + 1, writes.next_anchor)])

    def _state[T](self, name: str, kind: type[T]) -> T | None:
        with self._transaction() as sql:
            return rows.state(sql, name, kind)

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        try:
            with self._database.transaction() as sql:
                yield sql
        except Violation as violation:
            raise StoreError(f"{self.path} is damaged: {violation}") from None

    @contextmanager
    def _reading_derived(self) -> Iterator[Transaction]:
        try:
            with self._transaction() as sql:
                yield sql
        except StoreError as error:
            if self._is_read_only:
                raise
            with self._transaction() as sql:
                rows.set_state(sql, f.IS_DERIVED, False)
            raise StoreError(f"{error}. Restart the node, which makes it anew") from None


def _save_own(sql: Transaction, writes: Writes) -> None:
    sql.insert(f.OUTBOX, [(queued.nonce, encode(queued)) for queued in writes.done])
    for table, nonces in ((f.OUTBOX, writes.own_sealed), (f.ORPHANED, writes.released)):
        for nonce in nonces:
            sql.delete(table, "nonce = ?", nonce)
    for key in (*writes.forgotten, *(record.key for record in writes.addresses)):
        sql.delete(f.ADDRESSES, "key = ?", key)
    sql.insert(f.ADDRESSES, [(record.key, encode(record)) for record in writes.addresses])
    for name, value in ((f.INCARNATION, writes.incarnation), (f.FORKS, writes.forks)):
        if value:
            rows.set_state(sql, name, value)
