"""A group's terms for one epoch, and the signatures that are bound to them."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity, is_signed_by, is_strong_key
from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_MEMBERS, MAX_NAME_CHARS, MAX_OBJECTS, MAX_REPORT_OBJECTS
from lightbin.protocol.paper_constants import PaperConstants
from lightbin.protocol.scale import Scale
from lightbin.protocol.wire import Count, Record, Violation, decode, encode

Milliseconds = Annotated[int, Meta(ge=1, lt=2**53)]


class Member(Record, frozen=True):
    """A member's id is its place in the genesis, so that it can outlive a key."""

    name: str
    key: bytes


class Timing(Record, frozen=True):
    gossip_delay_ms: Milliseconds = 1_000
    """How long a message may take to reach every honest peer."""
    short_round_ms: Milliseconds = 15_000
    """How long a round without probes waits for a missing post."""
    work_round_ms: Milliseconds = 600_000
    """How long a round with probes waits."""


class Genesis(Record, frozen=True):
    format: Literal[1]
    nonce: bytes
    members: tuple[Member, ...]
    sealers: tuple[Count, ...]
    objects: tuple[str, ...]
    scale: Scale | None
    paper: PaperConstants | None
    """Given if the group uses the paper's strategy in place of the default."""
    timing: Timing


_GENESIS = Decoder(Genesis)


class Group:
    """Who takes part, who seals and what is scored. The id is the hash of the genesis bytes."""

    def __init__(self, genesis: bytes) -> None:
        try:
            terms = decode(_GENESIS, genesis, "group genesis")
        except Violation as violation:
            raise InputError(str(violation)) from None
        _check(terms)
        self.genesis = genesis
        self.id = digest("group", genesis)
        self.epoch = 0
        self.members = terms.members
        self.sealers = terms.sealers
        self.objects = terms.objects
        self.scale = terms.scale
        self.paper = terms.paper
        self.timing = terms.timing
        self.tolerance = (len(self.sealers) - 1) // 3
        # Not 2f + 1: with 6 sealers, two sets of 3 need not meet at all.
        self.quorum = len(self.sealers) - self.tolerance
        self.member_with_key = {member.key: i for i, member in enumerate(self.members)}
        self._sealer_set = frozenset(self.sealers)
        self._context = self.id + self.epoch.to_bytes(8)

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
    ) -> Self:
        terms = Genesis(
            1, nonce, tuple(members), tuple(sealers), tuple(objects), scale, paper, timing
        )
        return cls(encode(terms))

    def name(self, member: int) -> str:
        return self.members[member].name

    def is_sealer(self, member: int) -> bool:
        return member in self._sealer_set

    def proposer(self, slot: int) -> int:
        return self.sealers[slot % len(self.sealers)]

    def sign(self, identity: Identity, kind: str, payload: bytes) -> bytes:
        return identity.sign(self._statement(kind, payload))

    def check_signature(self, member: int, kind: str, payload: bytes, signature: bytes) -> None:
        if member >= len(self.members):
            raise Violation(f"{kind} by {member}, who is not a member")
        if not is_signed_by(self.members[member].key, self._statement(kind, payload), signature):
            raise Violation(f"bad {kind} signature of {self.name(member)}")

    def _statement(self, kind: str, payload: bytes) -> bytes:
        return b"lightbin/1 %b\0%b%b" % (kind.encode(), self._context, payload)


def _check(terms: Genesis) -> None:
    _check_names("member", [member.name for member in terms.members], MAX_MEMBERS)
    _check_names("object", terms.objects, MAX_OBJECTS)
    if len({member.key for member in terms.members}) < len(terms.members):
        raise InputError("two members have the same key")
    for member in terms.members:
        if not is_strong_key(member.key):
            raise InputError(f"the key of {member.name!r} is not a valid Ed25519 public key")
    if terms.scale:
        terms.scale.check()
        if terms.paper:
            raise InputError("the paper's strategy takes only likes and dislikes, not a scale")
    if terms.paper and len(terms.objects) > MAX_REPORT_OBJECTS:
        raise InputError(f"the paper's strategy takes at most {MAX_REPORT_OBJECTS:,} objects")
    seats = set(terms.sealers)
    if not seats or len(seats) < len(terms.sealers) or max(seats) >= len(terms.members):
        raise InputError("the sealers must be one or more distinct members")


def _check_names(what: str, names: Sequence[str], most: int) -> None:
    if not 1 <= len(names) <= most:
        raise InputError(f"a group has 1 to {most:,} {what}s, not {len(names):,}")
    for name, count in Counter(names).items():
        if not 1 <= len(name) <= MAX_NAME_CHARS:
            raise InputError(f"{what} names have 1 to {MAX_NAME_CHARS} characters: {name[:40]!r}")
        if count > 1:
            raise InputError(f"{count} {what}s are named {name!r}")
