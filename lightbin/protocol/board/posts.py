"""Signed posts, chained into a feed for each author."""

import msgspec
from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import DIGEST_BYTES, digest
from lightbin.crypto.keys import SIGNATURE_BYTES, Identity
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_POST_BYTES
from lightbin.protocol.wire import Count, Hash, Record, Violation, decode, encode

NO_HASH = bytes(DIGEST_BYTES)


class Entry(Record, frozen=True, gc=False):
    """What an author signs."""

    epoch: Count
    author: Count
    incarnation: Count
    """An author that lost its store cannot know what it has signed, so it starts a new feed."""
    sequence: Count
    previous: Hash
    round: Count
    body: bytes


class Position(msgspec.Struct, frozen=True, gc=False):
    """Two posts at one position prove that their author forked its feed."""

    author: int
    incarnation: int
    sequence: int


class Post(msgspec.Struct, frozen=True, gc=False):
    entry: Entry
    raw: bytes
    """The entry as its author encoded it, then the signature."""
    hash: bytes
    position: Position

    def follows(self, head: Post | None) -> bool:
        """Whether this can be the author's next post. Rounds must rise, which is the quota."""
        entry = self.entry
        if head is not None and entry.round <= head.entry.round:
            return False
        if entry.sequence == 0:
            return entry.previous == NO_HASH
        return (
            head is not None
            and entry.previous == head.hash
            and entry.incarnation == head.entry.incarnation
            and entry.sequence == head.entry.sequence + 1
        )


_ENTRY = Decoder(Entry)


def hash_post(raw: bytes) -> bytes:
    return digest("post", raw)


def sign_post(group: Group, identity: Identity, entry: Entry) -> Post:
    payload = encode(entry)
    raw = payload + group.sign(identity, "post", payload)
    return _post_of(entry, raw)


def read_post(group: Group, raw: bytes) -> Post:
    """Everything but the signature, which is worth checking only for a post that will be kept."""
    if len(raw) > MAX_POST_BYTES:
        raise Violation(f"a post of {len(raw):,} bytes is over the limit of {MAX_POST_BYTES:,}")
    entry = decode(_ENTRY, raw[:-SIGNATURE_BYTES], "post")
    if entry.epoch != group.epoch or entry.author >= len(group.members):
        raise Violation(f"a post of epoch {entry.epoch} by {entry.author} is not of this group")
    return _post_of(entry, raw)


def check_post(group: Group, post: Post) -> None:
    payload, signature = post.raw[:-SIGNATURE_BYTES], post.raw[-SIGNATURE_BYTES:]
    group.check_signature(post.entry.author, "post", payload, signature)


def _post_of(entry: Entry, raw: bytes) -> Post:
    position = Position(entry.author, entry.incarnation, entry.sequence)
    return Post(entry, raw, hash_post(raw), position)
