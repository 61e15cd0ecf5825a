"""SQLite tables in which damage shows.

Each row has a checksum, and each table the sum of its rows' checksums. So a changed row is found
when it is read, and a lost one when its table is. A table of the log has a sum for each epoch.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any
from zlib import crc32

from lightbin.protocol.limits import MIB
from lightbin.protocol.wire import encode

Row = tuple[Any, ...]

TOTALS = (
    "CREATE TABLE totals (name TEXT, epoch INTEGER, total INTEGER, PRIMARY KEY (name, epoch)) "
    "WITHOUT ROWID"
)
_WHOLE_TABLE = 0
_PIECE_BYTES = 16 * MIB


@dataclass(frozen=True)
class CheckedTable:
    name: str
    columns: str
    index: str | None = None
    is_by_epoch: bool = False
    """Then the epoch is its first column."""
    options: str = ""

    def statements(self) -> list[str]:
        create = f"CREATE TABLE {self.name} (checksum INTEGER, {self.columns}) {self.options}"
        index = f"CREATE INDEX {self.name}_index ON {self.name} ({self.index})"
        return [create.strip(), *[index] * bool(self.index)]

    def part_of(self, row: Row) -> tuple[str, int]:
        return self.name, row[0] if self.is_by_epoch else _WHOLE_TABLE


class Damage(Exception):
    def __init__(self, table: CheckedTable, row: Row | None = None) -> None:
        """`row` is as it was read. Without one, rows are missing."""
        what = "a row has changed" if row else "it has lost or gained rows"
        super().__init__(f"table {table.name} is damaged: {what}")
        self.table = table
        self.row = row


class Transaction:
    """`where` is SQL, and may end in an order. Values are None, int, float, str or bytes."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.changes: Counter[tuple[str, int]] = Counter()
        """To the sums."""

    def select(self, table: CheckedTable, where: str, *values: object) -> list[Row]:
        return [row[1:] for row in self._checked(table, where, values)]

    def select_all(self, table: CheckedTable, epoch: int | None = None) -> list[Row]:
        """Of the epoch, in a table that is by epoch. In the order that they were inserted."""
        order = "" if table.options else " ORDER BY rowid"
        rows = self._checked(table, ("1" if epoch is None else f"epoch = {epoch:d}") + order, ())
        part = (table.name, _WHOLE_TABLE if epoch is None else epoch)
        if sum(row[0] for row in rows) != self.total(*part):
            raise Damage(table)
        return [row[1:] for row in rows]

    def check(self, table: CheckedTable) -> None:
        """Read all of one that is not by epoch, and keep none of it."""
        total = 0
        for row in self.connection.execute(f"SELECT * FROM {table.name}"):
            total += _intact(table, row)[0]
        if total != self.total(table.name):
            raise Damage(table)

    def read_pieces(self, table: CheckedTable) -> bytes:
        return b"".join(piece for (piece,) in self.select_all(table))

    def write_pieces(self, table: CheckedTable, raw: bytes) -> None:
        """As the table's only value, which may be too large to copy whole."""
        self.clear(table)
        for start in range(0, len(raw), _PIECE_BYTES):
            self.insert(table, [(raw[start : start + _PIECE_BYTES],)])

    def insert(self, table: CheckedTable, rows: Iterable[Row]) -> None:
        checked = [(crc32(encode(row)), *row) for row in rows]
        if checked:
            marks = ",".join("?" * len(checked[0]))
            self.connection.executemany(f"INSERT INTO {table.name} VALUES ({marks})", checked)
        for row in checked:
            self.changes[table.part_of(row[1:2])] += row[0]

    def delete(self, table: CheckedTable, where: str, *values: object) -> None:
        if rows := self._checked(table, where, values):
            self.connection.execute(f"DELETE FROM {table.name} WHERE {where}", values)
        for row in rows:
            self.changes[table.part_of(row[1:2])] -= row[0]

    def clear(self, table: CheckedTable) -> None:
        """Even a damaged one."""
        self.connection.execute(f"DELETE FROM {table.name}")
        self.connection.execute("DELETE FROM totals WHERE name = ?", (table.name,))
        self.changes = Counter({p: n for p, n in self.changes.items() if p[0] != table.name})
        self.changes[table.name, _WHOLE_TABLE] = 0

    def clear_epochs(self, table: CheckedTable, first: int, end: int) -> None:
        """Of a table that is by epoch."""
        where, execute = "epoch >= ? AND epoch < ?", self.connection.execute
        execute(f"DELETE FROM {table.name} WHERE {where}", (first, end))
        execute(f"DELETE FROM totals WHERE name = ? AND {where}", (table.name, first, end))
        for part in [p for p in self.changes if p[0] == table.name and first <= p[1] < end]:
            del self.changes[part]

    def total(self, name: str, epoch: int = _WHOLE_TABLE) -> int:
        query = "SELECT CAST(total AS INTEGER) FROM totals WHERE name = ? AND epoch = ?"
        row = self.connection.execute(query, (name, epoch)).fetchone()
        return int((row and row[0]) or 0) + self.changes[name, epoch]

    def add_up(self) -> None:
        """Just before the commit."""
        self.connection.executemany(
            "INSERT INTO totals VALUES (?, ?, ?) "
            "ON CONFLICT (name, epoch) DO UPDATE SET total = total + excluded.total",
            [(*part, change) for part, change in self.changes.items() if change],
        )

    def _checked(self, table: CheckedTable, where: str, values: Sequence[object]) -> list[Row]:
        query = f"SELECT * FROM {table.name} WHERE {where}"
        return [_intact(table, row) for row in self.connection.execute(query, values).fetchall()]


def _intact(table: CheckedTable, row: Row) -> Row:
    if crc32(encode(row[1:])) != row[0]:
        raise Damage(table, row[1:])
    return row
