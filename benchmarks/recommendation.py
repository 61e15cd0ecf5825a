"""`recommend` beside everyone's mean: on FilmTrust, on generated data, and among sybils.

    python benchmarks/recommendation.py --data FOLDER

Anywhere below FOLDER are filmtrust-trust.txt and filmtrust-ratings-0.txt (Guo, Zhang and
Yorke-Smith).
"""

import argparse
from pathlib import Path

import networkx as nx
import numpy as np
from reputation_accuracy import auc

from lightbin import TrustNetwork

PEERS, OBJECTS, SEEDS, VIEWERS = 600, 200, 3, 40


def held_out(network, votes, viewers, mechanism=None, shown=0):
    """A row for each hidden vote: viewer, advice, the others' mean, and whether it is a like."""
    cases, draws = [], np.random.default_rng(0)
    voters, items = votes[:, :2].T.astype(int)
    for viewer in viewers:
        is_other = voters != viewer
        is_known = is_other | (draws.random(len(votes)) < shown)
        advice = network.recommend(viewer, votes[is_known].tolist(), mechanism)
        means = np.bincount(items, votes[:, 2] * is_other) / np.bincount(items, is_other).clip(1)
        for item, vote in zip(items[~is_known], votes[~is_known, 2], strict=True):
            cases.append((viewer, advice.get(item, 0), means[item], vote > 0))
    return np.array(cases)


def aucs(cases):
    return np.array([auc(cases[:, column], cases[:, 3] > 0) for column in (1, 2)])


def show(label, cases):
    """Only where there is advice. Each pair is lightbin's figure and then the mean's."""
    advised = cases[cases[:, 1] != 0]
    each = [advised[advised[:, 0] == viewer] for viewer in np.unique(advised[:, 0])]
    within = np.mean([aucs(own) for own in each if 0 < own[:, 3].mean() < 1], axis=0)
    right = ((advised[:, 1:3] > 0) == advised[:, 3:]).mean(axis=0)
    resampled = np.random.default_rng(0).integers(len(each), size=(100, len(each)))
    leads = [np.subtract(*aucs(np.concatenate([each[n] for n in some]))) for some in resampled]
    print(
        f"{label}: {len(advised):,} of {len(cases):,}; AUC {aucs(advised).round(3)}, their gap "
        f"±{2 * np.std(leads):.3f}; within a viewer {within.round(3)}; right {right.round(3)}",
        flush=True,
    )


def filmtrust(trust_path, ratings_path):
    edges, votes = np.loadtxt(trust_path), np.loadtxt(ratings_path)
    votes[:, 2] = (votes[:, 2] - 2.25) / 1.75
    network, viewers = TrustNetwork(edges.tolist()), np.intersect1d(votes[:, 0], edges[:, :2])
    for name in None, "hitting-time", "max-flow":
        show(f"FilmTrust, {name or 'default'}", held_out(network, votes, viewers, name))
    show("  half of own votes known", held_out(network, votes, viewers, shown=0.5))
    most_trusted = np.bincount(edges[:, 1].astype(int)).argsort()[-3:]
    users, graph = np.unique(votes[:, 0]), nx.DiGraph(edges[:, :2].tolist())
    graph.add_nodes_from(users)
    cases = held_out(TrustNetwork(graph, pretrusted=most_trusted), votes, users)
    show("  3 pre-trusted, all users", cases)
    show("    those who trust nobody", cases[~np.isin(cases[:, 0], edges[:, 0])])


def generated(shape, seed):
    """Objects differ in quality and fame, voters in leniency, and three camps in taste."""
    draws, camp = np.random.default_rng(seed), np.arange(PEERS) * 3 // PEERS
    graph = {
        "scale-free": lambda: nx.barabasi_albert_graph(PEERS, 2, seed),
        "small world": lambda: nx.watts_strogatz_graph(PEERS, 4, 0.1, seed),
        "sparse, one way": lambda: nx.gnm_random_graph(PEERS, 2 * PEERS, seed, directed=True),
        "camps": lambda: nx.planted_partition_graph(3, PEERS // 3, 0.03, 0.0005, seed),
    }[shape]()
    tastes = draws.normal(0, 0.3 if shape == "camps" else 0.1, (3, OBJECTS))[camp]
    grades = draws.normal(0.1, 0.3, OBJECTS) + draws.normal(0, 0.2, (PEERS, 1)) + tastes
    grades = (grades + draws.normal(0, 0.4, grades.shape)).clip(-1, 1)
    is_cast = draws.random(grades.shape) < 0.6 / np.arange(1, OBJECTS + 1) ** 0.5
    return nx.DiGraph(graph), np.c_[np.argwhere(is_cast), grades[is_cast]]


def accuracy(shape):
    for name in None, "hitting-time":
        cases = []
        for seed in range(SEEDS):
            graph, votes = generated(shape, seed)
            viewers = range(seed, PEERS, PEERS // VIEWERS)
            cases.append(held_out(TrustNetwork(graph), votes, viewers, name))
        show(f"{shape}, {name or 'default'}", np.concatenate(cases))


def attack(has_edge, trusts_honest, count):
    """Sybils all vote 1 on the object that the viewer is told is worst. Gives its rises."""
    graph, votes = generated("scale-free", 0)
    draws, rises = np.random.default_rng(0), []
    sybils = range(PEERS, PEERS + count)
    for viewer, fooled in draws.permutation(PEERS)[:VIEWERS].reshape(-1, 2).tolist():
        honest = votes[votes[:, 0] != viewer].tolist()
        before = TrustNetwork(graph).recommend(viewer, honest)
        target = min(before, key=before.get)
        edges = [*graph.edges, *((a, b) for a in sybils for b in sybils[:10])]
        edges += [(PEERS, sybil) for sybil in sybils] + [(fooled, PEERS)] * has_edge
        edges += [(PEERS, peer) for peer in range(PEERS) if trusts_honest]
        after = TrustNetwork(edges).recommend(viewer, honest + [(s, target, 1) for s in sybils])
        rises.append(after[target] - before[target])
    return np.array(rises)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    files = {path.name: path for path in parser.parse_args().data.rglob("*")}
    filmtrust(files["filmtrust-trust.txt"], files["filmtrust-ratings-0.txt"])
    for shape in "scale-free", "small world", "sparse, one way", "camps":
        accuracy(shape)
    for has_edge, trusts_honest in np.ndindex(2, 2):
        for count in 1, 30, 1000:
            rises = attack(has_edge, trusts_honest, count)
            print(
                f"{count:,} sybils, {has_edge} edges in, {trusts_honest * PEERS} out: "
                f"mean rise {rises.mean():.3f}, most {abs(rises).max():.3f}"
            )


if __name__ == "__main__":
    main()
