"""What makes a block or a post invalid, one flaw at a time."""

import pytest
from msgspec.structs import replace
from signers import ROUND_S

from lightbin.protocol.board.chain_state import ChainState
from lightbin.protocol.board.ledger import rebuild_ledger
from lightbin.protocol.board.posts import NO_HASH, sign_post
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.limits import MAX_UNSEALED_POSTS_PER_AUTHOR
from lightbin.protocol.wire import Violation


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [
        ({"parent": NO_HASH}, "does not follow"),
        ({"height": 2}, "does not follow"),
        ({"slot": 0}, "does not follow"),
        ({"round": 1}, "but 0 is open"),
        ({"closes": True}, "too few sealers"),
        ({"ends": True}, "does not close"),
        ({"missed": (1,)}, "does not close"),
    ],
)
def test_a_block_with_one_flaw_extends_no_chain(signers, flaw, complaint):
    tip, block = ChainState.genesis(signers.group), signers.block().block
    assert tip.extend(signers.group, b"", block, {}).height == 1
    with pytest.raises(Violation, match=complaint):
        tip.extend(signers.group, b"", replace(block, **flaw), {})


@pytest.mark.parametrize(
    "flaw",
    [{"round": 0}, {"sequence": 0}, {"sequence": 2}, {"previous": NO_HASH}, {"incarnation": 1}],
)
def test_a_post_with_one_flaw_continues_no_feed(signers, flaw):
    second = signers.post(1, 1, after=(first := signers.post(1)))
    assert second.follows(first)
    assert not second.follows(None)
    flawed = sign_post(signers.group, signers.keys[1], replace(second.entry, **flaw))
    assert not flawed.follows(first)


def test_a_store_that_lacks_a_part_of_its_chain_is_refused(signers):
    block = signers.block([post := signers.post(1)])
    certificate = signers.certificate(VoteKind.FINALIZE, block)
    assert rebuild_ledger(signers.group, [post, block, certificate]).chain == [block]
    for stored, complaint in [
        ([block, certificate], "is missing"),
        ([post, certificate], "no chain of blocks"),
        ([post, block, replace(certificate, slot=2)], "another's block"),
    ]:
        with pytest.raises(Violation, match=complaint):
            rebuild_ledger(signers.group, stored)


def test_posts_of_a_replaced_key_are_dropped_refused_and_get_no_vote(signers, subject):
    subject.hear(post := signers.post(2))
    subject.replica.pool.revoke({2})
    subject.hear(post, post)
    assert subject.replica.refusals == {(subject.peer, "its author's key was replaced"): 2}
    subject.hear(signers.block([post]), post)
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_a_disowned_block_gives_way_to_another_and_nothing_else_is_lost(signers, subject):
    post = signers.post(1)
    void, kept = signers.block([signers.post(2)]), signers.block([post])
    later = signers.block(slot=2, parent=kept)
    subject.hear(*signers.finalized(void), *signers.finalized(later))
    subject.replica.drop_void({void.hash})
    subject.hear(*signers.finalized(void), kept, post)
    assert subject.replica.ledger.chain == [kept, later]


def test_disowning_a_block_goes_back_to_its_slot(signers, subject):
    sealed = signers.block()
    void = signers.block(slot=2, parent=sealed)
    subject.hear(*signers.finalized(sealed), signers.certificate(VoteKind.FINALIZE, void))
    subject.replica.drop_void({void.hash})
    assert subject.replica.simplex.slot == 2


@pytest.mark.parametrize(("room", "closes"), [(4, True), (3, False)])
def test_a_block_closes_no_round_while_posts_are_left_over(monkeypatch, subject, room, closes):
    monkeypatch.setattr("lightbin.protocol.board.rounds.MAX_BLOCK_POSTS", room)
    subject.hear(*subject.signers.posts())
    subject.wait(2 * ROUND_S)
    block = subject.replica.rounds.draft(subject.replica.ledger.tip, 1)
    assert (len(block.posts), block.closes) == (room, closes)


def test_a_sealed_block_that_comes_again_does_not_hold_up_its_child(signers, subject):
    child = signers.block(slot=2, parent=(sealed := signers.block()))
    subject.hear(*signers.finalized(sealed), signers.certificate(VoteKind.NOTARIZE, child), child)
    subject.hear(sealed, *signers.finalized(child))
    assert subject.replica.ledger.chain == [sealed, child]


def test_a_block_holds_only_so_many_posts_of_one_author(signers):
    posts = [signers.post(1)]
    for number in range(MAX_UNSEALED_POSTS_PER_AUTHOR):
        posts.append(signers.post(1, number + 1, after=posts[-1]))
    block, named = signers.block(posts).block, {post.hash: post for post in posts}
    with pytest.raises(Violation, match="too many posts"):
        ChainState.genesis(signers.group).extend(signers.group, b"", block, named)


def test_a_rival_of_a_post_that_is_already_sealed_proves_a_fork(signers, subject):
    sealed, rival = signers.post(1), signers.post(1, body=b"the other story")
    subject.hear(*signers.finalized(signers.block([sealed])), sealed, rival)
    assert subject.replica.pool.forks == {1: (sealed, rival)}


def test_a_post_that_comes_a_round_early_is_taken_once_its_round_opens(signers, subject):
    subject.hear(early := signers.post(3, 1))
    block = signers.block(posts := signers.posts([0, 1, 2]), closes=True)
    subject.hear(*signers.finalized(block), *posts)
    assert subject.replica.pool.feeds == {3: [early]}
