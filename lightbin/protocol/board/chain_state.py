"""The state of the board after a chain of blocks, and the rules that a next block must obey.

Nothing here depends on time or on what a peer happens to hold, so anyone can re-check it later.
"""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from lightbin.protocol.board.blocks import Block
from lightbin.protocol.board.notes import NoteUsages, usages_after
from lightbin.protocol.board.posts import Post
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_UNSEALED_POSTS_PER_AUTHOR
from lightbin.protocol.wire import Violation

NOBODY: frozenset[int] = frozenset()


def has_begun(group: Group, round_number: int, authors: Set[int]) -> bool:
    """It takes an honest sealer to start an epoch, or others could hold the election alone."""
    return round_number > 0 or sum(map(group.is_sealer, authors)) > group.tolerance


@dataclass(frozen=True, slots=True)
class OpenRound:
    number: int
    present: frozenset[int]
    """Those who have had a post sealed, and missed no round since. In round 0, everyone."""
    excluded: frozenset[int] = NOBODY
    heard: frozenset[int] = NOBODY
    """Those who have any post sealed in this round, even a late one."""
    punctual: frozenset[int] = NOBODY
    """Those whose post for this very round is sealed."""


@dataclass(frozen=True)
class ChainState:
    hash: bytes
    slot: int
    height: int
    heads: tuple[Post | None, ...]
    """Each member's latest post."""
    exposed: frozenset[int]
    """Members with a proven fork. They are excluded from the next round on."""
    round: OpenRound
    usages: NoteUsages
    closes: bool = False
    missed: tuple[int, ...] = ()
    is_over: bool = False
    """Whether the last round has closed."""

    @classmethod
    def genesis(cls, group: Group) -> Self:
        size = len(group.members)
        first_round = OpenRound(0, frozenset(range(size)))
        return cls(group.anchor, 0, 0, (None,) * size, NOBODY, first_round, {})

    @cached_property
    def next_round(self) -> OpenRound:
        """The round to which the next block belongs."""
        if not self.closes:
            return self.round
        round_ = self.round
        stayed = round_.present.difference(self.missed) if round_.number else NOBODY
        return OpenRound(round_.number + 1, (stayed | round_.heard) - self.exposed, self.exposed)

    def extend(
        self, group: Group, block_hash: bytes, block: Block, posts: Mapping[bytes, Post]
    ) -> ChainState:
        before = self.next_round
        if block.parent != self.hash or block.height != self.height + 1 or block.slot <= self.slot:
            raise Violation("the block does not follow its parent")
        if block.round != before.number:
            raise Violation(f"the block is of round {block.round}, but {before.number} is open")

        heads = list(self.heads)
        authors = Counter(posts[name].entry.author for name in block.posts)
        if any(count > MAX_UNSEALED_POSTS_PER_AUTHOR for count in authors.values()):
            raise Violation("the block has too many posts of one author")
        if not before.excluded.isdisjoint(authors):
            raise Violation("the block has a post of an excluded member")
        punctual = set(before.punctual)
        for name in block.posts:
            post = posts[name]
            author = post.entry.author
            if post.entry.round > block.round or not post.follows(heads[author]):
                raise Violation(f"post {name.hex()} is out of turn in {group.name(author)}'s feed")
            heads[author] = post
            if post.entry.round == block.round:
                punctual.add(author)
        if block.closes and not has_begun(group, block.round, punctual):
            raise Violation("the block closes round 0, in which too few sealers have posted")
        if (block.ends or block.missed) and not block.closes:
            raise Violation("the block tells how a round ended that it does not close")

        after = replace(before, heard=before.heard.union(authors), punctual=frozenset(punctual))
        usages = usages_after(group, block.notes, self.usages, self.exposed, block.version)
        exposed = self._exposed_after(block, posts)
        return ChainState(
            *(block_hash, block.slot, block.height, tuple(heads), exposed, after, usages),
            *(block.closes, block.missed, self.is_over or block.ends),
        )

    def _exposed_after(self, block: Block, posts: Mapping[bytes, Post]) -> frozenset[int]:
        exposed = self.exposed
        for first, second in block.forks:
            position = posts[first].position
            if first == second or position != posts[second].position or position.author in exposed:
                raise Violation("the block has a fork proof that proves nothing new")
            exposed |= {position.author}
        return exposed
