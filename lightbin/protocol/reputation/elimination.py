"""N = (I - Q)⁻¹ for a sparse Q ≥ 0 whose rows sum to less than 1, without forming N.

Most peers of a real graph have few edges. Each layer takes out many of those, no two of them
neighbours, and joins what led into each to what led out. The core that is left is inverted densely.
Going back through the layers gives any row or column of N, and its whole diagonal (Takahashi's
equations), at about the cost of the way in.

Q is a list of entries, sorted by row and then column, that includes the whole diagonal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from lightbin.protocol.reputation.arrays import Flags, Floats, Ints, Sparse, ranges, sums

MAX_CORE_PEERS = 8192

_SMALL_CORE_PEERS = 128
_MOST_JOINS_PER_PIVOT = 1024
_MOST_ENTRIES = 2**22
# A layer must take out this share of the peers, which bounds the depth and so the memory.
_LEAST_PIVOT_SHARE = 1 / 32
# A pivot saves about size² steps of the dense inverse; a sparse entry costs this many of them.
_ENTRY_COST = 600
_GOLDEN_RATIO = (5**0.5 - 1) / 2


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
        self.inverse: Floats = lapack.dgetri(factors, swaps, 256 * size, overwrite_lu=True)[0].T

    def solve(self, given: Floats, *, forward: bool) -> Floats:
        inverse = self.inverse if forward else self.inverse.T
        if given.ndim == 1 and len(used := given.nonzero()[0]) < len(given) / 4:
            inverse, given = inverse[used], given[used]
        return inverse.T @ given


class Layer:
    """Takes the pivots out of `q`, which leaves `remainder` for `inner` to solve."""

    inner: Layer | Core

    def __init__(self, q: Entries, is_pivot: Flags) -> None:
        self._pivots, self._rest = np.flatnonzero(is_pivot), np.flatnonzero(~is_pivot)
        count, size = len(self._pivots), len(self._rest)
        number = np.where(is_pivot, is_pivot.cumsum(), (~is_pivot).cumsum()) - 1
        rows, columns = number[q.rows], number[q.columns]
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


def invert(
    size: int, rows: Ints, columns: Ints, values: Floats
) -> tuple[Layer | Core, Floats] | None:
    """A solver for N, and N's diagonal; or `None` if the core is over `MAX_CORE_PEERS`."""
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
    if q.size > MAX_CORE_PEERS:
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
    joins = (np.bincount(q.rows) - 1) * (np.bincount(q.columns) - 1)
    affordable = min(q.size**2 / (4 * _ENTRY_COST), _MOST_JOINS_PER_PIVOT)
    free = joins <= min(4 * np.median(joins), affordable)
    # Ties break in a scattered order, or a chain would lose only its end.
    priority = joins + np.arange(q.size) * _GOLDEN_RATIO % 1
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
    chosen[joins.argmax()] = False
    count, entries = chosen.sum(), len(q.values) + joins[chosen].sum()
    pays = count >= _LEAST_PIVOT_SHARE * q.size and count * q.size**2 >= _ENTRY_COST * entries
    return chosen if pays and entries <= max(_MOST_ENTRIES, len(q.values)) else chosen & False
