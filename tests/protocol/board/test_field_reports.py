"""Failures that users of similar systems met. Those with real kills are in `node/test_kills.py`."""

from dataclasses import replace

from signers import DELAY_S

from lightbin.protocol.board.messages import SyncStatus
from lightbin.protocol.board.votes import Vote, VoteKind
from lightbin.testnet.netsim.plan import Crash, Plan, StoreLoss
from lightbin.testnet.netsim.world import World

FOUR = Plan(seed=1, members=4, sealers=(0, 1, 2, 3))


def resent(subject):
    return {(m.kind, m.slot) for m in subject.sent if isinstance(m, Vote) and m.sealer == 0}


def test_a_restarted_sealer_remembers_and_resends_its_vote(signers, subject):
    first = signers.block()
    subject.hear(first)
    subject.restart()
    post = signers.post(1)
    subject.hear(post, signers.block([post]))
    assert subject.votes(VoteKind.NOTARIZE) == [(1, first.hash)]
    assert resent(subject) == {(VoteKind.NOTARIZE, 1)}


def test_resending_never_finalizes_a_slot_that_timed_out(signers, subject):
    posts = signers.posts()
    subject.hear(*posts)
    subject.wait(6 * DELAY_S)
    subject.restart()
    block = signers.block(posts, closes=True)
    subject.hear(block, signers.certificate(VoteKind.NOTARIZE, block))
    subject.wait(100 * DELAY_S)
    assert (VoteKind.NULLIFY, 1) in resent(subject)
    assert (VoteKind.FINALIZE, 1) not in resent(subject)


def test_a_block_that_was_voted_for_and_abandoned_is_never_finalized(signers, subject):
    abandoned, chosen = signers.block(), signers.block([signers.post(1)])
    subject.hear(abandoned)
    subject.restart()
    subject.hear(signers.certificate(VoteKind.NOTARIZE, chosen))
    assert subject.votes(VoteKind.FINALIZE) == [(1, chosen.hash)]


def test_peers_with_different_certificates_for_a_slot_swap_them(signers, subject):
    first = signers.block()
    nullification = signers.certificate(VoteKind.NULLIFY, 1)
    child = signers.block(slot=2, parent=first)
    subject.hear(nullification)
    subject.hear(SyncStatus(0, 0, (0,) * 4, ()))
    subject.wait(DELAY_S)
    assert nullification in subject.sent

    subject.hear(child)
    assert subject.sent[-1].wanted == (first.hash,)
    subject.hear(signers.certificate(VoteKind.NOTARIZE, first), first)
    assert (2, child.hash) in subject.votes(VoteKind.NOTARIZE)


def test_everyone_restarts_at_once():
    for tenths in range(1, 40):
        crashes = tuple(Crash(tenths / 10, member, down_s=1) for member in range(4))
        world = World(replace(FOUR, seed=tenths, storm_s=6, crashes=crashes))
        world.run()
        assert len(world.promises.log) >= 4


def test_a_key_restored_without_its_store_neither_forks_nor_votes(signers, subject):
    before = subject.publish(0, b"before")
    subject.disk.clear()
    subject.restart(feed=2**30)
    after = subject.publish(0, b"after")
    subject.hear_from_a_link(before, signers.block())
    assert after.position != before.position
    assert subject.replica.pool.forks == {}

    subject.disk.clear()
    subject.restart()
    subject.hear_from_a_link(before, signers.block())
    assert subject.votes(VoteKind.NOTARIZE) == []


def test_a_restored_member_is_back_in_the_rounds_after_it_syncs():
    world = World(replace(FOUR, storm_s=10, losses=(StoreLoss(5, 2, "restore"),)))
    world.run(timely_rounds=5)
    last = world.promises.log[-1]
    assert {entry.author for entry in last.entries if entry.round == last.number} == {0, 1, 2, 3}
    assert not last.excluded


def test_a_false_height_does_not_stall_a_late_joiner():
    plan = Plan(1, 7, tuple(range(7)), {6: "boaster"}, storm_s=60, crashes=(Crash(0.1, 0, 60),))
    world = World(plan)
    world.run()
    assert world.promises.sealed_by[0] > 8


def test_a_late_joiner_reads_the_history_of_authors_that_it_cannot_reach():
    world = World(replace(FOUR, storm_s=200, late_joiner=(3, 0)))
    world.run()
    assert world.promises.sealed_by[3] > 64


def test_skewed_clocks_do_not_slow_rounds():
    def seconds(drift):
        world = World(replace(FOUR, clock_drift=drift))
        world.run(timely_rounds=20)
        return world.timeline.now

    assert seconds(drift=0.3) < 1.25 * seconds(drift=0)
