"""What a peer can say in a round: the bodies of its posts."""

from typing import Annotated

from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.protocol.limits import MAX_REPORT_OBJECTS, MAX_TRUST_EDGES, MAX_TRUST_WEIGHT
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.wire import Count, Hash, Record, Violation, decode

Grade = Annotated[int, Meta(ge=-TOP_GRADE, le=TOP_GRADE)]
TrustWeight = Annotated[int, Meta(ge=1, le=MAX_TRUST_WEIGHT)]


class Join(Record, frozen=True, tag="join"):
    """Commits to all of a peer's election choices, and to its share of the seeds should it win."""

    ballot_anchor: Hash
    seed_anchor: Hash
    budget: Count


class Reveal(Record, frozen=True, tag="reveal"):
    """The next link of a committed chain."""

    link: Hash


class Present(Record, frozen=True, tag="present"):
    """Nothing to reveal. It lets the round close without waiting."""


class Report(Record, frozen=True, tag="report"):
    """Probe results, by increasing object number. See `scale` for what a grade is."""

    objects: Annotated[tuple[Count, ...], Meta(max_length=MAX_REPORT_OBJECTS)]
    grades: Annotated[tuple[Grade, ...], Meta(max_length=MAX_REPORT_OBJECTS)]


class Trust(Record, frozen=True, tag="trust"):
    """Pairs of a member and how far the author trusts it."""

    edges: Annotated[tuple[tuple[Count, TrustWeight], ...], Meta(max_length=MAX_TRUST_EDGES)]


class Vectors(Record, frozen=True, tag="vectors"):
    """The paper's outputs: for each topic, one bit an object."""

    by_topic: dict[str, bytes]


Move = Join | Reveal | Present | Report | Trust | Vectors

_MOVE: Decoder[Move] = Decoder(Move)


def read_move(body: bytes) -> Move | None:
    """The board seals any signed body, so a malformed one has to count as saying nothing."""
    try:
        return decode(_MOVE, body, "move")
    except Violation:
        return None
