"""Clusters of peers who agree on the sample (section 6.5 of the paper).

The paper fixes the neighbour threshold from a guessed diameter. Here every threshold is tried, and
the clustering that describes the sample in the fewest bits wins. Another cluster costs the bits of
its centre, so noise is not mistaken for structure.
"""

import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.scoring.arrays import ONE, Flags, Ints, Opinions, log2

MAX_CLUSTERS = 64
_THRESHOLDS_IN_32NDS = (0, 1, 2, 3, 4, 6, 8, 11, 32)
_REFINEMENTS = 3
_SEPARATION = 12

_Counts = NDArray[np.int16]
"""Narrow, since thousands of peers make millions of pairs."""


def find_centres(sample: Opinions) -> Opinions:
    """The majority opinions of each cluster, given a row of opinions for each peer."""
    if not len(sample):
        return np.zeros((1, sample.shape[1]), np.int8)
    differing, shared = _compare(sample, sample)
    candidates = []
    for threshold in _THRESHOLDS_IN_32NDS:
        neighbours = (32 * differing <= threshold * shared) & (shared > 0)
        centres = _majorities(sample, _peel(neighbours))
        # The smallest clusters are often strays, so also try without them.
        candidates += [centres[:count] for count in range(1, len(centres) + 1)]
    best = min(candidates, key=lambda centres: _description_bits(sample, centres))
    best = _without_near_twins(sample, best)
    for _ in range(_REFINEMENTS):
        labels = nearest(sample, best)
        best = _majorities(sample, [labels == label for label in np.unique(labels)])
    return best


def nearest(sample: Opinions, centres: Opinions) -> Ints:
    labels: Ints = _compare(sample, centres)[0].argmin(axis=1)
    return labels


def _without_near_twins(sample: Opinions, centres: Opinions) -> Opinions:
    """Drop centres that are hardly further from an earlier one than peers are from their own.

    Each cluster has to cover all objects, which is wasted on a mere shade of another's taste.
    """
    # Only the closest two thirds count, so that liars cannot merge clusters by straying.
    flips = np.sort(_compare(sample, centres)[0].min(axis=1))[: (2 * len(sample) + 2) // 3]
    distances = _compare(centres, centres)[0]
    kept = [0]
    for index in range(1, len(centres)):
        if len(flips) * int(distances[index, kept].min()) > _SEPARATION * flips.sum():
            kept.append(index)
    return centres[kept]


def _peel(neighbours: Flags) -> list[Flags]:
    """Take out the best-connected peer with its neighbours, again and again."""
    np.fill_diagonal(neighbours, val=True)
    left = np.ones(len(neighbours), bool)
    degrees = neighbours.sum(axis=1)
    clusters: list[Flags] = []
    while left.any() and len(clusters) < MAX_CLUSTERS:
        cluster = neighbours[(degrees * left).argmax()] & left
        clusters.append(cluster)
        left &= ~cluster
        degrees -= neighbours[cluster].sum(axis=0)
    return clusters


def _majorities(sample: Opinions, clusters: list[Flags]) -> Opinions:
    return np.array([np.where(sample[c].sum(axis=0) >= 0, 1, -1) for c in clusters], np.int8)


def _description_bits(sample: Opinions, centres: Opinions) -> int:
    """Fixed-point bits to write down the centres, each peer's cluster, and where peers differ."""
    differing = _compare(sample, centres)[0]
    flips = int(differing.min(axis=1).sum())
    sizes = np.bincount(differing.argmin(axis=1)).tolist()
    cells = int(np.count_nonzero(sample))
    return centres.size * ONE + _entropy_bits(sizes) + _entropy_bits([flips, cells - flips])


def _entropy_bits(counts: list[int]) -> int:
    total = sum(counts)
    return sum(count * (log2(total) - log2(count)) for count in counts if count)


def _compare(rows: Opinions, others: Opinions) -> tuple[_Counts, _Counts]:
    """For each pair: on how many objects they differ, and on how many both have an opinion."""
    both = _pack(rows != 0)[:, None] & _pack(others != 0)
    unlike = _pack(rows > 0)[:, None] ^ _pack(others > 0)
    unlike &= both
    return np.bitwise_count(unlike).astype(np.int16), np.bitwise_count(both).astype(np.int16)


def _pack(flags: Flags) -> Ints:
    """A sample has under 64 objects, so a row fits one word."""
    return flags @ (1 << np.arange(flags.shape[1], dtype=np.int64))
