"""How long a peer waits for others, and what it does then."""

import pytest
from msgspec.structs import replace
from signers import DELAY_S, ROUND_S, Signers, Subject

from lightbin.protocol import limits
from lightbin.protocol.board.messages import Flood, write_frames
from lightbin.protocol.board.notes import room_for, sign_note
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.group import Role

SHORT_ROUND_S = 5


def with_a_guest():
    signers = Signers(5, sealers=range(4), short_round_s=SHORT_ROUND_S)
    *members, last = signers.group.members
    members = (*members, replace(last, role=Role.GUEST))
    signers.group = signers.group.in_epoch(0, signers.group.anchor, members)
    return signers


def test_a_guest_has_a_smaller_quota_of_notes():
    group = with_a_guest().group
    assert room_for(group, 4, {}) < limits.MAX_GUEST_NOTE_BYTES_PER_EPOCH < room_for(group, 3, {})


@pytest.mark.parametrize(
    ("absent", "leavers", "is_closed"), [(4, set(), True), (3, {3}, True), (3, set(), False)]
)
def test_a_guest_or_a_leaver_is_awaited_only_for_a_short_round(absent, leavers, is_closed):
    subject = Subject(signers := with_a_guest())
    subject.replica.rounds.leavers = leavers
    posts = signers.posts([member for member in range(5) if member != absent])
    subject.hear(*posts, signers.block(posts, closes=True, missed=[absent]))
    subject.wait(SHORT_ROUND_S - DELAY_S)
    assert subject.votes(VoteKind.NOTARIZE) == []
    subject.wait(2 * DELAY_S)
    assert bool(subject.votes(VoteKind.NOTARIZE)) == is_closed


@pytest.mark.parametrize("sign_of_life", [None, "post", "note", "vote"])
def test_a_suspect_proposer_is_skipped_at_once_unless_it_has_since_signed(
    signers, subject, sign_of_life
):
    proposer = signers.group.proposer(1)
    subject.replica.suspects.add(proposer)
    signed = {
        "post": signers.post(proposer),
        "note": sign_note(signers.group, signers.keys[proposer], 0, b""),
        "vote": signers.vote(proposer, VoteKind.NULLIFY, 2),
    }
    news = sign_note(signers.group, signers.keys[2], 0, b"")
    subject.hear(*filter(None, [signed.get(sign_of_life)]), news)
    assert bool(subject.votes(VoteKind.NULLIFY)) == (sign_of_life is None)


@pytest.mark.parametrize(("news", "patience_s"), [("post", ROUND_S + 10), ("note", 4)])
def test_a_peer_whose_news_is_not_sealed_turns_to_its_guardians_but_not_early(news, patience_s):
    subject, guardians = Subject(Signers(16, sealers=range(1, 16))), set(range(2, 11))
    subject.wait(100)
    if news == "note":
        subject.replica.say(b"")
    subject.hear(*subject.signers.posts([0] if news == "post" else [1]))
    subject.wait(patience_s - DELAY_S / 2)
    assert not guardians <= subject.links
    subject.wait(DELAY_S)
    assert guardians <= subject.links


def test_the_time_for_a_slot_grows_when_one_fails_and_shrinks_when_one_is_sealed(signers, subject):
    subject.hear(*signers.posts())
    subject.wait(ROUND_S)
    assert subject.replica.clock.delay_s > DELAY_S
    for _ in range(2):
        chain = subject.replica.ledger.chain
        block = signers.block(slot=len(chain) + 2, parent=chain[-1] if chain else None)
        subject.hear(*signers.finalized(block))
        assert subject.replica.clock.delay_s == DELAY_S


def test_a_block_that_can_still_be_finalized_gets_its_child_only_after_a_wait(signers, subject):
    block = signers.block(posts := signers.posts(), slot=3, closes=True)
    subject.hear(*posts, signers.certificate(VoteKind.NOTARIZE, block), block)
    subject.hear(signers.vote(1, VoteKind.NULLIFY, 3))
    assert 4 not in subject.replica.tree.proposal_of
    subject.wait(5 * DELAY_S)
    assert 4 in subject.replica.tree.proposal_of


def test_a_block_is_passed_on_once_its_posts_are_here_and_not_before(signers, subject):
    block = signers.block([post := signers.post(2)])
    source = min(subject.links - {subject.peer})
    subject.hear(Flood(0))
    for message, is_passed_on in ((block.proposal, False), (post.raw, True)):
        subject.replica.receive(source, next(write_frames([message])), subject.now)
        subject.hear()
        assert (block.proposal in subject.sent) == is_passed_on


def test_a_peer_that_loses_a_neighbour_tries_guardians_in_turn_until_one_answers():
    subject = Subject(Signers(16))
    replica = subject.replica
    for neighbour in subject.links:
        replica.link_down(neighbour)
    subject.hear()
    for tried in ([], [1], [1, 2]):
        assert list(replica.overlay.substitutes) == tried
        subject.wait(2 * DELAY_S)
    replica.link_up(2)
    replica.receive(2, next(write_frames([Flood(0)])), subject.now)
    subject.wait(100 * DELAY_S)
    assert replica.overlay.substitutes == [1, 2]


def test_no_more_proposers_are_skipped_in_a_row_than_may_be_faulty(signers, subject):
    subject.replica.suspects.update([1, 2])
    subject.hear(sign_note(signers.group, signers.keys[3], 0, b""))
    subject.hear(signers.certificate(VoteKind.NULLIFY, 1))
    assert [slot for slot, _ in subject.votes(VoteKind.NULLIFY)] == [1]


def test_a_vote_to_give_up_on_the_open_slot_calls_a_flood(signers, subject):
    assert subject.replica.gossip.tree_position
    subject.hear(signers.vote(2, VoteKind.NULLIFY, 1))
    assert not subject.replica.gossip.tree_position


def test_a_lost_link_calls_a_flood_only_once_there_is_news(signers, subject):
    gossip = subject.replica.gossip
    subject.replica.link_down(min(gossip.tree_position.neighbours))
    subject.wait(ROUND_S)
    assert gossip.tree_position
    subject.publish(0)
    assert not gossip.tree_position


def test_posts_of_a_short_round_wait_for_the_block_that_closes_it(signers, subject):
    subject.hear(*signers.posts([0, 1, 2]))
    subject.wait(2 * ROUND_S)
    assert not subject.replica.rounds.has_news_to_seal(subject.replica.ledger.tip)


def test_a_proposer_that_lets_its_slot_pass_becomes_suspect(signers, subject):
    subject.hear(*signers.posts())
    subject.wait(ROUND_S)
    assert subject.replica.suspects == {signers.group.proposer(1)}
