"""What a member can do outside the rounds: the contents of its notes."""

from typing import Annotated, get_args

from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.protocol.charter.details import Details
from lightbin.protocol.group import Role
from lightbin.protocol.limits import (
    MAX_APP_POST_BYTES,
    MAX_CREDENTIAL_BYTES,
    MAX_MEMBERS,
    MAX_NAME_CHARS,
    MAX_NOTE_ACTS,
)
from lightbin.protocol.moves import Grade
from lightbin.protocol.versions import RULES, Version
from lightbin.protocol.wire import Count, Key, Record, Signature, Violation, decode, decode_whole

MAX_TRUST_AMOUNT = 1e9

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Credentials = Annotated[bytes, Meta(max_length=MAX_CREDENTIAL_BYTES)]


class Admit(Record, frozen=True, tag="admit"):
    name: Name
    key: Key
    role: Role
    credentials: Credentials = b""
    """Whatever the application's own rule of admission asks to see."""


class Remove(Record, frozen=True, tag="remove"):
    serial: Count


class Appoint(Record, frozen=True, tag="appoint"):
    serial: Count
    role: Role


class Rekey(Record, frozen=True, tag="rekey"):
    serial: Count
    key: Key
    proof: Signature | None = None
    """By the new key, when a member changes its own. Or it could claim somebody else's."""


class Ticket(Record, frozen=True, tag="ticket"):
    """Whoever holds the private half of `key` may come in."""

    key: Key
    role: Role
    uses: Count
    """Observers do not use it up."""


class Revoke(Record, frozen=True, tag="revoke"):
    ticket: Key


class KeepHistory(Record, frozen=True, tag="keep"):
    epochs: Count
    """With 0, nothing is deleted."""


RosterChange = Admit | Remove | Appoint | Rekey | Ticket | Revoke | KeepHistory


class Approve(Record, frozen=True, tag="back"):
    """Moves a motion, or supports it, or withdraws that support."""

    motion: RosterChange
    yes: bool = True


class Voucher(Record, frozen=True):
    """A ticket, made out to one name and key by whoever holds it."""

    ticket: Key
    signature: Signature
    countersignature: Signature
    """By that key."""


class Redeem(Record, frozen=True, tag="enter"):
    """A stranger's pass, handed in by the member at whose door it knocked."""

    name: Name
    key: Key
    voucher: Voucher


class Add(Record, frozen=True, tag="add"):
    objects: tuple[Name, ...]
    again: bool = False
    """Whether to score those that the group has scored already."""


class AddDescribed(Add, frozen=True, tag="describe"):
    details: tuple[Details, ...] = ()
    """One for each object. Those that an object has already stand, unless `again`."""


class Retire(Record, frozen=True, tag="retire"):
    objects: tuple[Name, ...]


class AddTrust(Record, frozen=True, tag="rate"):
    """Adds to the author's edge in one of the application's trust graphs."""

    graph: Name
    serial: Count
    amount: Annotated[float, Meta(ge=-MAX_TRUST_AMOUNT, le=MAX_TRUST_AMOUNT)]


class AppPost(Record, frozen=True, tag="say"):
    """A post of the application's own."""

    topic: Name
    data: Annotated[bytes, Meta(max_length=MAX_APP_POST_BYTES)]


class ClaimKey(Record, frozen=True, tag="restored"):
    """A home claims the author's key, and every other home of that key must stop."""

    incarnation: Count
    made_at_ms: Count = 0


class Handover(Record, frozen=True, tag="handover"):
    """From a quorum of the sealers to be, by serial: their word that they are ready."""

    signatures: Annotated[tuple[tuple[Count, Signature], ...], Meta(max_length=MAX_MEMBERS)]


class Offer(Record, frozen=True, tag="offer"):
    """A budget for the objects that there are now, in place of what is left of an earlier one."""

    probes: Count


class Follow(Record, frozen=True, tag="follow"):
    share: Annotated[float, Meta(ge=0, le=1)]
    """Probes that the author offers with each object that arrives."""
    top_up: Count
    """Probes that it offers at once."""


class Withdraw(Record, frozen=True, tag="withdraw"):
    """The author offers no more probes, and gives back what it was dealt."""


class Expire(Record, frozen=True, tag="expire"):
    """A sealer's word that the time is up for this deal, and so for all earlier ones."""

    deal: Count


class Publish(Record, frozen=True, tag="publish"):
    """A report outside the rounds."""

    objects: tuple[Name, ...]
    grades: tuple[Grade, ...]


Notice = Offer | Follow | Withdraw | Expire
"""What only scoring reads, and only while it is fresh."""
_ActV1 = Approve | Redeem | Add | Retire | AddTrust | AppPost | ClaimKey
Act = _ActV1 | AddDescribed | Handover | Publish | Notice


class QueuedAct(Record, frozen=True):
    nonce: Count
    """How its author knows it again, so that it is said until sealed and never after."""
    act: Act


_ACTS: Decoder[list[QueuedAct]] = Decoder(
    Annotated[list[QueuedAct], Meta(max_length=MAX_NOTE_ACTS)]
)


def read_acts(body: bytes, version: Version) -> list[QueuedAct]:
    """The board seals any signed body, so a malformed one has to count as saying nothing."""
    try:
        acts = (decode_whole if RULES[version].needs_whole_records else decode)(_ACTS, body, "note")
    except Violation:
        return []
    return acts if version > 1 or all(_is_of_version_1(each.act) for each in acts) else []


def _is_of_version_1(act: Act) -> bool:
    is_a_later_motion = isinstance(act, Approve) and isinstance(act.motion, KeepHistory)
    return type(act) in get_args(_ActV1) and not is_a_later_motion
