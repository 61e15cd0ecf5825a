"""All that touches a home's files."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lightbin.errors import HomeInUseError, InputError
from lightbin.node.home.files import explaining, home_path, read_private, write_private
from lightbin.node.store.board import BoardStore
from lightbin.node.store.journal import Journal


class Folder:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """By default `$LIGHTBIN_HOME`, or else where the platform keeps a user's data."""
        self.path = home_path(path)
        self.key_file = self.path / "key.pem"
        self.next_key_file = self.path / "next-key.pem"
        self.genesis_file = self.path / "group.genesis"
        self.network_file = self.path / "network.json"
        self.board_file = self.path / "board.db"
        self.snapshot_file = self.path / "group.snapshot"
        self.journal_file = self.path / "journal.db"

    def __fspath__(self) -> str:
        return str(self.path)

    def make_folder(self) -> None:
        with explaining():
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()):
                raise InputError(f"{self.path} is not empty")
            self.path.chmod(0o700)

    def has(self, file: Path) -> bool:
        return file.exists()

    def read(self, file: Path, *, secret: bool = False) -> bytes:
        with explaining():
            return read_private(file) if secret else file.read_bytes()

    def write(self, file: Path, content: bytes) -> None:
        write_private(file, content)

    def remove(self, file: Path) -> None:
        file.unlink()

    def open_store(self) -> BoardStore:
        return BoardStore(self.board_file)

    def keep_old_board(self, store: BoardStore, label: bytes) -> None:
        store.export(self.path / f"board-{label.hex()[:16]}.db")

    def open_journal(self) -> Journal:
        return Journal(self.journal_file)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two nodes on one home would sign conflicting posts and votes."""
        with explaining():
            folder = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise HomeInUseError(f"another node is using {self.path}") from None
            yield
        finally:
            os.close(folder)
