"""Each mechanism against networkx or its definition."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from trust_graphs import (
    PEERS,
    as_networkx,
    dense,
    edge_lists,
    going_on,
    hitting_chances,
    tangle,
    view,
)

from lightbin.errors import InputError
from lightbin.protocol.reputation import distrust, elimination, visits, walk_mechanisms
from lightbin.protocol.reputation.flow_floors import easy_flows
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import NAMES, mechanism_named

CORE = walk_mechanisms.MAX_CORE_PEERS_BY_DEFAULT
few = settings(max_examples=40)


@few
@given(edge_lists)
def test_pagerank_and_eigentrust_agree_with_networkx(edges):
    graph = as_networkx(PEERS, edges)
    for name, starts in ("pagerank", [0]), ("global-pagerank", graph), ("eigentrust", [2, 5]):
        restarts = dict.fromkeys(starts, 1)
        expected = nx.pagerank(graph, personalization=restarts, tol=1e-11, max_iter=500)
        scores = view(name, edges, pretrusted=[2, 5])
        assert scores == pytest.approx([*expected.values()], abs=1e-8)


@few
@given(edge_lists)
def test_hitting_time_is_the_chance_of_meeting_a_peer_before_a_restart(edges):
    chances = hitting_chances(PEERS, edges)
    assert view("hitting-time", edges) == pytest.approx(chances[0], abs=1e-12)
    assert view("global-hitting-time", edges) == pytest.approx(chances.mean(axis=0))
    assert view("global-hitting-time", edges, pretrusted=[3]) == pytest.approx(chances[3])


@pytest.mark.parametrize("edges_per_peer", [0, 1, 2, 3])
def test_elimination_gives_the_dense_inverse(edges_per_peer):
    size, edges = 500, tangle(500, 1, edges_per_peer)
    expected = np.linalg.inv(np.eye(size) - going_on(size, edges))
    counts = TrustGraph(size, edges).visits(0.15, CORE)
    assert isinstance(counts.solver, elimination.Layer)
    np.testing.assert_allclose(counts.returns, expected.diagonal(), atol=1e-12)
    draws = np.random.default_rng(0)
    # A few entries are traced through the layers, and most of a row is solved for.
    for rows in draws.integers(size, size=300), np.arange(size), np.full(4 * size, 3):
        columns = np.where(
            draws.random(len(rows)) < 0.3, rows, draws.integers(size, size=len(rows))
        )
        np.testing.assert_allclose(
            counts.between(rows, columns), expected[rows, columns], atol=1e-12
        )
    np.testing.assert_allclose(counts.starting(np.eye(size)), expected.T, atol=1e-12)
    np.testing.assert_allclose(
        counts.solver.solve(np.eye(size), forward=False), expected, atol=1e-12
    )


def test_the_far_end_of_a_long_chain_keeps_its_precision():
    chain = [(peer, peer + 1, 1) for peer in range(1999)]
    scores = view("hitting-time", chain, size=2000)
    np.testing.assert_allclose(scores, 0.85 ** np.arange(2000), rtol=1e-10)


def test_walks_come_within_their_stated_error():
    graph = TrustGraph(200, tangle(200, 2))
    sampled = mechanism_named("hitting-time(walks=100000, seed=3)")
    errors = abs(sampled(graph, 0) - mechanism_named("hitting-time")(graph, 0))
    assert 0 < errors.max() <= sampled.error(graph) < 0.004


@pytest.mark.parametrize("limit", ["MAX_CORE_PEERS_BY_DEFAULT", "MAX_PEERS_EXACT_BY_DEFAULT"])
def test_a_graph_past_a_limit_is_sampled_and_says_so(monkeypatch, limit):
    exact = view("hybrid", tangle(300, 3), size=300)
    monkeypatch.setattr(walk_mechanisms, limit, 10)
    monkeypatch.setattr(walk_mechanisms, "MAX_EDGES_EXACT_BY_DEFAULT", 10)
    graph, mechanism = TrustGraph(300, tangle(300, 3)), mechanism_named("hybrid")
    assert mechanism.error(graph) == 0.0005
    assert 0 < abs(mechanism(graph, 0) - exact).max() < 0.001
    assert mechanism_named("hybrid(walks=0)")(graph, 0).tolist() == exact.tolist()


def test_whoever_insists_on_exact_scores_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(walk_mechanisms, "MAX_CORE_PEERS", 10)
    with pytest.raises(InputError, match="too large and tangled"):
        view("hitting-time(walks=0)", tangle(300, 3), size=300)


def assert_flows_agree(size, edges, source, targets):
    graph, flows = as_networkx(size, edges), view("max-flow", edges, source, size)
    for target in set(targets) - {source}:
        expected = nx.maximum_flow_value(graph, source, target, "weight")
        assert flows[target] == pytest.approx(expected, rel=1e-11)


@few
@given(edge_lists)
def test_max_flow_agrees_with_networkx(edges):
    assert_flows_agree(PEERS, edges, 0, range(PEERS))


@pytest.mark.parametrize(("size", "seed"), [(30, 0), (30, 1), (30, 2), (70, 3)])
def test_max_flow_across_a_narrow_bridge_agrees_with_networkx(size, seed):
    """The largest is compiled."""
    far_side = [(a + size, b + size, weight) for a, b, weight in tangle(size, seed + 9, 5)]
    edges = [*tangle(size, seed, 5), *far_side, (1, size, 2.5), (2, size + 1, 0.3), (size, 3, 1)]
    assert_flows_agree(2 * size, edges, seed, range(0, 2 * size, size // 30))


def camps(size, seed, density, crossing):
    """Three camps, with edges within them by `density`, and between them by `crossing`."""
    draws, camp = np.random.default_rng(seed), np.arange(size) % 3
    is_edge = draws.random((size, size)) < np.where(camp == camp[:, None], density, crossing)
    return [(a, b, draws.choice([0.1, 1 / 3, 1, 7])) for a, b in np.argwhere(is_edge).tolist()]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("density", "crossing"), [(1, 1), (0.4, 0.4), (1, 0.05), (0.7, 0.2)])
def test_max_flow_where_trust_is_dense_agrees_with_networkx(seed, density, crossing):
    assert_flows_agree(24, camps(24, seed, density, crossing), seed, range(24))


@pytest.mark.parametrize("density", [0.2, 0.5, 1])
def test_an_easy_flow_is_never_more_than_the_earlier_targets_could_send(density):
    edges, targets = camps(18, 0, density, density / 2), np.arange(1, 16)
    graph, found = as_networkx(18, edges), easy_flows(dense(18, edges), 0, targets)
    most = []
    for target in targets:
        graph.add_edge("sources", target - 1)
        most.append(nx.maximum_flow_value(graph, "sources", target, "weight"))
    assert (found <= np.array(most) + 1e-12).all()
    assert found.sum() > 0.8 * sum(most)


@pytest.mark.parametrize("size", [PEERS, 64, 65, 400])
def test_shortest_path_is_one_over_the_hops(size):
    edges = tangle(size, size, 2)
    hops = nx.single_source_shortest_path_length(as_networkx(size, edges), 0)
    expected = [1 / max(hops[peer], 1) if peer in hops else 0 for peer in range(size)]
    assert view("shortest-path", edges, size=size).tolist() == expected


@pytest.mark.parametrize(("size", "pair_ns"), [(40, 0), (140, 0), (140, 1e4), (40, 1e9)])
def test_the_first_rater_on_the_walk_gives_the_verdict(monkeypatch, size, pair_ns):
    """The dearer a pair of raters, the more targets are weighed by steps."""
    monkeypatch.setattr(distrust, "_PAIR_NS", pair_ns)
    edges = [*tangle(size, 4), (0, 39, 1), (39, 7, 0)]
    graph, ratings = TrustGraph(size, edges), dense(size, edges)
    expected = np.zeros((2, size))
    for target in range(size):
        steps = going_on(size, edges)
        steps[[a for a, b, _ in edges if b == target != a]] = 0
        arrivals = np.linalg.inv(np.eye(size) - steps)[0]
        expected[:, target] = (
            arrivals @ (ratings[:, target] > 0),
            arrivals @ (ratings[:, target] < 0),
        )
    assert expected.max(axis=1).min() > 0.1
    monkeypatch.setattr(distrust, "_RATINGS_PER_BATCH", 500)
    exact = distrust.exact_verdicts(graph, graph.visits(0.15, CORE), 0, 0.15)
    np.testing.assert_allclose(exact, expected, atol=1e-12)
    monkeypatch.setattr(distrust, "_RATINGS_PER_BATCH", 50_000)
    np.testing.assert_allclose(
        distrust.sample_verdicts(graph, 0, 0.15, 20_000, 0), expected, atol=0.012
    )


def test_distrust_orders_friends_strangers_and_friends_enemies():
    friend, friends_enemy, stranger, enemy, enemys_enemy, enemys_friend = range(1, 7)
    edges = [(0, friend, 1), (friend, friends_enemy, -1), (0, enemy, -1)]
    scores = view("distrust", [*edges, (enemy, enemys_enemy, -9), (enemy, enemys_friend, 9)])
    assert scores[friend] > scores[stranger] > 0.5 > scores[friends_enemy] > scores[enemy] == 0
    assert scores[enemys_enemy] == scores[enemys_friend] == scores[stranger]


def test_a_hybrid_of_hybrids_weighs_each_part_with_flow_scaled_by_the_viewers_capacity():
    edges = tangle(PEERS, 5, 4)
    flow = view("max-flow", edges) / dense(PEERS, edges)[0].clip(0).sum()
    inner = 0.25 * flow + 0.75 * view("shortest-path", edges)
    expected = 0.3 * view("pagerank(restart=0.4)", edges) + 0.7 * inner
    name = "hybrid(pagerank, hybrid(max-flow, shortest-path, 0.25), alpha=0.3, restart=0.4)"
    assert view(name, edges) == pytest.approx(expected)
    halves = (view("hitting-time", edges) + view("shortest-path", edges)) / 2
    assert view("hybrid", edges).tolist() == halves.tolist()


@pytest.mark.parametrize("name", NAMES)
def test_a_graph_without_edges_has_scores(name):
    scores = view(name, [])
    assert np.isfinite(scores).all()
    assert len(set(scores[1:])) == 1


@pytest.mark.parametrize(
    "name",
    [
        *["", "karma", "hybrid(pagerank)", "hybrid(alpha=2)", "hybrid(colour=1)", "(" * 400, "\0"],
        *["max-flow(restart=0.2)", "pagerank(0.2)", "pagerank(restart=0)", "pagerank(restart='a')"],
        *["hitting-time(walks=1.5)", "hybrid(" * 99, "__import__('os').getcwd()", None],
    ],
    ids=lambda name: repr(name)[:30],
)
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError):
        mechanism_named(name)


def test_changed_reports_correct_the_counts_without_starting_again(monkeypatch):
    monkeypatch.setattr(visits, "_MOST_CHANGES", 6)
    size, edges, draws = 300, tangle(300, 6), np.random.default_rng(0)
    graph = TrustGraph(size, edges)
    solver = graph.visits(0.15, CORE).solver
    for change in range(9):
        peer = change % 4
        report = [(int(t), draws.choice([1, 3, -1])) for t in draws.integers(size, size=change)]
        graph = graph.with_report(peer, report)
        edges = [e for e in edges if e[0] != peer] + [(peer, *edge) for edge in report]
        assert (graph.visits(0.15, CORE).solver is solver) == (change < 6)
        for name in "hitting-time", "global-hitting-time", "distrust":
            scores, afresh = mechanism_named(name)(graph, 1), view(name, edges, 1, size)
            np.testing.assert_allclose(scores, afresh, atol=1e-11)
            assert ((scores == 0) == (afresh == 0)).all()
