"""What users of other graph libraries ran into."""

import numpy as np
import pytest
from trust_graphs import tangle, view

from lightbin import reputation
from lightbin.protocol.reputation.mechanisms import NAMES

PERSONAL = [name for name in NAMES if "global" not in name and name != "distrust"]


def test_1_a_walk_that_meets_a_dead_end_returns_to_the_viewer():
    assert view("pagerank", [(0, 1, 1)], size=3) == pytest.approx([1 / 1.85, 0.85 / 1.85, 0])


@pytest.mark.parametrize("name", PERSONAL)
@pytest.mark.parametrize("size", [4, 200])
def test_1_unreachable_peers_score_exactly_zero(name, size):
    island = [(a + size, b + size, weight) for a, b, weight in tangle(size, 1)]
    edges = [*tangle(size, 0), *island, (size, 0, 9), (0, size, 0), (1, size + 1, -4), (0, 1, 9)]
    scores = view(name, edges, size=2 * size)
    assert scores[1] > 0
    assert not scores[size:].any()


@pytest.mark.parametrize("name", NAMES)
def test_2_every_mechanism_ignores_self_loops_and_all_but_one_negative_edges(name):
    edges = [(0, 1, 2), (1, 2, 1), (1, 0, 1), (2, 3, 4)]
    plain = view(name, edges).tolist()
    assert view(name, [*edges, (0, 0, 5), (1, 1, 7), (3, 3, -1)]).tolist() == plain
    assert (view(name, [*edges, (1, 3, -5), (3, 0, -1)]).tolist() == plain) == (name != "distrust")


def test_3_pagerank_is_as_accurate_on_a_large_graph():
    size = 200_000
    leaves = np.arange(1, size)
    star = np.column_stack([leaves, 0 * leaves, np.ones(size - 1)])
    expected = np.ones(size)
    expected[0] += 0.85 * (size - 1)
    assert abs(view("global-pagerank", star, size=size) - expected / expected.sum()).sum() < 1e-9


def test_3_pagerank_converges_where_a_walk_mixes_slowly():
    ring = [(peer, (peer + 1) % 1000, 1) for peer in range(1000)]
    expected = 0.99 ** np.arange(1000)
    scores = view("pagerank(restart=0.01)", ring, size=1000)
    assert abs(scores - expected / expected.sum()).sum() < 1e-9


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1, 1e200])
def test_4_fractional_capacities_give_the_right_cut(unit):
    edges = [(0, 1, 0.1), (0, 2, 0.2), (0, 5, 0.7), (1, 3, 0.7), (2, 3, 0.7), (3, 4, 0.3 + 1e-9)]
    flows = view("max-flow", [(a, b, unit * weight) for a, b, weight in [*edges, (5, 4, 1e-7)]])
    assert flows[3:5] / unit == pytest.approx([0.3, 0.3 + 1e-7], rel=1e-12)


def test_4_what_rounding_leaves_on_an_edge_is_not_taken_for_a_cut():
    for seed in range(80):
        edges = tangle(25, seed, 5)
        whole = view("max-flow", [(a, b, round(10 * weight)) for a, b, weight in edges], size=25)
        assert view("max-flow", edges, size=25) == pytest.approx(whole / 10)


@pytest.mark.parametrize("name", NAMES)
def test_5_repeated_edges_add_up_good_minus_bad(name):
    repeated = [(0, 1, 1), (0, 1, 1), (0, 1, 1), (0, 1, -1), (0, 2, 1), (0, 3, 1), (0, 3, -2)]
    assert view(name, repeated).tolist() == view(name, [(0, 1, 2), (0, 2, 1), (0, 3, -1)]).tolist()


def test_5_a_zero_edge_is_neither_missing_nor_of_the_usual_weight():
    edges = [("me", "friend", 1), ("friend", "them", -1)]
    assert reputation([("me", "them", 0)], "me", "hybrid") == {"me": 1, "them": 0}
    # The viewer's own neutral verdict comes before its friend's.
    assert reputation(edges, "me", "distrust")["them"] < 0.1
    assert reputation([*edges, ("me", "them", 0)], "me", "distrust")["them"] > 0.5


@pytest.mark.parametrize("name", ["hitting-time", "hitting-time(walks=999)", "hybrid"])
def test_6_a_peer_gains_nothing_by_cutting_its_own_edges(name):
    chain = [(peer, peer + 1, 1) for peer in range(6)]
    assert view(name, chain[:1])[1] == pytest.approx(view(name, chain)[1], rel=1e-12)
