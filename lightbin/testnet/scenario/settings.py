"""The sections of a scenario that are plain settings."""

from typing import Annotated

from msgspec import Meta, Struct

from lightbin.opinion_table import Who
from lightbin.protocol.group import RINGS, Milliseconds
from lightbin.protocol.limits import MAX_RINGS

Positive = Annotated[int, Meta(ge=1, le=2**53)]
Natural = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=86_400)]


class Section(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """A table of a scenario file."""


class Topology(Section, frozen=True):
    rings: Annotated[int, Meta(ge=1, le=MAX_RINGS)] = RINGS
    """A peer links to its two neighbours on each."""
    dial_only: tuple[Who, ...] = ()
    """Peers that nobody can dial, as if behind a NAT."""


class Deadlines(Section, frozen=True):
    """What is left out follows from the size of the run."""

    gossip_delay_ms: Milliseconds | None = None
    short_round_ms: Milliseconds | None = None
    work_round_ms: Milliseconds | None = None
    program_ms: Milliseconds | None = None
    """How long an adversary's program gets to answer a post, or to link."""
    adapt: bool = True
    """Whether time slows down while the machine is busy."""


class Expectations(Section, frozen=True):
    boards_agree: bool = True
    mean_error_below: Share | None = None
    max_error_below: Share | None = None
    exposed: tuple[Who, ...] = ()
    """Here and in `lost_trust`, an adversary's name stands for all who play it."""
    lost_trust: tuple[Who, ...] = ()
    no_late_posts: bool = False

    def __post_init__(self) -> None:
        if not self.boards_agree:
            raise ValueError("boards-agree is always checked, and cannot be false")
