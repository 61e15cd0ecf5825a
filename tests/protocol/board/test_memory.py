"""What a replica remembers, and how it finds that it has forgotten or missed something."""

import pytest
from signers import Signers, Subject

from lightbin.protocol.board.messages import Flood, SyncStatus
from lightbin.protocol.board.votes import VoteKind


def test_a_restarted_sealer_remembers_the_certificates_that_it_acted_on(signers, subject):
    block = signers.block(slot=2)
    certificates = [
        signers.certificate(VoteKind.NULLIFY, 1),
        signers.certificate(VoteKind.NOTARIZE, block),
    ]
    subject.hear(*certificates, block)
    subject.restart()
    assert list(subject.replica.simplex.certificates.values()) == certificates


@pytest.mark.parametrize("kind", ["block", "vote", "certificate"])
def test_a_sealer_that_sees_a_signature_it_has_forgotten_signs_no_more(signers, subject, kind):
    forgotten = {
        "block": signers.block(slot=4),
        "vote": signers.vote(0, VoteKind.NULLIFY, 4),
        "certificate": signers.certificate(VoteKind.NULLIFY, 4, signers=[0, 1, 2]),
    }
    subject.hear(forgotten[kind], *signers.posts())
    subject.wait(100)
    assert (subject.replica.forgotten_slot, subject.disk) == (4, [])


def test_only_a_finalization_that_the_ledger_has_passed_over_is_a_rival(signers, subject):
    sealed, other = signers.block(slot=2), signers.block(slot=1)
    subject.hear(*signers.finalized(sealed))
    subject.hear(*signers.finalized(sealed), signers.certificate(VoteKind.NOTARIZE, other))
    assert not subject.replica.rival_sources
    subject.hear(*signers.finalized(other))
    assert subject.replica.rival_sources == {subject.peer}


def test_a_follower_of_a_sole_sealer_asks_for_every_finalization_that_it_lacks():
    subject = Subject(signers := Signers(2, sealers=[1]))
    for slot, has_all_until in ((1, 1), (3, 1), (2, 3), (5, 3)):
        subject.hear(signers.certificate(VoteKind.FINALIZE, signers.block(slot=slot)))
        assert subject.replica.repair.status().finalized_slot == has_all_until


def test_a_call_to_flood_a_closed_round_is_answered_with_a_status(signers, subject):
    block = signers.block(posts := signers.posts(), closes=True)
    subject.hear(*signers.finalized(block), *posts)
    subject.sent.clear()
    subject.hear(Flood(0))
    assert [(type(sent), sent.height) for sent in subject.sent] == [(SyncStatus, 1)]
    assert subject.replica.gossip.tree_position
    subject.hear(Flood(1))
    assert not subject.replica.gossip.tree_position
