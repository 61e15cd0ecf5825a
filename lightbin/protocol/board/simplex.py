"""The safety rules of Simplex (Chan and Pass, 2023). None of them mentions time.

A slot ends with a certificate: its block is notarized, or the slot is nullified, or both.

1. A sealer notarizes at most one block in a slot.
2. It notarizes a block only if the parent is notarized and every slot between them is nullified.
3. It never votes both to finalize a slot and to nullify it.

Any two quorums share an honest sealer. So by 1, a slot has at most one notarized block. By 3, a
finalized slot is never nullified. By 2, every later notarized block then descends from its block.
"""

from collections.abc import Set

from lightbin.protocol.board.chain_state import ChainState
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_SLOTS_AHEAD

_FORBIDS = {VoteKind.NULLIFY: VoteKind.FINALIZE, VoteKind.FINALIZE: VoteKind.NULLIFY}


class Simplex:
    def __init__(self, group: Group, sealed: ChainState) -> None:
        self._group = group
        self._sealed = sealed
        self.slot = sealed.slot + 1
        self.certificates: dict[tuple[VoteKind, int], Certificate] = {}
        self.tallies: dict[tuple[VoteKind, int], dict[int, Vote]] = {}
        self.own_votes: dict[tuple[VoteKind, int], Vote] = {}
        self.notarized: dict[int, bytes] = {}
        """Blocks by slot. A finalization counts, since it implies a notarization."""
        self.finalizations: dict[int, Certificate] = {}
        """By slot: those that the ledger has yet to reach."""

    def may_vote(self, kind: VoteKind, slot: int) -> bool:
        """Rules 1 and 3."""
        return (kind, slot) not in self.own_votes and (
            _FORBIDS.get(kind),
            slot,
        ) not in self.own_votes

    def may_extend(self, parent: ChainState) -> bool:
        """Rule 2, for a block in the current slot."""
        skipped = range(parent.slot + 1, self.slot)
        return parent.hash in (self._sealed.hash, self.notarized.get(parent.slot)) and all(
            (VoteKind.NULLIFY, slot) in self.certificates for slot in skipped
        )

    def latest_notarized(self) -> bytes:
        return self.notarized[max(self.notarized)] if self.notarized else self._sealed.hash

    def can_be_finalized(self, slot: int) -> bool:
        """Not once so many have voted to nullify it that the rest are no quorum."""
        is_nullified = (VoteKind.NULLIFY, slot) in self.certificates
        return not is_nullified and len(self.tally(VoteKind.NULLIFY, slot)) <= self._group.tolerance

    def lacks(self, kind: VoteKind, slot: int) -> bool:
        """Whether such a certificate would be news."""
        return slot > self._sealed.slot and (kind, slot) not in self.certificates

    def is_near(self, slot: int) -> bool:
        return self._sealed.slot < slot <= self.slot + MAX_SLOTS_AHEAD

    def tally(self, kind: VoteKind, slot: int) -> dict[int, Vote]:
        return self.tallies.get((kind, slot), {})

    def add_vote(self, vote: Vote) -> Certificate | None:
        """Count a checked vote. Returns the certificate that it completes."""
        tally = self.tallies.setdefault((vote.kind, vote.slot), {})
        tally[vote.sealer] = vote
        if len(tally) < self._group.quorum or not self.lacks(vote.kind, vote.slot):
            return None
        equal = sorted((v.sealer, v.signature) for v in tally.values() if v.block == vote.block)
        if len(equal) < self._group.quorum:
            return None
        return Certificate(vote.kind, vote.slot, vote.block, tuple(equal))

    def add_own_vote(self, vote: Vote) -> None:
        self.own_votes[vote.kind, vote.slot] = vote
        self.slot = max(self.slot, vote.slot)

    def add_certificate(self, certificate: Certificate) -> None:
        self.certificates[certificate.kind, certificate.slot] = certificate
        if certificate.kind is not VoteKind.NULLIFY:
            self.notarized[certificate.slot] = certificate.block
        if certificate.kind is VoteKind.FINALIZE:
            self.finalizations[certificate.slot] = certificate
        self.slot = max(self.slot, certificate.slot + 1)

    def drop_void(self, void: Set[bytes]) -> None:
        kept = [c for c in self.certificates.values() if c.block not in void]
        self.certificates, self.notarized, self.finalizations = {}, {}, {}
        self.slot = 1 + max([self._sealed.slot, *(slot - 1 for _, slot in self.own_votes)])
        for certificate in kept:
            self.add_certificate(certificate)
        for key, tally in self.tallies.items():
            self.tallies[key] = {s: vote for s, vote in tally.items() if vote.block not in void}

    def drop_sealed(self, sealed: ChainState) -> None:
        self._sealed, floor = sealed, sealed.slot
        self.certificates = {key: c for key, c in self.certificates.items() if key[1] > floor}
        self.tallies = {key: tally for key, tally in self.tallies.items() if key[1] > floor}
        self.own_votes = {key: vote for key, vote in self.own_votes.items() if key[1] > floor}
        self.notarized = {slot: block for slot, block in self.notarized.items() if slot > floor}
        self.finalizations = {slot: c for slot, c in self.finalizations.items() if slot > floor}
