"""What the API takes and gives. The docstrings are those of the OpenAPI document."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from lightbin.protocol.limits import MAX_NAME_CHARS, MAX_OBJECTS
from lightbin.values import (
    ConsensusOrder,
    Motion,
    Observer,
    Reason,
    Score,
    SharedVerdict,
    Standpoint,
    Status,
)

DEFAULT_WAIT_S = 10.0
_LONGEST_WAIT_S = 7 * 24 * 3600
_LONGEST_UNDO_S = 60

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Key = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}$", description="An Ed25519 public key")]
Count = Annotated[int, Meta(ge=0, le=MAX_OBJECTS)]
Opinion = Annotated[
    bool | float | None, Meta(description="Like or dislike, a rating, or null for no opinion")
]
RoleName = Literal["sealer", "member", "guest", "observer"]
Leaning = Literal["pinned", "muted"]
Order = Literal["oldest", "best", "worst", "doubtful"]
Search = Annotated[str, Meta(description="Part of a name or of a detail; case and accents aside")]
Described = Annotated[
    dict[Name, dict[str, str]],
    Meta(
        description="By object: fields such as `title` and `url`. Strangers may have written them"
    ),
]
Scale = tuple[float, float] | None


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Paged(Request, frozen=True, kw_only=True):
    offset: Count = 0
    limit: Count = 100


class Change(Request, frozen=True, kw_only=True):
    wait_s: Annotated[
        float, Meta(ge=0, le=_LONGEST_WAIT_S, description="How long to wait for the seal")
    ] = DEFAULT_WAIT_S


class ScoresQuery(Paged, frozen=True, kw_only=True):
    order: Order = "oldest"
    search: Search = ""


class ConsensusQuery(Paged, frozen=True, kw_only=True):
    order: ConsensusOrder = "oldest"
    search: Search = ""
    object: Annotated[Name | None, Meta(description="Only this object")] = None


class ObjectQuery(Request, frozen=True):
    object: Name


class PeersQuery(Request, frozen=True):
    graph: Annotated[
        Name | None, Meta(description="A trust graph; by default, reputation as a reporter")
    ] = None


class PostsQuery(Request, frozen=True):
    topic: Name | None = None
    after: Annotated[int, Meta(ge=0, le=2**53)] = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class Answer(Request, frozen=True):
    object: Name
    opinion: Opinion
    undo_s: Annotated[
        float, Meta(ge=0, le=_LONGEST_UNDO_S, description="How long to hold it back for an undo")
    ] = 0


class OpinionsChange(Change, frozen=True):
    """They stay private unless they are dealt, or `publish` reports them to the group at once."""

    opinions: dict[Name, Opinion]
    publish: bool = False


class Lean(Request, frozen=True):
    peer: Name
    leaning: Leaning | None


class TrustChange(Change, frozen=True):
    peer: Name
    amount: float = 1
    graph: Name = "trust"


class Addition(Change, frozen=True):
    """With `again`, objects that the group has already are scored anew."""

    objects: list[Name]
    again: bool = False
    details: Described = {}


class Retirement(Change, frozen=True):
    objects: list[Name]


class NewPost(Change, frozen=True):
    topic: Name
    data: bytes


class Invitation(Change, frozen=True):
    role: RoleName = "member"
    uses: int = 1


class Revocation(Change, frozen=True):
    """`invite` is the invite itself, or its id."""

    invite: str


class Approval(Change, frozen=True):
    motion: str
    yes: bool = True


class AdmitRequest(Change, frozen=True):
    name: Name
    key: Key
    role: RoleName = "member"


class HistoryLimit(Change, frozen=True):
    """With null, nothing is deleted."""

    epochs: int | None


class Removal(Change, frozen=True):
    name: Name


class Appointment(Change, frozen=True):
    name: Name
    role: RoleName


class KeyReplacement(Change, frozen=True):
    name: Name
    key: Key


class Reply(Struct, frozen=True):
    pass


class Failure(Reply, frozen=True):
    error: str


@dataclass(frozen=True)
class Health(Status):
    """`tolerance` is how many sealers may be offline or dishonest. No `problems` is healthy."""

    name: str
    role: RoleName
    address: str | None
    group: str
    scale: Scale
    members: int
    sealers: int
    tolerance: int
    objects: int
    questions: int
    opinions_set: int
    asking: bool


@dataclass(frozen=True, kw_only=True)
class ObjectScore(Score):
    """`probability` is that of liking. It is provisional until the object is `scored`.

    `own` is whether this is the user's own opinion. It is `passed` if a probe left none.
    `reported` is how many other peers have reported on it. `published` is the opinion that the
    group has from this peer, if any: after a private change, that is the earlier one.
    """

    object: str
    own: bool
    scored: bool
    passed: bool
    reported: int
    published: Opinion


class ScorePage(Reply, frozen=True):
    """`total` counts all that match, and `provisional` those of them that are not scored.

    `unscored` and `expected_error`, a share of the unprobed objects, are of the whole group.
    """

    total: int
    scores: list[ObjectScore]
    unscored: int
    expected_error: float
    are_guesses: bool
    provisional: int
    details: Described


@dataclass(frozen=True, kw_only=True)
class ObjectVerdict(SharedVerdict):
    __doc__ = SharedVerdict.__doc__

    object: str


class ConsensusPage(Reply, frozen=True):
    """`total` counts all that match. `standpoints` are those of the members who have reported."""

    total: int
    verdicts: list[ObjectVerdict]
    standpoints: list[Standpoint]
    details: Described


class ExplanationReply(Reply, frozen=True):
    """`baseline` is the log-odds that no report accounts for."""

    score: ObjectScore
    reasons: list[Reason]
    baseline: float | None
    details: Described


class Recorded(Reply, frozen=True):
    """`unmatched` are the names that match no object. Their opinions are kept all the same.

    What is published and not yet `sealed` is queued on disk, and is sealed once a quorum has it.
    """

    unmatched: list[str]
    sealed: bool


class ObjectPage(Reply, frozen=True):
    total: int
    objects: list[str]
    details: Described


class QuestionPage(Reply, frozen=True):
    """`asking` is whether this node puts its probes to a person at all."""

    total: int
    objects: list[str]
    scale: Scale
    asking: bool
    details: Described


class PeerRow(Reply, frozen=True):
    """`role` is null until it has joined, and `next_role` if it leaves as the epoch ends."""

    name: str
    role: RoleName | None
    next_role: RoleName | None
    linked: bool
    reputation: float
    leaning: Leaning | None
    key: Key


class Peers(Reply, frozen=True):
    peers: list[PeerRow]


class PostRow(Reply, frozen=True):
    number: int
    by: str
    topic: str
    data: bytes


class Posts(Reply, frozen=True):
    posts: list[PostRow]


class InviteRow(Reply, frozen=True):
    id: str
    role: RoleName
    uses: int


class Motions(Reply, frozen=True):
    motions: list[Motion]
    invites: list[InviteRow]


class Observers(Reply, frozen=True):
    observers: list[Observer]


class Card(Reply, frozen=True):
    card: str


class Receipt(Reply, frozen=True, omit_defaults=True):
    """A change that is not `sealed` is queued on disk, and is sealed once a quorum is reached.

    `known` is how many of the objects to add the group had already.
    """

    sealed: bool
    motion: Motion | None = None
    invite: str | None = None
    known: int = 0
