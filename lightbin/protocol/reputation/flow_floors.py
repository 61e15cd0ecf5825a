"""Flows that are easy to find, for all targets of a small graph at once.

Where trust is dense, paths of up to three edges are enough to fill a target's ceiling, and then it
needs no search. As in `flow_search.py`, the targets before it count as sources.
"""

import numpy as np

from lightbin.protocol.reputation.arrays import Floats, Ints

_BALANCING_PASSES = 3
_TINY = np.finfo(np.float64).smallest_subnormal


def easy_flows(capacities: Floats, source: int, targets: Ints) -> Floats:
    """For each target, the value of some flow to it from the source and the earlier targets."""
    positions = np.arange(len(targets))
    position_of = np.full(len(capacities), len(targets))
    position_of[targets], position_of[source] = positions, -1
    is_between = position_of > positions[:, None]
    # A row for each target: what each peer can draw from the sources, and can hand to the target.
    supply = capacities[np.append(source, targets)[:-1]].cumsum(axis=0)
    direct = supply[positions, targets]
    supply, demand = supply * is_between, capacities.T[targets] * is_between
    passed_on = np.minimum(supply, demand)
    spare, short = supply - passed_on, demand - passed_on
    moved = np.maximum(_balanced(capacities, spare, short), _balanced(capacities.T, short, spare))
    flows: Floats = direct + passed_on.sum(axis=1) + moved
    return flows


def _balanced(capacities: Floats, spare: Floats, short: Floats) -> Floats:
    """How much single edges can move from the peers with some to spare to those that are short.

    An edge carries its capacity, times the share that its tail offers and the share that its head
    takes. Heads only ever take less, so no tail is overdrawn.
    """
    taken = np.sign(short)
    for _ in range(_BALANCING_PASSES):
        offers = _share(spare, taken @ capacities.T) @ capacities
        taken = _share(short, offers)
    moved: Floats = np.minimum(offers, short).sum(axis=1)
    return moved


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.maximum(whole, part + _TINY)
