"""The tables of `board.db`, and how those of version 1 become them."""

from collections.abc import Iterator

from lightbin.crypto.hashing import digest
from lightbin.node.store.database import SAVES, Format
from lightbin.node.store.tables import CheckedTable, Damage, Row, Transaction
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.wire import encode

ORIGIN = CheckedTable("origin", "genesis BLOB")
STATE = CheckedTable("state", "name TEXT, raw BLOB")
OUTBOX = CheckedTable("outbox", "nonce INTEGER, raw BLOB", index="nonce")
ORPHANED = CheckedTable("carried", "nonce INTEGER, raw BLOB", index="nonce")
ADDRESSES = CheckedTable("addresses", "key BLOB, raw BLOB", index="key")

POSTS = CheckedTable(
    "posts",
    "epoch INTEGER, author INTEGER, round INTEGER, hash BLOB, raw BLOB",
    index="epoch",
    is_by_epoch=True,
)
BLOCKS = CheckedTable("blocks", "epoch INTEGER, slot INTEGER, hash BLOB, raw BLOB", "epoch", True)
FINALIZATIONS = CheckedTable(
    "finalizations", "epoch INTEGER, slot INTEGER, raw BLOB", "epoch, slot", True
)
PENDING = CheckedTable("pending", "epoch INTEGER, slot INTEGER, raw BLOB")

EPOCHS = CheckedTable("epochs", "epoch INTEGER PRIMARY KEY, anchor BLOB")
SCORED = CheckedTable("scored", "epoch INTEGER PRIMARY KEY")
RECORDS = CheckedTable("records", "epoch INTEGER PRIMARY KEY, raw BLOB")
APP_POSTS = CheckedTable(
    "sayings", "number INTEGER PRIMARY KEY, author TEXT, topic TEXT, data BLOB"
)
CHARTER = CheckedTable("charter", "piece BLOB")

BLOBS = CheckedTable("blobs", "digest BLOB, number INTEGER, piece BLOB", index="digest, number")
UNCHECKED = CheckedTable("unchecked", "epoch INTEGER")
"""Epochs that were fetched for a gap which has yet to close."""

LOG = (POSTS, BLOCKS, FINALIZATIONS, PENDING)
DERIVED = (EPOCHS, SCORED, RECORDS, APP_POSTS, CHARTER)
"""These follow from the log."""

EXTENT, CHECKPOINTS = "extent", "checkpoints"
INCARNATION, FORKS, APP_POST_COUNT, IS_DERIVED = "incarnation", "forks", "sayings", "derived"
"""Rows of `STATE`. Unless the last is true, the derived tables have to be made anew."""


def _migrate(sql: Transaction) -> None:
    execute = sql.connection.execute
    for number, genesis in execute("SELECT incarnation, genesis FROM old_origin").fetchall():
        sql.insert(STATE, [(INCARNATION, encode(Incarnation(number)))])
        sql.insert(ORIGIN, [(genesis,)] * bool(genesis))
    (sql.changes[SAVES, 0],) = execute("SELECT count FROM old_saves").fetchone()
    # These carry their own hashes, which are checked whenever they are loaded.
    for table, labels in ((POSTS, "epoch, author, round"), (BLOCKS, "epoch, slot")):
        query = f"SELECT {labels}, hash, CAST(raw AS BLOB) FROM old_{table.name} ORDER BY rowid"
        rows = execute(query)
        while batch := rows.fetchmany(256):
            sql.insert(table, batch)
    for table, labels in (
        (FINALIZATIONS, "epoch, slot"),
        (PENDING, "epoch, slot"),
        (OUTBOX, "nonce"),
        (ADDRESSES, "key"),
    ):
        sql.insert(table, _hashed_rows(sql, table, labels))


def _hashed_rows(sql: Transaction, table: CheckedTable, labels: str) -> Iterator[Row]:
    query = f"SELECT hash, {labels}, CAST(raw AS BLOB) FROM old_{table.name} ORDER BY rowid"
    for checksum, *row in sql.connection.execute(query):
        if digest("stored", row[-1] or b"") != checksum:
            raise Damage(table, tuple(row))
        yield tuple(row)


FORMAT = Format(
    2, (ORIGIN, STATE, OUTBOX, ORPHANED, ADDRESSES, BLOBS, UNCHECKED, *LOG, *DERIVED), _migrate
)
