"""How often a walk meets each peer before its first restart: N = (I - (1 - restart) · steps)⁻¹."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab

from lightbin.protocol.reputation.arrays import Floats, Ints, Sparse, row_of_entries
from lightbin.protocol.reputation.elimination import Core, Layer, invert

# The error of `iterated_visits`, summed over all peers, as a share of all visits.
TOLERANCE = 1e-10

# Each change slows later solves and adds its rounding, so after this many N is made afresh.
_MOST_CHANGES = 64
_WARM_UP_STEPS = 4
_MOST_KRYLOV_STEPS = 200


@dataclass(frozen=True, eq=False)
class Visits:
    """N, exactly. `returns` is its diagonal: the visits to a peer by a walk that starts there."""

    solver: Layer | Core
    returns: Floats
    changes: tuple[tuple[Floats, Floats], ...] = ()

    @staticmethod
    def of(steps: Sparse, restart: float, most_core_peers: int) -> Visits | None:
        rows, columns = row_of_entries(steps), steps.indices.astype(np.int64)
        inverse = invert(steps.shape[0], rows, columns, (1 - restart) * steps.data, most_core_peers)
        return Visits(*inverse) if inverse else None

    def starting(self, starts: Floats) -> Floats:
        """The visits to each peer, given the chance of starting at each; a column for each case."""
        visits = self.solver.solve(starts, forward=True)
        for column, row in self.changes:
            visits += np.multiply.outer(row, column @ starts)
        return visits

    def between(self, starts: Ints, ends: Ints) -> Floats:
        """For each pair, the visits to its end by a walk from its start."""
        visits = self.solver.entries(starts, ends)
        for column, row in self.changes:
            visits += column[starts] * row[ends]
        return visits

    @property
    def takes_changes(self) -> bool:
        return len(self.changes) < _MOST_CHANGES

    def changed(self, peer: int, change: Floats) -> Visits:
        """After `change` is added to the chances of `peer`'s next step (Sherman and Morrison)."""
        only_peer = np.zeros(len(change))
        only_peer[peer] = 1
        column = self.solver.solve(only_peer, forward=False)
        for earlier_column, earlier_row in self.changes:
            column += earlier_column * earlier_row[peer]
        row = self.starting(change)
        row /= 1 - row[peer]
        changes = (*self.changes, (column, row))
        return replace(self, returns=self.returns + column * row, changes=changes)


def iterated_visits(steps: Sparse, restart: float, starts: Floats) -> Floats:
    """One row of N, to within `TOLERANCE` whatever the graph's size, in linear memory."""
    arrivals = steps.T

    def onward(visits: Floats) -> Floats:
        moved = np.asarray(arrivals @ visits)
        moved *= 1 - restart
        return moved

    # From a single peer, BiCGSTAB's first residual would be too sparse to steer by.
    visits = starts
    for _ in range(_WARM_UP_STEPS):
        visits = starts + onward(visits)
    system = LinearOperator(steps.shape, lambda x: x - onward(x), dtype=np.float64)
    goal = TOLERANCE * restart * visits.sum()
    with np.errstate(all="ignore"):
        guess, _ = bicgstab(
            system,
            starts,
            visits,
            rtol=0,
            atol=goal / len(starts) ** 0.5,
            maxiter=_MOST_KRYLOV_STEPS,
        )
    # That is fast but promises nothing. Plain steps always converge, and bound the error.
    visits = np.clip(np.nan_to_num(guess), visits, 1 / restart)
    while True:
        previous, visits = visits, starts + onward(visits)
        if np.abs(visits - previous).sum() <= TOLERANCE * restart * visits.sum():
            return visits
