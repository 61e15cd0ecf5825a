"""The parts of the file-sharing experiment."""

import networkx as nx
import numpy as np
import pytest
from numpy.random import default_rng
from scipy.stats import spearmanr

from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.testnet.experiments import file_sharing
from lightbin.testnet.experiments.file_sharing import RULES, Swarm, SwarmResult, share_files
from lightbin.testnet.experiments.file_sharing_trends import trends


def test_preferential_attachment_makes_a_mutual_tree_with_hubs():
    links = file_sharing.preferential_attachment(500, default_rng(0))
    assert (links == links.T).all()
    assert nx.is_tree(nx.from_numpy_array(links))
    assert (
        links.sum(axis=0).max()
        > 2 * file_sharing.uniform_links(500, default_rng(0)).sum(axis=0).max()
    )


def test_the_rules_choose_with_the_thesiss_chances():
    scores, draws = np.tile([0, 0.3, 0.6], (1000, 1)), np.arange(0.5, 1000) / 1000
    assert np.bincount(RULES["greedy"](scores, draws)).tolist() == [100, 0, 900]
    assert np.bincount(RULES["weighted"](scores, draws)).tolist() == [100, 300, 600]


@pytest.mark.parametrize("linked", [False, True])
def test_a_good_file_makes_a_link_and_a_bad_one_severs_it(linked):
    types, links, rng = np.arange(6) % 2, np.full((6, 6), linked), default_rng(0)
    for _ in range(200):
        file_sharing.download("blind", np.zeros((6, 6)), links, types, rng)
    assert (links == np.where(np.eye(6), linked, types)).all()


def test_informativeness_is_squared_error_beside_rank_correlation():
    types, views = np.array([1, 1, 0.5, 0.2, 0]), default_rng(0).random((5, 5))
    others = [(np.delete(views[i], i), np.delete(types, i)) for i in range(5)]
    error = np.mean([(view / view.max() - truth) ** 2 for view, truth in others])
    correlation = np.mean([spearmanr(*pair).statistic for pair in others])
    assert file_sharing.informativeness(views, types) == pytest.approx((error, correlation))


def test_reputation_beats_blind_choice_and_a_seed_replays_a_run():
    def run(rule):
        return share_files(Swarm("uniform", rule, 0.5, 30, 40, True), mechanism_named("hybrid"), 1)

    greedy = run("greedy")
    assert greedy == run("greedy")
    assert greedy.efficiency > run("blind").efficiency + 0.1
    assert 1 < greedy.steps_to_quiescence < file_sharing.MOST_STEPS_TO_QUIESCENCE


def test_a_trend_holds_only_beyond_its_noise():
    def runs(*figures):
        return [SwarmResult(*run, 0, [], []) for run in figures]

    low = runs((0.5, 0.1, 0.5), (0.8, 0.1, 0.5), (0.2, 0.1, 0.5))
    high = runs((0.6, 0.3, 0.9), (0.91, 0.31, 0.3), (0.3, 0.3, 0.6))
    middle = runs((0.9, 0.5, 0), (1.2, 0.5, 0), (0.6, 0.5, 0))
    *_, hybrids, tracking = trends({0: low, 0.5: middle, 1: high})
    assert (hybrids.verdict, tracking.verdict) == ("holds", "reversed")
    assert [trend.verdict for trend in trends({0: low, 1: high})] == [
        "holds",
        "reversed",
        "unclear",
    ]
