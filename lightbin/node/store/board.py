"""A peer's disk: `board.db`. All of it is public, so any peer's copy can be verified."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.msgpack import Decoder

from lightbin.errors import InputError
from lightbin.node.net.transports import Address
from lightbin.node.store import board_format as f
from lightbin.node.store.database import Database, StoreError
from lightbin.node.store.tables import CheckedTable, Damage, Row, Transaction
from lightbin.protocol.board.blocks import Proposal, SignedBlock, read_block
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.posts import Post, read_post
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind
from lightbin.protocol.charter.acts import AppPost, QueuedAct
from lightbin.protocol.charter.charter import Charter, SealedAct
from lightbin.protocol.effects import SavedState, Writes
from lightbin.protocol.group import Group
from lightbin.protocol.history import EpochRecord, FoldedEpoch, fold_epochs, skip_to
from lightbin.protocol.link.frames import Finalizations, SignedAddress
from lightbin.protocol.names import canonical
from lightbin.protocol.recovery.forks import ForkRecord
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.recovery.orphans import OrphanedAct
from lightbin.protocol.wire import Violation, decode, encode

log = logging.getLogger("lightbin")

_PAGE_ROWS = 256
_VOTE_OR_CERTIFICATE: Decoder[Certificate | Vote] = Decoder(Certificate | Vote)


class BoardStore:
    """`pending` holds own votes and other certificates, until a finalization makes them moot."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.path = path
        self._is_read_only = read_only
        self._database = Database(path, f.FORMAT, read_only=read_only)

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
            _save_log(sql, writes.epoch, writes.stored)
            _save_own(sql, writes)
            self._save_derived(sql, writes)
            if writes.next_anchor:
                sql.clear(f.PENDING)

    def start_over(self, saved: SavedState) -> None:
        """Hold only what `saved` says of the peer itself, in one step."""
        with self._transaction() as sql:
            for table in (f.STATE, f.OUTBOX, f.ORPHANED, *f.LOG, *f.DERIVED):
                sql.clear(table)
            sql.insert(f.ORPHANED, [(each.queued.nonce, encode(each)) for each in saved.orphaned])
            _save_own(sql, Writes(0, incarnation=saved.incarnation, forks=saved.forks))

    def recall(self, founding: Group) -> SavedState:
        """All that a peer needs to go on. Earlier epochs stay on disk."""
        with self._transaction() as sql:
            if not self._state(f.IS_DERIVED, bool):
                self._derive_anew(sql, founding)
            try:
                charter, epoch = _read_checkpoint(sql, founding)
            except Damage as damage:
                log.warning("%s: %s. It is made anew from the log", self.path, damage)
                self._derive_anew(sql, founding)
                charter, epoch = _read_checkpoint(sql, founding)
            if charter.epoch < epoch:
                skip_to(epoch, founding, self.load, charter)
                if not self._is_read_only:
                    sql.write_pieces(f.CHECKPOINT, charter.checkpoint())
            last = sql.select(f.FINALIZATIONS, "1 ORDER BY epoch DESC, slot DESC LIMIT 1")
            latest = (Finalizations.of(row[0], _read(Certificate, row[-1])) for row in last)
            return SavedState(
                charter,
                self.load(charter.group_like(founding)),
                _records(sql, f.OUTBOX, QueuedAct),
                _records(sql, f.ADDRESSES, SignedAddress),
                self.incarnation() or Incarnation(),
                self.forks(),
                _records(sql, f.ORPHANED, OrphanedAct),
                next(latest, None),
            )

    def contacts(self) -> dict[str, str]:
        """The addresses that can be dialled, as `network.json` has them."""
        with self._transaction() as sql:
            records = _records(sql, f.ADDRESSES, SignedAddress)
        return {r.key.hex(): r.address for r in records if Address.read(r.address)}

    def app_post_count(self) -> int:
        return self._state(f.APP_POST_COUNT, int) or 0

    def app_posts(self, topic: str | None, after: int, most: int) -> list[Row]:
        found: list[Row] = []
        # The topic is compared here and not by SQLite, which would pass over a damaged row.
        count, topic = self.app_post_count(), topic and canonical(topic)
        while after < count and len(found) < most:
            size = min(count - after, _PAGE_ROWS if topic else min(_PAGE_ROWS, most - len(found)))
            with self._reading_derived() as sql:
                rows = sql.select(f.APP_POSTS, "number > ? ORDER BY number LIMIT ?", after, size)
                if [row[0] for row in rows] != list(range(after + 1, after + size + 1)):
                    raise Damage(f.APP_POSTS)
            found += (row for row in rows if topic in (None, canonical(row[2])))
            after += size
        return found[:most]

    def record(self, epoch: int) -> EpochRecord:
        with self._reading_derived() as sql:
            return _read(EpochRecord, _only(sql, f.RECORDS, epoch))

    def recorded_epochs(self, after: int, before: int, *, most: int) -> list[int]:
        """Those that are over, and that concern scoring."""
        with self._reading_derived() as sql:
            rows = sql.select(
                f.SCORED, "epoch > ? AND epoch < ? ORDER BY epoch LIMIT ?", after, before, most
            )
        return [epoch for (epoch,) in rows]

    def anchor(self, epoch: int) -> bytes:
        with self._reading_derived() as sql:
            return _only(sql, f.EPOCHS, epoch)

    def finalizations(self, epoch: int, after_slot: int, most: int) -> list[Certificate]:
        with self._transaction() as sql:
            rows = sql.select(
                f.FINALIZATIONS,
                "epoch = ? AND slot > ? ORDER BY slot LIMIT ?",
                *(epoch, after_slot, most),
            ) or sql.select(f.FINALIZATIONS, "epoch = ? ORDER BY slot DESC LIMIT 1", epoch)
            return [_read(Certificate, raw) for _, _, raw in rows]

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
                    found = [raw if table is f.POSTS else _read(Proposal, raw) for raw in raws]
                del wanted[name]
                yield from found
            if not wanted:
                return

    def load(self, group: Group) -> list[Stored]:
        """Everything saved in the group's epoch. A row that has changed is refused by name."""
        with self._transaction() as sql:
            try:
                return [
                    _item_of(group, table, row)
                    for table in f.LOG
                    for row in sql.select_all(table, group.epoch if table.is_by_epoch else None)
                    if table.is_by_epoch or row[0] == group.epoch
                ]
            except Damage as damage:
                raise StoreError(f"{self.path}: {_name_of(group, damage)}") from None

    def check_derived(self, epoch: FoldedEpoch, posts_before: int) -> int:
        """That what is stored of the epoch follows from its log. Returns its count of app posts."""
        rows = _app_post_rows([queued for _, queued in epoch.acts], posts_before)
        if self._state(f.IS_DERIVED, bool):
            number = epoch.group.epoch
            scored = self.recorded_epochs(number - 1, number + 1, most=1)
            if (
                self.anchor(number) != epoch.group.anchor
                or [*map(encode, map(self.record, scored))]
                != [encode(epoch.record)] * bool(epoch.record)
                or self.app_posts(None, posts_before, len(rows)) != rows
            ):
                raise StoreError(f"{self.path}: what it holds of epoch {number} is not in the log")
        return len(rows)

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

    def _derive_anew(self, sql: Transaction, founding: Group) -> None:
        for table in f.DERIVED:
            sql.clear(table)
        _set_state(sql, f.APP_POST_COUNT, 0)
        _set_state(sql, f.IS_DERIVED, True)
        for epoch in fold_epochs(founding, self.load):
            sql.insert(f.EPOCHS, [(epoch.group.epoch, epoch.group.anchor)])
            sealed = [queued for _, queued in epoch.acts]
            self._save_derived(sql, Writes(epoch.group.epoch, sealed=sealed, record=epoch.record))

    def _save_derived(self, sql: Transaction, writes: Writes) -> None:
        if any(isinstance(queued.act, AppPost) for _, queued in writes.sealed):
            sql.insert(f.APP_POSTS, rows := _app_post_rows(writes.sealed, self.app_post_count()))
            _set_state(sql, f.APP_POST_COUNT, rows[-1][0])
        if writes.record:
            sql.insert(f.RECORDS, [(writes.epoch, encode(writes.record))])
            sql.insert(f.SCORED, [(writes.epoch,)])
        if writes.next_anchor:
            sql.insert(f.EPOCHS, [(writes.epoch + 1, writes.next_anchor)])
        if writes.checkpoint:
            sql.write_pieces(f.CHECKPOINT, writes.checkpoint)

    def _state[T](self, name: str, kind: type[T]) -> T | None:
        with self._transaction() as sql:
            rows = sql.select(f.STATE, "name = ?", name) or sql.select_all(f.STATE)
            return next((_read(kind, raw) for found, raw in rows if found == name), None)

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
                _set_state(sql, f.IS_DERIVED, False)
            raise StoreError(f"{error}. Restart the node, which makes it anew") from None


def _read[T](kind: type[T], raw: bytes) -> T:
    return decode(Decoder(kind), raw, "record")


def _records[T](sql: Transaction, table: CheckedTable, kind: type[T]) -> list[T]:
    decoder = Decoder(kind)
    return [decode(decoder, row[-1], "record") for row in sql.select_all(table)]


def _only(sql: Transaction, table: CheckedTable, epoch: int) -> bytes:
    for _, value in sql.select(table, "epoch = ?", epoch):
        return bytes(value)
    raise Damage(table)


def _item_of(group: Group, table: CheckedTable, row: Row) -> Stored:
    """Labels and hashes are checked too, since version 1 had no checksums on them."""
    item: Stored
    try:
        if table is f.POSTS:
            item = read_post(group, row[-1])
            labels: Row = (item.entry.author, item.entry.round, item.hash)
        elif table is f.BLOCKS:
            item = read_block(group, _read(Proposal, row[-1]))
            labels = (item.block.slot, item.hash)
        else:
            item = decode(_VOTE_OR_CERTIFICATE, row[-1], "record")
            labels = (item.slot,)
    except Violation, TypeError:
        raise Damage(table, row) from None
    if labels != row[1:-1]:
        raise Damage(table, row)
    return item


def _name_of(group: Group, damage: Damage) -> str:
    if not (row := damage.row):
        return f"{damage} of epoch {group.epoch}"
    what = f"the record of slot {row[1]!r:.20}"
    if damage.table is f.POSTS:
        author = group.name(row[1]) if row[1] in range(len(group.members)) else f"{row[1]!r:.20}"
        what = f"the post by {author} in round {row[2]!r:.20}"
    return f"{what} is damaged (table {damage.table.name}, epoch {group.epoch})"


def _save_log(sql: Transaction, epoch: int, items: Sequence[Stored]) -> None:
    sql.insert(
        f.POSTS,
        [(epoch, p.entry.author, p.entry.round, p.hash, p.raw) for p in items if type(p) is Post],
    )
    pending, sealed_slot = [], 0
    for item in items:
        if isinstance(item, SignedBlock):
            sql.insert(f.BLOCKS, [(epoch, item.block.slot, item.hash, encode(item.proposal))])
        elif isinstance(item, Certificate) and item.kind is VoteKind.FINALIZE:
            sql.insert(f.FINALIZATIONS, [(epoch, item.slot, encode(item))])
            sealed_slot = item.slot
        elif isinstance(item, Certificate | Vote):
            pending.append(item)
    if sealed_slot:
        sql.delete(f.PENDING, "slot <= ?", sealed_slot)
    sql.insert(f.PENDING, [(epoch, i.slot, encode(i)) for i in pending if i.slot > sealed_slot])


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
            _set_state(sql, name, value)


def _set_state(sql: Transaction, name: str, value: object) -> None:
    sql.delete(f.STATE, "name = ?", name)
    sql.insert(f.STATE, [(name, encode(value))])


def _read_checkpoint(sql: Transaction, founding: Group) -> tuple[Charter, int]:
    """The latest, and the number of the epoch under way."""
    sql.select_all(f.SCORED)
    raw = sql.read_pieces(f.CHECKPOINT)
    charter = _read(Charter, raw) if raw else Charter.found(founding)
    return charter, len(sql.select_all(f.EPOCHS)) - 1


def _app_post_rows(sealed: Sequence[SealedAct], count_before: int) -> list[Row]:
    says = ((author, queued.act) for author, queued in sealed if isinstance(queued.act, AppPost))
    return [
        (number, author.name, say.topic, say.data)
        for number, (author, say) in enumerate(says, start=count_before + 1)
    ]
