"""`lightbin.reputation`, `TrustNetwork`, and mechanisms in a node's scoring."""

import subprocess
import sys
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from trust_graphs import tangle

from lightbin import InputError, TrustNetwork, reputation
from lightbin.opinion_table import planted
from lightbin.protocol.reputation.mechanisms import NAMES
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.scenario.scenario import Scenario

DIAMOND = [
    ("me", "ann", 3),
    ("me", "bob", 1),
    ("ann", "cy", 2),
    ("bob", "cy", 5),
    ("ann", "bob", 1),
]


def test_every_kind_of_networkx_graph_goes_in_and_the_best_peer_comes_out_first():
    edges = [(1, "b", {"weight": 2}), ("b", (3,), {}), ("b", 1, {"weight": 2})]
    directed = nx.DiGraph(edges)
    directed.add_node("alone")
    scores = reputation(directed, 1, mechanism="max-flow")
    assert list(scores.items()) == [(1, 2), ("b", 2), ((3,), 1), ("alone", 0)]
    assert reputation(nx.Graph(edges), (3,), "max-flow")[1] == 1
    assert reputation(nx.MultiDiGraph(edges * 2), 1, "max-flow")["b"] == 4
    assert reputation(directed, 1, "max-flow", weight=None)["b"] == 1
    assert reputation(directed, 1, "hitting-time", restart=0.5)["b"] == 0.5
    assert reputation(directed, 1, "eigentrust", pretrusted=["alone"])["alone"] == 1
    assert (scores.error, reputation(directed, 1, "hitting-time", walks=100).error) == (0, 0.1)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_a_view_of_the_edges_gives_what_its_graph_does(kind):
    graph = kind([(a, b, {"weight": weight}) for a, b, weight in DIAMOND * 2])
    views = [graph.edges, graph.edges(data=True), graph.edges(data="weight")]
    if graph.is_multigraph():
        views.append(graph.edges(keys=True, data=True))
        unweighted = reputation(graph, "bob", "max-flow", weight=None)
        assert reputation(graph.edges(list(graph), keys=True), "bob", "max-flow") == unweighted
    for view in views:
        assert reputation(view, "bob", "max-flow") == reputation(graph, "bob", "max-flow")


def test_peers_are_the_callers_own_keys_in_whatever_normal_form():
    assert list(reputation([("\xe9", "e\u0301")], "\xe9")) == ["\xe9", "e\u0301"]
    with pytest.raises(InputError, match=r"there is a 'e\\u0301'"):
        reputation([("a", "e\u0301")], "\xe9")


@pytest.mark.parametrize(
    ("graph", "options", "complaint"),
    [
        ({(1, 2): 5}, {}, "a graph is a networkx graph"),
        (nx.DiGraph(), {}, "the graph is empty"),
        ([("a", "b")], {}, "there is no peer 1 in"),
        ([("1", "b")], {}, "there is a '1'"),
        ([(1, 2, float("nan"))], {}, "the weight from 1 to 2 is nan"),
        (nx.DiGraph([(1, 2, {"weight": float("inf")})]), {}, "not a finite number"),
        ([(1, 2, 1e308), (1, 3, 1e308)], {}, "sum of them all"),
        ([(1, 2, "high")], {}, "must be a number"),
        ("edges.csv", {}, "a graph is a networkx graph"),
        ([(1, 2)], {"pretrusted": [3]}, "there is no peer 3"),
        ([(1, 2)], {"restart": 0}, "restart must be"),
    ],
)
def test_bad_input_gets_a_clear_error(graph, options, complaint):
    with pytest.raises(InputError, match=complaint):
        reputation(graph, 1, **options)


def test_a_small_graph_needs_neither_numba_nor_networking():
    program = f"""
import sys, lightbin
for name in {NAMES}:
    lightbin.reputation([(a, a * b % 64) for a in range(64) for b in range(9)], 1, name)
print([m for m in sys.modules if m.startswith(("numba", "asyncio", "lightbin.node", "libp2p"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize("name", [name for name in NAMES if name != "distrust"])
def test_where_there_are_no_loops_the_paths_add_up_to_the_score(name):
    network = TrustNetwork(DIAMOND)
    for target, score in network.scores("me", name).items():
        paths = network.explain("me", target, name, paths=20)
        amounts = [path.amount for path in paths]
        assert amounts == sorted(amounts, reverse=True)
        assert sum(amounts) == pytest.approx(score)
        assert all(path.peers[-1] == target for path in paths)


@pytest.mark.parametrize("name", ["max-flow", "hitting-time", "pagerank"])
def test_paths_follow_real_edges_and_carry_no_more_than_the_score(name):
    edges = [edge for edge in tangle(60, 1, 5) if edge[2] > 0]
    network = TrustNetwork(edges)
    paths, score = network.explain(0, 1, name, paths=50), network.scores(0, name)[1]
    assert len(paths) > 5
    assert {step for path in paths for step in pairwise(path.peers)} <= {e[:2] for e in edges}
    total = sum(path.amount for path in paths)
    assert total == pytest.approx(score) if name == "max-flow" else score / 4 < total < score


def test_distrust_is_explained_by_who_gave_which_verdict():
    network = TrustNetwork([*DIAMOND, ("ann", "eve", -1), ("cy", "eve", 1), ("zed", "me", 1)])
    paths = network.explain("me", "eve", "distrust")
    assert [(path.peers, path.amount) for path in paths] == [
        (("me", "ann", "eve"), pytest.approx(-0.85 * 3 / 4)),
        (("me", "bob", "cy", "eve"), pytest.approx(0.85**2 / 4)),
    ]
    assert [network.explain("me", "zed", name) for name in ("distrust", "hybrid", "max-flow")] == [
        []
    ] * 3


@pytest.mark.parametrize("name", NAMES)
def test_an_update_gives_what_a_new_network_would(name):
    network = TrustNetwork(DIAMOND)
    network.scores("me", name)
    network.update("ann", {"me": 1, "bob": -2})
    network.scores("me", name)
    network.update("cy", {"new": 4})
    with pytest.raises(InputError):
        network.update("cy", {"never": float("nan")})
    edges = [e for e in DIAMOND if e[0] != "ann"] + [("ann", "me", 1), ("ann", "bob", -2)]
    assert network.scores("me", name) == pytest.approx(
        reputation([*edges, ("cy", "new", 4)], "me", name)
    )


@pytest.mark.parametrize("name", [None, "hitting-time", "pagerank", "max-flow"])
def test_recommendations_follow_the_votes_that_trust_reaches(name):
    votes = [("ann", "film", 1), ("bob", "film", -0.2), ("bob", "book", -1), ("me", "seen", 1)]
    votes += [(f"stranger{n}", item, 9) for n in range(9) for item in ("book", "spam")]
    votes += [("cy", "play", 1), ("cy", "play", -1)]
    advice = TrustNetwork(DIAMOND).recommend("me", votes, name)
    signs = {item: np.sign(score) for item, score in advice.items()}
    assert signs == {"film": 1, "spam": 0, "play": 0, "book": -1}


@pytest.mark.parametrize("name", [*NAMES, "hybrid(pagerank, max-flow, 0.3)"])
def test_any_mechanism_can_drive_scoring_against_liars(name):
    table = planted(16, 400, 2, 4, seed=1)
    scenario = Scenario(table, [120], 1, [("hijack", 2)], mechanism=name)
    verdict = judge(simulate(scenario, lambda _: None))
    assert verdict.lost_trust == [14, 15]
    assert verdict.accuracy.lightbin.wrong.mean() < verdict.accuracy.plain_majority.wrong.mean() / 2


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("amounts", [(0.1, 0.2, -0.3), (0.3, -0.1, -0.2)])
def test_fractions_that_cancel_are_a_neutral_rating(name, amounts):
    repeated = TrustNetwork([*(("a", "b", amount) for amount in amounts), ("b", "c", 1)])
    neutral = TrustNetwork([("a", "b", 0), ("b", "c", 1)])
    assert repeated.scores("a", name) == neutral.scores("a", name)


@pytest.mark.parametrize("name", [None, "hitting-time"])
def test_advice_is_the_same_in_any_unit_of_trust_and_says_if_it_is_sampled(name):
    edges, votes = [("a", "b", 2), ("a", "c", 1), ("b", "z", 5)], [("b", "x", 1), ("c", "x", -1)]
    in_tenths = TrustNetwork([(one, other, weight / 10) for one, other, weight in edges])
    assert in_tenths.recommend("a", votes, name) == pytest.approx(
        TrustNetwork(edges).recommend("a", votes, name)
    )
    assert TrustNetwork(edges, walks=100).recommend("a", votes, name).error == 0.1


def test_a_weight_that_no_edge_has_is_refused():
    with pytest.raises(InputError, match="no edge has the attribute 'ratng'"):
        TrustNetwork(nx.DiGraph([("a", "b", {"rating": -1})]), weight="ratng")
