"""Scoring as a whole, on the ideal board, and the public rules that keep liars in check."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.strategy import Phase

from lightbin.opinion_table import OpinionTable, planted
from lightbin.protocol.moves import Join, Report, Trust
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive import allowance, clusters, prediction
from lightbin.protocol.scoring.adaptive.allowance import LegacyAllowance
from lightbin.testnet.adversaries import ADVERSARIES
from lightbin.testnet.adversaries.base import Adversary, Mimic
from lightbin.testnet.experiments import metrics, populations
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
    assert sorted(verdict.lost_trust + verdict.isolated) == [14, 15]


def test_nobody_loses_trust_when_all_are_honest():
    verdict = judge(simulate(demo(byzantine=[])))
    assert verdict.lost_trust == verdict.isolated == []


def test_the_reputation_view_saves_a_cluster_in_which_liars_are_the_majority():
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
    sample = np.sign(planted(64, 32, count, flips=0, seed=count).cells)
    sample[np.arange(32), np.arange(32)] *= -1
    labels = clusters.nearest(sample, clusters.find_centres(sample))
    assert len(set(labels)) == count
    assert (labels == labels[np.arange(64) % count]).all()


def test_only_the_objects_that_were_dealt_can_be_reported():
    survey = ReportTable(members=1, objects=100)
    survey.enrol(0, budget=20)
    survey.deal(b"seed", present=[0])
    survey.record(0, 1, Report(tuple(range(100)), (100,) * 100))
    assert np.flatnonzero(survey.reports[0]).tolist() == survey.sample.tolist()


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
    assert np.count_nonzero(run.public.strategy.survey.dealt_in[15] > 0) <= 250


def test_nothing_posted_after_a_seed_can_be_known_changes_its_deal(monkeypatch):
    scenario, log, absorb = demo(byzantine=[]), [], PublicState.absorb
    monkeypatch.setattr(PublicState, "absorb", lambda p, s: (log.append(s), absorb(p, s)))
    leaders = simulate(scenario).public.election.leaders
    monkeypatch.undo()
    liar = min(set(range(16)) - set(leaders))
    work = PublicState(scenario.group).phases.index(Phase.WORK)
    report = next(entry for entry in log[work].entries if entry.author == liar)

    def without_liar(sealed, *extra):
        return replace(sealed, entries=(*(e for e in sealed.entries if e.author != liar), *extra))

    def deal_after(seed_round):
        public = PublicState(scenario.group)
        for sealed in [*log[:work], without_liar(log[work]), seed_round]:
            public.absorb(sealed)
        return public.strategy.survey.dealt_in

    seed_round = log[work + 1]
    assert (
        deal_after(without_liar(seed_round)) == deal_after(without_liar(seed_round, report))
    ).all()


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
    survey, centre = run.public.strategy.survey, np.sign(run.scenario.plot.centre)
    assert survey.cluster_of[14] == survey.cluster_of[0]
    assert np.count_nonzero(survey.reports[14:] * centre < 0) >= 4


@pytest.mark.parametrize("adversary", ["push", "lone"])
def test_an_honest_minority_forms_a_camp_of_its_own(adversary):
    run = simulate(Scenario(populations.equal_clusters(64, 0), [192], 0, [(adversary, 21)]))
    assert metrics.harm(run)["victims wrong"] <= 20


def test_with_sparse_overlaps_witnesses_do_better_than_direct_trust():
    run = simulate(Scenario(populations.infiltrated(512, 42, 0), [48], 0, [("hijack", 42)]))
    wrong = metrics.weighings(run)
    assert wrong["full view"] < wrong["direct trust"] < wrong["plain majority"]


def test_loners_are_told_that_they_are_guessing_and_nobody_else_is():
    run = simulate(Scenario(populations.with_loners(32, 0), [256], 0))
    assert [outcome.is_guessing for outcome in outcomes(run)] == [False] * 24 + [True] * 8


def test_probabilities_are_calibrated_on_noisy_tastes():
    def calibration_error(seed):
        random = np.random.default_rng(seed)
        leanings = random.normal(size=(100, 3)) @ random.normal(size=(3, 400))
        table = table_of(np.sign(leanings + random.logistic(size=leanings.shape)))
        return metrics.calibration_error(simulate(Scenario(table, [80], seed)))

    assert np.mean([calibration_error(seed) for seed in range(5)]) < 0.03


def test_ratings_on_a_scale_are_predicted_better_than_by_the_trusted_server():
    random = np.random.default_rng(0)
    tastes = random.normal(size=(80, 3)) @ random.normal(size=(3, 200))
    cells = np.clip(tastes / 5 + random.normal(0, 0.1, tastes.shape), -1, 1)
    run = simulate(Scenario(table_of(cells, Scale(1, 5)), [40], 0))
    assert judge(run).accuracy.rating_error < metrics.baseline(run.scenario, budget_factor=1)
    assert all((outcome.likes == (outcome.grades > 0)).all() for outcome in outcomes(run))


def test_peers_with_small_budgets_gain_from_those_with_large_ones():
    def wrong_of_the_small(budgets):
        run = simulate(Scenario(planted(24, 1000, 2, 8, seed=0), budgets, 0))
        assert [record.probes for record in run.peers[:3]] == budgets
        return judge(run).accuracy.lightbin.wrong[::3].mean()

    assert wrong_of_the_small([40, 40, 400]) < 20 < 200 < wrong_of_the_small([40, 40, 40])


def test_work_that_is_held_back_until_the_next_deal_has_no_vote():
    survey = ReportTable(members=1, objects=100)
    survey.enrol(0, budget=60)
    for seed in (b"sample", b"first"):
        survey.deal(seed, present=[0])
    hand = survey.hand(0).tolist()
    survey.deal(b"second", present=[0])
    survey.record(0, 2, Report(tuple(hand), (100,) * len(hand)))
    assert not survey.reports.any()
    assert survey.accepted[-1][0].objects.tolist() == hand != []


def test_a_peer_that_the_board_never_heard_from_still_learns_from_its_cluster(monkeypatch):
    absorb = PublicState.absorb

    def without_player_3(public, sealed):
        absorb(public, replace(sealed, entries=tuple(e for e in sealed.entries if e.author != 3)))

    monkeypatch.setattr(PublicState, "absorb", without_player_3)
    run = simulate(Scenario(planted(24, 300, 4, 2, seed=0), [100], 0))
    assert judge(run).accuracy.lightbin.wrong[3] < 10


def two_parties_and_a_moderate(seed):
    """The first player is the moderate."""
    random = np.random.default_rng(seed)
    tastes = np.tile(np.eye(2), (20, 1)) + random.normal(0, 0.2, (40, 2))
    tastes[0] = 0.5
    return table_of(np.sign(tastes @ random.normal(size=(2, 600))))


def test_a_peer_that_liars_get_alone_in_a_cluster_turns_to_the_others(monkeypatch):
    def kidnapping():
        run = simulate(Scenario(two_parties_and_a_moderate(0), [160], 0, [("kidnap", 8)]))
        mark = run.scenario.plot.outlier_on(run.public.strategy.survey.sample)
        return judge(run).accuracy.lightbin.wrong[mark], run.peers[mark].outcome

    wrong, outcome = kidnapping()
    assert wrong < 100
    assert not outcome.weights.any()
    monkeypatch.setattr(prediction, "is_small", lambda *_: False)
    assert kidnapping()[0] > 300


def work_by_deal(budgets, is_present=lambda deal: True, joins_at=0, guests=(), **options):
    """For each deal, how much the first member may report."""
    survey, sizes = ReportTable(len(budgets), 20_000, guests, work_deals=3, **options), []
    for member, budget in list(enumerate(budgets))[1:]:
        survey.enrol(member, budget)
    for deal in range(4):
        if deal == joins_at:
            survey.enrol(0, budgets[0])
        survey.deal(bytes(deal), present=[0] * is_present(deal))
        sizes.append(len(survey.hand(0)) + survey.free_choices[-1][0])
    return sizes[1:]


def test_a_missed_deal_is_lost_except_in_a_run_that_was_stored_under_the_legacy_rule():
    def only_last(deal):
        return deal == 3

    assert work_by_deal([192, 192]) == [64, 48, 36]
    assert work_by_deal([192, 192], only_last) == work_by_deal([192, 192], joins_at=3) == [0, 0, 36]
    assert work_by_deal([192, 192], only_last, allowance=LegacyAllowance) == [0, 0, 148]


def test_budgets_are_cut_only_when_together_they_pass_the_limit_and_never_for_guests(monkeypatch):
    monkeypatch.setattr(allowance, "MAX_RUN_REPORTS", 1000)
    assert work_by_deal([192, 10**9, 10**9]) == work_by_deal([192, 192])
    assert work_by_deal([10**9, 10**9, 200]) == work_by_deal([400, 400, 200])
    assert work_by_deal([800, 200, *[10**9] * 9], guests=range(2, 11)) == work_by_deal([800, 200])
