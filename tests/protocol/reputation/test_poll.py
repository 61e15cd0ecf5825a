"""The default recommendation: as good as a mean, and bounded against sybils."""

import networkx as nx
import numpy as np
import pytest

from lightbin import TrustNetwork
from lightbin.errors import InputError
from lightbin.protocol.reputation.poll import VOTES_PER_CHANCE

PEERS, OBJECTS = 120, 40
EDGES = list(nx.DiGraph(nx.barabasi_albert_graph(PEERS, 2, seed=0)).edges)
VIEWER = PEERS - 1
_draws = np.random.default_rng(0)
QUALITY = _draws.uniform(-0.5, 0.5, OBJECTS)
VOTES = [
    (peer, item, float(np.clip(QUALITY[item] + _draws.normal(0, 0.4), -1, 1)))
    for peer, item in np.argwhere(_draws.random((VIEWER, OBJECTS)) < 0.3).tolist()
]


def advice(edges=(), votes=(), viewer=VIEWER, **options):
    found = TrustNetwork([*EDGES, *edges], **options).recommend(viewer, [*VOTES, *votes])
    return np.array([found[item] for item in range(OBJECTS)])


def sybils(count, shape=nx.star_graph):
    """Their edges, and their loud votes for everything. The first is "s0"."""
    edges = [(f"s{a}", f"s{b}") for a, b in nx.DiGraph(shape(count)).edges]
    return edges, [(f"s{n}", item, 1e9) for n in range(count) for item in range(OBJECTS)]


def test_it_is_about_as_accurate_as_everybodys_mean():
    means = [np.mean([v for _, on, v in VOTES if on == item]) for item in range(OBJECTS)]
    assert abs(advice() - QUALITY).mean() < 1.1 * abs(means - QUALITY).mean()


@pytest.mark.parametrize("trusted", [[], range(PEERS)])
def test_sybils_that_nobody_trusts_have_no_say_whomever_they_trust(trusted):
    edges, votes = sybils(30, nx.complete_graph)
    edges += [("s0", peer) for peer in trusted]
    assert advice(edges, votes) == pytest.approx(advice(), abs=1e-12)


def test_the_order_of_the_edges_does_not_matter():
    backwards = TrustNetwork(EDGES[::-1]).recommend(VIEWER, VOTES)
    assert [backwards[item] for item in range(OBJECTS)] == pytest.approx(advice(), abs=1e-12)


@pytest.mark.parametrize("shape", [nx.star_graph, nx.path_graph, nx.wheel_graph])
@pytest.mark.parametrize("count", [5, 500])
def test_sybils_behind_one_edge_have_a_few_votes_however_many_they_are(shape, count):
    edges, votes = sybils(count, shape)
    entry = [(60, "s0")]
    most_votes = (
        1 + VOTES_PER_CHANCE * TrustNetwork(EDGES + entry).scores(VIEWER, "hitting-time")["s0"]
    )
    fewest_honest = min(sum(on == item for _, on, _ in VOTES) for item in range(OBJECTS))
    shift = advice(entry + edges, votes) - advice(entry)
    assert most_votes < 2
    assert 0 < shift.min() <= shift.max() < 2 * most_votes / fewest_honest


def test_a_viewer_who_trusts_nobody_hears_only_by_way_of_the_pretrusted():
    edges, votes = sybils(200)
    edges += [("s0", "new"), ("s0", 0)]
    assert not advice(edges, votes, "new").any()
    assert np.corrcoef(advice(edges, votes, "new", pretrusted=[0]), QUALITY)[0, 1] > 0.9


def test_a_peer_that_the_viewer_rates_badly_is_not_heard_by_way_of_others():
    network = TrustNetwork([("me", "a"), ("a", "b"), ("b", "c"), ("me", "b", -1)], pretrusted=["b"])
    assert network.recommend("me", [("b", "x", 1), ("c", "x", 1)]) == {"x": 0}


def test_a_harsh_viewer_is_advised_against_what_others_find_middling():
    network, votes = TrustNetwork([("me", "a")]), [("a", "seen", 1), ("a", "new", 0.2)]
    assert network.recommend("me", votes)["new"] > 0
    assert network.recommend("me", [*votes, ("me", "seen", -0.5)])["new"] < 0


def test_no_votes_give_no_advice_and_an_endless_one_is_refused():
    assert TrustNetwork(EDGES).recommend(0, []) == {}
    with pytest.raises(InputError, match="finite"):
        advice(votes=[(1, 1, float("inf"))])
