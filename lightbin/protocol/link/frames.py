"""What travels on a link, each behind its length."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.protocol.charter.acts import Credentials, Name, Pass
from lightbin.protocol.limits import MAX_FRAME_BYTES, MAX_GENESIS_BYTES
from lightbin.protocol.wire import Count, Key, Record, Signature, decode, encode

_MAX_ADDRESS_CHARS = 262
_MAX_ADDRESSES = 1024


class Envelope(Record, frozen=True, tag="board"):
    """A frame of the board's messages."""

    epoch: Count
    frame: bytes


class Ping(Record, frozen=True, tag="ping"):
    pass


class Pong(Record, frozen=True, tag="pong"):
    """How far the sender's board goes."""

    epoch: Count
    height: Count


class Whereabouts(Record, frozen=True):
    key: Key
    version: Count
    address: Annotated[str, Meta(max_length=_MAX_ADDRESS_CHARS, pattern="^[!-~]*$")]
    signature: Signature


class Addresses(Record, frozen=True, tag="addresses"):
    records: Annotated[tuple[Whereabouts, ...], Meta(max_length=_MAX_ADDRESSES)]


class Knock(Record, frozen=True, tag="knock"):
    """A stranger asks to come in, by a pass or else by the application's rule."""

    name: Name
    pass_: Pass | None
    credentials: Credentials
    wants_genesis: bool


class Welcome(Record, frozen=True, tag="welcome"):
    """The next piece of the genesis."""

    total_bytes: Annotated[int, Meta(ge=1, le=MAX_GENESIS_BYTES)]
    piece: bytes
    as_observer: bool


class Refusal(Record, frozen=True, tag="refusal"):
    reason: Annotated[str, Meta(max_length=1024)]


LinkFrame = Envelope | Ping | Pong | Addresses | Knock | Welcome | Refusal

_LINK_FRAME: Decoder[LinkFrame] = Decoder(LinkFrame)


def read_link_frame(data: bytes) -> LinkFrame:
    return decode(_LINK_FRAME, data, "frame")


def address_frames(records: Sequence[Whereabouts]) -> Iterator[Addresses]:
    for start in range(0, len(records), _MAX_ADDRESSES):
        yield Addresses(tuple(records[start : start + _MAX_ADDRESSES]))


def welcomes(genesis: bytes, *, as_observer: bool) -> Iterator[bytes]:
    for start in range(0, len(genesis), MAX_FRAME_BYTES):
        yield encode(Welcome(len(genesis), genesis[start : start + MAX_FRAME_BYTES], as_observer))
