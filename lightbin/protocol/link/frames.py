"""What travels on a link, each behind its length."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.protocol.board.votes import Certificate
from lightbin.protocol.charter.acts import Credentials, Name, Voucher
from lightbin.protocol.checkpoints.records import Checkpoint, Signatures
from lightbin.protocol.limits import (
    MAX_FRAME_BYTES,
    MAX_GENESIS_BYTES,
    MAX_MEMBERS,
    MAX_REPAIR_BLOCKS,
    MAX_VOID_BLOCKS,
)
from lightbin.protocol.wire import Count, Hash, Key, Record, Signature, decode, encode

BRANCH_BYTES = 8
MAX_HOPS = 32

_MAX_ADDRESS_CHARS = 262
_MAX_ADDRESSES = 1024


class Hello(Record, frozen=True, tag="hello"):
    """The first frame from each end. Its form is the same in every version from 2 on."""

    version: Count


class Envelope(Record, frozen=True, tag="board"):
    """A frame of the board's messages."""

    epoch: Count
    branch: bytes
    """The start of the epoch's anchor. After a fork, one number may stand for two epochs."""
    frame: bytes


class Ping(Record, frozen=True, tag="ping"):
    pass


class Pong(Record, frozen=True, tag="pong"):
    """How far the sender's board goes."""

    epoch: Count
    height: Count


class SignedAddress(Record, frozen=True):
    key: Key
    version: Count
    address: Annotated[str, Meta(max_length=_MAX_ADDRESS_CHARS, pattern="^[!-~]*$")]
    signature: Signature


class Addresses(Record, frozen=True, tag="addresses"):
    records: Annotated[tuple[SignedAddress, ...], Meta(max_length=_MAX_ADDRESSES)]


class JoinRequest(Record, frozen=True, tag="knock"):
    """A stranger asks to come in, by a pass or else by the application's rule."""

    name: Name
    voucher: Voucher | None
    credentials: Credentials
    wants_genesis: bool


class Welcome(Record, frozen=True, tag="welcome"):
    """The next piece of the genesis."""

    total_bytes: Annotated[int, Meta(ge=1, le=MAX_GENESIS_BYTES)]
    piece: bytes
    as_observer: bool


class Refusal(Record, frozen=True, tag="refusal"):
    reason: Annotated[str, Meta(max_length=1024)]


class RollCall(Record, frozen=True, tag="roll call"):
    """Asks every sealer for a heartbeat."""

    hops: Annotated[int, Meta(ge=0, le=MAX_HOPS)]


class Heartbeat(Record, frozen=True):
    key: Key
    number: Count
    votes: bool
    ready: Signature | None
    """On the next set of sealers, if this is to be one of them."""
    signature: Signature


class Heartbeats(Record, frozen=True, tag="heartbeats"):
    beats: Annotated[tuple[Heartbeat, ...], Meta(max_length=2 * MAX_MEMBERS)]


class Inquiry(Record, frozen=True, tag="inquiry"):
    """Asks for `Finalizations`, to compare chains."""

    epoch: Count
    after_slot: Count


class Finalizations(Record, frozen=True, tag="finalizations"):
    epoch: Count
    after_slot: Count
    certificates: Annotated[tuple[Certificate, ...], Meta(max_length=MAX_REPAIR_BLOCKS)]

    @staticmethod
    def of(epoch: int, certificate: Certificate) -> Finalizations:
        return Finalizations(epoch, certificate.slot - 1, (certificate,))


class Mend(Record, frozen=True, tag="mend"):
    """A sole sealer disowns a branch: these blocks, of which the first is at that place."""

    epoch: Count
    slot: Count
    void: Annotated[tuple[Hash, ...], Meta(min_length=1, max_length=MAX_VOID_BLOCKS)]
    signature: Signature


class Endorsements(Record, frozen=True, tag="endorsements"):
    """The sealers' signatures that the sender has on its latest checkpoint."""

    checkpoint: Hash
    signatures: Signatures


class CheckpointRequest(Record, frozen=True, tag="checkpoint request"):
    latest: Finalizations | None
    """The sender's last. A peer on another branch must not help it to skip the fork."""


class CheckpointOffer(Record, frozen=True, tag="checkpoint offer"):
    checkpoint: Checkpoint


class PieceRequest(Record, frozen=True, tag="piece request"):
    blob: Hash
    index: Count


class Piece(Record, frozen=True, tag="piece"):
    """With no data if the sender lacks it."""

    blob: Hash
    index: Count
    data: bytes


LinkFrame = (
    Hello
    | Envelope
    | Ping
    | Pong
    | Addresses
    | JoinRequest
    | Welcome
    | Refusal
    | RollCall
    | Heartbeats
    | Inquiry
    | Finalizations
    | Mend
    | Endorsements
    | CheckpointRequest
    | CheckpointOffer
    | PieceRequest
    | Piece
)

_LINK_FRAME: Decoder[LinkFrame] = Decoder(LinkFrame)


def read_link_frame(data: bytes) -> LinkFrame:
    return decode(_LINK_FRAME, data, "frame")


def envelop(epoch: int, anchor: bytes, frame: bytes) -> Envelope:
    return Envelope(epoch, anchor[:BRANCH_BYTES], frame)


def address_frames(records: Sequence[SignedAddress]) -> Iterator[Addresses]:
    for start in range(0, len(records), _MAX_ADDRESSES):
        yield Addresses(tuple(records[start : start + _MAX_ADDRESSES]))


def welcomes(genesis: bytes, *, as_observer: bool) -> Iterator[bytes]:
    for start in range(0, len(genesis), MAX_FRAME_BYTES):
        yield encode(Welcome(len(genesis), genesis[start : start + MAX_FRAME_BYTES], as_observer))
