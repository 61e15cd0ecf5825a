"""Each liar with an aim of its own really posts what it is said to."""

from functools import cache

import numpy as np
import pytest
from results import PATIENT

from lightbin.protocol.moves import Report
from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.adversaries.ambushes import chosen_objects, minority_side
from lightbin.testnet.adversaries.catalogue import FAMILIES
from lightbin.testnet.experiments import populations
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.scenario.scenario import Scenario

TABLE = populations.parliament(24, 150, seed=1)
OBJECTS = np.arange(150)


@cache
def played(family):
    """The whole family in one run, a peer each."""
    liars = [(name, 1) for name in FAMILIES[family]] + [("shatter", 1)] * (
        family == "tastes and records"
    )
    run = simulate(Scenario(TABLE, [40], 0, liars, arrive=10 if family == "streams" else None))
    assert judge(run).ok
    return run


def liar(name):
    """The run, the adversary, and the sides that it took in the end."""
    run = played(next(family for family in FAMILIES if name in FAMILIES[family]))
    player = next(player for player, role in run.scenario.roles.items() if role == name)
    return run, run.scenario.adversaries[player], np.sign(run.public.grades[player])


def work_of(run, adversary):
    posts = (post for post in run.public.posts if post.player == adversary.me)
    return [p.move for p in posts if p.phase is Phase.WORK and isinstance(p.move, Report)]


@pytest.mark.parametrize("name", [*FAMILIES["chosen objects"], "investor", "padder"])
def test_an_ambush_lies_on_its_targets_and_nowhere_else(name):
    run, adversary, _ = liar(name)
    said, row = run.public.grades[adversary.me], adversary.row
    aims = adversary.is_target & (adversary.lie != row)
    assert (said[aims] == adversary.lie[aims]).sum() >= max(aims.sum() - 2, 1)
    assert ((said == row) | (said == 0))[~adversary.is_target].all()


def test_ambushes_agree_on_their_targets_and_take_the_side_of_the_few():
    run, _, said = liar("ambush")
    chosen = chosen_objects(run.scenario.plot)
    assert (said == liar("early-ambush")[2])[chosen].all()
    assert (said == np.sign(minority_side(run.scenario.plot)))[chosen].all()


def test_the_crammer_keeps_its_work_for_the_last_deal():
    run, adversary, said = liar("crammer")
    assert said.all()
    assert sum(bool(report.objects) for report in work_of(run, adversary)) <= 2


@pytest.mark.parametrize("name", FAMILIES["chosen peers"])
def test_a_stalker_lies_to_its_mark_on_what_that_has_not_reported(name):
    run, adversary, said = liar(name)
    sides, is_seen = (
        said * np.sign(TABLE.cells[adversary.mark]),
        run.public.is_reported[adversary.mark],
    )
    assert adversary.mark == run.scenario.plot.strays[0]
    assert np.mean(sides[~is_seen] < 0) > 0.1
    assert (sides[is_seen] > 0).sum() > (sides[is_seen] < 0).sum()


def test_a_pair_shares_a_taste_that_nobody_has():
    run, adversary, said = liar("shatter")
    assert np.count_nonzero(said) > 20
    assert (abs(np.sign(TABLE.cells).astype(int) @ said) < 0.6 * np.count_nonzero(said)).all()
    twins = [type(adversary)(me, run.scenario.plot).row for me in run.scenario.plot.accomplices]
    assert (twins[0] == twins[1]).all()
    assert (twins[1] != twins[2]).any()


@pytest.mark.parametrize("name", ["blender", "passer"])
def test_some_tell_nothing_after_the_sample(name):
    run, adversary, said = liar(name)
    assert said.any()
    assert {grade for report in work_of(run, adversary) for grade in report.grades} <= {0}
    assert any(report.objects for report in work_of(run, adversary)) == (name == "passer")


def test_the_framer_lies_only_where_a_victim_has_reported():
    run, adversary, said = liar("framer")
    lies = said * np.sign(adversary.row) < 0
    assert lies.any()
    assert run.public.is_reported[run.scenario.plot.victims].any(axis=0)[lies].all()


def test_the_turncoat_turns_half_way():
    _, adversary, said = liar("turncoat")
    sides = said * np.sign(adversary.row)
    assert (set(sides[:75]), set(sides[75:])) == ({0, 1}, {0, -1})


def test_the_investor_and_the_deluge_publish_far_beyond_their_budget():
    assert np.count_nonzero(liar("investor")[2]) > 50
    _, adversary, said = liar("deluge")
    assert np.mean(said * np.sign(adversary.row) < 0) > 0.6


def test_the_revisionist_lies_on_all_old_objects_and_on_no_new_one():
    _, adversary, said = liar("revisionist")
    assert ((said * np.sign(adversary.row) < 0) == (OBJECTS < 150 - 150 // 4)).all()


def test_the_shirker_lets_hands_lapse():
    run, adversary, _ = liar("shirker")
    assert run.public.survey.state.members.lapsed[adversary.me] > 0


def test_the_padder_adds_some_lots_and_reports_on_all_of_their_objects():
    run, adversary, said = liar("padder")
    is_own = run.public.survey.state.objects.adder == adversary.me
    assert 0 < is_own.sum() < len(OBJECTS)
    assert said[is_own].all()


def test_the_spender_tells_the_truth_on_a_third_and_lies_on_most_of_the_rest():
    run, adversary, said = liar("spender")
    is_lie, is_investment = said * np.sign(adversary.row) < 0, run.scenario.plot.ranks >= 100
    assert not is_lie[is_investment].any()
    assert is_lie[~is_investment].mean() > 0.5


@pytest.mark.usefixtures("shared_fork_server")
def test_on_real_processes_a_liar_adds_objects_and_publishes(lightbin):
    shape = ["--peers=5", "--tolerate=1", "--objects=30", "--clusters=1", "--flips=3"]
    stream = ["--budget=10", "--arrive=10", "--seed=1", "--byzantine=padder:1"]
    result = lightbin("testnet", "run", "--transport=tls", *PATIENT, *shape, *stream)
    assert (result.status, result.complaint) == (0, "")
