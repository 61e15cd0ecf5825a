"""How well scores predict held-out ratings.

    python benchmarks/reputation_accuracy.py --data FOLDER

Anywhere below FOLDER is bitcoin-otc.csv (Kumar, Spezzano, Subrahmanian and Faloutsos; SNAP).
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from lightbin.cli.tables.edges import read_edges
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import mechanism_named

HELD_OUT = 0.15


def auc(scores, is_good):
    return (
        mannwhitneyu(scores[is_good], scores[~is_good]).statistic / is_good.sum() / (~is_good).sum()
    )


def signs(path, splits):
    """Each held-out rating is predicted by its own rater's view of the rest."""
    listed, results = read_edges(path), defaultdict(list)
    size = len(listed.peers)
    for seed in range(splits):
        is_held = np.random.default_rng(seed).random(len(listed.edges)) < HELD_OUT
        known, held = listed.edges[~is_held], listed.edges[is_held]
        graph, (raters, rated), is_good = (
            TrustGraph(size, known),
            held[:, :2].T.astype(int),
            held[:, 2] > 0,
        )
        for name in "distrust", "hitting-time":
            scores, mechanism = np.zeros(len(held)), mechanism_named(name)
            for rater in np.unique(raters):
                scores[raters == rater] = mechanism(graph, rater)[rated[raters == rater]]
            results[name].append(auc(scores, is_good))
        ends = known[:, 1].astype(int)
        means = np.bincount(ends, np.sign(known[:, 2]), size) / np.bincount(ends, None, size).clip(
            1
        )
        results["mean of the signs received"].append(auc(means[rated], is_good))
    for name, aucs in results.items():
        print(f"bitcoin-otc, {name}: AUC {np.mean(aucs):.3f} ({min(aucs):.3f} to {max(aucs):.3f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--splits", type=int, default=10, metavar="N")
    options = parser.parse_args()
    files = {path.name: path for path in options.data.rglob("*")}
    signs(files["bitcoin-otc.csv"], options.splits)


if __name__ == "__main__":
    main()
