import os
import subprocess
import sys

import pytest

from lightbin.protocol.board import replica
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.votes import VoteKind
from lightbin.testnet.netsim.byzantine import BEHAVIOURS
from lightbin.testnet.netsim.fuzz import try_seed
from lightbin.testnet.netsim.network import SimulatedNetwork
from lightbin.testnet.netsim.plan import ROUND_S, TWIN, Plan, draw_plan
from lightbin.testnet.netsim.world import World

SEEDS = range(100)


@pytest.mark.parametrize("part", range(5))
def test_a_batch_of_schedules_breaks_no_promise(part):
    trials = map(try_seed, SEEDS[part::5])
    assert [(trial.plan.seed, trial.failure) for trial in trials if trial.failure] == []


def test_the_batch_has_every_behaviour_and_every_change_of_members():
    plans = list(map(draw_plan, SEEDS))
    assert {name for plan in plans for name in plan.byzantine.values()} == {*BEHAVIOURS, TWIN}
    kinds = {change.kind for plan in plans for change in plan.changes}
    assert kinds == {"admit", "remove", "leave", "appoint", "rekey", "no-show"}
    losses = {loss.kind for plan in plans for loss in plan.losses}
    assert losses == {"restore", "revival", "rollback", "quiet rollback"}
    assert {plan.outage for plan in plans} == {None, "idle", "waiting"}


def test_a_seed_replays_exactly_under_any_hash_seed():
    def trace(hash_seed):
        command = [sys.executable, "-m", "lightbin", "fuzz", "--runs=8", "--seed=40", "--trace"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        output = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        )
        return [line for line in output.stdout.splitlines() if " host " in line]

    first = trace("1")
    assert any("crashes" in line for line in first)
    assert first == trace("2")


def test_a_healthy_round_costs_one_block_and_about_six_frames_a_peer(monkeypatch):
    frames, send = [], SimulatedNetwork.send
    monkeypatch.setattr(
        SimulatedNetwork, "send", lambda *arguments: frames.append(send(*arguments))
    )
    monkeypatch.setattr("lightbin.testnet.netsim.host._LONGEST_THOUGHT_S", 0)
    monkeypatch.setattr("lightbin.testnet.netsim.network.TIMELY_HOP_S", 0.02)
    world = World(Plan(1, 16, tuple(range(16))))
    world.run(timely_rounds=30)
    assert world.hosts[0].replica.ledger.tip.height == 30
    assert len(frames) < 7 * 16 * 30


def test_a_peer_that_does_not_vote_checks_one_certificate_a_round(monkeypatch):
    checked = []
    monkeypatch.setattr(replica, "check_certificate", lambda _, c, __: checked.append(c.kind))
    monkeypatch.setattr("lightbin.testnet.netsim.network.TIMELY_HOP_S", 0.02)
    monkeypatch.setattr("lightbin.testnet.netsim.host._LONGEST_THOUGHT_S", 0)
    World(Plan(1, 16, (0,))).run(timely_rounds=10)
    assert checked == [VoteKind.FINALIZE] * 15 * 10


def test_an_absent_peer_costs_one_deadline_not_one_a_round():
    world = World(Plan(1, 7, tuple(range(7)), {6: "silent"}))
    world.run(timely_rounds=12)
    assert ROUND_S < world.timeline.now < 4 * ROUND_S


@pytest.mark.parametrize("behaviour", ["forker", TWIN])
def test_a_forked_feed_is_excluded_everywhere(monkeypatch, behaviour):
    # A twin that hears the other's post first makes none of its own, and so does not fork.
    monkeypatch.setattr("lightbin.testnet.netsim.host._LONGEST_THOUGHT_S", 0)
    world = World(Plan(3, 7, tuple(range(7)), {6: behaviour}))
    world.run(timely_rounds=6)
    assert {host.replica.ledger.tip.exposed for host in world.hosts[:6]} == {frozenset([6])}


def test_a_peer_whose_neighbours_are_all_byzantine_is_never_left_out():
    plan = Plan(5, 16, tuple(range(16)))
    neighbours = Overlay(World(plan).group, 0).neighbours(0)
    world = World(Plan(5, 16, tuple(range(16)), dict.fromkeys(neighbours, "blackhole")))
    world.run(timely_rounds=8)
    assert all(0 in {entry.author for entry in sealed.entries} for sealed in world.promises.log)


@pytest.mark.parametrize("seed", range(12))
def test_any_number_of_members_without_a_seat_cannot_keep_a_post_from_the_sealers(seed):
    world = World(Plan(seed, 12, (0, 1, 2, 3), dict.fromkeys(range(3, 11), "gatekeeper")))
    world.run()
    assert all({0, 1, 2, 11} <= {e.author for e in sealed.entries} for sealed in world.promises.log)
