"""Backing a home up, restoring it, and moving it to a successor when its group's quorum is lost."""

import io
import os
import secrets
import zlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from msgspec import structs

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.node.files import explaining, write_private
from lightbin.node.home import Home
from lightbin.protocol.board.replica import FOUNDING_INCARNATION
from lightbin.protocol.group import Group, Role
from lightbin.protocol.wire import encode

_BACKUP_FORMAT = b"lightbin backup 1"
_MADE_HERE = "successor.id"


def back_up(home: Home, file: str | os.PathLike[str]) -> None:
    """Everything that the group cannot give back, the key included. The node may be running.

    The board is left out on purpose. A peer that went on from an old copy would sign twice.
    """
    home.network()
    if Path(file).exists():
        raise InputError(f"{file} exists already")
    packed = io.BytesIO()
    with (
        ZipFile(packed, "w", ZIP_DEFLATED) as archive,
        TemporaryDirectory(dir=home.path) as scratch,
    ):
        archive.comment = _BACKUP_FORMAT
        for path in filter(home.has, _small_files(home)):
            archive.writestr(path.name, home.read(path))
        with closing(home.open_journal()) as journal:
            journal.export(Path(scratch, "copy"))
        archive.write(Path(scratch, "copy"), home.journal_file.name)
    write_private(Path(file), packed.getvalue())


def restore(file: str | os.PathLike[str], path: str | os.PathLike[str] | None = None) -> Home:
    """Into a folder that is empty or absent. The node then fetches the board from its group."""
    home = Home(path)
    try:
        with explaining(), ZipFile(file) as archive:
            if archive.comment != _BACKUP_FORMAT:
                raise BadZipFile("it is another kind of archive, or of a later format")
            wanted = [home.journal_file, *_small_files(home)]
            contents = {p: archive.read(p.name) for p in wanted if p.name in archive.namelist()}
    except (BadZipFile, zlib.error) as error:
        raise InputError(f"{file} is not a sound lightbin backup: {error}") from None
    home.make_folder()
    for target, content in contents.items():
        home.write(target, content)
    return home


def successor(home: Home, sealers: Sequence[str], without: Sequence[str] = ()) -> bytes:
    """The genesis of a group that goes on from this home's board, under other sealers."""
    with home.locked(), closing(home.open_store()) as store:
        charter = home.recover(store).charter
    founding, members = home.group(), charter.roster.members.values()
    if strangers := {*sealers, *without} - {member.name for member in members}:
        raise InputError(f"the group has no member {min(strangers)!r}")
    roles: dict[str, Role] = {
        m.name: Role.MEMBER if m.role is Role.SEALER else m.role for m in members
    }
    roles.update(dict.fromkeys(sealers, Role.SEALER))
    unscored = {*(charter.run or ()), *charter.unscored}
    terms = structs.replace(
        founding.terms,
        nonce=secrets.token_bytes(16),
        members=tuple(
            structs.replace(m, role=roles[m.name]) for m in members if m.name not in without
        ),
        objects=tuple(name for name in charter.objects if name in unscored),
        inherited=tuple(name for name in charter.objects if name not in unscored),
        predecessor=founding.id,
        next_serial=charter.roster.next_serial,
    )
    group = Group(encode(terms))
    home.write(home.path / _MADE_HERE, group.id)
    return group.genesis


def move_to_successor(home: Home, genesis: bytes) -> None:
    """Nothing proves that a successor is the rightful one. Calling this is the owner's word."""
    group, old = Group(genesis), home.group()
    if old.id not in (group.terms.predecessor, group.id):
        raise InputError(f"that group does not succeed the one that {home.path} belongs to")
    if home.public_key not in group.member_with_key:
        raise InputError(f"the key in {home.path} is not a member of the successor")
    with home.locked():
        home.write(home.genesis_file, genesis)
        if not home.has(home.board_file):
            return
        with closing(home.open_store()) as store:
            if (stored := store.bound_genesis()) in (None, genesis):
                return
            # A home that was restored may have been in the successor before, and voted there.
            accepted = store.recall(Group(stored or b"")).charter.incarnations.values()
            made_here = home.path / _MADE_HERE
            is_whole = store.incarnation() in (FOUNDING_INCARNATION, *accepted) or (
                home.has(made_here) and home.read(made_here) == group.id
            )
            known = {record.key.hex(): record.address for record in store.addresses()}
            store.export(home.path / f"board-{digest('group', stored or b'').hex()[:16]}.db")
        home.configure(contacts={**home.network().contacts, **known})
        for file in home.path.glob(f"{home.board_file.name}*"):
            home.remove(file)
        if is_whole:
            home.begin_afresh()


def _small_files(home: Home) -> list[Path]:
    return [home.genesis_file, home.network_file, home.next_key_file, home.key_file]
