"""Opening SQLite files so that a commit is durable, and failures name the file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightbin.errors import InputError, LightbinError


class StoreError(LightbinError):
    """A store cannot be read or written. What it had committed is untouched."""


class Database:
    """One thread at a time may use it."""

    def __init__(self, path: Path, schema: str, version: int, *, read_only: bool = False) -> None:
        self.path = path
        with self._explaining():
            uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
            self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        try:
            self._prepare(schema, version, read_only=read_only)
        except LightbinError:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explaining(), self._connection:
            yield self._connection

    def close(self) -> None:
        self._connection.close()

    def _prepare(self, schema: str, version: int, *, read_only: bool) -> None:
        with self.transaction() as sql:
            (found,) = sql.execute("PRAGMA user_version").fetchone()
            if found != version and (found or read_only):
                raise InputError(f"{self.path} has format {found}; this lightbin reads {version}")
            if not read_only:
                sql.execute("PRAGMA journal_mode = WAL")
                sql.execute("PRAGMA synchronous = FULL")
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
