"""The finalized chain. Everything above the board reads this and nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.chain_state import NOBODY, ChainState
from lightbin.protocol.board.posts import Entry, Position, Post
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind
from lightbin.protocol.group import Group
from lightbin.protocol.wire import Violation

Stored = Post | SignedBlock | Vote | Certificate
"""What a replica keeps on disk."""


@dataclass(frozen=True, slots=True)
class SealedRound:
    number: int
    entries: tuple[Entry, ...]
    """In log order. An entry of an earlier round is a late one."""
    excluded: frozenset[int] = NOBODY
    """Who is shut out of all later rounds."""
    block_hash: bytes = b""


class BlockOutcome(NamedTuple):
    """What stands after a block."""

    punctual: frozenset[int]
    exposed: frozenset[int]


class Ledger:
    def __init__(self, group: Group) -> None:
        self.tip = ChainState.genesis(group)
        self.chain: list[SignedBlock] = []
        self.outcomes: list[BlockOutcome] = []
        """Of each block in the chain."""
        self.rounds: list[SealedRound] = []
        self.finalizations: dict[bytes, Certificate] = {}
        """By block. One that has none was finalized through a descendant."""
        self.blocks: dict[bytes, SignedBlock] = {}
        self.posts: dict[bytes, Post] = {}
        self.post_at: dict[Position, Post] = {}
        self._open_entries: list[Entry] = []

    def append(self, signed: SignedBlock, posts: Mapping[bytes, Post], tip: ChainState) -> None:
        self.tip = tip
        self.chain.append(signed)
        self.outcomes.append(BlockOutcome(tip.round.punctual, tip.exposed))
        self.blocks[signed.hash] = signed
        self.posts.update(posts)
        for name in signed.block.posts:
            post = posts[name]
            self.post_at[post.position] = post
            self._open_entries.append(post.entry)
        if tip.closes:
            entries, self._open_entries = tuple(self._open_entries), []
            self.rounds.append(SealedRound(tip.round.number, entries, tip.exposed, tip.hash))


def rebuild_ledger(group: Group, stored: Iterable[Stored]) -> Ledger:
    """Follow the hashes from each finalization, checking every rule but the signatures."""
    posts: dict[bytes, Post] = {}
    blocks: dict[bytes, SignedBlock] = {}
    finalizations = []
    for item in stored:
        if isinstance(item, Post):
            posts[item.hash] = item
        elif isinstance(item, SignedBlock):
            blocks[item.hash] = item
        elif isinstance(item, Certificate) and item.kind is VoteKind.FINALIZE:
            finalizations.append(item)

    ledger = Ledger(group)
    for certificate in sorted(finalizations, key=lambda certificate: certificate.slot):
        for signed in _path(blocks, ledger.tip, certificate):
            block = signed.block
            where = f"block {block.height} (round {block.round})"
            try:
                named = {name: posts[name] for name in block.named_posts}
                ledger.append(signed, named, ledger.tip.extend(group, signed.hash, block, named))
            except KeyError as error:
                raise Violation(f"{where}: post {error.args[0].hex()} is missing") from None
            except Violation as violation:
                raise Violation(f"{where}: {violation}") from None
        if ledger.tip.slot != certificate.slot:
            raise Violation(f"the finalization of slot {certificate.slot} names another's block")
        ledger.finalizations[certificate.block] = certificate
    return ledger


def _path(
    blocks: Mapping[bytes, SignedBlock], tip: ChainState, end: Certificate
) -> list[SignedBlock]:
    path, name = [], end.block
    while name != tip.hash:
        if name not in blocks:
            raise Violation(f"no chain of blocks leads from block {tip.height} to slot {end.slot}")
        path.append(blocks[name])
        name = blocks[name].block.parent
    return path[::-1]
