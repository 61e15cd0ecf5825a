import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightbin.protocol.reputation.graph import RESTART, TrustGraph
from lightbin.protocol.reputation.mechanisms import MECHANISMS, hitting_time, shortest_path

PEERS, SYBILS = 7, 3


def edge_lists(sources, targets):
    return st.lists(st.tuples(sources, targets, st.integers(1, 9)), max_size=20)


graphs = edge_lists(st.integers(0, PEERS - 1), st.integers(0, PEERS - 1))


@given(graphs)
def test_hitting_time_is_the_chance_of_meeting_a_peer_before_a_restart(edges):
    weights = np.zeros((PEERS, PEERS))
    for source, target, weight in edges:
        weights[source, target] += weight * (source != target)
    steps = (1 - RESTART) * weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    chances = np.eye(PEERS)
    for _ in range(300):
        chances = steps @ chances
        np.fill_diagonal(chances, 1)
    assert hitting_time(TrustGraph(PEERS, edges), 0) == pytest.approx(chances[0], abs=1e-9)


@given(graphs)
def test_shortest_path_is_one_over_the_hops(edges):
    graph = nx.DiGraph([edge[:2] for edge in edges])
    graph.add_node(0)
    hops = nx.single_source_shortest_path_length(graph, 0)
    expected = [1 / max(hops[peer], 1) if peer in hops else 0 for peer in range(PEERS)]
    assert shortest_path(TrustGraph(PEERS, edges), 0).tolist() == expected


@pytest.mark.parametrize("name", MECHANISMS)
@given(
    graphs,
    edge_lists(st.integers(PEERS - 1, PEERS + SYBILS - 1), st.integers(0, PEERS + SYBILS - 1)),
)
def test_no_misreport_or_sybil_changes_a_peers_own_score(name, edges, lies):
    attacker = PEERS - 1
    attacked = [edge for edge in edges if edge[0] != attacker] + lies
    before, after = (MECHANISMS[name](TrustGraph(PEERS + SYBILS, e), 0) for e in (edges, attacked))
    assert after[attacker] == pytest.approx(before[attacker], abs=1e-9)


@pytest.mark.parametrize("name", MECHANISMS)
def test_peers_who_only_endorse_each_other_score_exactly_zero(name):
    edges = [(0, 1, 1), (2, 3, 9), (3, 2, 9), (3, 0, 9), (0, 2, 0), (1, 3, -4)]
    assert MECHANISMS[name](TrustGraph(4, edges), 0)[2:].tolist() == [0, 0]
