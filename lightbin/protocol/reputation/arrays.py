"""Array types, and the index arithmetic that several solvers share."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
type Sparse = "csr_array[np.float64, tuple[int, int]]"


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


def row_of_entries(matrix: Sparse) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_of(matrix: Sparse, row: int) -> slice:
    return slice(matrix.indptr[row], matrix.indptr[row + 1])


def sums(groups: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(groups, values, count).astype(np.float64, copy=False)
