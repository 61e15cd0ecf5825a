"""The simulator must be able to fail: each test plants a real bug, and sees it caught."""

import pytest

from lightbin.protocol.board import blocks
from lightbin.protocol.board import replica as replica_module
from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.board.rounds import RoundRules
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.votes import Vote
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Group
from lightbin.protocol.health.monitor import Monitor
from lightbin.protocol.peer import Peer
from lightbin.protocol.recovery.guard import Hindrance, VoteGuard
from lightbin.protocol.recovery.startup import StartupCheck
from lightbin.protocol.versions import LATEST_RULES
from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.fuzz import try_seed
from lightbin.testnet.netsim.plan import draw_plan
from lightbin.testnet.netsim.world import World


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    """A planted bug often stops all progress, and waiting that out is what takes the time."""
    monkeypatch.setattr("lightbin.testnet.netsim.world._PATIENCE_S", 200)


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


def test_a_vote_that_is_sent_before_it_is_stored(monkeypatch):
    keep = Replica._keep

    def keep_votes_lazily(replica, item, urgent=False):
        keep(replica, item, urgent=urgent and not isinstance(item, Vote))

    monkeypatch.setattr(Replica, "_keep", keep_votes_lazily)
    plan = hunt("durability")
    confirm(monkeypatch, plan)


def test_finalize_after_nullify(monkeypatch):
    monkeypatch.setattr(Simplex, "may_vote", lambda self, *vote: vote not in self.own_votes)
    confirm(monkeypatch, hunt("no conflicting signatures"))


def test_no_inclusion_rule_lets_a_proposer_censor(monkeypatch):
    monkeypatch.setattr(RoundRules, "leaves_out_a_post", lambda self, tip: False)
    confirm(monkeypatch, hunt("inclusion", with_adversary("censor")))


def test_no_wait_for_the_deadline_lets_a_proposer_rush(monkeypatch):
    monkeypatch.setattr(
        RoundRules, "approves_closing", lambda self, tip: not self.leaves_out_a_post(tip)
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
        waiting = dict(peer.outbox.waiting)
        absorb(peer, changes)
        peer.outbox.waiting.update(waiting)

    monkeypatch.setattr(Peer, "_absorb_blocks", forgetfully)
    confirm(monkeypatch, hunt("acts count once", churn=True))


def test_a_motion_that_counts_before_it_is_sealed_splits_the_roster(monkeypatch):
    poll = Peer.poll

    def hastily(peer, now):
        for queued in peer.outbox.waiting.values():
            if peer.me:
                Charter._apply(peer.charter, peer.group, peer.me, queued.act, LATEST_RULES)
        return poll(peer, now)

    monkeypatch.setattr(Peer, "poll", hastily)
    confirm(monkeypatch, hunt("agreement", lambda plan: not plan.storm_s, churn=True))


def without_rule_2(monkeypatch):
    monkeypatch.setattr(Simplex, "may_extend", lambda *_: True)


def one_sealer_passes_a_motion(monkeypatch):
    def passes(charter, _, author, back, rules):
        is_own = getattr(back.motion, "serial", None) == author.serial
        return (is_own or author.role == "sealer") and not charter.roster.objection(back.motion)

    monkeypatch.setattr(Charter, "_passes", passes)


def a_restored_sealer_votes_at_once(monkeypatch):
    find = VoteGuard._find_hindrance
    monkeypatch.setattr(
        VoteGuard,
        "_find_hindrance",
        lambda g: None if find(g) is Hindrance.EPOCH_MISSED else find(g),
    )


def notes_in_blocks_go_unchecked(monkeypatch):
    monkeypatch.setattr(blocks, "check_note", lambda *_: None)


def voters_skip_the_unchecked_posts(monkeypatch):
    def take_on_trust(replica, post, source):
        replica.tree.unchecked[post.hash] = post
        for candidate in replica.tree.awaiting(post):
            candidate.supply(post)

    monkeypatch.setattr(Replica, "_take_unchecked_post", take_on_trust)


def unchecked_posts_are_never_checked(monkeypatch):
    monkeypatch.setattr(Replica, "_check_unchecked_posts", lambda _: None)


def a_proposal_is_sent_before_it_is_stored(monkeypatch):
    perform = Replica._perform

    def lazily(replica, duty):
        must_store = replica._must_store
        perform(replica, duty)
        if isinstance(duty, SignedBlock):
            replica._must_store = must_store
            replica._unstored.remove(duty)
            replica.__dict__["late"] = duty

    poll = Replica.poll

    def and_store_later(replica, now):
        replica._unstored += filter(None, [replica.__dict__.pop("late", None)])
        return poll(replica, now)

    monkeypatch.setattr(Replica, "_perform", lazily)
    monkeypatch.setattr(Replica, "poll", and_store_later)


def a_sealer_signs_before_it_has_caught_up(monkeypatch):
    def hastily(check, *_, **__):
        check.is_done = True
        check.level.add(b"")

    monkeypatch.setattr(StartupCheck, "run", hastily)
    monkeypatch.setattr(VoteGuard, "note_board_reaches", lambda *_: None)
    monkeypatch.setattr(Replica, "note_forgotten", lambda *_: None)


def an_old_home_is_never_fenced(monkeypatch):
    note = VoteGuard.note_claim

    def only_its_own(guard, claim, slot):
        if guard.incarnation.is_named_by(claim):
            note(guard, claim, slot)

    monkeypatch.setattr(VoteGuard, "note_claim", only_its_own)


def seats_change_unconfirmed(monkeypatch):
    monkeypatch.setattr("lightbin.protocol.charter.charter.keep_seats", lambda _, wanted: wanted)


def an_outage_goes_unsaid(monkeypatch):
    monkeypatch.setattr(Monitor, "_missing", lambda *_: None)


def sealers_never_answer_the_roll(monkeypatch):
    monkeypatch.setattr(Peer, "_conditions", lambda _: {})


def with_loss(kind):
    return lambda plan: any(loss.kind == kind for loss in plan.losses)


@pytest.mark.parametrize(
    ("plant", "promise", "is_promising"),
    [
        (without_rule_2, "agreement", with_adversary("backtracker")),
        (one_sealer_passes_a_motion, "only a quorum changes members", lambda plan: plan.changes),
        (a_restored_sealer_votes_at_once, "no conflicting signatures", with_loss("restore")),
        (notes_in_blocks_go_unchecked, "authenticity", with_adversary("impostor")),
        (voters_skip_the_unchecked_posts, "durability", bool),
        (unchecked_posts_are_never_checked, "durability", lambda plan: len(plan.sealers) > 7),
        (a_proposal_is_sent_before_it_is_stored, "durability", bool),
        (a_sealer_signs_before_it_has_caught_up, "agreement", with_loss("quiet rollback")),
        (an_old_home_is_never_fenced, "the newest home goes on", with_loss("revival")),
        (seats_change_unconfirmed, "progress", lambda plan: plan.changes),
        (an_outage_goes_unsaid, "health", lambda plan: plan.outage),
        (sealers_never_answer_the_roll, "health", lambda plan: plan.outage),
    ],
    ids=lambda value: getattr(value, "__name__", value).strip("<>"),
)
def test_the_first_hundred_schedules_catch(monkeypatch, plant, promise, is_promising):
    """That they pass without the bug is another test's to show."""
    plant(monkeypatch)
    plans = sorted(filter(is_promising, map(draw_plan, range(100))), key=lambda plan: plan.members)
    failures = (try_seed(plan.seed).failure or "" for plan in plans)
    assert any(failure.startswith(promise) for failure in failures)
