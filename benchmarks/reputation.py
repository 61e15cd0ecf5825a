"""Reputation beside the fastest rival, in CPU time on one thread, with every result checked.

    python benchmarks/reputation.py --data FOLDER

FOLDER holds bitcoin-otc.csv (Kumar, Spezzano, Subrahmanian and Faloutsos; SNAP).
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import igraph
import networkx as nx
import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.csgraph import dijkstra, maximum_flow
from scipy.sparse.linalg import splu

import lightbin
from lightbin.cli.tables.edges import read_edges
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import NAMES, mechanism_named

GOING_ON = 0.85
HITTING, FLOW = mechanism_named("hitting-time"), mechanism_named("max-flow")


def timed(work, repeats=5):
    """The least CPU time, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def show(task, seconds, rival=None, rival_seconds=None, note=""):
    beside = (
        f"{rival} {rival_seconds * 1e3:,.2f} ms, {rival_seconds / seconds:,.1f} times; "
        if rival
        else ""
    )
    print(f"{task:<46}{seconds * 1e3:>10,.2f} ms  {beside}{note}".rstrip("; "), flush=True)


def attachment(size, seed=0):
    """Preferential attachment: 3 mutual links a newcomer, with weights from 1 to 10."""
    draws = np.random.default_rng(seed)
    owners = np.arange(3, 3 * size) // 3
    # Each link copies one end of an earlier link, whose far end may itself be a copy.
    copied = (draws.random(len(owners)) * 6 * (owners - 1)).astype(int)
    ends = np.where(owners == 1, 0, np.where(copied % 2, -1, owners[copied // 2]))
    while (waiting := np.flatnonzero(ends < 0)).size:
        ends[waiting] = ends[copied[waiting] // 2]
    links = np.r_[np.c_[owners, ends], np.c_[ends, owners]]
    return np.c_[links, draws.integers(1, 11, len(links))].astype(float)


def sources(graph):
    """A peer with the median number of edges, and the one with most."""
    degrees = np.diff(graph.weights.indptr)
    typical = np.flatnonzero(degrees == int(np.median(degrees[degrees > 0])))
    well_linked = (p for p in typical if np.isfinite(graph.hops(p)).mean() > 0.5)
    return {"median source": int(next(well_linked)), "hub": int(degrees.argmax())}


def hitting_by_splu(graph, source):
    """Only reachable peers, a symmetric ordering, no pivoting, and solves in blocks."""
    reached = np.flatnonzero(np.isfinite(graph.hops(source)))
    size = len(reached)
    system = (eye_array(size) - GOING_ON * graph.steps[reached][:, reached]).tocsc()
    factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    chances, row = np.zeros(graph.size), np.searchsorted(reached, source)
    for start in range(0, size, 32):
        block = factors.solve(np.eye(size, min(32, size - start), -start, order="F"))
        chances[reached[start : start + 32]] = block[row] / block.diagonal(-start)
    return chances


def exact_hitting(size, edges, source):
    ours, chances = timed(lambda: HITTING(TrustGraph(size, edges), source))
    theirs, expected = timed(lambda: hitting_by_splu(TrustGraph(size, edges), source), 3)
    graph = TrustGraph(size, edges)
    visits = np.linalg.inv(np.eye(size) - GOING_ON * graph.steps.toarray())
    error = abs(chances - visits[source] / visits.diagonal()).max()
    assert max(error, abs(chances - expected).max()) < 1e-12
    show("hitting time, otc", ours, "splu", theirs, f"{error:.0e} from a dense solve")
    show("  a further source", timed(lambda: HITTING(graph, source))[0])
    seconds, chances = timed(lambda: HITTING(graph.with_report(0, [(9, 1), (99, 2)]), source))
    afresh = HITTING(TrustGraph(size, graph.with_report(0, [(9, 1), (99, 2)]).edges()), source)
    assert abs(chances - afresh).max() < 1e-12
    show("  a changed report, then a source", seconds)


def max_flow(label, size, edges, source, sample):
    ours, flows = timed(lambda: FLOW(TrustGraph(size, edges), source), 3)
    graph = TrustGraph(size, edges)
    capacities = graph.weights.astype(np.int32)
    reached = np.setdiff1d(np.flatnonzero(np.isfinite(graph.hops(source))), [source])
    targets = np.random.default_rng(0).choice(reached, sample, replace=False)
    theirs, expected = timed(
        lambda: [maximum_flow(capacities, source, t).flow_value for t in targets], 1
    )
    assert flows[targets].tolist() == expected
    tenths = FLOW(TrustGraph(size, edges * [1, 1, 0.1]), source)
    assert np.allclose(tenths, flows / 10, rtol=1e-10, atol=0)
    hardest = int(reached[flows[reached].argmax()])
    if size < 10_000:
        network = nx.from_scipy_sparse_array(capacities, create_using=nx.DiGraph)
        assert flows[hardest] == nx.maximum_flow_value(network, source, hardest, "weight")
    assert flows[hardest] == maximum_flow(capacities, source, hardest).flow_value
    note = f"scaled from {sample} of {len(reached):,} targets"
    show(f"max-flow, {label}", ours, "scipy", theirs * len(reached) / sample, note)


def power_steps(arrivals, source):
    ranks = np.eye(1, arrivals.shape[0], source)[0]
    while True:
        ranks = arrivals @ ranks
        ranks[source] += 1 - ranks.sum()
        yield ranks


def pagerank_and_paths(label, graph, source):
    """All three start from their own finished graph. Power iteration is told when to stop."""
    edges = graph.weights.tocoo()
    rival, weights = (
        igraph.Graph(graph.size, np.c_[edges.row, edges.col], directed=True),
        edges.data.tolist(),
    )
    arrivals = (GOING_ON * graph.steps).T.tocsr()

    def power(steps):
        return next(r for step, r in enumerate(power_steps(arrivals, source)) if step == steps)

    truth, pagerank = power(300), mechanism_named("pagerank")
    ours, ranks = timed(lambda: pagerank(graph, source), 9)
    error = abs(ranks - truth).sum()
    assert error < 1e-10
    steps = next(
        n for n, r in enumerate(power_steps(arrivals, source)) if abs(r - truth).sum() <= error
    )
    by_igraph, theirs = timed(
        lambda: rival.personalized_pagerank(reset_vertices=source, weights=weights)
    )
    assert abs(theirs - truth).sum() < 1e-8
    show(
        f"pagerank, {label}",
        ours,
        "scipy",
        timed(lambda: power(steps), 9)[0],
        f"both off by {error:.0e}",
    )
    show("", ours, "igraph", by_igraph, f"it is off by {abs(theirs - truth).sum():.0e}")

    shortest = mechanism_named("shortest-path")
    ours, scores = timed(lambda: shortest(graph, source), 9)
    by_scipy, hops = timed(lambda: dijkstra(graph.weights, indices=source, unweighted=True), 9)
    assert (scores == 1 / np.maximum(hops, 1)).all()
    show(f"shortest path, {label}", ours, "scipy", by_scipy)
    show("", ours, "igraph", timed(lambda: rival.distances(source), 9)[0])


def sampled_hitting(size, edges):
    graph = TrustGraph(size, edges)
    source = sources(graph)["median source"]
    seconds, chances = timed(lambda: HITTING(TrustGraph(size, edges), source), 1)
    tracemalloc.start()
    HITTING(TrustGraph(size, edges), source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The likeliest peers have the widest errors. Their true chances follow from the definition.
    targets = np.argsort(-chances)[1:4]
    truth = np.zeros((size, len(targets)))
    for _ in range(60):
        truth = GOING_ON * (graph.steps @ truth)
        truth[targets, range(len(targets))] = 1
    error = abs(truth[source] - chances[targets]).max()
    assert error < 2 * HITTING.error(graph)
    note = f"error {error:.1g} of {HITTING.error(graph)}; {peak / len(edges):.0f} bytes an edge"
    show(f"hitting time by walks, {size:,}", seconds, note=note)


def small_graphs():
    """A peer trusts only its cluster, so the first is what it sees in a group with four tastes."""
    draws = np.random.default_rng(0)
    for cluster, degree in (16, 15), (64, 15), (64, 63):
        edges = [
            (peer, peer - peer % cluster + int(other), int(draws.integers(1, 30)))
            for peer in range(64)
            for other in (peer + 1 + draws.permutation(cluster - 1)[:degree]) % cluster
        ]
        for mechanism in map(mechanism_named, NAMES):
            seconds = [
                timed(lambda m=mechanism, e=edges, s=source: m(TrustGraph(64, e), s))[0]
                for source in range(64)
            ]
            show(f"64 peers, {degree} edges in {cluster}, {mechanism.name}", np.mean(seconds))


def end_to_end(label, path, source, repeats):
    listed = read_edges(path)
    network = nx.DiGraph()
    network.add_weighted_edges_from(
        (listed.peers[int(a)], listed.peers[int(b)], w) for a, b, w in listed.edges.tolist()
    )
    for name in "hitting-time", "max-flow", "pagerank", "shortest-path":
        seconds, _ = timed(lambda name=name: lightbin.reputation(network, source, name), repeats)
        arguments = "reputation", path, "--from", source, "--mechanism", name
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "lightbin", *arguments], check=True, capture_output=True
        )
        command = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        show(f"library call, {name}, {label}", seconds, note=f"the command takes {command:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    path = parser.parse_args().data / "bitcoin-otc.csv"
    small_graphs()
    assert "numba" not in sys.modules

    otc, large = read_edges(path), attachment(100_000)
    size = len(otc.peers)
    exact_hitting(size, otc.edges, sources(TrustGraph(size, otc.edges))["median source"])
    for label, peers, edges, sample in (
        ("otc", size, otc.edges, 300),
        ("100,000", 100_000, large, 30),
    ):
        graph = TrustGraph(peers, edges)
        for kind, source in sources(graph).items():
            max_flow(f"{label}, {kind}", peers, edges, source, sample)
        pagerank_and_paths(label, graph, sources(graph)["median source"])
    sampled_hitting(100_000, large)
    sampled_hitting(1_000_000, attachment(1_000_000))

    end_to_end("otc", path, otc.peers[sources(TrustGraph(size, otc.edges))["hub"]], 3)
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "large.txt", large, "%d")
        end_to_end("100,000", path, "0", 1)


if __name__ == "__main__":
    main()
