"""Blocks above the ledger's tip, and the posts that they name."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.chain_state import ChainState
from lightbin.protocol.board.ledger import Ledger
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.posts import Post
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_UNSEALED_POSTS_PER_AUTHOR
from lightbin.protocol.wire import Violation

# A full feed and a fork proof.
_MAX_FETCHED_PER_AUTHOR = MAX_UNSEALED_POSTS_PER_AUTHOR + 2


@dataclass
class Candidate:
    signed: SignedBlock
    posts: dict[bytes, Post] = field(default_factory=dict)
    missing: dict[bytes, None] = field(default_factory=dict)
    """Named posts that have yet to arrive, in the block's order."""
    fetched: dict[int, int] = field(default_factory=dict)
    tip: ChainState | None = None
    invalid: bool = False

    def supply(self, post: Post) -> None:
        self.posts[post.hash] = post
        del self.missing[post.hash]
        # Found out early, or a proposer could have us fetch gigabytes before we judge its block.
        count = self.fetched[post.entry.author] = self.fetched.get(post.entry.author, 0) + 1
        self.invalid = count > _MAX_FETCHED_PER_AUTHOR


class BlockTree:
    def __init__(self, group: Group, ledger: Ledger, pool: Pool) -> None:
        self._group = group
        self._ledger = ledger
        self._pool = pool
        self.candidates: dict[bytes, Candidate] = {}
        self.proposal_of: dict[int, Candidate] = {}
        """The first block seen for each slot: the only one that this peer may vote for."""
        self.unchecked: dict[bytes, Post] = {}
        """Posts of candidates whose signatures are left to the voters. They are in no pool."""

    def add(self, signed: SignedBlock) -> Candidate:
        candidate = Candidate(signed)
        for name in signed.block.named_posts:
            if post := self.find_post(name):
                candidate.posts[name] = post
            else:
                candidate.missing[name] = None
        self.candidates[signed.hash] = candidate
        self.proposal_of.setdefault(signed.block.slot, candidate)
        return candidate

    def find_post(self, name: bytes) -> Post | None:
        if post := self._pool.posts.get(name) or self._ledger.posts.get(name):
            return post
        for candidate in self.candidates.values():
            if name in candidate.posts:
                return candidate.posts[name]
        return None

    def find_block(self, name: bytes) -> SignedBlock | None:
        candidate = self.candidates.get(name)
        return candidate.signed if candidate else self._ledger.blocks.get(name)

    def awaiting(self, post: Post) -> list[Candidate]:
        return [c for c in self.candidates.values() if post.hash in c.missing and not c.invalid]

    def condemn(self, post: Post) -> None:
        """Its signature is bad, and so is every block that names it."""
        self.unchecked.pop(post.hash, None)
        for candidate in self.candidates.values():
            if candidate.posts.pop(post.hash, None) or post.hash in candidate.missing:
                candidate.missing[post.hash], candidate.invalid = None, True

    def lineage(self, name: bytes) -> Iterator[Candidate]:
        """The block and its ancestors, newest first, as far as they are here."""
        while candidate := self.candidates.get(name):
            yield candidate
            name = candidate.signed.block.parent

    def resolve(self, name: bytes) -> ChainState | None:
        """The state after a block, if it validly extends the ledger and all it names is here."""
        path = list(self.lineage(name))[::-1]
        tip = self._ledger.tip
        if (path[0].signed.block.parent if path else name) != tip.hash:
            return None
        for candidate in path:
            if candidate.invalid or candidate.missing:
                return None
            if candidate.tip is None:
                signed = candidate.signed
                try:
                    candidate.tip = tip.extend(
                        self._group, signed.hash, signed.block, candidate.posts
                    )
                except Violation:
                    candidate.invalid = True
                    return None
            tip = candidate.tip
        return tip

    def lacking(self, names: Iterable[bytes]) -> Iterator[bytes]:
        """The blocks and posts that are needed to resolve these blocks."""
        visited: set[bytes] = set()
        for name in names:
            while (
                name not in visited
                and name not in self._ledger.blocks
                and name != self._group.anchor
            ):
                visited.add(name)
                if not (candidate := self.candidates.get(name)):
                    yield name
                elif not candidate.invalid:
                    yield from candidate.missing
                    name = candidate.signed.block.parent

    def drop_void(self, void: Set[bytes]) -> None:
        self.candidates = {h: c for h, c in self.candidates.items() if h not in void}
        self.proposal_of = {s: c for s, c in self.proposal_of.items() if c.signed.hash not in void}

    def drop_sealed(self) -> None:
        floor = self._ledger.tip.slot
        self.candidates = {h: c for h, c in self.candidates.items() if c.signed.block.slot > floor}
        self.proposal_of = {slot: c for slot, c in self.proposal_of.items() if slot > floor}
        named = {name for candidate in self.candidates.values() for name in candidate.posts}
        self.unchecked = {name: post for name, post in self.unchecked.items() if name in named}
