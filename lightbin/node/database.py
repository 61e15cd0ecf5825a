"""Opening SQLite files so that a commit is durable, and failures name the file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightbin.errors import InputError, LightbinError


class StoreError(LightbinError):
    """A store cannot be read or written. What it had committed is untouched."""


class Database:
    """Threads take turns with it. With no path, it is in memory, and outlasts `close`."""

    def __init__(
        self, path: Path | None, schema: str, version: int, *, read_only: bool = False
    ) -> None:
        self.path = path
        self._turn = threading.RLock()
        with self._explaining():
            mode = "ro" if read_only else "rwc"
            uri = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        try:
            self._prepare(schema, version, read_only=read_only)
        except LightbinError:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn, self._explaining(), self._connection:
            yield self._connection

    @contextmanager
    def unsynced_transaction(self) -> Iterator[sqlite3.Connection]:
        """It survives a kill. A power cut may undo it, until the next ordinary transaction."""
        with self._turn, self._explaining():
            self._connection.execute("PRAGMA synchronous = NORMAL")
            try:
                with self._connection:
                    yield self._connection
            finally:
                self._connection.execute("PRAGMA synchronous = FULL")

    def export(self, destination: Path) -> None:
        """Write a compact copy, in one file."""
        destination.unlink(missing_ok=True)
        with self.transaction() as sql:
            sql.execute("VACUUM INTO ?", (str(destination),))

    def close(self) -> None:
        if self.path:
            with self._turn:
                self._connection.close()

    def _prepare(self, schema: str, version: int, *, read_only: bool) -> None:
        with self.transaction() as sql:
            (found,) = sql.execute("PRAGMA user_version").fetchone()
            if found != version and (found or read_only):
                raise InputError(f"{self.path} has format {found}; this lightbin reads {version}")
            if not read_only:
                sql.execute("PRAGMA journal_mode = WAL")
                sql.execute("PRAGMA synchronous = FULL")
                # An epoch is in memory anyway, and the system caches the file.
                sql.execute("PRAGMA cache_size = -256")
                # On macOS, a plain fsync leaves the data in the drive's cache.
                sql.execute("PRAGMA fullfsync = ON")
            if not found:
                sql.executescript(f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"{self.path}: {error}") from error
