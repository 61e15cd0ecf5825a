"""The rules of Simplex, one at a time, on a single replica."""

import pytest
from signers import DELAY_S, Signers

from lightbin.protocol.board.posts import NO_HASH
from lightbin.protocol.board.votes import VoteKind


@pytest.mark.parametrize("sealers", range(1, 30))
def test_two_quorums_share_an_honest_sealer_and_the_honest_make_one(sealers):
    group = Signers(sealers).group
    assert 2 * group.quorum - sealers > group.tolerance
    assert sealers - group.tolerance >= group.quorum


def test_a_sealer_notarizes_one_block_a_slot(signers, subject):
    post = signers.post(1)
    first, second = signers.block(), signers.block([post])
    subject.hear(post, first, second)
    assert subject.votes(VoteKind.NOTARIZE) == [(1, first.hash)]


def test_a_sealer_votes_only_once_every_named_post_is_on_its_disk(signers, subject):
    post = signers.post(1)
    block = signers.block([post])
    subject.hear(block)
    assert subject.votes(VoteKind.NOTARIZE) == []
    assert subject.sent[-1].wanted == (post.hash,)

    subject.hear(post)
    assert [type(item).__name__ for item in subject.disk] == ["SignedBlock", "Post", "Vote"]


def test_a_block_may_skip_only_nullified_slots(signers, subject):
    first = signers.block()
    skipping = signers.block(slot=2)
    subject.hear(first, signers.certificate(VoteKind.NOTARIZE, first), skipping)
    assert (2, skipping.hash) not in subject.votes(VoteKind.NOTARIZE)

    subject.hear(signers.certificate(VoteKind.NULLIFY, 1))
    assert (2, skipping.hash) in subject.votes(VoteKind.NOTARIZE)


def test_a_block_needs_a_notarized_parent(signers, subject):
    first = signers.block()
    child = signers.block(slot=2, parent=first)
    subject.hear(first, signers.certificate(VoteKind.NULLIFY, 1), child)
    assert (2, child.hash) not in subject.votes(VoteKind.NOTARIZE)


def test_a_sealer_finalizes_a_notarized_block(signers, subject):
    block = signers.block()
    subject.hear(block, signers.certificate(VoteKind.NOTARIZE, block))
    assert subject.votes(VoteKind.FINALIZE) == [(1, block.hash)]


def test_a_sealer_that_nullified_a_slot_never_finalizes_it(signers, subject):
    posts = signers.posts()
    subject.hear(*posts)
    subject.wait(6 * DELAY_S)
    assert subject.votes(VoteKind.NULLIFY) == [(1, NO_HASH)]

    block = signers.block(posts, closes=True)
    subject.hear(block, signers.certificate(VoteKind.NOTARIZE, block))
    assert subject.votes(VoteKind.FINALIZE) == []


def test_nothing_is_delivered_before_it_is_finalized(signers, subject):
    posts = signers.posts()
    block = signers.block(posts, closes=True)
    subject.hear(*posts, block, signers.certificate(VoteKind.NOTARIZE, block))
    assert subject.rounds == []


def test_a_finalization_seals_the_blocks_ancestors_too(signers, subject):
    posts = signers.posts()
    parent = signers.block(posts, closes=True)
    subject.hear(*signers.finalized(signers.block(slot=3, parent=parent)), parent, *posts)
    assert [sealed.block_hash for sealed in subject.rounds] == [parent.hash]
