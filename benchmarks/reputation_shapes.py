"""Every mechanism on graphs of awkward shapes: CPU seconds of one library call, on one thread.

    python benchmarks/reputation_shapes.py --peers 8000 80000 [--without-numba]

A ~ marks sampled scores. Each call has a process of its own, which ends after `--limit` seconds.
"""

import argparse
import os
import resource
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import networkx as nx
import numpy as np

import lightbin
from lightbin.protocol.reputation.mechanisms import NAMES


def weighted(graph):
    graph, draws = nx.DiGraph(graph), np.random.default_rng(0)
    for _, _, edge in graph.edges(data=True):
        edge["weight"] = int(draws.integers(1, 11))
    return graph


def grid(size):
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(*[round(size**0.5)] * 2))


# The viewer is peer 0.
SHAPES = {
    "star, in": lambda size: nx.DiGraph((peer, size) for peer in range(size)),
    "star, out": lambda size: nx.DiGraph((0, peer) for peer in range(size)),
    "star": lambda size: nx.Graph((peer, size) for peer in range(size)),
    "star, from the hub": nx.star_graph,
    "ring, one way": lambda size: nx.cycle_graph(size, nx.DiGraph),
    "ring": nx.cycle_graph,
    "ring, weighted": lambda size: weighted(nx.cycle_graph(size)),
    "path, one way": lambda size: nx.path_graph(size, nx.DiGraph),
    "path": nx.path_graph,
    "path, weighted": lambda size: weighted(nx.path_graph(size)),
    "ladder": lambda size: nx.circular_ladder_graph(size // 2),
    "grid": grid,
    "grid, weighted": lambda size: weighted(grid(size)),
    "binary tree": lambda size: nx.full_rary_tree(2, size),
    "random tree, weighted": lambda size: weighted(nx.random_labeled_tree(size, seed=0)),
    "scale-free, weighted": lambda size: weighted(nx.barabasi_albert_graph(size, 3, seed=0)),
    "16 random edges each": lambda size: weighted(nx.random_regular_graph(16, size, seed=0)),
}


def show_time(graph, name, limit):
    """Gives the peak memory in MiB."""
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
        start = time.process_time()
        mark = "~" if lightbin.reputation(graph, 0, name).error else ""
        print(f"{mark}{time.process_time() - start:.2f}".rjust(len(name) + 2), end="", flush=True)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        print(f">{limit}".rjust(len(name) + 2), end="", flush=True)
    return usage.ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=int, nargs="+", default=[8000])
    parser.add_argument("--mechanisms", nargs="+", default=NAMES)
    parser.add_argument("--limit", type=int, default=30)
    parser.add_argument("--without-numba", action="store_true")
    options = parser.parse_args()
    if options.without_numba:
        sys.modules["numba"] = None
    # Imports and compiling are not what is timed.
    lightbin.reputation(grid(900), 0, "max-flow")
    for size in options.peers:
        print(f"{size:<24,}", *options.mechanisms, "MiB", sep="  ")
        for shape, make in SHAPES.items():
            print(f"{shape:<24}", end="", flush=True)
            graph = make(size)
            print(" ", max(show_time(graph, name, options.limit) for name in options.mechanisms))


if __name__ == "__main__":
    main()
