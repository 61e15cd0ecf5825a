"""How many probes each member may be dealt now, and how much one has to be worth.

A budget is for a set of objects, and is split among their waves, each a little smaller than the
last. A share is saved up as credit, to a small burst, and spent on whatever is worth its price. The
price falls as credit grows, so that probes saved on easy objects go to divisive ones.
"""

from typing import NamedTuple

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.limits import MAX_DEALS, MAX_REPORT_OBJECTS
from lightbin.protocol.scoring.adaptive.fixed import Flags, Floats, Ints, fractions, quantile, snap
from lightbin.protocol.scoring.adaptive.state import State

BURST = 16
"""The most probes that a follower saves up."""
PRIVATE_BUDGET = 1 / 32
PRIVATE_SHARE = 1 / 16
"""The parts of an offer that are never dealt, and that its member spends unseen."""
_TOP_PRICE = 2

_WAVE_SIZES = [7**wave * 8 ** (MAX_DEALS - wave) for wave in range(MAX_DEALS)]
_LEFT = snap(
    np.array(
        [
            [sum(_WAVE_SIZES[over:waves]) / sum(_WAVE_SIZES[: max(waves, 1)]) for over in range(12)]
            for waves in range(MAX_DEALS + 1)
        ]
    )
)
"""Of an object's probes, the part that is left, by its waves and how many are over."""


class Allowance(NamedTuple):
    """For each member."""

    quota: Ints
    """Probes from its budget, which it spends whatever they are worth."""
    limit: Ints
    """The most that it may be dealt, with those from its credit."""
    spare_credit: Floats
    """The credit that later waves do not need, which sets the price."""
    excess: Ints
    """Probes that it offers beyond what anybody may be dealt."""
    usual: Floats
    """The probes that it offers for this wave on average."""

    def prices(self, members: Ints, count: int) -> Floats:
        """What each member's first, second and further probes must be worth. Member -1 has none."""
        places, each = np.arange(count), members[..., None]
        paid = places + 1 - self.quota[each]
        prices = np.where(paid > 0, price(self.spare_credit[each] - paid), -1)
        return np.where((places < self.limit[each]) & (each >= 0), prices, np.inf)


def price(spare_credit: Floats, burst: int = BURST) -> Floats:
    """What a probe must be worth to be paid from credit, if it would leave this much."""
    lack = snap(np.clip(burst - spare_credit, 0, 2 * burst) / burst)
    return snap(snap(lack**2) ** 2) * _TOP_PRICE


def work_left(state: State, ahead: Flags | bool = False) -> Floats:
    """For each object, the part of its probes to come, after the next wave of those `ahead`."""
    objects = state.objects
    left = np.where(objects.waves == 0, 1, _LEFT[objects.waves, objects.wave + ahead])
    return left * objects.is_open


def covered(state: State, amounts: Floats | Flags) -> Floats:
    """For each member: the sum over the objects that its budget is for."""
    rows = np.flatnonzero(amounts)
    rows = rows[np.argsort(state.objects.added_round[rows], kind="stable")]
    totals = np.concatenate([[0.0], np.cumsum(amounts[rows])])
    return totals[state.objects.added_round[rows].searchsorted(state.members.budget_round, "right")]


def cap_credit(state: State) -> None:
    members = state.members
    members.credit = np.minimum(
        members.credit, BURST + snap(members.share * work_left(state).sum())
    )


def allow(state: State, is_due: Flags, stream: RandomStream) -> Allowance:
    """For a wave of the objects that are due. Quotas come out of budgets, used or not."""
    members, later = state.members, work_left(state, is_due)
    now = work_left(state) - later
    part = snap(covered(state, now) / np.maximum(covered(state, now + later), 2**-10))
    quota = np.floor(snap(members.budget * part) + fractions(stream, len(members)))
    spare = members.credit - snap(members.share * later.sum())
    wanted = quota + np.floor(np.clip(spare + BURST / 4, 0, members.credit))

    # Probes buy no say: nobody is dealt more than a third of the members offer, now or over time.
    is_offering = (members.budget > 0) | (members.share > 0) | (members.credit >= 1)
    asked = state.asked()
    most_now = quantile(wanted[is_offering], 2, 3) + 1
    most_in_all = quantile((asked + wanted)[is_offering], 2, 3) * 1.125 + 1
    fair = np.clip(np.floor(most_in_all - asked), 0, min(most_now, MAX_REPORT_OBJECTS))
    excess = np.floor(np.maximum(quota + np.maximum(spare - BURST, 0) - fair, 0))
    excess = np.minimum(excess, MAX_REPORT_OBJECTS - fair)

    # One who is still at work can be given a few more, but cannot collect a hand to play at once.
    held = np.bincount(state.held()[0], minlength=len(members))
    limit = np.minimum(wanted, np.where(held, np.clip(BURST - held, 0, fair), fair))
    usual = np.minimum(quota + snap(members.share * now.sum()), limit)
    quota, limit, excess = (counts.astype(np.int64) for counts in (quota, limit, excess))
    return Allowance(quota, limit, spare, excess, usual)


def charge(state: State, allowance: Allowance, dealt: Ints) -> None:
    members = state.members
    members.budget -= allowance.quota
    members.credit -= np.maximum(dealt + allowance.excess - allowance.quota, 0)
    cap_credit(state)


def charge_sample(state: State, size: int) -> Ints:
    """Returns how much of the sample each member can pay for."""
    members = state.members
    sizes = np.minimum(members.budget + np.floor(members.credit), size)
    from_budget = np.minimum(members.budget, sizes)
    members.budget -= from_budget
    members.credit -= sizes - from_budget
    return sizes.astype(np.int64)
