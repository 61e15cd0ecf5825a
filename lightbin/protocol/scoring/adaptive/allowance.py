"""How many objects each member may report on in each deal of work."""

import numpy as np

from lightbin.protocol.limits import MAX_DEALS, MAX_REPORT_OBJECTS
from lightbin.protocol.scoring.arrays import Flags, Ints

PRIVATE_SHARE = 16
MAX_RUN_REPORTS = 2**22
"""What the members' budgets count for together, and likewise the guests'. Every peer holds every
report, so this bounds its memory and time whatever budgets the others declare."""

# Each deal is three quarters of the one before.
_DEAL_SHARES = [3**deal * 4 ** (MAX_DEALS - deal) for deal in range(MAX_DEALS)]


class Allowance:
    """A deal's size follows from the budget alone, so a deal that is missed is lost.

    If it were saved up, a liar could stay away, and report everything when no check can follow.
    """

    def __init__(self, seated: Flags, work_deals: int) -> None:
        self._seated = seated
        self._shares = _DEAL_SHARES[:work_deals]

    def take(self, budgets: Ints, present: Flags, sample_size: int, work_deal: int) -> Ints:
        # Apart, or a crowd of guests could take the members' share.
        budgets = _capped(budgets * self._seated) + _capped(budgets * ~self._seated)
        left = _for_work(budgets, sample_size)
        for earlier in range(work_deal):
            left -= self._share_of(left, earlier)
        return np.where(present, self._share_of(left, work_deal), 0)

    def _share_of(self, left: Ints, work_deal: int) -> Ints:
        rounded_up = -(-left * self._shares[work_deal] // sum(self._shares[work_deal:]))
        sizes: Ints = np.minimum(rounded_up, MAX_REPORT_OBJECTS)
        return sizes


class LegacyAllowance(Allowance):
    """Only for runs that were stored under it: missed deals add up, and budgets have no cap."""

    def __init__(self, seated: Flags, work_deals: int) -> None:
        super().__init__(seated, work_deals)
        self._spent = np.zeros(len(seated), np.int64)

    def take(self, budgets: Ints, present: Flags, sample_size: int, work_deal: int) -> Ints:
        left = np.maximum(0, _for_work(budgets, sample_size) - self._spent)
        sizes = np.where(present, self._share_of(left, work_deal), 0)
        self._spent += sizes
        return sizes


def _for_work(budgets: Ints, sample_size: int) -> Ints:
    return np.maximum(0, budgets - budgets // PRIVATE_SHARE - sample_size)


def _capped(budgets: Ints) -> Ints:
    """Cut the largest down to one level, the highest at which they all fit `MAX_RUN_REPORTS`."""
    rising = np.sort(budgets)
    # For each place: the level if the budgets before it stay whole, and the others share the rest.
    levels = (MAX_RUN_REPORTS - (rising.cumsum() - rising)) // np.arange(len(rising), 0, -1)
    capped: Ints = np.minimum(budgets, levels.max())
    return capped
