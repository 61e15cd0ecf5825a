"""Moving to a successor, when a group's quorum is lost for good."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from msgspec import structs

from lightbin.errors import InputError
from lightbin.node.home.boot import latest_snapshot, prepare_store
from lightbin.node.home.config import names_of_nobody
from lightbin.node.home.files import explaining
from lightbin.node.home.home import Home
from lightbin.node.home.snapshot import current_epoch
from lightbin.node.store.board import BoardStore
from lightbin.protocol.charter.acts import (
    Act,
    Add,
    AddTrust,
    Admit,
    Appoint,
    AppPost,
    Approve,
    KeepHistory,
    Publish,
    QueuedAct,
    Remove,
    Retire,
)
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.outbox import additions_of
from lightbin.protocol.effects import Writes
from lightbin.protocol.group import Group, Member, Role
from lightbin.protocol.names import canonical
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import encode


def successor(home: Home, sealers: Sequence[str], without: Sequence[str] = ()) -> bytes:
    """The genesis of a group that goes on from this home's board, under other sealers."""
    with home.locked(), closing(home.open_store()) as store:
        prepare_store(home, store)
        snapshot = latest_snapshot(home, store)
    founding, objects = home.group(), snapshot.objects
    if strangers := names_of_nobody([*sealers, *without], snapshot.members):
        raise InputError(f"the group has no member {strangers[0]!r}")
    seated, gone = ({canonical(name) for name in names} for names in (sealers, without))

    def role_of(member: Member) -> Role:
        if canonical(member.name) in seated:
            return Role.SEALER
        return Role.MEMBER if member.role is Role.SEALER else member.role

    members = [m for m in snapshot.members if canonical(m.name) not in gone]
    # A successor that has sealed nothing is only being corrected. The others may never see it.
    is_unused = snapshot.place == (0, 0)
    terms = structs.replace(
        founding.terms,
        nonce=secrets.token_bytes(16),
        members=tuple(structs.replace(member, role=role_of(member)) for member in members),
        objects=objects.unscored,
        inherited=objects.scored,
        predecessor=(is_unused and founding.terms.predecessor) or founding.id,
        next_serial=snapshot.next_serial,
    )
    # What an older group had may be past the limits of a new one, and must not be lost for that.
    with suppress(InputError):
        return Group(encode(structs.replace(terms, format=VERSION))).genesis
    return Group(encode(structs.replace(terms, format=1))).genesis


def move_to_successor(home: Home, genesis: bytes) -> None:
    """Nothing proves that a successor is the rightful one. Calling this is the owner's word."""
    group, old = Group(genesis), home.group()
    if group.terms.predecessor not in (old.id, old.terms.predecessor or old.id):
        raise InputError(f"that group does not succeed the one that {home.path} belongs to")
    if home.public_key not in group.member_with_key:
        raise InputError(f"the key in {home.path} is not a member of the successor")
    with home.locked():
        if old.id != group.id:
            home.configure(pin=None)
        home.write(home.genesis_file, genesis)
        if not home.has(home.board_file):
            return
        with closing(home.open_store()) as store:
            if (stored := store.bound_genesis()) in (None, genesis):
                return
            left = Group(stored or b"")
            saved, contacts = store.recall(left), store.contacts()
            charter = current_epoch(left, store).charter
            home.keep_old_board(store, left.id)
        home.configure(contacts=home.network().contacts | contacts)
        waiting = (*(orphaned.queued for orphaned in saved.orphaned), *saved.outbox)
        queued = [each for each in waiting if _outlives_its_group(each.act)]
        if group.is_sealer(group.member_with_key[home.public_key]):
            queued[:0] = [QueuedAct(secrets.randbits(53), a) for a in _beyond(group, charter)]
        # If this key has signed in the successor before, the home finds that out as any copy does.
        incarnation = Incarnation(made_at_ms=saved.incarnation.made_at_ms)
        _replace_board(home, Writes(0, done=queued, incarnation=incarnation))


def _beyond(successor: Group, old: Charter) -> Iterator[Act]:
    """What carries over that a genesis has no room for."""
    names = (*successor.terms.inherited, *successor.terms.objects)
    yield from additions_of({name: its for name in names if (its := old.objects.details(name))})
    if old.roster.keep_epochs:
        yield Approve(KeepHistory(old.roster.keep_epochs))


def _outlives_its_group(act: Act) -> bool:
    """Invites and changes of key are signed for one group."""
    if isinstance(act, Approve):
        return isinstance(act.motion, Admit | Remove | Appoint | KeepHistory)
    return isinstance(act, Add | Retire | AddTrust | AppPost | Publish)


def _replace_board(home: Home, contents: Writes) -> None:
    """In one step, so that a crash cannot lose what is queued."""
    draft = home.path / f"next-{home.board_file.name}"
    with explaining():
        for leftover in home.path.glob(f"{draft.name}*"):
            leftover.unlink()
        with closing(BoardStore(draft)) as store:
            store.save(contents)
        for companion in list(home.path.glob(f"*{home.board_file.name}-*")):
            companion.unlink()
        draft.replace(home.board_file)
