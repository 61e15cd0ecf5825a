"""Scoring as a whole, on the ideal board."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightbin.opinion_table import OpinionTable, planted
from lightbin.protocol.moves import Join, Report, Trust
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.public import PublicState
from lightbin.testnet.adversaries import ADVERSARIES
from lightbin.testnet.adversaries.base import Adversary, Mimic
from lightbin.testnet.adversaries.knowledge import clusters_of
from lightbin.testnet.experiments import baselines, metrics, populations
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.scenario.scenario import Scenario


def demo(seed=0, byzantine=(("hijack", 2),)):
    return Scenario(planted(16, 1000, 2, 8, seed), [250], seed, byzantine)


def outcomes(run):
    return [run.peers[player].outcome for player in run.scenario.honest]


def table_of(cells, scale=None):
    players, objects = ([str(i) for i in range(size)] for size in cells.shape)
    return OpinionTable(players, objects, (100 * cells).astype(np.int8), scale)


@pytest.mark.parametrize("seed", range(5))
def test_hijackers_beat_the_plain_majority_but_not_lightbin(seed):
    verdict = judge(simulate(demo(seed)))
    assert verdict.ok
    assert verdict.accuracy.lightbin.wrong.mean() < 12
    assert verdict.accuracy.plain_majority.wrong.mean() > 40
    assert verdict.lost_trust == [14, 15]


@pytest.mark.parametrize("adversary", ["silent", "random"])
def test_other_adversaries_earn_no_trust_and_do_no_harm(adversary):
    verdict = judge(simulate(demo(byzantine=[(adversary, 2)])))
    assert verdict.accuracy.lightbin.wrong.mean() < 12
    assert {*verdict.lost_trust, *verdict.isolated} == {14, 15}


def test_nobody_loses_trust_when_all_are_honest():
    verdict = judge(simulate(demo(byzantine=[])))
    assert verdict.lost_trust == verdict.isolated == []


def test_a_cluster_in_which_liars_are_the_majority_is_not_misled():
    run = simulate(Scenario(planted(20, 400, 1, 2, seed=0), [200], 0, [("hijack", 12)]))
    accuracy = judge(run).accuracy
    assert accuracy.plain_majority.wrong.mean() > 100
    assert accuracy.lightbin.wrong.mean() < 5
    assert all(outcome.distrusted == list(range(8, 20)) for outcome in outcomes(run))


def test_changing_cells_that_nobody_probed_changes_no_prediction():
    scenario = demo(byzantine=[])
    before = outcomes(simulate(scenario))
    probed = np.array([outcome.probed for outcome in before])
    changed = replace(
        scenario.table, cells=np.where(probed, scenario.table.cells, -scenario.table.cells)
    )
    after = outcomes(simulate(replace(scenario, table=changed)))
    assert all(
        (a.probabilities == b.probabilities).all() for a, b in zip(before, after, strict=True)
    )


@settings(max_examples=40)
@given(st.integers(1, 6), st.integers(1, 40), st.integers(1, 50), st.sampled_from([0, 0.5, 1]))
def test_the_budget_is_hard_and_probed_cells_are_right(players, objects, budget, blank_share):
    random = np.random.default_rng(budget)
    cells = random.choice([-1, 1], (players, objects)) * (
        random.random((players, objects)) >= blank_share
    )
    run = simulate(Scenario(table_of(cells), [budget], seed=0))
    assert judge(run).ok
    for row, record in zip(cells, run.peers, strict=True):
        outcome = record.outcome
        assert record.probes == outcome.probed.sum() == min(budget, objects)
        assert (outcome.likes == (row > 0))[outcome.probed & (row != 0)].all()
        assert ((outcome.probabilities >= 0) & (outcome.probabilities <= 1)).all()


def test_tastes_on_a_continuum_are_predicted_better_than_by_their_cluster():
    random = np.random.default_rng(0)
    cells = np.sign(random.normal(size=(60, 2)) @ random.normal(size=(2, 600)))
    accuracy = judge(simulate(Scenario(table_of(cells), [100], seed=0))).accuracy
    assert accuracy.lightbin.rates.mean() < 0.8 * accuracy.plain_majority.rates.mean()


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8])
def test_clusters_are_found_without_being_told_their_number(count):
    labels = clusters_of(planted(64, 100, count, flips=3, seed=count).cells)
    assert len(set(labels)) == count
    assert (labels == labels[np.arange(64) % count]).all()


@pytest.mark.parametrize(
    "lie",
    [
        Report((10**12,), (100,)),
        Report((3, 3), (100, -100)),
        Report((1, 2), (100,)),
        Trust(((10**12, 1), (15, 9), (15, 9))),
        Join(bytes(32), bytes(32), 2**52),
    ],
    ids=repr,
)
def test_a_nonsensical_move_harms_nobody(monkeypatch, lie):
    class Liar(Adversary):
        def rewrite(self, move, phase, situation):
            return lie if isinstance(move, type(lie)) else move

    monkeypatch.setitem(ADVERSARIES, "liar", Liar)
    run = simulate(demo(byzantine=[("liar", 1)]))
    assert judge(run).accuracy.lightbin.wrong.mean() < 12
    assert run.public.survey.state.asked()[15] <= 1.2 * 250


def infiltrated(adversary, seed=0):
    return simulate(Scenario(populations.infiltrated(64, 5, seed), [192], seed, [(adversary, 5)]))


@pytest.mark.parametrize("adversary", [name for name in ADVERSARIES if name != "silent"])
def test_five_liars_inside_a_cluster_of_sixteen_cost_it_little(adversary):
    harm = metrics.harm(infiltrated(adversary))
    assert harm["victims wrong"] <= 16
    assert harm["worst peer"] <= 32


@pytest.mark.parametrize(
    "adversary", [name for name, kind in ADVERSARIES.items() if issubclass(kind, Mimic)]
)
def test_each_mimic_gets_into_the_cluster_and_lies_there(adversary):
    run = simulate(demo(byzantine=[(adversary, 2)]))
    assert run.scenario.clusters[14] in run.scenario.clusters[run.scenario.honest]
    assert (
        np.count_nonzero(run.public.grades[14:] * np.sign(run.scenario.adversaries[14].row) < 0)
        >= 4
    )


@pytest.mark.parametrize("adversary", ["push", "lone"])
def test_an_honest_minority_is_not_misled(adversary):
    run = simulate(Scenario(populations.equal_clusters(64, 0), [192], 0, [(adversary, 21)]))
    assert metrics.harm(run)["victims wrong"] <= 20


def test_with_sparse_overlaps_it_does_better_than_the_plain_majority():
    run = simulate(Scenario(populations.infiltrated(256, 21, 0), [48], 0, [("hijack", 21)]))
    wrong = metrics.weighings(run)
    assert wrong["true centre"] < wrong["lightbin"] < wrong["plain majority"] / 2


@pytest.mark.xfail(strict=True, reason="one loner of eight expects 33.5% wrong, and has 50%")
def test_loners_are_told_that_they_are_guessing_and_nobody_else_is():
    run = simulate(Scenario(populations.with_loners(32, 0), [256], 0))
    assert [outcome.is_guessing for outcome in outcomes(run)] == [False] * 24 + [True] * 8


def test_probabilities_are_calibrated_on_noisy_tastes():
    def calibration_error(seed):
        random = np.random.default_rng(seed)
        leanings = random.normal(size=(100, 3)) @ random.normal(size=(3, 400))
        table = table_of(np.sign(leanings + random.logistic(size=leanings.shape)))
        return metrics.accuracy(simulate(Scenario(table, [80], seed)))["calibration"]

    assert np.mean([calibration_error(seed) for seed in range(5)]) < 0.03


def test_ratings_on_a_scale_are_predicted_better_than_by_the_trusted_server():
    random = np.random.default_rng(0)
    tastes = random.normal(size=(80, 3)) @ random.normal(size=(3, 200))
    cells = np.clip(tastes / 5 + random.normal(0, 0.1, tastes.shape), -1, 1)
    run = simulate(Scenario(table_of(cells, Scale(1, 5)), [40], 0))
    assert judge(run).accuracy.rating_error < baselines.errors(run.scenario, "ALS").min()
    assert all((outcome.likes == (outcome.grades > 0)).all() for outcome in outcomes(run))


def test_peers_with_small_budgets_gain_from_those_with_large_ones():
    def wrong_of_the_small(budgets):
        run = simulate(Scenario(planted(24, 1000, 2, 8, seed=0), budgets, 0))
        assert [record.probes for record in run.peers[:3]] == budgets
        return judge(run).accuracy.lightbin.wrong[::3].mean()

    assert wrong_of_the_small([40, 40, 400]) < 20 < 200 < wrong_of_the_small([40, 40, 40])


def test_a_peer_that_the_board_never_heard_from_still_learns_from_its_cluster(monkeypatch):
    absorb = PublicState.absorb

    def without_player_3(public, block):
        entries = [entry for entry in block.entries if entry.author != 3]
        return absorb(public, block._replace(entries=entries, inputs=[]))

    monkeypatch.setattr(PublicState, "absorb", without_player_3)
    run = simulate(Scenario(planted(24, 300, 4, 2, seed=0), [100], 0))
    assert judge(run).accuracy.lightbin.wrong[3] < 10


def two_parties_and_a_moderate(seed):
    """The first player is the moderate."""
    random = np.random.default_rng(seed)
    tastes = np.tile(np.eye(2), (20, 1)) + random.normal(0, 0.2, (40, 2))
    tastes[0] = 0.5
    return table_of(np.sign(tastes @ random.normal(size=(2, 600))))


def test_a_peer_whose_double_the_liars_play_is_hardly_worse_off_than_if_they_were_silent():
    def wrong_of_the_mark(adversary):
        run = simulate(Scenario(two_parties_and_a_moderate(0), [160], 0, [(adversary, 8)]))
        return judge(run).accuracy.lightbin.wrong[run.scenario.plot.strays[0]]

    assert wrong_of_the_mark("kidnap") < wrong_of_the_mark("silent") + 0.06 * 600
