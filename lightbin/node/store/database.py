"""Opening SQLite files so that a commit is durable, and failures name the file."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lightbin.errors import InputError, LightbinError
from lightbin.node.store.tables import TOTALS, CheckedTable, Damage, Transaction

SAVES = "saves"
_COUNT_BYTES = 8


class StoreError(LightbinError):
    """A store cannot be read or written. What it had committed is untouched."""


@dataclass(frozen=True)
class Format:
    version: int
    tables: Sequence[CheckedTable]
    migrate: Callable[[Transaction], None]
    """Fills the tables from those of version 1, whose names have had `old_` put before them."""

    def statements(self) -> list[str]:
        return [TOTALS, *(statement for table in self.tables for statement in table.statements())]


class Database:
    """Threads take turns with it. With no path, it is in memory, and outlasts `close`."""

    def __init__(self, path: Path | None, format_: Format, *, read_only: bool = False) -> None:
        self.path = path
        self.lost_saves = 0
        """How many the file lacks, going by the count that is kept beside it."""
        self._mark = path.with_name(f"{path.name}-mark") if path and not read_only else None
        self._turn = threading.RLock()
        self._current: Transaction | None = None
        had_a_log = bool(path) and _has_content(Path(f"{path}-wal"))
        with self._explaining():
            self._connection = _connect(_uri_of(path, read_only=read_only, has_log=had_a_log))
        try:
            with self._explaining():
                self._prepare(format_, read_only=read_only)
            self._count_lost_saves(had_a_log=had_a_log)
        except LightbinError:
            self.close()
            raise

    @contextmanager
    def transaction(self, *, synced: bool = True) -> Iterator[Transaction]:
        """One that is not `synced` survives a kill, but a power cut may undo it."""
        with self._turn, self._explaining():
            if self._current:
                yield self._current
                return
            with self._unsynced(not synced), self._connection:
                self._connection.execute("BEGIN")
                self._current = sql = Transaction(self._connection)
                try:
                    yield sql
                finally:
                    self._current = None
                if is_a_save := synced and bool(sql.changes):
                    sql.changes[SAVES, 0] += 1
                    saves = sql.total(SAVES)
                sql.add_up()
            if is_a_save:
                self._leave_mark(saves)

    def check_pages(self) -> None:
        with self.transaction() as sql:
            (verdict,) = sql.connection.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise StoreError(f"{self.path} is damaged: {' '.join(verdict.split())}")

    def export(self, destination: Path) -> None:
        """Write a compact copy, in one file."""
        destination.unlink(missing_ok=True)
        with self._turn, self._explaining():
            self._connection.execute("VACUUM INTO ?", (str(destination),))

    def give_back_space(self) -> None:
        """Leave no trace of deleted rows: not in free pages, and not in the write-ahead log."""
        with self._turn, self._explaining():
            self._connection.executescript(
                "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);"
            )

    def contents(self) -> bytes:
        """As a file would hold them."""
        with self._turn, self._explaining():
            return self._connection.serialize()

    def close(self) -> None:
        if self.path:
            with self._turn:
                self._connection.close()

    def _prepare(self, format_: Format, *, read_only: bool) -> None:
        (found,) = self._connection.execute("PRAGMA user_version").fetchone()
        if not (found or not read_only) or not 0 <= found <= format_.version:
            raise InputError(
                f"{self.path} has format {found}; this lightbin reads up to {format_.version}"
            )
        if not read_only:
            self._connection.executescript(
                # An epoch is in memory anyway, and the system caches the file. On macOS, a plain
                # fsync leaves the data in the drive's cache.
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA secure_delete = ON; "
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                "PRAGMA cache_size = -256; PRAGMA fullfsync = ON;"
            )
        elif found < format_.version:
            with closing(self._connection) as original:
                self._connection = _connect("")
                original.backup(self._connection)
        if found < format_.version:
            self._create(format_, migrating=found > 0)
            if found and not read_only:
                # Only this turns `auto_vacuum` on in a file that was made without it.
                self._connection.execute("VACUUM")
        schema = self._connection.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL")
        if not {statement for (statement,) in schema}.issuperset(format_.statements()):
            raise StoreError(f"{self.path} is damaged: its tables are not lightbin's")

    def _create(self, format_: Format, *, migrating: bool) -> None:
        """In one transaction, so that a crash leaves the old format whole."""
        mark, self._mark = self._mark, None
        with self.transaction() as sql:
            execute = sql.connection.execute
            query = "SELECT name FROM sqlite_master WHERE type = 'table'"
            old = [name for (name,) in execute(query) if migrating and name.isidentifier()]
            for name in old:
                execute(f"ALTER TABLE {name} RENAME TO old_{name}")
            for statement in format_.statements():
                execute(statement)
            if migrating:
                format_.migrate(sql)
            for name in old:
                execute(f"DROP TABLE old_{name}")
            execute(f"PRAGMA user_version = {format_.version}")
        self._mark = mark
        if mark and not migrating:
            mark.unlink(missing_ok=True)

    def _count_lost_saves(self, *, had_a_log: bool) -> None:
        """SQLite takes damage in its log for a torn tail, and silently drops the later commits."""
        with self.transaction() as sql:
            mark = self._mark.read_bytes() if self._mark and self._mark.exists() else b""
            # It is written twice, so that a flipped bit cannot raise it.
            marked = min(int.from_bytes(mark[:_COUNT_BYTES]), int.from_bytes(mark[-_COUNT_BYTES:]))
            self.lost_saves = max(0, marked - sql.total(SAVES))
        if self.lost_saves and had_a_log:
            raise StoreError(
                f"{self.path} has lost its last {self.lost_saves} saves to damage in its log. "
                "Start again to go on from what is left, as from an old copy"
            )

    def _leave_mark(self, saves: int) -> None:
        # Never ahead of the store, so it needs no sync of its own.
        if self._mark:
            mark = os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(mark, 2 * saves.to_bytes(_COUNT_BYTES, signed=True))
            finally:
                os.close(mark)

    @contextmanager
    def _unsynced(self, is_wanted: bool) -> Iterator[None]:
        if is_wanted:
            self._connection.execute("PRAGMA synchronous = NORMAL")
        try:
            yield
        finally:
            if is_wanted:
                self._connection.execute("PRAGMA synchronous = FULL")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"{error.filename or self.path}: {error.strerror}") from error
        # The last is from an error message that quotes damaged text.
        except (sqlite3.Error, Damage, UnicodeDecodeError) as error:
            raise StoreError(f"{self.path}: {error}") from error


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, uri=True, check_same_thread=False, isolation_level=None)


def _uri_of(path: Path | None, *, read_only: bool, has_log: bool) -> str:
    if not path:
        return ":memory:"
    # Even a reader makes files beside the database, unless it is told that nobody writes.
    is_frozen = read_only and not has_log and not os.access(path.parent, os.W_OK)
    mode = "immutable=1" if is_frozen else "mode=ro" if read_only else "mode=rwc"
    return f"{path.absolute().as_uri()}?{mode}"


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
