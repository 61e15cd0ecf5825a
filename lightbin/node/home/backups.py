"""Backing a home up, and restoring it."""

import io
import os
import zlib
from contextlib import closing, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from msgspec import structs

from lightbin.errors import InputError, LightbinError
from lightbin.node.home.boot import latest_snapshot, prepare_store
from lightbin.node.home.files import explaining, write_private
from lightbin.node.home.home import Home
from lightbin.node.store.board import BoardStore
from lightbin.protocol.checkpoints.records import Pin
from lightbin.protocol.wire import encode

# They differ only in the versions of the files that they hold.
_BACKUP_FORMATS = (b"lightbin backup 1", b"lightbin backup 2")


def back_up(home: Home, file: str | os.PathLike[str]) -> None:
    """Everything that the group cannot give back, the key included. The node may be running.

    The board is left out, since the group has it.
    """
    home.network()
    if Path(file).exists():
        raise InputError(f"{file} exists already")
    contents = {path: home.read(path) for path in filter(home.has, _small_files(home))}
    # The key is worth saving even where the board is damaged or gone.
    with suppress(LightbinError):
        contents |= _what_the_board_knows(home)
    with closing(home.open_journal()) as journal:
        contents[home.journal_file] = journal.contents()
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        archive.comment = _BACKUP_FORMATS[-1]
        for path, content in contents.items():
            archive.writestr(path.name, content)
    write_private(Path(file), packed.getvalue())


def restore(file: str | os.PathLike[str], path: str | os.PathLike[str] | None = None) -> Home:
    """Into a folder that is empty or absent. The node then fetches the board from its group."""
    home = Home(path)
    try:
        with explaining(), ZipFile(file) as archive:
            if archive.comment not in _BACKUP_FORMATS:
                raise BadZipFile("it is another kind of archive, or of a later format")
            wanted = [home.journal_file, *_small_files(home)]
            contents = {p: archive.read(p.name) for p in wanted if p.name in archive.namelist()}
    except (BadZipFile, zlib.error) as error:
        raise InputError(f"{file} is not a sound lightbin backup: {error}") from None
    home.make_folder()
    for target, content in contents.items():
        home.write(target, content)
    if home.has(home.genesis_file):
        # Now, so that it is older than any home that is restored later.
        with closing(home.open_store()) as store:
            prepare_store(home, store)
    return home


def _what_the_board_knows(home: Home) -> dict[Path, bytes]:
    """Where to find the group again, and what to go on from if nobody is left to be found."""
    with closing(BoardStore(home.board_file, read_only=True)) as store:
        snapshot, network = latest_snapshot(home, store), home.network()
        contacts = network.contacts | store.contacts()
        charter = store.recall(home.group()).charter
    # Where history is deleted, no log will lead from the first sealers to the present ones.
    pin = (charter.roster.keep_epochs and Pin.of(charter)) or network.pin
    return {
        home.snapshot_file: encode(snapshot),
        home.network_file: structs.replace(network, contacts=contacts, pin=pin).as_json(),
    }


def _small_files(home: Home) -> list[Path]:
    return [
        home.genesis_file,
        home.network_file,
        home.snapshot_file,
        home.next_key_file,
        home.key_file,
    ]
