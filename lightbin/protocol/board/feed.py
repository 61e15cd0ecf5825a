"""The posts that a member writes in one epoch."""

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.posts import NO_HASH, Entry, Post, sign_post
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_POST_BYTES


class OwnFeed:
    def __init__(self, group: Group, identity: Identity, pool: Pool, number: int) -> None:
        self._group = group
        self._identity = identity
        self._pool = pool
        self.start_anew(number)

    def start_anew(self, number: int) -> None:
        self._number = number
        self._last: Post | None = None

    def next_post(self, round_number: int, body: bytes) -> Post | None:
        """Unless this key is no member's, has posted for that round, or has no room to."""
        group, pool, last = self._group, self._pool, self._last
        me = group.member_with_key.get(self._identity.public_key)
        if me is None or round_number < pool.next_round_of(me):
            return None
        if (last and round_number <= last.entry.round) or not pool.has_room(me, round_number):
            return None
        # A feed begun here is numbered by its first round, so no position is ever signed twice.
        if last and pool.head(me) is last:
            position = last.entry.incarnation, last.entry.sequence + 1, last.hash
        else:
            position = self._number + round_number, 0, NO_HASH
        post = sign_post(
            group, self._identity, Entry(group.epoch, me, *position, round_number, body)
        )
        if len(post.raw) > MAX_POST_BYTES:
            raise InputError(f"a post of {len(post.raw):,} bytes is over {MAX_POST_BYTES:,}")
        self._last = post
        return post
