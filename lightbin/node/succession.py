"""Moving to a successor, when a group's quorum is lost for good."""

import secrets
from collections.abc import Sequence
from contextlib import closing

from msgspec import structs

from lightbin.errors import InputError
from lightbin.node.files import explaining
from lightbin.node.home import Home
from lightbin.node.snapshot import Snapshot
from lightbin.node.store import BoardStore
from lightbin.protocol.board.replica import FOUNDING_INCARNATION
from lightbin.protocol.charter.acts import (
    Act,
    Add,
    Admit,
    Appoint,
    Back,
    Deed,
    Rate,
    Remove,
    Retire,
    Say,
)
from lightbin.protocol.group import Group, Role
from lightbin.protocol.turn import Changes
from lightbin.protocol.wire import encode

_MADE_HERE = "successor.id"


def successor(home: Home, sealers: Sequence[str], without: Sequence[str] = ()) -> bytes:
    """The genesis of a group that goes on from this home's board, under other sealers."""
    with home.locked(), closing(home.open_store()) as store:
        home.check_store(store)
        snapshot = Snapshot.latest(home, store)
    founding, charter = home.group(), snapshot.charter
    members = charter.roster.members.values()
    if strangers := {*sealers, *without} - {member.name for member in members}:
        raise InputError(f"the group has no member {min(strangers)!r}")
    roles: dict[str, Role] = {
        m.name: Role.MEMBER if m.role is Role.SEALER else m.role for m in members
    }
    roles.update(dict.fromkeys(sealers, Role.SEALER))
    unscored = {*(charter.run or ()), *charter.unscored}
    # A successor that has sealed nothing is only being corrected. The others may never see it.
    is_unused = snapshot.position == (0, 0)
    terms = structs.replace(
        founding.terms,
        nonce=secrets.token_bytes(16),
        members=tuple(
            structs.replace(m, role=roles[m.name]) for m in members if m.name not in without
        ),
        objects=tuple(name for name in charter.objects if name in unscored),
        inherited=tuple(name for name in charter.objects if name not in unscored),
        predecessor=(is_unused and founding.terms.predecessor) or founding.id,
        next_serial=charter.roster.next_serial,
    )
    group = Group(encode(terms))
    home.write(home.path / _MADE_HERE, group.id)
    return group.genesis


def move_to_successor(home: Home, genesis: bytes) -> None:
    """Nothing proves that a successor is the rightful one. Calling this is the owner's word."""
    group, old = Group(genesis), home.group()
    if group.terms.predecessor not in (old.id, old.terms.predecessor or old.id):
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
            left = Group(stored or b"")
            memory, contacts = store.recall(left), store.contacts()
            store.export(home.path / f"board-{left.id.hex()[:16]}.db")
        home.configure(contacts=home.network().contacts | contacts)
        # A home that was restored may have been in the successor before, and voted there.
        made_here = home.path / _MADE_HERE
        is_whole = memory.incarnation in (
            FOUNDING_INCARNATION,
            *memory.charter.incarnations.values(),
        ) or (home.has(made_here) and home.read(made_here) == group.id)
        queued = [deed for deed in memory.outbox if _outlives_its_group(deed.act)]
        _replace_board(home, queued, is_whole=is_whole)


def _outlives_its_group(act: Act) -> bool:
    """Invites and changes of key are signed for one group."""
    if isinstance(act, Back):
        return isinstance(act.motion, Admit | Remove | Appoint)
    return isinstance(act, Add | Retire | Rate | Say)


def _replace_board(home: Home, queued: list[Deed], *, is_whole: bool) -> None:
    """In one step, so that a crash cannot lose what is queued."""
    draft = home.path / f"next-{home.board_file.name}"
    with explaining():
        for leftover in home.path.glob(f"{draft.name}*"):
            leftover.unlink()
        with closing(BoardStore(draft)) as store:
            if is_whole:
                store.begin(FOUNDING_INCARNATION)
            store.save(Changes(0, done=queued))
        for companion in list(home.path.glob(f"*{home.board_file.name}-*")):
            companion.unlink()
        draft.replace(home.board_file)
