"""Fixed-point arithmetic, which gives every peer the same bits.

A number is a whole multiple of `STEP`, held in a float so that BLAS can multiply it. A product of
two such numbers is exact, and so is a sum of such products in any order, while the terms add up to
less than 2²⁵, which is what the bounds throughout are for. Each product, quotient or root is
rounded back by `snap` before it is multiplied again.
"""

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.arrays import Flags as Flags
from lightbin.protocol.scoring.arrays import Floats as Floats
from lightbin.protocol.scoring.arrays import Ints as Ints

STEP = 2.0**-14

# Floats of this size are STEP apart, so adding it rounds to the nearest step, with ties to even.
_ROUNDER = 1.5 * 2.0**52 * STEP
_LARGEST_ROOT = 8


def snap(values: Floats) -> Floats:
    rounded = values + _ROUNDER
    rounded -= _ROUNDER
    return rounded


def constant(value: float) -> float:
    return round(value / STEP) * STEP


def sqrt(values: Floats) -> Floats:
    return snap(np.sqrt(values))


def clip(values: Floats, bound: float) -> Floats:
    return np.minimum(np.maximum(values, -bound), bound)


def fractions(stream: RandomStream, count: int) -> Floats:
    """Uniform from 0 up to 1."""
    return (stream.words(count) & round(1 / STEP) - 1).astype(np.float64) * STEP


def sum_by(keys: Ints, values: Floats | Flags, size: int = 0) -> Floats:
    return np.bincount(keys, values, size).astype(np.float64, copy=False)


def quantile(values: Floats | Ints, numerator: int, denominator: int) -> float:
    """One of the values, or 0 if there is none."""
    return float(np.sort(values)[len(values) * numerator // denominator]) if len(values) else 0.0


def inverse_roots(matrices: Floats) -> Floats:
    """For each positive definite A, the inverse R of its Cholesky factor: A⁻¹ = RᵀR.

    The stack runs along the last axis, in the argument and in the result.
    """
    roots = np.zeros_like(matrices)
    for size in range(len(matrices)):
        done = roots[:size, :size]
        row = clip(snap(np.einsum("ijn,jn->in", done, matrices[size, :size])), 2**10)
        rest = matrices[size, size] - np.einsum("in,in->n", row, row)
        pivot = sqrt(np.maximum(rest, _LARGEST_ROOT**-2))
        roots[size, :size], roots[size, size] = -np.einsum("in,ijn->jn", row, done), 1
        roots[size] = clip(snap(snap(roots[size]) / pivot), _LARGEST_ROOT)
    return roots


def inverse_root(matrix: Floats) -> Floats:
    return inverse_roots(matrix[:, :, None])[:, :, 0]


def outer_squares(rows: Floats) -> Floats:
    """Each row's outer product with itself, flattened."""
    return snap(np.einsum("ni,nj->nij", rows, rows)).reshape(len(rows), rows.shape[1] ** 2)
