"""Maximum flows, with weights as capacities. `flow_search.py` has the method."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import numpy as np
from scipy.sparse import csr_array

from lightbin.protocol.reputation import flow_search
from lightbin.protocol.reputation.arrays import (
    Floats,
    Ints,
    Sparse,
    row_of_entries,
    scattered,
    sums,
)
from lightbin.protocol.reputation.flow_floors import easy_flows
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.jit import jit

# Up to here, the search is over before numba would have been imported. It is an extra.
_MOST_INTERPRETED_PEERS = 128
_NEAR_HOPS = 8


def max_flows(graph: TrustGraph, source: int) -> Floats:
    """To each peer. The source's own is all that it can send."""
    hops = graph.hops(source)
    ceilings = _ceilings(graph, source, hops)
    inflows = sums(graph.weights.indices.astype(np.int64), graph.weights.data, graph.size)
    # Hubs and near peers come first, as they serve most others. Far ones are scattered, so that
    # on a ring each has earlier ones close by on both sides, and no flow goes the whole way round.
    nearness, magnitudes = np.minimum(hops, _NEAR_HOPS), np.frexp(inflows)[1]
    targets = np.lexsort((scattered(graph.size), -magnitudes, nearness, -ceilings))
    targets = targets[(ceilings[targets] > 0) & (targets != source)]
    floors = np.zeros(graph.size)
    if graph.size <= _MOST_INTERPRETED_PEERS:
        floors[targets] = easy_flows(graph.weights.toarray(), source, targets)
        if (floors >= ceilings * flow_search.NEARLY)[targets].all():
            return ceilings
    return _search(graph, source, targets, floors, ceilings)[0]


def flow_on_edges(graph: TrustGraph, source: int, target: int) -> Sparse:
    """One maximum flow to `target`."""
    ceilings = _ceilings(graph, source, graph.hops(source))
    room = _search(graph, source, np.array([target]), np.zeros(graph.size), ceilings)[1]
    first, heads, _, capacities = graph.derived(_arcs)
    return csr_array(
        (np.maximum(capacities - room, 0), heads, first), graph.weights.shape, copy=True
    )


def _ceilings(graph: TrustGraph, source: int, hops: Floats) -> Floats:
    """No more reaches a peer than the source sends, or than those before it can pass on."""
    weights, most = graph.weights, graph.capacities[source]
    tails, heads = row_of_entries(weights), weights.indices.astype(np.int64)
    ceilings = np.where(np.isfinite(hops), most, 0)
    for _ in range(2):
        passed_on = np.minimum(weights.data, ceilings[tails])
        ceilings = np.minimum(sums(heads, passed_on, graph.size), most)
        ceilings[source] = most
    return ceilings


def _arcs(graph: TrustGraph) -> tuple[Ints, Ints, Ints, Floats]:
    # An imaginary weight makes a place for each edge's twin, and adds nothing to its capacity.
    both_ways = csr_array(graph.weights + graph.weights.T.astype(np.complex128) * 1j)
    both_ways.sort_indices()
    first, heads = both_ways.indptr.astype(np.int64), both_ways.indices.astype(np.int64)
    twins = csr_array((np.arange(len(heads)), heads, first), both_ways.shape).tocsc().data
    return first, heads, twins, np.ascontiguousarray(both_ways.data.real, np.float64)


def _search(
    graph: TrustGraph, source: int, targets: Ints, floors: Floats, ceilings: Floats
) -> tuple[Floats, Floats]:
    """The flows, and the room that the last of them leaves on each arc."""
    arcs = graph.derived(_arcs)
    capacities, size = arcs[-1], graph.size
    network = flow_search.FlowNetwork(
        *arcs,
        room=capacities.copy(),
        used=np.zeros(len(capacities), np.int64),
        is_used=np.zeros(len(capacities), np.int8),
        floors=floors,
        ceilings=ceilings,
        flows=np.zeros(size),
        marks=np.zeros(size, np.int64),
        parents=np.zeros(size, np.int64),
        queue=np.zeros(2 * size, np.int64),
        tallies=np.zeros(len(flow_search.TALLIES), np.int64),
    )
    if size <= _MOST_INTERPRETED_PEERS or not find_spec("numba"):
        network = flow_search.FlowNetwork(*(vector.tolist() for vector in network))
        flow_search.fill_flows(network, source, targets.tolist())
    else:
        _compiled()(network, int(source), targets)
    return np.asarray(network.flows), np.asarray(network.room)


@cache
def _compiled() -> Callable[..., None]:
    from numba.extending import register_jitable

    for helper in flow_search.HELPERS:
        register_jitable(helper)
    return jit(flow_search.fill_flows)
