"""Array types, and the index arithmetic that several solvers share."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
type Sparse = "csr_array[np.float64, tuple[int, int]]"

_GOLDEN_RATIO: float = (5**0.5 - 1) / 2


def spread_over(size: int, peers: Ints | list[int]) -> Floats:
    """Equal chances on `peers`, and none elsewhere."""
    chances = np.zeros(size)
    chances[peers] = 1 / len(peers)
    return chances


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, end to end."""
    ends = np.cumsum(lengths)
    joined: Ints = np.arange(lengths.sum()) + np.repeat(starts - ends + lengths, lengths)
    return joined


def batches(costs: Ints, most: int) -> list[Ints]:
    """The places of `costs`, in runs that cost no more than `most` beyond their first."""
    return np.split(np.arange(len(costs)), np.flatnonzero(np.diff(costs.cumsum() // most)) + 1)


def scattered(size: int) -> Floats:
    """Keys from 0 to 1. However many of the lowest are taken, they are spread evenly."""
    return np.asarray(np.arange(size) * _GOLDEN_RATIO % 1)


def row_of_entries(matrix: Sparse) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_of(matrix: Sparse, row: int) -> slice:
    return slice(matrix.indptr[row], matrix.indptr[row + 1])


def sums(groups: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(groups, values, count).astype(np.float64, copy=False)
