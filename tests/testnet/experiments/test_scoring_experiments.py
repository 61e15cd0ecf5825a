"""The baselines, the measures of harm and the search, on cases whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from lightbin.opinion_table import planted
from lightbin.protocol.scale import Scale
from lightbin.testnet.experiments import baselines, metrics, populations, search
from lightbin.testnet.experiments.cases import Case
from lightbin.testnet.experiments.metrics import Predictions
from lightbin.testnet.scenario.scenario import Scenario

RANDOM = np.random.default_rng(0)
ROWS, COLUMNS = RANDOM.choice([-45, 44], (30, 1)), RANDOM.choice([-30, 30], (1, 60))
TABLES = {
    "alone": ROWS + 0 * COLUMNS,
    "object's mean": 0 * ROWS + COLUMNS,
    "two means": ROWS + COLUMNS,
    "ALS": ROWS * COLUMNS // 15,
}


@pytest.mark.parametrize("name", baselines.BASELINES)
def test_each_baseline_nearly_solves_a_table_that_the_one_before_cannot(name):
    table = populations.table_of(TABLES[name].astype(np.int8), Scale(-100, 100))
    scenario, names = Scenario(table, [30], 0), list(baselines.BASELINES)
    before = "object's mean" if name == "alone" else names[names.index(name) - 1]
    assert baselines.errors(scenario, name).min() < 5 < baselines.errors(scenario, before).min()


def test_baselines_get_as_many_probes_as_each_peer():
    seen = baselines.random_probes(Scenario(planted(4, 50, 1, 0, seed=0), [5, 20], 0))
    assert np.count_nonzero(seen, axis=1).tolist() == [5, 20, 5, 20]


def test_a_peer_that_is_too_sure_shows_in_both_measures_of_honesty():
    truth, chances = np.array([[100] * 7 + [-100] * 3], np.int8), np.full((1, 10), 0.9)
    runs = [Predictions(truth, truth == 0, chances, chances, None)]
    assert metrics.calibration_error(runs) == pytest.approx(0.2)
    assert metrics.expected_error_gap(runs) == pytest.approx(-20)


def small(seed):
    return populations.parliament(10, 60, seed)


def test_silence_does_no_harm_beyond_silence():
    harm = Case("", small, [15], adversary="silent", liars=3).run(0)
    assert (harm["times the errors"], harm["worst loss"], harm["largest rise"]) == (1, 0, 0)


@pytest.mark.parametrize("goal", search.GOALS.values(), ids=search.GOALS)
def test_the_search_keeps_the_policy_that_did_most_harm(goal):
    goal, tried = goal._replace(case=replace(goal.case, table=small, budgets=[15], liars=4)), {}

    def map_(harm, policies):
        tried.update((policy, harm(policy)) for policy in policies)
        return tried.values()

    ((policy, harm),) = search.search(goal, map_, generations=1, population=3)
    assert min(tried.values()) < harm == max(tried.values())
    assert policy == pytest.approx(max(tried, key=tried.get), abs=0.005)
