"""What both the library and the API give their callers. It is light to import, for the commands."""

from dataclasses import dataclass
from typing import Literal

ConsensusOrder = Literal["oldest", "best", "worst", "bridging", "divisive"]


@dataclass(frozen=True, slots=True)
class Score:
    value: bool
    """Whether this peer likes the object, or is predicted to."""
    probability: float
    """That it likes the object."""
    probed: bool
    """Whether it examined the object, or already held an opinion on it."""
    rating: float | None = None
    """On the group's scale, if it has one."""


@dataclass(frozen=True, slots=True)
class Reason:
    """Another peer's report. `weight` is how far it moves the log-odds towards its `value`.

    The weight is below zero for a peer of contrary taste, whose reports are read in reverse.
    `shift` is what the report adds to the predicted rating.
    """

    peer: str
    value: bool
    weight: float
    rating: float | None = None
    shift: float | None = None


@dataclass(frozen=True, slots=True)
class SharedVerdict:
    """`share` is how many of the members with an opinion would like the object, from 0 to 1.

    It is meant to lie between `low` and `high` 19 times in 20, and likewise the mean `rating`.
    `by_group` is the share in each opinion group. An object `bridges` if each group is clearly
    for it, and `divides` if one is clearly for it and another clearly against.
    """

    share: float
    low: float
    high: float
    by_group: tuple[float, ...]
    reported: int
    bridges: bool
    divides: bool
    rating: float | None = None
    rating_low: float | None = None
    rating_high: float | None = None


@dataclass(frozen=True, slots=True)
class Standpoint:
    """A member's opinion group, and its place on a map where like tastes lie close together."""

    member: str
    group: int
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Motion:
    """It passes once `needed` more sealers approve, and then holds from the next epoch."""

    id: str
    text: str
    backers: tuple[str, ...]
    needed: int


@dataclass(frozen=True, slots=True)
class Observer:
    """It reads the board for as long as its `invite` is open."""

    name: str
    key: str
    invite: str


@dataclass(frozen=True)
class Status:
    epoch: int
    height: int
    """Blocks sealed in this epoch."""
    round: int
    """The open round, which is also the number of rounds sealed in this epoch."""
    phase: str
    """What the open round is for, or `idle` while the group rests."""
    linked: tuple[str, ...]
    """Members heard on a link that is up."""
    waiting_for: tuple[str, ...]
    """Members whose post the open round still lacks."""
    unheard_sealers: tuple[str, ...]
    """While nothing can be sealed: the sealers that the group waits for."""
    unscored: int
    """Objects that wait for a batch to begin, or that a stream has yet to settle."""
    lacks_its_vote: bool
    """Whether it is a sealer that may not vote at present, as after a restore."""
    unsealed: int
    """This node's own changes that the board has yet to take."""
    refusal: str | None
    """While it has no link: why another peer last turned it away."""
    problems: tuple[str, ...]
    """Why a change made now could not be sealed, or what else needs a person. None is healthy."""
