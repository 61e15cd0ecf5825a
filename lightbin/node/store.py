"""A replica's disk: `board.db`. All of it is public, so any peer's copy can be verified."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.node.database import Database, StoreError
from lightbin.protocol.board.blocks import Proposal, SignedBlock, read_block
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.posts import Post, read_post
from lightbin.protocol.board.votes import Certificate, Kind, Vote
from lightbin.protocol.group import Group
from lightbin.protocol.wire import Violation, decode, encode

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE origin (incarnation INTEGER NOT NULL, genesis BLOB) STRICT;
CREATE TABLE saves (count INTEGER NOT NULL) STRICT;
INSERT INTO saves VALUES (0);
CREATE TABLE posts (author INTEGER, round INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE TABLE blocks (slot INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE TABLE finalizations (slot INTEGER, hash BLOB, raw BLOB) STRICT;
CREATE TABLE pending (slot INTEGER, hash BLOB, raw BLOB) STRICT;
"""
_ConsensusMessage = Proposal | Certificate | Vote
_CONSENSUS_MESSAGE: Decoder[_ConsensusMessage] = Decoder(_ConsensusMessage)


class BoardStore:
    """`pending` holds own votes and other certificates, until a finalization makes them moot."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._mark = path.with_name(f"{path.name}-mark")
        self._database = Database(path, _SCHEMA, FORMAT_VERSION, read_only=read_only)

    def close(self) -> None:
        self._database.close()

    def begin(self, incarnation: int) -> int:
        """The store's incarnation: the one given, unless it already has one."""
        with self._database.transaction() as sql:
            if row := sql.execute("SELECT incarnation FROM origin").fetchone():
                return int(row[0])
            self._mark.unlink(missing_ok=True)
            sql.execute("INSERT INTO origin VALUES (?, NULL)", (incarnation,))
            return incarnation

    def bind(self, group: Group) -> None:
        with self._database.transaction() as sql:
            sql.execute("UPDATE origin SET genesis = ? WHERE genesis IS NULL", (group.genesis,))
        if self.genesis() != group.genesis:
            raise InputError(f"{self.path} is the board of another group")

    def genesis(self) -> bytes:
        with self._database.transaction() as sql:
            row = sql.execute("SELECT CAST(genesis AS BLOB) FROM origin").fetchone()
        if not (row and row[0]):
            raise StoreError(f"{self.path} holds no group")
        return bytes(row[0])

    def save(self, items: Sequence[Stored]) -> None:
        with self._database.transaction() as sql:
            sql.executemany(
                "INSERT INTO posts VALUES (?, ?, ?, ?)",
                [(p.entry.author, p.entry.round, p.hash, p.raw) for p in items if type(p) is Post],
            )
            for item in items:
                if isinstance(item, SignedBlock):
                    row = _row(item.block.slot, item.proposal)
                    sql.execute("INSERT INTO blocks VALUES (?, ?, ?)", row)
                elif isinstance(item, Certificate) and item.kind is Kind.FINALIZE:
                    sql.execute("INSERT INTO finalizations VALUES (?, ?, ?)", _row(item.slot, item))
                    sql.execute("DELETE FROM pending WHERE slot <= ?", (item.slot,))
                elif isinstance(item, Certificate | Vote):
                    sql.execute("INSERT INTO pending VALUES (?, ?, ?)", _row(item.slot, item))
            (count,) = sql.execute("UPDATE saves SET count = count + 1 RETURNING count").fetchone()
        self._leave_mark(count)

    def check_nothing_is_lost(self) -> None:
        """SQLite takes damage in its log for a torn tail, and silently drops the later commits."""
        with self._database.transaction() as sql:
            (count,) = sql.execute("SELECT count FROM saves").fetchone()
        marked = int.from_bytes(self._mark.read_bytes()) if self._mark.exists() else 0
        if count < marked:
            raise StoreError(
                f"{self.path} has lost its last {marked - count} saves: its log is damaged, "
                "or it is an old copy"
            )

    def load(self, group: Group) -> list[Stored]:
        """Everything saved. A row that differs from what was saved is refused by name."""
        stored: list[Stored] = list(self._load_posts(group))
        for table in ("blocks", "finalizations", "pending"):
            stored.extend(self._load_consensus(group, table))
        return stored

    def export(self, destination: Path) -> None:
        """Write a compact copy, in one file."""
        destination.unlink(missing_ok=True)
        with self._database.transaction() as sql:
            sql.execute("VACUUM INTO ?", (str(destination),))

    def _leave_mark(self, count: int) -> None:
        # Never ahead of the store, so it needs no sync of its own.
        try:
            with open(os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as mark:
                mark.write(count.to_bytes(8))
        except OSError as error:
            raise StoreError(f"{self._mark}: {error.strerror}") from error

    def _load_posts(self, group: Group) -> Iterator[Post]:
        query = "SELECT rowid, author, round, hash, CAST(raw AS BLOB) FROM posts ORDER BY rowid"
        with self._database.transaction() as sql:
            for rowid, author, round_number, name, raw in sql.execute(query):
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
        query = f"SELECT rowid, slot, hash, CAST(raw AS BLOB) FROM {table} ORDER BY rowid"
        with self._database.transaction() as sql:
            for rowid, slot, checksum, raw in sql.execute(query):
                try:
                    message = decode(_CONSENSUS_MESSAGE, raw or b"", "record")
                    item = read_block(group, message) if isinstance(message, Proposal) else message
                    signed_slot = item.block.slot if isinstance(item, SignedBlock) else item.slot
                    if (signed_slot, _checksum(raw)) != (slot, checksum):
                        raise Violation("it does not match its hash and labels")
                except Violation as violation:
                    raise self._damage(
                        table, rowid, f"the record of slot {slot}", violation
                    ) from None
                yield item

    def _damage(self, table: str, rowid: int, what: str, cause: Violation) -> StoreError:
        return StoreError(f"{self.path}: {what} is damaged (table {table}, row {rowid}): {cause}")


def _row(slot: int, message: _ConsensusMessage) -> tuple[int, bytes, bytes]:
    raw = encode(message)
    return slot, _checksum(raw), raw


def _checksum(raw: bytes) -> bytes:
    return digest("stored", raw)
