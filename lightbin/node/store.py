"""A replica's disk: `board.db`. All of it is public, so any peer's copy can be verified."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.node.database import Database, StoreError
from lightbin.node.transports import Address
from lightbin.protocol.board.blocks import Proposal, SignedBlock, read_block
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.posts import Post, read_post
from lightbin.protocol.board.votes import Certificate, Kind, Vote
from lightbin.protocol.charter.acts import Deed, Say
from lightbin.protocol.charter.charter import Charter, Run
from lightbin.protocol.group import Group
from lightbin.protocol.link.frames import Whereabouts
from lightbin.protocol.turn import Changes, Memory
from lightbin.protocol.wire import Violation, decode, encode

T = TypeVar("T")

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE origin (incarnation INTEGER NOT NULL, genesis BLOB) STRICT;
CREATE TABLE saves (count INTEGER NOT NULL) STRICT;
INSERT INTO saves VALUES (0);
CREATE TABLE posts (epoch INTEGER, author INTEGER, round INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE TABLE blocks (epoch INTEGER, slot INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE TABLE finalizations (epoch INTEGER, slot INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE TABLE pending (epoch INTEGER, slot INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE INDEX posts_by_epoch ON posts (epoch);
CREATE INDEX blocks_by_epoch ON blocks (epoch);
CREATE INDEX finalizations_by_epoch ON finalizations (epoch, slot);
CREATE TABLE checkpoint (hash BLOB, raw BLOB) STRICT;
CREATE TABLE runs (epoch INTEGER PRIMARY KEY, hash BLOB, raw BLOB) STRICT;
CREATE TABLE sayings (number INTEGER PRIMARY KEY, author TEXT, topic TEXT, data BLOB) STRICT;
CREATE TABLE outbox (nonce INTEGER UNIQUE, hash BLOB, raw BLOB) STRICT;
CREATE TABLE addresses (key BLOB PRIMARY KEY, hash BLOB, raw BLOB) STRICT;
"""
_ConsensusMessage = Proposal | Certificate | Vote
_CONSENSUS_MESSAGE: Decoder[_ConsensusMessage] = Decoder(_ConsensusMessage)


class BoardStore:
    """`pending` holds own votes and other certificates, until a finalization makes them moot."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.path = path
        self._mark = path and path.with_name(f"{path.name}-mark")
        self._database = Database(path, _SCHEMA, FORMAT_VERSION, read_only=read_only)

    def close(self) -> None:
        self._database.close()

    def begin(self, incarnation: int) -> int:
        """The store's incarnation: the one given, unless it already has one."""
        with self._database.transaction() as sql:
            if row := sql.execute("SELECT incarnation FROM origin").fetchone():
                return int(row[0])
            if self._mark:
                self._mark.unlink(missing_ok=True)
            sql.execute("INSERT INTO origin VALUES (?, NULL)", (incarnation,))
            return incarnation

    def bind(self, group: Group) -> None:
        with self._database.transaction() as sql:
            sql.execute("UPDATE origin SET genesis = ? WHERE genesis IS NULL", (group.genesis,))
        if self.genesis() != group.genesis:
            raise InputError(f"{self.path} is the board of another group")

    def genesis(self) -> bytes:
        if not (genesis := self.bound_genesis()):
            raise StoreError(f"{self.path} holds no group")
        return genesis

    def bound_genesis(self) -> bytes | None:
        with self._database.transaction() as sql:
            row = sql.execute("SELECT CAST(genesis AS BLOB) FROM origin").fetchone()
        return row[0] if row else None

    def save(self, changes: Changes) -> None:
        with self._database.transaction() as sql:
            _save_board(sql, changes.epoch, changes.stored)
            _save_charter(sql, changes)
            (count,) = sql.execute("UPDATE saves SET count = count + 1 RETURNING count").fetchone()
        self._leave_mark(count)

    def recall(self, founding: Group) -> Memory:
        """All that a peer needs to go on. Earlier epochs stay on disk."""
        checkpoints = self._load_checked(Charter, "checkpoint")
        charter = checkpoints[0] if checkpoints else Charter.found(founding)
        return Memory(
            charter,
            self.load(charter.group_like(founding)),
            self._load_checked(Deed, "outbox"),
            self.addresses(),
            self.incarnation(),
        )

    def incarnation(self) -> int:
        with self._database.transaction() as sql:
            row = sql.execute("SELECT incarnation FROM origin").fetchone()
        if not row:
            raise StoreError(f"{self.path} holds no group")
        return int(row[0])

    def addresses(self) -> list[Whereabouts]:
        return self._load_checked(Whereabouts, "addresses")

    def contacts(self) -> dict[str, str]:
        """The addresses that can be dialled, as `network.json` has them."""
        records = (r for r in self.addresses() if Address.read(r.address))
        return {record.key.hex(): record.address for record in records}

    def saying_count(self) -> int:
        with self._database.transaction() as sql:
            return int(sql.execute("SELECT ifnull(max(number), 0) FROM sayings").fetchone()[0])

    def run(self, epoch: int) -> Run:
        return self._load_checked(Run, "runs", f"epoch = {epoch:d}")[0]

    def epochs_that_scored(self, after: int, before: int) -> list[int]:
        query = "SELECT epoch FROM runs WHERE epoch > ? AND epoch < ? ORDER BY epoch"
        with self._database.transaction() as sql:
            return [epoch for (epoch,) in sql.execute(query, (after, before))]

    def sayings(
        self, topic: str | None, after: int, most: int
    ) -> list[tuple[int, str, str, bytes]]:
        query = "SELECT * FROM sayings WHERE number > ? AND topic = ifnull(?, topic) LIMIT ?"
        with self._database.transaction() as sql:
            return sql.execute(query, (after, topic, most)).fetchall()

    def finalizations(self, epoch: int, after_slot: int, most: int) -> list[Certificate]:
        query = "SELECT raw FROM finalizations WHERE epoch = ? AND slot > ? ORDER BY slot LIMIT ?"
        with self._database.transaction() as sql:
            (last,) = sql.execute(
                "SELECT max(slot) FROM finalizations WHERE epoch = ?", (epoch,)
            ).fetchone()
            rows = sql.execute(query, (epoch, min(after_slot, (last or 0) - 1), most)).fetchall()
        return [self._decode(Certificate, raw, "finalizations") for (raw,) in rows]

    def find(self, epoch: int, names: Sequence[bytes]) -> Iterator[Message]:
        marks = ",".join("?" * len(names))
        for table in ("blocks", "posts"):
            query = f"SELECT hash, rowid FROM {table} WHERE epoch = ? AND hash IN ({marks})"
            with self._database.transaction() as sql:
                rowids = dict(sql.execute(query, (epoch, *names)))
            # In the order asked, since the asker drops a block until it has the child.
            for rowid in (rowids[name] for name in dict.fromkeys(names) if name in rowids):
                with self._database.transaction() as sql:
                    (raw,) = sql.execute(
                        f"SELECT raw FROM {table} WHERE rowid = ?", (rowid,)
                    ).fetchone()
                yield raw if table == "posts" else self._decode(Proposal, raw, table)

    def check_nothing_is_lost(self) -> None:
        """SQLite takes damage in its log for a torn tail, and silently drops the later commits."""
        with self._database.transaction() as sql:
            (count,) = sql.execute("SELECT count FROM saves").fetchone()
        marked = (
            int.from_bytes(self._mark.read_bytes()) if self._mark and self._mark.exists() else 0
        )
        if count < marked:
            raise StoreError(
                f"{self.path} has lost its last {marked - count} saves: its log is damaged, "
                "or it is an old copy"
            )

    def load(self, group: Group) -> list[Stored]:
        """Everything saved in the group's epoch. A row that has changed is refused by name."""
        # A node may be saving meanwhile, so what is named is read after what names it.
        finalizations, blocks, pending = (
            list(self._load_consensus(group, table))
            for table in ("finalizations", "blocks", "pending")
        )
        return [*self._load_posts(group), *blocks, *finalizations, *pending]

    def export(self, destination: Path) -> None:
        self._database.export(destination)

    def _leave_mark(self, count: int) -> None:
        if not self._mark:
            return
        # Never ahead of the store, so it needs no sync of its own.
        try:
            with open(os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as mark:
                mark.write(count.to_bytes(8))
        except OSError as error:
            raise StoreError(f"{self._mark}: {error.strerror}") from error

    def _load_posts(self, group: Group) -> Iterator[Post]:
        query = "SELECT rowid, author, round, hash, CAST(raw AS BLOB) FROM posts WHERE epoch = ?"
        with self._database.transaction() as sql:
            for rowid, author, round_number, name, raw in sql.execute(
                f"{query} ORDER BY rowid", (group.epoch,)
            ):
                try:
                    post = read_post(group, raw or b"")
                    if (post.hash, post.entry.author, post.entry.round) != (
                        name,
                        author,
                        round_number,
                    ):
                        raise Violation("it does not match its hash and labels")
                except Violation as violation:
                    who = group.name(author) if author in range(len(group.members)) else author
                    what = f"the post by {who} in round {round_number}"
                    raise self._damage("posts", rowid, what, violation) from None
                yield post

    def _load_consensus(self, group: Group, table: str) -> Iterator[Stored]:
        query = f"SELECT rowid, slot, hash, CAST(raw AS BLOB) FROM {table} WHERE epoch = ?"
        with self._database.transaction() as sql:
            for rowid, slot, checksum, raw in sql.execute(
                f"{query} ORDER BY rowid", (group.epoch,)
            ):
                try:
                    message = decode(_CONSENSUS_MESSAGE, raw or b"", "record")
                    item = read_block(group, message) if isinstance(message, Proposal) else message
                    if _labels(item, raw) != (slot, checksum):
                        raise Violation("it does not match its hash and labels")
                except Violation as violation:
                    raise self._damage(
                        table, rowid, f"the record of slot {slot}", violation
                    ) from None
                yield item

    def _load_checked(self, kind: type[T], table: str, condition: str = "true") -> list[T]:
        query = (
            f"SELECT rowid, hash, CAST(raw AS BLOB) FROM {table} WHERE {condition} ORDER BY rowid"
        )
        with self._database.transaction() as sql:
            rows = sql.execute(query).fetchall()
        for rowid, checksum, raw in rows:
            if _checked(raw or b"")[0] != checksum:
                raise self._damage(
                    table, rowid, "a record", Violation("it does not match its hash")
                )
        return [self._decode(kind, raw, table) for _, _, raw in rows]

    def _decode(self, kind: type[T], raw: bytes, table: str) -> T:
        try:
            return decode(Decoder(kind), raw, "record")
        except Violation as violation:
            raise StoreError(f"{self.path}: table {table} is damaged: {violation}") from None

    def _damage(self, table: str, rowid: int, what: str, cause: Violation) -> StoreError:
        return StoreError(f"{self.path}: {what} is damaged (table {table}, row {rowid}): {cause}")


def _save_board(sql: Connection, epoch: int, items: Sequence[Stored]) -> None:
    sql.executemany(
        "INSERT INTO posts VALUES (?, ?, ?, ?, ?)",
        [(epoch, p.entry.author, p.entry.round, p.hash, p.raw) for p in items if type(p) is Post],
    )
    for item in items:
        if isinstance(item, SignedBlock):
            row = (epoch, item.block.slot, item.hash, encode(item.proposal))
            sql.execute("INSERT INTO blocks VALUES (?, ?, ?, ?)", row)
        elif isinstance(item, Certificate) and item.kind is Kind.FINALIZE:
            row = (epoch, item.slot, *_checked(encode(item)))
            sql.execute("INSERT INTO finalizations VALUES (?, ?, ?, ?)", row)
            sql.execute("DELETE FROM pending WHERE slot <= ?", (item.slot,))
        elif isinstance(item, Certificate | Vote):
            row = (epoch, item.slot, *_checked(encode(item)))
            sql.execute("INSERT INTO pending VALUES (?, ?, ?, ?)", row)


def _save_charter(sql: Connection, changes: Changes) -> None:
    for deed in changes.done:
        sql.execute("INSERT INTO outbox VALUES (?, ?, ?)", (deed.nonce, *_checked(encode(deed))))
    for nonce in changes.own_sealed:
        sql.execute("DELETE FROM outbox WHERE nonce = ?", (nonce,))
    for author, deed in changes.sealed:
        if isinstance(say := deed.act, Say):
            sql.execute(
                "INSERT INTO sayings VALUES (NULL, ?, ?, ?)", (author.name, say.topic, say.data)
            )
    sql.executemany("DELETE FROM addresses WHERE key = ?", zip(changes.forgotten))
    for record in changes.addresses:
        sql.execute(
            "REPLACE INTO addresses VALUES (?, ?, ?)", (record.key, *_checked(encode(record)))
        )
    if changes.run:
        sql.execute(
            "INSERT INTO runs VALUES (?, ?, ?)", (changes.epoch, *_checked(encode(changes.run)))
        )
    if changes.checkpoint:
        sql.execute("DELETE FROM pending")
        sql.execute("DELETE FROM checkpoint")
        sql.execute("INSERT INTO checkpoint VALUES (?, ?)", _checked(changes.checkpoint))


def _labels(item: SignedBlock | Certificate | Vote, raw: bytes) -> tuple[int, bytes]:
    if isinstance(item, SignedBlock):
        return item.block.slot, item.hash
    return item.slot, _checked(raw)[0]


def _checked(raw: bytes) -> tuple[bytes, bytes]:
    return digest("stored", raw), raw
