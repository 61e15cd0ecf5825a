"""Tang's thesis claim by claim, with its errors corrected."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trust_graphs import PEERS, edge_lists, peers, view, weights

from lightbin.errors import InputError
from lightbin.protocol.reputation.audit import (
    ATTACKER,
    add_sybils,
    audit,
    misreport,
    sybil,
    sybil_ring,
    sybil_star,
    whitewash,
)
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanism import Hybrid
from lightbin.protocol.reputation.mechanisms import NAMES, ShortestPath, mechanism_named

# The viewer is 0. The attacker is 1, and the viewer's edge to 2 usually leads there.
ROUNDING = 1e-9
RIVALS = slice(2, PEERS)
TRIANGLE = [(0, 1, 1), (0, 2, 1), (1, 2, 1), (2, 0, 1)]
CUT = misreport([])

ours = st.sampled_from([ATTACKER, *map(sybil, range(3))])
misreports = st.lists(st.tuples(peers, weights), max_size=4).map(misreport)
sybil_strategies = st.one_of(
    st.lists(st.tuples(ours, ours | peers, weights), max_size=10).map(lambda e: add_sybils(3, e)),
    st.sampled_from([sybil_star(30, 1000), sybil_ring(2, 1000)]),
)
manipulations = st.one_of(
    st.builds(lambda first, second: first.then(second), misreports, sybil_strategies),
    misreports,
    sybil_strategies,
)
graphs = edge_lists.map(lambda edges: TrustGraph(PEERS, [(0, 2, 1), (2, 1, 1), *edges]))
few = settings(max_examples=30)


def before_and_after(name, graph, manipulation):
    """Scaled as a hybrid scales them."""
    mechanism = mechanism_named(name)
    attacked, _ = manipulation.apply(graph, 1)
    return (mechanism(g, 0) / mechanism.scale(g, 0) for g in (graph, attacked))


@pytest.mark.parametrize(
    "name",
    [
        *NAMES,
        "hitting-time(walks=200)",
        "global-hitting-time(walks=200)",
        "hybrid(pagerank, max-flow, 0.3)",
        "hybrid(hitting-time, shortest-path, 0.1, walks=200)",
        "hybrid(hybrid(eigentrust, max-flow), shortest-path, 0.2)",
    ],
)
@few
@given(graphs, manipulations)
def test_table_2_2_no_manipulation_gains_more_than_is_stated(name, graph, manipulation):
    guarantee = mechanism_named(name).guarantee
    before, after = before_and_after(name, graph, manipulation)
    assert after.min() >= 0
    assert after.max() <= 1 + ROUNDING
    assert after[1] <= before[1] + guarantee.value + ROUNDING
    out_of_reach = before[RIVALS] > before[1] + guarantee.rank + ROUNDING
    assert (after[RIVALS][out_of_reach] > after[1]).all()


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("pagerank", "0.459-value-strategyproof"),
        ("hitting-time", "value-strategyproof, 0.5-rank-strategyproof"),
        ("max-flow", "value-strategyproof, 0.5-rank-strategyproof"),
        ("shortest-path", "value-strategyproof, rank-strategyproof"),
        ("distrust", "value-strategyproof, but whitewashing can pay"),
        # Lemma 4, theorem 13, theorem 12 (which is below 0.5 alpha), and lemma 9.
        ("hybrid(hitting-time, max-flow)", "value-strategyproof"),
        ("hybrid(alpha=0.2)", "value-strategyproof, 0.2-rank-strategyproof"),
        ("hybrid(pagerank, max-flow, 0.1)", "0.0459-value-strategyproof"),
        ("hybrid(pagerank, global-pagerank, 0.25)", "0.602-value-strategyproof"),
    ],
)
def test_each_mechanism_states_its_guarantee(name, stated):
    assert str(mechanism_named(name).guarantee) == stated


@pytest.mark.parametrize("name", ["hitting-time", "hitting-time(walks=200)", "max-flow"])
@few
@given(graphs, manipulations)
def test_theorem_3_a_peer_cannot_pass_one_twice_as_reputable(name, graph, manipulation):
    before, after = before_and_after(name, graph, manipulation)
    assert (after[RIVALS] >= before[RIVALS] - before[1] - ROUNDING).all()
    assert (after[RIVALS][before[RIVALS] >= 2 * before[1]] >= after[1] - ROUNDING).all()


@pytest.mark.parametrize("name", ["hitting-time(walks=300)", "distrust(walks=300)"])
@few
@given(graphs, manipulations)
def test_sampled_scores_are_value_strategyproof_to_the_last_bit(name, graph, manipulation):
    before, after = before_and_after(name, graph, manipulation)
    assert after[1] == before[1]


@few
@given(graphs, manipulations, st.floats(0, 1))
def test_theorem_12_pagerank_with_max_flow_gains_at_most_half_alpha(graph, manipulation, alpha):
    before, after = before_and_after(f"hybrid(pagerank, max-flow, {alpha})", graph, manipulation)
    assert after[1] <= before[1] + alpha / 2 + ROUNDING


@few
@given(graphs, manipulations, st.floats(0, 0.5))
def test_theorem_13_the_default_hybrid_is_alpha_rank_strategyproof(graph, manipulation, alpha):
    before, after = before_and_after(f"hybrid(alpha={alpha})", graph, manipulation)
    assert (after[RIVALS][before[RIVALS] >= before[1] + alpha + ROUNDING] >= after[1]).all()


@pytest.mark.parametrize("name", ["distrust", "distrust(walks=300)"])
@few
@given(graphs, manipulations)
def test_sybils_move_distrust_no_further_than_their_owner_could_alone(name, graph, manipulation):
    mechanism = mechanism_named(name)
    with_sybils = mechanism(manipulation.apply(graph, 1)[0], 0)[RIVALS]
    lowest, highest = (
        mechanism(graph.with_report(1, [(peer, sign) for peer in range(PEERS)]), 0)[RIVALS]
        for sign in (-1, 1)
    )
    assert (lowest - ROUNDING <= with_sybils).all()
    assert (with_sybils <= highest + ROUNDING).all()


@dataclass(frozen=True)
class Rigged(ShortestPath):
    """The lemmas' made-up mechanisms."""

    rule: object

    def __call__(self, graph, source):
        scores = self.rule(graph)
        return np.r_[scores, np.zeros(graph.size - len(scores))]


def test_lemmas_5_and_10_a_hybrid_of_rank_strategyproof_parts_need_not_be():
    first = Rigged(lambda graph: [0, 0, 1])
    second = Rigged(lambda graph: [0, 1.5, graph.weights[1, 2]])
    graph = TrustGraph(3, [(1, 2, 1)])
    found = [audit(m, graph, 0, 1, 0) for m in (first, second, Hybrid(first, second, 0.5))]
    assert [(f.honest.rank, f.best_for_rank.rank) for f in found] == [(2, 2), (1, 1), (2, 1)]


@few
@given(graphs, manipulations)
def test_lemmas_6_and_11_it_is_if_they_rank_alike(graph, manipulation):
    hybrid = Hybrid(ShortestPath(), Rigged(lambda graph: 0.5 ** graph.hops(0)), 0.3)
    before, after = hybrid(graph, 0), hybrid(manipulation.apply(graph, 1)[0], 0)
    assert (after[RIVALS][before[RIVALS] > before[1]] > after[1]).all()


def test_lemmas_7_and_8_one_weak_part_makes_a_weak_hybrid():
    found = audit(mechanism_named("hybrid(pagerank, shortest-path)"), TrustGraph(3, TRIANGLE), 0, 1)
    assert found.best_for_score.score > found.honest.score + 0.05
    assert (found.honest.rank, found.best_for_rank.rank) == (2, 1)


@pytest.mark.parametrize("name", NAMES)
def test_the_audit_finds_an_attack_wherever_table_2_2_promises_nothing(name):
    mechanism = mechanism_named(name)
    graph = TrustGraph(4, [*TRIANGLE, (0, 3, 1), (3, 2, 0.001), (3, 0, 1), (3, 1, 0.01)])
    found = audit(mechanism, graph, 0, 1)
    assert (found.best_for_score.score > found.honest.score) == (mechanism.guarantee.value > 0)
    if name != "distrust":
        assert (found.best_for_rank.rank < found.honest.rank) == (mechanism.guarantee.rank > 0)


def test_the_audit_finds_slander_and_whitewashing_under_distrust():
    distrust = mechanism_named("distrust")
    found = audit(distrust, TrustGraph(4, [(0, 3, 1), (3, 1, -1), (3, 2, 1)]), 0, 1)
    assert found.best_for_score.move == "return under a new name"
    edges = [(0, 3, 1), (0, 4, 1), (3, 1, 1), (4, 2, 1), (1, 2, 1)]
    found = audit(distrust, TrustGraph(5, edges), 0, 1)
    assert (found.honest.rank, found.best_for_rank.rank) == (4, 3)


def test_without_sybils_the_audit_finds_the_peer_that_returns_a_walk():
    edges = [(0, 1, 1), (0, 2, 1), (0, 3, 1), (1, 2, 1), (3, 1, 1)]
    found = audit(mechanism_named("pagerank"), TrustGraph(4, edges), 0, 1, sybils=0)
    assert found.best_for_score.move == "vouch only for 3"


@pytest.mark.parametrize("name", ["pagerank", "hitting-time", "max-flow", "shortest-path"])
def test_a_whitewasher_starts_from_nothing(name):
    graph, identity = whitewash().then(sybil_star(3)).apply(TrustGraph(3, TRIANGLE), 1)
    assert mechanism_named(name)(graph, 0)[[1, identity]].tolist() == [0, 0]
    assert graph.weights[identity, 2] == 1


def test_an_attacker_cannot_make_others_vouch_for_its_sybils():
    with pytest.raises(InputError, match="only from itself"):
        add_sybils(1, [(2, sybil(0), 1)])


def figure(name, manipulation=None, edges=TRIANGLE):
    graph = TrustGraph(3, edges)
    graph = manipulation.apply(graph, 1)[0] if manipulation else graph
    return mechanism_named(name)(graph, 0).round(3).tolist()


def test_figure_2_3_and_theorem_2_sybils_inflate_pagerank():
    assert figure("global-pagerank") == [0.388, 0.215, 0.397]
    assert figure("global-pagerank", CUT.then(sybil_star(1))) == [0.109, 0.416, 0.084, 0.391]
    assert figure("global-pagerank", CUT.then(sybil_star(20_000)))[1] == 0.459
    assert view("global-pagerank", [(0, 1, 1)], size=2)[1].round(3) == 0.649


def test_figure_2_4_sybils_do_nothing_for_hitting_time():
    assert figure("global-hitting-time") == pytest.approx([0.8575, 0.744, 0.879], abs=6e-4)
    assert figure("global-hitting-time", CUT.then(sybil_star(9)))[1] == 0.744


def test_figure_2_5_cutting_an_edge_ties_the_flows():
    assert (figure("max-flow")[1:], figure("max-flow", CUT)[1:]) == ([1, 2], [1, 1])


def test_figure_2_6_shortest_paths():
    assert figure("shortest-path", edges=[(0, 2, 1), (2, 1, 1)])[1:] == [0.5, 1]


def test_the_thesiss_normalisations_reward_cutting_edges_and_ours_does_not():
    honest = TrustGraph(3, TRIANGLE)
    flow, graphs = mechanism_named("max-flow"), (honest, CUT.apply(honest, 1)[0])
    by_edges = [flow(g, 0)[1] / (g.weights.max() * g.weights.nnz) for g in graphs]
    by_maximum = [flow(g, 0)[1] / flow(g, 0)[1:].max() for g in graphs]
    ours = [mechanism_named("hybrid(max-flow, pagerank, 1)")(g, 0)[1] for g in graphs]
    assert (by_edges, by_maximum, ours) == ([1 / 4, 1 / 3], [0.5, 1], [0.5, 0.5])
