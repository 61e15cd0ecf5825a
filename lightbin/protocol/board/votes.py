"""Sealers' votes, and certificates: a quorum of equal votes."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from lightbin.crypto.keys import Identity
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.wire import Count, Hash, Record, Signature, Violation


class VoteKind(StrEnum):
    NOTARIZE = "notarize"
    """This block is a valid one for the slot."""
    NULLIFY = "nullify"
    """The slot took too long. The vote names no block."""
    FINALIZE = "finalize"
    """This block is notarized, and I will never nullify its slot."""


class Vote(Record, frozen=True, tag="vote"):
    kind: VoteKind
    slot: Count
    block: Hash
    sealer: Count
    signature: Signature


class Certificate(Record, frozen=True, tag="certificate"):
    kind: VoteKind
    slot: Count
    block: Hash
    signatures: Annotated[tuple[tuple[Count, Signature], ...], Meta(max_length=MAX_MEMBERS)]


def sign_vote(group: Group, identity: Identity, kind: VoteKind, slot: int, block: bytes) -> Vote:
    sealer = group.member_with_key[identity.public_key]
    return Vote(kind, slot, block, sealer, group.sign(identity, kind, slot.to_bytes(8) + block))


def check_vote(group: Group, vote: Vote) -> None:
    if not group.is_sealer(vote.sealer):
        raise Violation(f"a vote by {vote.sealer}, who is not a sealer")
    payload = vote.slot.to_bytes(8) + vote.block
    group.check_signature(vote.sealer, vote.kind, payload, vote.signature)


def check_certificate(group: Group, certificate: Certificate, checked: Mapping[int, Vote]) -> None:
    """`checked` holds votes, by sealer, whose signatures need no second check."""
    signers = {sealer for sealer, _ in certificate.signatures}
    if len(signers) < len(certificate.signatures):
        raise Violation("a certificate counts a sealer twice")
    if len(signers) < group.quorum:
        raise Violation(f"a certificate has {len(signers)} votes, short of {group.quorum}")
    for sealer, signature in certificate.signatures:
        vote = Vote(certificate.kind, certificate.slot, certificate.block, sealer, signature)
        if checked.get(sealer) != vote:
            check_vote(group, vote)
