"""Graphs for the reputation tests, and answers worked out the slow way."""

import networkx as nx
import numpy as np
from hypothesis import strategies as st

from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import mechanism_named

PEERS = 7
RESTART = 0.15

peers = st.integers(0, PEERS - 1)
weights = st.sampled_from([1, 1, 2, 9, 0.1, 1 / 3, 1000, 0, -1, -4])
edge_lists = st.lists(st.tuples(peers, peers, weights), min_size=6, max_size=24)


def view(name, edges, source=0, size=PEERS, **options):
    return mechanism_named(name)(TrustGraph(size, edges, **options), source)


def tangle(size, seed, edges_per_peer=3):
    """Hubs, leaves, chains, dead ends and negative edges, with fractional weights."""
    draws = np.random.default_rng(seed)
    ends = (size * draws.random((size * edges_per_peer, 2)) ** 2).astype(int)
    return [(int(a), int(b), draws.choice([0.1, 0.7, 1, 5, -1])) for a, b in ends]


def dense(size, edges):
    ratings = np.zeros((size, size))
    for source, target, weight in edges:
        ratings[source, target] += weight * (source != target)
    return ratings


def as_networkx(size, edges):
    return nx.from_numpy_array(dense(size, edges).clip(0), create_using=nx.DiGraph)


def going_on(size, edges):
    positive = dense(size, edges).clip(0)
    totals = positive.sum(axis=1, keepdims=True)
    return (1 - RESTART) * positive / np.where(totals > 0, totals, 1)


def hitting_chances(size, edges):
    """By the definition: a walk that is at the target has met it, and any other takes a step."""
    steps, chances = going_on(size, edges), np.eye(size)
    for _ in range(200):
        chances = steps @ chances
        np.fill_diagonal(chances, 1)
    return chances
