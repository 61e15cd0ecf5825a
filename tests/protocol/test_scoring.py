"""Scoring as a whole, on the ideal board, and the public rules that keep liars in check."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Join, Report, Trust
from lightbin.protocol.schedule import Phase
from lightbin.protocol.scoring import clusters
from lightbin.protocol.scoring.survey import Survey
from lightbin.testnet.adversaries import ADVERSARIES, Adversary
from lightbin.testnet.checker import judge
from lightbin.testnet.ideal import simulate
from lightbin.testnet.scenario import Scenario
from lightbin.testnet.table import Table, planted


def demo(seed=0, byzantine=(("hijack", 2),)):
    return Scenario(planted(16, 1000, 2, 8, seed), 250, seed, byzantine)


def outcomes(run):
    return [run.peers[player].outcome for player in run.scenario.honest]


def table_of(cells):
    players, objects = ([str(i) for i in range(size)] for size in cells.shape)
    return Table(players, objects, cells.astype(np.int8))


@pytest.mark.parametrize("seed", range(5))
def test_hijackers_beat_the_plain_majority_but_not_the_weighted_vote(seed):
    verdict = judge(simulate(demo(seed)))
    assert verdict.ok
    assert verdict.accuracy.lightbin.wrong.mean() < 12
    assert verdict.accuracy.plain_majority.wrong.mean() > 40
    assert verdict.lost_trust == [14, 15]


@pytest.mark.parametrize("adversary", ["silent", "random"])
def test_other_adversaries_earn_no_trust_and_do_no_harm(adversary):
    verdict = judge(simulate(demo(byzantine=[(adversary, 2)])))
    assert verdict.accuracy.lightbin.wrong.mean() < 12
    assert sorted(verdict.lost_trust + verdict.never_trusted) == [14, 15]


def test_nobody_loses_trust_when_all_are_honest():
    verdict = judge(simulate(demo(byzantine=[])))
    assert verdict.lost_trust == verdict.never_trusted == []


def test_the_reputation_view_saves_a_cluster_in_which_liars_are_the_majority():
    run = simulate(Scenario(planted(20, 400, 1, 2, seed=0), 200, 0, [("hijack", 12)]))
    accuracy = judge(run).accuracy
    assert accuracy.plain_majority.wrong.mean() > 100
    assert accuracy.lightbin.wrong.mean() < 5
    assert all(outcome.distrusted == list(range(8, 20)) for outcome in outcomes(run))


def test_changing_cells_that_nobody_probed_changes_no_prediction():
    scenario = demo(byzantine=[])
    before = outcomes(simulate(scenario))
    probed = np.array([outcome.probed for outcome in before])
    changed = replace(scenario.table, cells=np.where(probed, 1, -1) * scenario.table.cells)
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
    run = simulate(Scenario(table_of(cells), budget, seed=0))
    assert judge(run).ok
    for row, record in zip(cells, run.peers, strict=True):
        outcome = record.outcome
        assert record.probes == outcome.probed.sum() == min(budget, objects)
        assert (outcome.likes == (row > 0))[outcome.probed & (row != 0)].all()
        assert ((outcome.probabilities >= 0) & (outcome.probabilities <= 1)).all()


def test_tastes_on_a_continuum_are_predicted_better_than_by_their_cluster():
    random = np.random.default_rng(0)
    cells = np.sign(random.normal(size=(60, 2)) @ random.normal(size=(2, 600)))
    accuracy = judge(simulate(Scenario(table_of(cells), 100, seed=0))).accuracy
    assert accuracy.lightbin.rates.mean() < 0.8 * accuracy.plain_majority.rates.mean()


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8])
def test_clusters_are_found_without_being_told_their_number(count):
    sample = planted(64, 32, count, flips=1, seed=count).cells
    labels = clusters.nearest(sample, clusters.find_centres(sample))
    assert len(set(labels)) == count
    assert (labels == labels[np.arange(64) % count]).all()


def test_only_the_objects_that_were_dealt_can_be_reported():
    survey = Survey(members=1, objects=100)
    survey.enrol(0, budget=20)
    survey.deal(b"seed", present=[0])
    survey.record(0, 1, Report(tuple(range(100)), (True,) * 100))
    assert np.flatnonzero(survey.reports[0]).tolist() == survey.sample.tolist()


@pytest.mark.parametrize(
    "lie",
    [
        Report((10**12,), (True,)),
        Report((3, 3), (True, False)),
        Report((1, 2), (True,)),
        Trust(((10**12, 1), (15, 9), (15, 9))),
        Join(bytes(32), bytes(32), 2**52),
    ],
    ids=repr,
)
def test_a_nonsensical_move_harms_nobody(monkeypatch, lie):
    class Liar(Adversary):
        def rewrite(self, move, public):
            return lie if isinstance(move, type(lie)) else move

    monkeypatch.setitem(ADVERSARIES, "liar", Liar)
    run = simulate(demo(byzantine=[("liar", 1)]))
    assert judge(run).accuracy.lightbin.wrong.mean() < 12
    assert np.count_nonzero(run.public.survey.dealt_in[15]) <= 250


def test_nothing_posted_after_a_seed_can_be_known_changes_its_deal(monkeypatch):
    scenario, log, absorb = demo(byzantine=[]), [], PublicState.absorb
    monkeypatch.setattr(PublicState, "absorb", lambda p, s: (log.append(s), absorb(p, s)))
    leaders = simulate(scenario).public.election.leaders
    monkeypatch.undo()
    liar = min(set(range(16)) - set(leaders))
    work = PublicState(scenario.group).schedule.phases.index(Phase.WORK)
    report = next(entry for entry in log[work].entries if entry.author == liar)

    def without_liar(sealed, *extra):
        return replace(sealed, entries=(*(e for e in sealed.entries if e.author != liar), *extra))

    def deal_after(seed_round):
        public = PublicState(scenario.group)
        for sealed in [*log[:work], without_liar(log[work]), seed_round]:
            public.absorb(sealed)
        return public.survey.dealt_in

    seed_round = log[work + 1]
    assert (
        deal_after(without_liar(seed_round)) == deal_after(without_liar(seed_round, report))
    ).all()
