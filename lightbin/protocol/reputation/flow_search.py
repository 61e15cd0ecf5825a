"""Maximum flows from one source to many targets. It runs as it stands, or compiled by numba.

Three things make a target far cheaper than a maximum flow of its own:

- Each target has a *ceiling*, the least cut known to lie before it. The search stops there.
- A peer whose own flow reaches that ceiling is as good as the source, since no smaller cut can
  separate the two. Targets come highest ceiling first, so most have such a peer next door.
- Paths are sought from both ends, widening the smaller tree. A search that fails has found a cut,
  which lowers the ceiling of every peer behind it.
"""

from math import inf
from typing import Any, NamedTuple

# Lists when interpreted, since those index faster, and arrays when compiled.
Vector = Any

# Sums of fractions differ in their last bits with their order. This near a ceiling is at it.
NEARLY = 1 - 1e-13
_FROM_SOURCE, _FROM_TARGET = 0, 1
_ARCS_USED, _MARK, _WORK = TALLIES = 0, 1, 2


class FlowNetwork(NamedTuple):
    """Arcs come in twins, one each way. Those from `peer` start at `first[peer]`."""

    first: Vector
    heads: Vector
    twins: Vector
    capacities: Vector
    # What the flow to the latest target has left of each arc, and the arcs that it used.
    room: Vector
    used: Vector
    is_used: Vector
    # What is known to reach each target from the source and the targets before it.
    floors: Vector
    ceilings: Vector
    flows: Vector
    # A search's two trees. A peer's mark is the search's plus its side; each has half the queue.
    marks: Vector
    parents: Vector
    queue: Vector
    tallies: Vector


def fill_flows(net: FlowNetwork, source: int, targets: Vector) -> None:
    least = net.flows[source] = net.ceilings[source]
    for target in targets:
        _undo(net)
        flow = 0.0
        # A search that fails brings the ceiling down to the flow.
        while max(flow, min(least, net.floors[target])) < net.ceilings[target] * NEARLY:
            flow = _search(net, source, target, flow)
        net.flows[target] = net.ceilings[target]
        least = min(least, net.flows[target])


def _search(net: FlowNetwork, source: int, target: int, flow: float) -> float:
    """Grows two trees until they meet, and gives the flow after filling every path found."""
    size, first = len(net.flows), net.first
    net.tallies[_MARK] += 2
    for side, root in ((_FROM_SOURCE, source), (_FROM_TARGET, target)):
        net.marks[root], net.parents[root] = net.tallies[_MARK] + side, -1
        net.queue[side * size] = root
    # For each tree: the arcs of all its peers, its side, and its last level's place in the queue.
    near = first[target + 1] - first[target], _FROM_TARGET, size, size + 1
    far = first[source + 1] - first[source], _FROM_SOURCE, 0, 1
    while True:
        if far[0] < near[0]:
            near, far = far, near
        arcs, side, start, end = near
        met, flow, new_arcs, new_end = _widen(net, side, start, end, flow, net.ceilings[target])
        net.tallies[_WORK] += new_arcs
        if met:
            return flow
        if new_end == end:
            _learn_cut(net, side, end, flow)
            net.ceilings[target] = flow
            return flow
        near = arcs + new_arcs, side, end, new_end


def _widen(
    net: FlowNetwork, side: int, start: int, end: int, flow: float, ceiling: float
) -> tuple[bool, float, int, int]:
    """Adds a level to one tree. Gives whether it met the other, the flow, and the level's arcs and
    end in the queue. They may meet and add nothing to the flow, by a path that is only rounding.
    """
    first, heads, twins, room, marks = net.first, net.heads, net.twins, net.room, net.marks
    ours, theirs = net.tallies[_MARK] + side, net.tallies[_MARK] + 1 - side
    enough, met, arcs, new_end = ceiling * NEARLY, False, 0, end
    for index in range(start, end):
        peer = net.queue[index]
        if met and _room_along(net, net.parents[peer], side) == 0:
            continue
        for step in range(first[peer], first[peer + 1]):
            other, arc = heads[step], twins[step] if side == _FROM_TARGET else step
            if marks[other] == ours or room[arc] == 0:
                continue
            is_like_source = side == _FROM_TARGET and net.flows[other] >= enough
            if not is_like_source and marks[other] != theirs:
                marks[other], net.parents[other], net.queue[new_end] = ours, arc, other
                new_end, arcs = new_end + 1, arcs + first[other + 1] - first[other]
                continue
            met, onward = True, -1 if is_like_source else net.parents[other]
            flow += _fill(net, arc, onward, side, ceiling - flow)
            if flow >= enough:
                return met, flow, arcs, new_end
    return met, flow, arcs, new_end


def _fill(net: FlowNetwork, arc: int, onward: int, side: int, wanted: float) -> float:
    """Fills the path that runs from `arc` up the tree of `side`, and from `onward` up the other."""
    amount = min(wanted, _room_along(net, arc, side), _room_along(net, onward, 1 - side))
    for step, way in ((arc, side), (onward, 1 - side)):
        while step >= 0 and amount > 0:
            net.room[step] -= amount
            net.room[net.twins[step]] += amount
            if not net.is_used[step]:
                net.is_used[step], net.used[net.tallies[_ARCS_USED]] = 1, step
                net.tallies[_ARCS_USED] += 1
            step = net.parents[net.heads[step if way == _FROM_TARGET else net.twins[step]]]
    return amount


def _room_along(net: FlowNetwork, arc: int, side: int) -> float:
    """The least on `arc` and those between it and the root of its tree."""
    least = inf
    while arc >= 0:
        least = min(least, net.room[arc])
        arc = net.parents[net.heads[arc if side == _FROM_TARGET else net.twins[arc]]]
    return least


def _learn_cut(net: FlowNetwork, side: int, end: int, capacity: float) -> None:
    """The tree of `side` can grow no more, so the arcs around it are a cut."""
    size = len(net.flows)
    if side == _FROM_TARGET:
        for peer in net.queue[size:end]:
            net.ceilings[peer] = min(net.ceilings[peer], capacity)
    elif net.tallies[_WORK] >= size:
        # This visits every peer, so it waits until searches have cost as much.
        net.tallies[_WORK] = 0
        for peer in range(size):
            if net.marks[peer] != net.tallies[_MARK] + _FROM_SOURCE:
                net.ceilings[peer] = min(net.ceilings[peer], capacity)


def _undo(net: FlowNetwork) -> None:
    for arc in net.used[: net.tallies[_ARCS_USED]]:
        twin = net.twins[arc]
        net.room[arc], net.room[twin] = net.capacities[arc], net.capacities[twin]
        net.is_used[arc] = 0
    net.tallies[_ARCS_USED] = 0


HELPERS = _search, _widen, _fill, _room_along, _learn_cut, _undo
