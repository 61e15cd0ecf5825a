"""Closing rounds, late posts and forks."""

import pytest
from signers import DELAY_S, ROUND_S, Signers, Subject

from lightbin.protocol.board.messages import BlockPosts, Flood
from lightbin.protocol.board.posts import NO_HASH, Entry, read_post, sign_post
from lightbin.protocol.board.relay import HOLD_DELAYS
from lightbin.protocol.board.votes import VoteKind


def test_an_idle_group_signs_nothing(signers, subject):
    subject.hear(signers.post(1))
    subject.wait(100 * ROUND_S)
    assert subject.disk == []


def test_a_round_cannot_be_closed_early_but_can_at_its_deadline(signers, subject):
    posts = signers.posts([0, 1, 2])
    block = signers.block(posts, closes=True, missed=[3])
    subject.hear(*posts, block)
    subject.wait(ROUND_S - DELAY_S)
    assert subject.votes(VoteKind.NOTARIZE) == []
    subject.wait(2 * DELAY_S)
    assert subject.votes(VoteKind.NOTARIZE) == [(1, block.hash)]


@pytest.mark.parametrize(
    "ending", [{"missed": [2, 3]}, {"missed": []}, {"missed": [3], "ends": True}]
)
def test_a_closing_block_must_tell_truly_how_its_round_ended(signers, subject, ending):
    posts = signers.posts([0, 1, 2])
    subject.hear(*posts, signers.block(posts, closes=True, **ending))
    subject.wait(2 * ROUND_S)
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_a_round_with_no_plan_is_not_closed(signers, subject):
    first = signers.block(posts := signers.posts(), closes=True)
    subject.plans = False
    subject.hear(*signers.finalized(first), *posts)
    subject.hear(signers.block(slot=2, parent=first, closes=True))
    subject.wait(10 * ROUND_S)
    assert subject.votes(VoteKind.NOTARIZE) == subject.votes(VoteKind.NULLIFY) == []


def test_an_early_proposal_cannot_shut_out_a_post_that_comes_before_the_deadline(signers, subject):
    *included, censored = signers.posts()
    subject.hear(*included, signers.block(included, closes=True, missed=[3]))
    subject.wait(ROUND_S / 2)
    subject.hear(censored)
    subject.wait(10 * ROUND_S)
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_a_post_at_the_last_moment_does_not_block_the_round(signers, subject):
    *included, straggler = signers.posts()
    subject.hear(*included, signers.block(included, closes=True, missed=[3]))
    subject.wait(ROUND_S - DELAY_S / 2)
    subject.hear(straggler)
    subject.wait(DELAY_S)
    assert len(subject.votes(VoteKind.NOTARIZE)) == 1


def test_an_absent_member_is_awaited_again_only_after_a_post_of_its_is_sealed(signers, subject):
    first = signers.posts([0, 1, 2])
    without = signers.block(first, closes=True)
    subject.hear(*signers.finalized(without), *first)

    late = signers.post(3)
    second = [signers.post(post.entry.author, 1, after=post) for post in first]
    with_late = signers.block([*second, late], slot=2, parent=without, closes=True)
    subject.hear(*second, late, with_late)
    assert (2, with_late.hash) in subject.votes(VoteKind.NOTARIZE)

    subject.hear(*signers.finalized(with_late))
    assert late.entry in subject.rounds[1].entries
    assert 3 in subject.replica.rounds.awaited(subject.replica.ledger.tip.next_round)


def test_a_timely_post_of_a_member_that_was_not_expected_must_be_included_too(signers, subject):
    first = signers.posts([0, 1, 2])
    parent = signers.block(first, closes=True)
    subject.hear(*signers.finalized(parent), *first)
    subject.hear(signers.post(3, round_number=1))
    subject.wait(5 * DELAY_S)
    second = [signers.post(post.entry.author, 1, after=post) for post in first]
    subject.hear(*second, signers.block(second, slot=2, parent=parent, closes=True))
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_the_sealed_branch_of_a_fork_wins_and_its_author_is_out_from_the_next_round(
    signers, subject
):
    *others, sealed_branch = signers.posts()
    held_branch = signers.post(3, body=b"the other story")
    block = signers.block(
        [*others, sealed_branch], closes=True, forks=[(held_branch, sealed_branch)]
    )
    subject.hear(held_branch, *signers.finalized(block), *others, sealed_branch)
    assert sealed_branch.entry in subject.rounds[0].entries
    assert subject.rounds[0].excluded == {3}

    next_post = signers.post(3, 1, after=sealed_branch)
    subject.hear(signers.block([next_post], slot=2, parent=block), next_post)
    assert [slot for slot, _ in subject.votes(VoteKind.NOTARIZE)] == []


def test_a_fork_proof_against_an_honest_member_is_refused(signers, subject):
    first = signers.post(2)
    second = signers.post(2, 1, after=first)
    subject.hear(first, second, signers.block(forks=[(first, second)]))
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_guardians_dial_a_member_whose_post_they_lack():
    signers = Signers(16)
    subject = Subject(signers)
    ward = next(m for m in range(10, 16) if m not in subject.links)
    subject.hear(*signers.posts([m for m in range(16) if m != ward]))
    assert ward not in subject.links
    subject.wait(ROUND_S / 2)
    assert ward in subject.links


def test_a_fork_proof_that_rounds_leave_out_is_taken_to_the_guardians():
    signers = Signers(16)
    subject = Subject(signers)
    subject.hear(signers.post(15), signers.post(15, body=b"the other story"))
    guardians, block, posts = set(range(1, 12)), None, [None] * 15
    for number in range(2):
        assert not guardians <= subject.links
        posts = [signers.post(author, number, after=post) for author, post in enumerate(posts)]
        block = signers.block(posts, slot=number + 1, parent=block, closes=True)
        subject.hear(*signers.finalized(block), *posts)
    assert guardians <= subject.links


def test_an_early_post_cannot_shut_out_its_authors_post_for_the_open_round(signers, subject):
    early = sign_post(signers.group, signers.keys[3], Entry(0, 3, 9, 0, NO_HASH, 1, b""))
    due = signers.post(3)
    subject.hear(early, due)
    assert due.hash in subject.replica.pool.posts


@pytest.mark.parametrize("closes", [False, True])
def test_no_post_is_sealed_after_the_last_round(signers, closes):
    subject = Subject(signers, rounds=1)
    posts = signers.posts()
    last = signers.block(posts, closes=True, ends=True)
    subject.hear(*signers.finalized(last), *posts)
    extra = [signers.post(author, 1, after=posts[author]) for author in (2, 3)]
    subject.hear(signers.block(extra, slot=2, parent=last, closes=closes), *extra)
    subject.wait(10 * ROUND_S)
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_members_without_a_seat_cannot_start_the_run_among_themselves():
    signers = Signers(8, sealers=[0, 1, 2, 3])
    subject = Subject(signers)
    posts = signers.posts([1, 4, 5, 6, 7])
    subject.hear(*posts, signers.block(posts, closes=True))
    subject.wait(10 * ROUND_S)
    assert subject.disk == []


def test_in_a_long_round_a_post_is_sealed_before_the_round_closes():
    signers = Signers(3, sealers=[0], short_round_s=ROUND_S // 3)
    subject = Subject(signers)
    post = subject.publish(0)
    subject.wait(ROUND_S // 3 - DELAY_S)
    assert not subject.replica.ledger.posts
    subject.wait(2 * DELAY_S)
    assert (subject.replica.ledger.posts, subject.rounds) == ({post.hash: post}, [])


def test_a_peer_without_a_seat_seals_a_block_without_checking_its_posts(monkeypatch):
    signers = Signers(5, sealers=[1, 2, 3, 4])
    subject, posts = Subject(signers), signers.posts([1, 2, 3, 4])
    block = signers.block(posts, closes=True)
    monkeypatch.delattr("lightbin.protocol.board.replica.check_post")
    subject.hear(block, BlockPosts(tuple(post.raw for post in posts)))
    assert subject.disk == []
    subject.hear(signers.certificate(VoteKind.FINALIZE, block))
    assert subject.rounds[0].entries == tuple(post.entry for post in posts)
    assert set(posts) <= set(subject.disk)


def test_a_forged_post_in_a_blocks_contents_gets_no_vote_and_blames_no_relay(signers, subject):
    forged = read_post(signers.group, signers.post(2).raw[:-64] + bytes(64))
    subject.hear(signers.block([forged]), BlockPosts((forged.raw,)))
    subject.wait(ROUND_S)
    assert subject.votes(VoteKind.NOTARIZE) == []
    assert forged not in subject.disk


@pytest.fixture
def reserve():
    """A sealer that is too far from the proposer to be among the voters."""
    subjects = (Subject(Signers(16, nonce=bytes([nonce]))) for nonce in range(256))
    return next(
        subject for subject in subjects if not subject.replica.gossip.tree_position.voters_below
    )


def test_a_sealer_beyond_the_quorum_votes_only_once_there_is_a_flood(reserve):
    posts = reserve.signers.posts()
    block = reserve.signers.block(posts, closes=True)
    reserve.hear(posts[0], block, BlockPosts(tuple(post.raw for post in posts)))
    assert reserve.votes(VoteKind.NOTARIZE) == []
    reserve.wait(HOLD_DELAYS * DELAY_S)
    assert reserve.votes(VoteKind.NOTARIZE) == [(1, block.hash)]
    assert set(posts) <= set(reserve.disk)


def test_a_sealer_that_is_called_up_checks_the_posts_that_it_had_taken_on_trust(reserve):
    forged = read_post(reserve.signers.group, reserve.signers.post(2).raw[:-64] + bytes(64))
    reserve.hear(reserve.signers.block([forged]), BlockPosts((forged.raw,)))
    reserve.hear(Flood(0))
    assert reserve.votes(VoteKind.NOTARIZE) == []


def test_a_block_that_too_many_gave_up_on_gets_its_child_at_once(signers, subject):
    block = signers.block(posts := signers.posts(), slot=3, closes=True)
    subject.hear(*posts, signers.certificate(VoteKind.NOTARIZE, block), block)
    assert 4 not in subject.replica.tree.proposal_of
    subject.hear(*(signers.vote(sealer, VoteKind.NULLIFY, 3) for sealer in (1, 2)))
    assert subject.replica.tree.proposal_of[4].signed.block.parent == block.hash
