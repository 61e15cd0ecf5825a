"""A group's terms for one epoch, and the signatures that are bound to them."""

from collections.abc import Iterable, Sequence
from copy import copy
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Self

from msgspec import Meta, structs
from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity, is_signed_by, is_strong_key
from lightbin.errors import InputError
from lightbin.protocol.limits import (
    MAX_DEALS,
    MAX_MEMBERS,
    MAX_OBJECT_NAME_BYTES,
    MAX_OBJECTS,
    MAX_REPORT_OBJECTS,
    MAX_RINGS,
)
from lightbin.protocol.names import check_distinct, check_names
from lightbin.protocol.paper_constants import PaperConstants
from lightbin.protocol.scale import Scale
from lightbin.protocol.versions import RULES, VERSION, Version
from lightbin.protocol.wire import Count, Hash, Record, Violation, decode, decode_whole, encode

Milliseconds = Annotated[int, Meta(ge=1, lt=2**53)]

RINGS = 2


class Role(StrEnum):
    SEALER = "sealer"
    """A member that also votes on blocks and on motions."""
    MEMBER = "member"
    GUEST = "guest"
    """It reports and is trusted like a member, but has no part in elections or in any vote."""
    OBSERVER = "observer"
    """It may read the board, and is not on it."""


class Member(Record, frozen=True):
    """Within an epoch, a member's id is its place in the roster."""

    name: str
    key: bytes
    role: Role = Role.MEMBER
    serial: Count = 0
    """Given once and never again, so that trust outlives a key but not a departure."""


class Timing(Record, frozen=True):
    gossip_delay_ms: Milliseconds = 1_000
    """How long a message may take to reach every honest peer."""
    short_round_ms: Milliseconds = 15_000
    """How long a round without probes waits for a missing post."""
    work_round_ms: Milliseconds = 600_000
    """How long a round with probes waits."""
    deals: Annotated[int, Meta(ge=1, le=MAX_DEALS)] = MAX_DEALS
    """Rounds of work after the sample. Fewer mean fewer visits, and less defence against liars."""
    patient: bool = False
    """Whether rounds with probes also wait for members who are offline."""


class Genesis(Record, frozen=True):
    format: Version
    nonce: bytes
    members: tuple[Member, ...]
    objects: tuple[str, ...]
    scale: Scale | None
    paper: PaperConstants | None
    """Given if the group uses the paper's strategy in place of the default."""
    timing: Timing
    rings: Annotated[int, Meta(ge=1, le=MAX_RINGS)]
    predecessor: Hash | None = None
    """A group that lost its quorum, and that this one takes over from."""
    inherited: tuple[str, ...] = ()
    """Objects that the predecessor had scored."""
    next_serial: Count = 0
    """The first serial that the predecessor had not given."""


_GENESIS = Decoder(Genesis)


class Group:
    """Who takes part and who seals. The id is the hash of the genesis bytes, in every epoch."""

    def __init__(self, genesis: bytes) -> None:
        self.genesis = genesis
        self.terms = terms = _read_terms(bytes(genesis))
        self.id = digest("group", genesis)
        self.scale = terms.scale
        self.paper = terms.paper
        self.timing = terms.timing
        self._seat(0, self.id, terms.members)

    @classmethod
    def found(
        cls,
        nonce: bytes,
        members: Sequence[Member],
        sealers: Sequence[int],
        objects: Sequence[str],
        timing: Timing,
        scale: Scale | None = None,
        paper: PaperConstants | None = None,
        rings: int = RINGS,
    ) -> Self:
        seats = set(sealers)
        roster = tuple(
            structs.replace(member, role=Role.SEALER if i in seats else member.role, serial=i)
            for i, member in enumerate(members)
        )
        check_names("member", [member.name for member in members], MAX_MEMBERS)
        check_names("object", objects, MAX_OBJECTS)
        names = tuple(map(str, objects))
        return cls(encode(Genesis(VERSION, nonce, roster, names, scale, paper, timing, rings)))

    def in_epoch(self, epoch: int, anchor: bytes, members: Sequence[Member]) -> Self:
        """`anchor` is the hash of the last block of the epoch before."""
        group = copy(self)
        group._seat(epoch, anchor, tuple(members))
        return group

    def name(self, member: int) -> str:
        return self.members[member].name

    def serials(self, ids: Iterable[int]) -> set[int]:
        return {self.members[member].serial for member in ids}

    def ids(self, serials: Iterable[int]) -> set[int]:
        """Of those that are members in this epoch."""
        return {self.id_of[serial] for serial in serials if serial in self.id_of}

    def is_sealer(self, member: int) -> bool:
        return member in self._sealer_set

    @property
    def sole_sealer(self) -> Member | None:
        return self.members[self.sealers[0]] if len(self.sealers) == 1 else None

    def proposer(self, slot: int) -> int:
        return self.sealers[slot % len(self.sealers)]

    def sign(self, identity: Identity, kind: str, payload: bytes) -> bytes:
        return identity.sign(self.statement(kind, payload))

    def check_signature(self, member: int, kind: str, payload: bytes, signature: bytes) -> None:
        if member >= len(self.members):
            raise Violation(f"{kind} by {member}, who is not a member")
        if not is_signed_by(self.members[member].key, self.statement(kind, payload), signature):
            raise Violation(f"bad {kind} signature of {self.name(member)}")

    def statement(self, kind: str, payload: bytes) -> bytes:
        return statement(self.id, self.epoch, kind, payload)

    def _seat(self, epoch: int, anchor: bytes, members: tuple[Member, ...]) -> None:
        self.epoch = epoch
        self.anchor = anchor
        self.members = members
        self.sealers = tuple(i for i, member in enumerate(members) if member.role is Role.SEALER)
        self.guests = frozenset(i for i, member in enumerate(members) if member.role is Role.GUEST)
        self.electorate = len(members) - len(self.guests)
        self.id_of = {member.serial: i for i, member in enumerate(members)}
        self.tolerance = tolerance_of(len(self.sealers))
        # Not 2f + 1: with 6 sealers, two sets of 3 need not meet at all.
        self.quorum = len(self.sealers) - self.tolerance
        self.member_with_key = {member.key: i for i, member in enumerate(members)}
        self._sealer_set = frozenset(self.sealers)


def tolerance_of(sealers: int) -> int:
    return (sealers - 1) // 3


def statement(group_id: bytes, epoch: int, kind: str, payload: bytes) -> bytes:
    """What is really signed."""
    return b"lightbin/1 %b\0%b%b%b" % (kind.encode(), group_id, epoch.to_bytes(8), payload)


# Checking the keys is dear, and a node reads its genesis several times as it opens.
@lru_cache(maxsize=1)
def _read_terms(genesis: bytes) -> Genesis:
    try:
        terms = decode(_GENESIS, genesis, "group genesis")
        if RULES[terms.format].needs_whole_records:
            decode_whole(_GENESIS, genesis, "group genesis")
    except Violation as violation:
        raise InputError(str(violation)) from None
    _check(terms)
    return terms


def _check(terms: Genesis) -> None:
    members, objects, rules = terms.members, terms.objects + terms.inherited, RULES[terms.format]
    for what, names, most in (
        ("member", [member.name for member in members], MAX_MEMBERS),
        ("object", objects, MAX_OBJECTS),
    ):
        check_names(what, names, most)
        check_distinct(what, map(rules.name_key, names))
    if sum(len(name.encode()) for name in objects) > rules.max_object_name_bytes:
        raise InputError(f"the objects' names come to over {MAX_OBJECT_NAME_BYTES:,} bytes")
    if min(len({m.key for m in members}), len({m.serial for m in members})) < len(members):
        raise InputError("two members have the same key or serial")
    for member in members:
        if not is_strong_key(member.key):
            raise InputError(f"the key of {member.name!r} is not a valid Ed25519 public key")
    roles = {member.role for member in members}
    if Role.SEALER not in roles or Role.OBSERVER in roles:
        raise InputError("a group needs one or more sealers, and observers are not members")
    if terms.scale:
        terms.scale.check()
        if terms.paper:
            raise InputError("the paper's strategy takes only likes and dislikes, not a scale")
    if terms.paper and not 1 <= len(terms.objects) <= MAX_REPORT_OBJECTS:
        raise InputError(f"the paper's strategy takes 1 to {MAX_REPORT_OBJECTS:,} objects")
