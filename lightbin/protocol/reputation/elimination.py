"""N = (I - Q)⁻¹ for a sparse Q ≥ 0 whose rows sum to less than 1, without forming N.

Most peers of a real graph have few edges. Each layer takes out many of those, no two of them
neighbours, and joins what led into each to what led out. The core that is left is inverted densely.
Going back through the layers gives any row or column of N, and its whole diagonal (Takahashi's
equations), at about the cost of the way in. Single entries are traced down to the core's.

Q is a list of entries, sorted by row and then column, that includes the whole diagonal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array, eye_array, vstack

from lightbin.protocol.reputation.arrays import (
    Flags,
    Floats,
    Ints,
    Sparse,
    batches,
    ranges,
    scattered,
    sums,
)

_SMALL_CORE_PEERS = 128
_MOST_JOINS_PER_PIVOT = 1024
_MOST_ENTRIES = 2**22
_HUB_FACTOR = 8
# A layer must take out this share of the peers, which bounds the depth and so the memory.
_LEAST_PIVOT_SHARE = 1 / 32
# A pivot saves about size² steps of the dense inverse; a sparse entry costs this many of them.
_ENTRY_COST = 600
_SOLVES_AT_ONCE = 128
# Tracing one term of an entry costs as much as this many peers of a whole solve.
_TERM_COST = 4


@dataclass(frozen=True)
class Entries:
    size: int
    rows: Ints
    columns: Ints
    values: Floats

    @staticmethod
    def summed(size: int, rows: Ints, columns: Ints, values: Floats) -> tuple[Entries, Ints]:
        """Sorted, with repeats added up, and the place where each given entry went."""
        keys, places = np.unique(rows * size + columns, return_inverse=True)
        return Entries(size, *np.divmod(keys, size), sums(places, values, len(keys))), places


class Core:
    def __init__(self, size: int, rows: Ints, columns: Ints, values: Floats) -> None:
        matrix = np.eye(size)
        matrix[rows, columns] -= values
        # The transpose is dominant by columns, so no rows are swapped and zeros stay exact.
        factors, swaps, _ = lapack.dgetrf(matrix.T, overwrite_a=True)
        inverse, _ = lapack.dgetri(factors, swaps, lwork=256 * size, overwrite_lu=True)
        self.inverse: Floats = inverse.T

    def solve(self, given: Floats, *, forward: bool) -> Floats:
        inverse = self.inverse if forward else self.inverse.T
        if given.ndim == 1 and len(used := given.nonzero()[0]) < len(given) / 4:
            inverse, given = inverse[used], given[used]
        return inverse.T @ given

    def entries(self, rows: Ints, columns: Ints) -> Floats:
        return self.inverse[rows, columns]


class Layer:
    """Takes the pivots out of `q`, which leaves `remainder` for `inner` to solve."""

    inner: Layer | Core

    def __init__(self, q: Entries, is_pivot: Flags) -> None:
        self._pivots, self._rest = np.flatnonzero(is_pivot), np.flatnonzero(~is_pivot)
        count, size = len(self._pivots), len(self._rest)
        number = np.where(is_pivot, is_pivot.cumsum(), (~is_pivot).cumsum()) - 1
        rows, columns = number[q.rows], number[q.columns]
        self._is_pivot, self._number = is_pivot, number
        kinds = 2 * is_pivot[q.rows] + is_pivot[q.columns]
        kept, into, out, loops = (np.flatnonzero(kinds == kind) for kind in range(4))
        into = into[np.argsort(columns[into])]
        self._stays = 1 / (1 - q.values[loops])

        def side(entries: Ints, pivots: Ints, others: Ints) -> Sparse:
            starts = np.searchsorted(pivots, np.arange(count + 1))
            values = q.values[entries] * self._stays[pivots]
            return csr_array((values, others, starts), shape=(count, size))

        self._entering = side(into, columns[into], rows[into])
        self._leaving = side(out, rows[out], columns[out])

        # A join is one way into a pivot and one way out of it.
        starts = self._leaving.indptr.astype(np.int64)
        ways_out = np.diff(starts)[columns[into]]
        way_in = np.repeat(np.arange(len(into)), ways_out)
        way_out = ranges(starts[columns[into]], ways_out)
        self.remainder, places = Entries.summed(
            size,
            np.concatenate([rows[kept], rows[into][way_in]]),
            np.concatenate([columns[kept], columns[out][way_out]]),
            np.concatenate([q.values[kept], q.values[into][way_in] * self._leaving.data[way_out]]),
        )
        self._trace = kept, into, out, loops, way_in, way_out, places, rows[out], q.values[out]

    def widen(self, inner: Floats) -> Floats:
        """From N[column, row] for each entry of the remainder, the same for each entry of `q`."""
        kept, into, out, loops, way_in, way_out, places, pivots_left, ways_out = self._trace
        # It is used once, and is most of the layer's memory.
        del self._trace, self.remainder
        outer = np.empty(len(kept) + len(into) + len(out) + len(loops))
        outer[kept], joined = np.split(inner[places], [len(kept)])
        outer[into] = sums(way_in, joined * self._leaving.data[way_out], len(into))
        outer[out] = sums(way_out, joined * self._entering.data[way_in], len(out))
        outer[loops] = self._stays * (1 + sums(pivots_left, ways_out * outer[out], len(loops)))
        return outer

    def solve(self, given: Floats, *, forward: bool) -> Floats:
        """Nᵀ · `given` if `forward`, and otherwise N · `given`."""
        first, last = (self._leaving, self._entering)[:: 1 if forward else -1]
        at_pivots = given[self._pivots]
        rest = self.inner.solve(given[self._rest] + first.T @ at_pivots, forward=forward)
        solution = np.empty_like(given)
        solution[self._rest] = rest
        solution[self._pivots] = (at_pivots.T * self._stays).T + last @ rest
        return solution

    def entries(self, rows: Ints, columns: Ints) -> Floats:
        """N[rows, columns]. A walk leaves a pivot for the rest, and enters one from there."""
        size, (leaving, entering) = len(self._is_pivot), self._ways
        keys, places = np.unique(rows * size + columns, return_inverse=True)
        rows, columns = np.divmod(keys, size)
        outs, ins = np.diff(leaving.indptr)[rows], np.diff(entering.indptr)[columns]
        terms = outs.astype(np.int64) * ins
        if _TERM_COST * terms.sum() > size * (1 + np.count_nonzero(np.diff(rows))):
            return self._entries_by_solving(rows, columns)[places]
        found = np.zeros(len(keys))
        on_pivots = (rows == columns) & self._is_pivot[rows]
        found[on_pivots] = self._stays[self._number[rows[on_pivots]]]
        for some in batches(terms, _MOST_ENTRIES):
            entry = np.repeat(some, terms[some])
            out, into = np.divmod(ranges(0 * some, terms[some]), ins[entry])
            out, into = out + leaving.indptr[rows[entry]], into + entering.indptr[columns[entry]]
            inner = self.inner.entries(leaving.indices[out], entering.indices[into])
            found += sums(entry, leaving.data[out] * inner * entering.data[into], len(keys))
        return found[places]

    @cached_property
    def _ways(self) -> list[Sparse]:
        """From each peer to the rest, and to each peer from the rest. One of those just stays."""
        order = np.argsort(np.r_[self._pivots, self._rest])
        sides = self._leaving, self._entering
        return [vstack([side, eye_array(len(self._rest))], "csr")[order] for side in sides]

    def _entries_by_solving(self, rows: Ints, columns: Ints) -> Floats:
        """`rows` are sorted."""
        found, (starts, cases) = np.empty(len(rows)), np.unique(rows, return_inverse=True)
        for first in range(0, len(starts), _SOLVES_AT_ONCE):
            some = starts[first : first + _SOLVES_AT_ONCE]
            given = np.zeros((len(self._is_pivot), len(some)))
            given[some, np.arange(len(some))] = 1
            part = slice(*cases.searchsorted([first, first + len(some)]))
            found[part] = self.solve(given, forward=True)[columns[part], cases[part] - first]
        return found


def invert(
    size: int, rows: Ints, columns: Ints, values: Floats, most_core_peers: int
) -> tuple[Layer | Core, Floats] | None:
    """A solver for N, and N's diagonal; or `None` if the core would be too large."""
    if size <= _SMALL_CORE_PEERS:
        core = Core(size, rows, columns, values)
        return core, core.inverse.diagonal()
    peers = np.arange(size)
    whole, _ = Entries.summed(
        size, np.r_[rows, peers], np.r_[columns, peers], np.r_[values, np.zeros(size)]
    )
    q, layers = whole, []
    while (is_pivot := _pivots(q)).any():
        layers.append(Layer(q, is_pivot))
        q = layers[-1].remainder
    if q.size > most_core_peers:
        return None
    core = Core(q.size, q.rows, q.columns, q.values)
    solver: Layer | Core = core
    selected = core.inverse[q.columns, q.rows]
    for layer in reversed(layers):
        layer.inner, solver, selected = solver, layer, layer.widen(selected)
    return solver, selected[whole.rows == whole.columns]


def _pivots(q: Entries) -> Flags:
    """Cheap peers, no two of them neighbours; or none if a layer would not pay."""
    chosen = np.zeros(q.size, bool)
    if q.size <= _SMALL_CORE_PEERS:
        return chosen
    ways_out, ways_in = np.bincount(q.rows) - 1, np.bincount(q.columns) - 1
    joins = ways_out * ways_in
    affordable = min(q.size**2 / (4 * _ENTRY_COST), _MOST_JOINS_PER_PIVOT)
    free = joins <= min(4 * np.median(joins), affordable)
    # A hub whose edges all go one way joins nothing, but would keep all its neighbours in.
    edges = ways_out + ways_in
    free &= edges <= _HUB_FACTOR * max(edges.mean(), 1)
    # Ties break in a scattered order, or a chain would lose only its end.
    priority = joins + scattered(q.size)
    adjacent = np.flatnonzero(free[q.rows] & free[q.columns] & (q.rows != q.columns))
    one, other = q.rows[adjacent], q.columns[adjacent]
    earlier = np.where(priority[one] < priority[other], one, other)
    later = one + other - earlier
    for _ in range(3):
        winners = free.copy()
        winners[later[free[earlier]]] = False
        chosen |= winners
        free &= ~winners
        free[later[winners[earlier]]] = False
    # Somebody must be left to be the core.
    chosen[edges.argmax()] = False
    count, entries = chosen.sum(), len(q.values) + joins[chosen].sum()
    pays = count >= _LEAST_PIVOT_SHARE * q.size and count * q.size**2 >= _ENTRY_COST * entries
    return chosen if pays and entries <= max(_MOST_ENTRIES, len(q.values)) else chosen & False
