"""Shapes on which a careless method is quadratic or worse. Work is counted, not timed."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest

from lightbin import reputation
from lightbin.protocol.reputation import flow, flow_search

SIZE = 3000
SHAPES = {
    "star in": lambda: nx.DiGraph((peer, SIZE) for peer in range(SIZE)),
    "star out": lambda: nx.DiGraph((0, peer) for peer in range(SIZE)),
    "star": lambda: nx.star_graph(SIZE),
    "fan": lambda: nx.DiGraph(nx.wheel_graph(SIZE).edges),
    "ring": lambda: nx.cycle_graph(SIZE),
    "tree": lambda: nx.full_rary_tree(3, SIZE),
}


@pytest.mark.parametrize("name", ["hybrid", "distrust"])
@pytest.mark.parametrize("shape", SHAPES)
def test_exact_scores_take_far_less_memory_than_a_table_of_all_pairs(shape, name):
    graph = SHAPES[shape]()
    tracemalloc.start()
    try:
        assert reputation(graph, 0, name).error == 0
        assert tracemalloc.get_traced_memory()[1] < 8 * SIZE**2 / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("graph", [nx.cycle_graph(1000), nx.circular_ladder_graph(500)])
def test_flows_do_not_each_go_the_whole_way_round(monkeypatch, graph):
    levels, widen = [], flow_search._widen
    monkeypatch.setattr(flow, "find_spec", lambda _: None)
    monkeypatch.setattr(flow_search, "_widen", lambda *given: levels.append(1) or widen(*given))
    assert set(reputation(graph, 0, "max-flow").values()) == {graph.degree[0]}
    assert 1000 < len(levels) < 40_000


@pytest.mark.parametrize("shape", [nx.cycle_graph(140), nx.grid_2d_graph(12, 12)])
def test_flows_taken_out_of_order_agree_with_networkx(shape):
    graph, draws = nx.DiGraph(shape), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: draws.uniform(1, 3) for edge in graph.edges}, "weight")
    source, *targets = graph
    flows = reputation(graph, source, "max-flow")
    for target in targets[::6]:
        expected = nx.maximum_flow_value(graph, source, target, "weight")
        assert flows[target] == pytest.approx(expected, rel=1e-11)
