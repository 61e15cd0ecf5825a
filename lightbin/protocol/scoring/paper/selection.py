"""Choosing among candidate vectors by probing where they differ (section 5.1)."""

from itertools import combinations

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.arrays import Flags, Ints
from lightbin.protocol.scoring.paper.steps import OwnProbes, Procedure, probe


def r_select(
    notebook: OwnProbes, candidates: Flags, checks: int, choices: RandomStream
) -> Procedure[Flags]:
    """RSelect. Its output is within a constant factor of the closest candidate (Theorem 3)."""
    candidates = np.unique(candidates, axis=0)
    # One random order serves every pair, so that they share probes.
    order = choices.permutation(candidates.shape[1])
    eliminated = np.zeros(len(candidates), bool)
    for first, second in combinations(range(len(candidates)), 2):
        differing = order[(candidates[first] != candidates[second])[order]][:checks]
        agreeing = np.count_nonzero(
            (yield from probe(notebook, differing)) == candidates[first, differing]
        )
        eliminated[second] |= 3 * agreeing >= 2 * len(differing)
        eliminated[first] |= 3 * agreeing <= len(differing)
    remaining = candidates if eliminated.all() else candidates[~eliminated]
    wrong = (remaining != (notebook.grades > 0)) & notebook.probed
    closest: Flags = remaining[wrong.sum(axis=1).argmin()]
    return closest


def select(
    notebook: OwnProbes, objects: Ints, candidates: Flags, diameter: int
) -> Procedure[Flags]:
    """Select: the closest candidate, if one is within `diameter`, in |V| (D + 1) probes at most.

    The paper does not give it. This one probes the first new object on which survivors differ, and
    drops a candidate past `diameter` disagreements.
    """
    disagreements = np.zeros(len(candidates), np.int64)
    surviving = np.ones(len(candidates), bool)
    position = 0
    while surviving.sum() > 1:
        rest = candidates[surviving, position:]
        disputed = np.flatnonzero((rest != rest[0]).any(axis=0))
        if not len(disputed):
            break
        position += int(disputed[0]) + 1
        (liked,) = yield from probe(notebook, objects[position - 1 : position])
        disagreements += surviving & (candidates[:, position - 1] != liked)
        surviving &= disagreements <= diameter
    closest: Flags = candidates[disagreements.argmin()]
    return closest
