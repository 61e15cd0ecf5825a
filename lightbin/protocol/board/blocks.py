"""Blocks, which put posts in order and close rounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta
from msgspec.msgpack import Decoder

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.notes import Note, check_note
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_BLOCK_NOTE_BYTES, MAX_BLOCK_POSTS, MAX_MEMBERS
from lightbin.protocol.versions import Version
from lightbin.protocol.wire import Count, Hash, Record, Signature, Violation, decode, encode


class Block(Record, frozen=True):
    epoch: Count
    slot: Count
    height: Count
    parent: Hash
    round: Count
    closes: bool
    posts: Annotated[tuple[Hash, ...], Meta(max_length=MAX_BLOCK_POSTS)]
    forks: Annotated[tuple[tuple[Hash, Hash], ...], Meta(max_length=MAX_MEMBERS)]
    """Pairs of posts at one position of a feed."""
    notes: Annotated[tuple[Note, ...], Meta(max_length=MAX_MEMBERS)]
    version: Version = 1
    """Which rules it is read by. A block of version 1 has neither this field nor the rest."""
    ends: bool = False
    """Whether the round that it closes is the epoch's last."""
    missed: Annotated[tuple[Count, ...], Meta(max_length=MAX_MEMBERS)] = ()
    """The members that this round awaited in vain, if it closes."""

    @property
    def named_posts(self) -> list[bytes]:
        return [*self.posts, *(post for pair in self.forks for post in pair)]


class Proposal(Record, frozen=True, tag="proposal"):
    """A block as it travels, signed by the proposer of its slot."""

    payload: bytes
    signature: Signature


@dataclass(frozen=True, slots=True)
class SignedBlock:
    block: Block
    proposal: Proposal
    hash: bytes


_BLOCK = Decoder(Block)


def sign_block(group: Group, identity: Identity, block: Block) -> SignedBlock:
    payload = encode(block)
    return read_block(group, Proposal(payload, group.sign(identity, "block", payload)))


def read_block(group: Group, proposal: Proposal) -> SignedBlock:
    block = decode(_BLOCK, proposal.payload, "block")
    if block.epoch != group.epoch:
        raise Violation(f"a block of epoch {block.epoch} in epoch {group.epoch}")
    if sum(note.size for note in block.notes) > MAX_BLOCK_NOTE_BYTES:
        raise Violation(f"a block has over {MAX_BLOCK_NOTE_BYTES:,} bytes of notes")
    return SignedBlock(block, proposal, digest("block", proposal.payload))


def check_block(
    group: Group, signed: SignedBlock, checked: Mapping[int, Note] | None = None
) -> None:
    """`checked` holds notes, by author, whose signatures need no second check."""
    proposer, proposal = group.proposer(signed.block.slot), signed.proposal
    group.check_signature(proposer, "block", proposal.payload, proposal.signature)
    for note in signed.block.notes:
        if not checked or checked.get(note.author) != note:
            check_note(group, note)
