"""What travels on a link: frames, each a msgpack array of messages. A bare `bin` is a post."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Raw
from msgspec.msgpack import Decoder

from lightbin.protocol.board.blocks import Proposal
from lightbin.protocol.board.notes import Note
from lightbin.protocol.board.votes import Certificate, Vote
from lightbin.protocol.limits import (
    MAX_BLOCK_POSTS,
    MAX_FRAME_BYTES,
    MAX_FRAME_MESSAGES,
    MAX_MEMBERS,
    MAX_WANTED_HASHES,
)
from lightbin.protocol.wire import Count, Hash, Record, Violation, decode, encode

_ARRAY_HEADER_BYTES = 3


class Flood(Record, frozen=True, tag="flood"):
    """Hold nothing back until this round closes."""

    round: Count


class BlockPosts(Record, frozen=True, tag="contents"):
    """Posts that a block names. The sender may not have checked them, and is never blamed."""

    posts: Annotated[tuple[bytes, ...], Meta(max_length=MAX_BLOCK_POSTS)]


class SyncStatus(Record, frozen=True, tag="status"):
    """What the sender has, so that the receiver can send what it lacks."""

    height: Count
    finalized_slot: Count
    """The latest slot whose finalization it holds, even if it lacks the block."""
    next_rounds: Annotated[tuple[Count, ...], Meta(max_length=MAX_MEMBERS)]
    """For each member: one more than the round of its latest post."""
    wanted: Annotated[tuple[Hash, ...], Meta(max_length=MAX_WANTED_HASHES)]


Message = bytes | BlockPosts | Note | Proposal | Vote | Certificate | Flood | SyncStatus

_FRAME: Decoder[list[Message]] = Decoder(
    Annotated[list[Message], Meta(max_length=MAX_FRAME_MESSAGES)]
)


def read_frame(frame: bytes) -> list[Message]:
    if len(frame) > MAX_FRAME_BYTES:
        raise Violation(f"a frame of {len(frame):,} bytes is over the limit of {MAX_FRAME_BYTES:,}")
    return decode(_FRAME, frame, "frame")


def bundle(posts: Iterable[bytes]) -> Iterator[BlockPosts]:
    """In as few messages as will each fit a frame."""
    batch: list[bytes] = []
    size = 0
    for post in posts:
        batch.append(post)
        if (size := size + len(post)) >= MAX_FRAME_BYTES // 2 or len(batch) == MAX_BLOCK_POSTS:
            yield BlockPosts(tuple(batch))
            batch, size = [], 0
    if batch:
        yield BlockPosts(tuple(batch))


def write_frames(messages: Iterable[Message]) -> Iterator[bytes]:
    """As few frames as the limits allow."""
    batch: list[Raw] = []
    size = _ARRAY_HEADER_BYTES
    for message in messages:
        encoded = encode(message)
        if size + len(encoded) > MAX_FRAME_BYTES or len(batch) == MAX_FRAME_MESSAGES:
            yield encode(batch)
            batch, size = [], _ARRAY_HEADER_BYTES
        batch.append(Raw(encoded))
        size += len(encoded)
    if batch:
        yield encode(batch)
