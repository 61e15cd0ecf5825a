"""The simulator must be able to fail: each test plants a real bug, and sees it caught."""

import pytest

from lightbin.protocol.board import replica as replica_module
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.board.rounds import RoundKeeper
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.votes import Vote
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Group
from lightbin.protocol.peer import Peer
from lightbin.testnet.netsim.plan import draw_plan
from lightbin.testnet.netsim.promises import BrokenPromise
from lightbin.testnet.netsim.world import World


def hunt(promise, is_promising=lambda plan: True, members=4, seeds=3000, churn=False):
    """Runs the fuzzer's own plans until one breaks `promise`, and returns that plan."""
    plans = (draw_plan(seed, members) for seed in range(seeds))
    for plan in filter(is_promising, (plan for plan in plans if bool(plan.changes) == churn)):
        try:
            World(plan).run()
        except BrokenPromise as broken:
            if broken.promise == promise:
                return plan
    pytest.fail(f"no schedule broke {promise!r}")


def confirm(monkeypatch, plan):
    """The same schedule passes without the bug, so the bug is what broke it."""
    monkeypatch.undo()
    World(plan).run()


def with_adversary(name):
    return lambda plan: name in plan.byzantine.values()


def test_a_quorum_of_2f_plus_1_splits_six_sealers(monkeypatch):
    seat = Group._seat

    def with_small_quorum(group, *terms):
        seat(group, *terms)
        group.quorum = 2 * group.tolerance + 1

    def has_a_long_even_split(plan):
        halves = (cut for cut in plan.partitions if len(cut.side & set(plan.sealers)) == 3)
        return len(plan.sealers) == 6 and any(cut.end_s - cut.start_s > 30 for cut in halves)

    monkeypatch.setattr(Group, "_seat", with_small_quorum)
    confirm(monkeypatch, hunt("agreement", has_a_long_even_split, members=6))


def test_a_vote_not_stored_before_sending_is_contradicted_after_a_crash(monkeypatch):
    keep = Replica._keep

    def keep_votes_lazily(replica, item, urgent=False):
        keep(replica, item, urgent=urgent and not isinstance(item, Vote))

    monkeypatch.setattr(Replica, "_keep", keep_votes_lazily)
    plan = hunt("no conflicting signatures", lambda plan: plan.crash_chance_per_write)
    confirm(monkeypatch, plan)


def test_finalize_after_nullify(monkeypatch):
    monkeypatch.setattr(Simplex, "may_vote", lambda self, *vote: vote not in self.own_votes)
    confirm(monkeypatch, hunt("no conflicting signatures"))


def test_no_inclusion_rule_lets_a_proposer_censor(monkeypatch):
    monkeypatch.setattr(RoundKeeper, "leaves_out_a_post", lambda self, tip: False)
    confirm(monkeypatch, hunt("inclusion", with_adversary("censor")))


def test_no_wait_for_the_deadline_lets_a_proposer_rush(monkeypatch):
    monkeypatch.setattr(
        RoundKeeper, "approves_closing", lambda self, tip: not self.leaves_out_a_post(tip)
    )
    confirm(monkeypatch, hunt("inclusion", with_adversary("rusher")))


def test_an_unchecked_certificate_lets_a_forger_split_the_log(monkeypatch):
    monkeypatch.setattr(replica_module, "check_certificate", lambda *_: None)
    confirm(monkeypatch, hunt("agreement", with_adversary("forger")))


def test_a_post_acknowledged_before_it_is_stored_is_lost(monkeypatch):
    publish = Replica.publish

    def publish_lazily(replica, *arguments):
        post = publish(replica, *arguments)
        replica._must_store = False
        return post

    monkeypatch.setattr(Replica, "publish", publish_lazily)
    confirm(monkeypatch, hunt("durability", lambda plan: plan.crashes))


def test_an_ignored_fork_goes_unpunished(monkeypatch):
    monkeypatch.setattr(Pool, "rival_of", lambda self, post: None)
    confirm(monkeypatch, hunt("exclusion", with_adversary("twin")))


def test_without_repair_a_restart_stalls(monkeypatch):
    monkeypatch.setattr(replica_module.Repair, "_answer", lambda *_: False)
    confirm(monkeypatch, hunt("progress", lambda plan: plan.crashes))


def test_an_act_that_is_not_taken_out_of_the_outbox_counts_twice(monkeypatch):
    absorb = Peer._absorb_blocks

    def forgetfully(peer, changes):
        waiting, rounds = dict(peer.outbox.waiting), absorb(peer, changes)
        peer.outbox.waiting.update(waiting)
        return rounds

    monkeypatch.setattr(Peer, "_absorb_blocks", forgetfully)
    confirm(monkeypatch, hunt("acts count once", churn=True))


def test_a_motion_that_counts_before_it_is_sealed_splits_the_roster(monkeypatch):
    poll = Peer.poll

    def hastily(peer, now):
        for deed in peer.outbox.waiting.values():
            if peer.me:
                Charter._apply(peer.charter, peer.group, peer.me, deed.act)
        return poll(peer, now)

    monkeypatch.setattr(Peer, "poll", hastily)
    confirm(monkeypatch, hunt("agreement", lambda plan: not plan.storm_s, churn=True))
