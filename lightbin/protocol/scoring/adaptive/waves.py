"""An object's life: it waits for an offer, goes through a few waves of probes, and settles.

A small lot has two waves, and the second waits for the answers to the first. Larger ones have
more, up to what the group allows, and these go on once half of the members have answered.
"""

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.adaptive import allowance, dealing
from lightbin.protocol.scoring.adaptive.allowance import BURST
from lightbin.protocol.scoring.adaptive.fixed import Flags, Ints, quantile, snap
from lightbin.protocol.scoring.adaptive.state import State
from lightbin.protocol.scoring.adaptive.tables import Kind

SAMPLE = 16
"""The most objects that all members of a new group probe, to find out who is like whom."""
_SAMPLE_BUDGET = 1 / 16
_KEPT_CREDIT = BURST / 2
_LEAST_SAMPLE = 3
_LEAST_WAVES, _OBJECTS_PER_WAVE = 2, 4
_LEAST_BATCH = 10
_MOST_EXTRA_WAVES = 2
_MOST_VALUED_CELLS = 2**16


def is_untried(state: State) -> Flags:
    objects = state.objects
    return np.asarray((objects.waves == 0) & ~objects.is_sample & ~objects.is_retired)


def is_ending(state: State) -> Flags:
    """The objects of a batch that have had their last wave."""
    objects = state.objects
    return objects.is_open & (objects.wave >= objects.waves) & objects.is_in_batch


def is_due(state: State) -> Flags:
    """The objects that a deal would carry now."""
    objects, (who, what) = state.objects, state.held()
    is_large = objects.is_in_batch
    is_offering = (state.members.budget > 0) | state.members.is_following
    most_are_busy = 2 * len(np.unique(who[is_large[what]])) > max(int(is_offering.sum()), 1)
    is_waiting = np.where(is_large, most_are_busy, np.bincount(what, minlength=len(objects)) > 0)
    has_payer = (state.members.credit >= 1).any()
    return _has_waves(state) & ~is_waiting & (_is_budgeted(state) | has_payer)


def plan(state: State, due: Flags) -> Ints:
    """Give the objects that are new to a deal their number of waves, and return them."""
    objects = state.objects
    fresh = np.flatnonzero(due & (objects.waves == 0))
    objects.waves[fresh] = min(
        _LEAST_WAVES + max(len(fresh) - 2, 0) // _OBJECTS_PER_WAVE, state.deals
    )
    objects.is_in_batch[fresh] = len(fresh) >= _LEAST_BATCH
    return fresh


def draw_sample(state: State, fresh: Ints, stream: RandomStream) -> Ints:
    """Small lots go into the sample whole, until it is full. It takes what most can afford."""
    members = state.members
    by_budget = np.minimum(
        snap(members.budget / 6), _LEAST_SAMPLE + members.budget * _SAMPLE_BUDGET
    )
    means = by_budget + np.floor(np.maximum(members.credit - _KEPT_CREDIT, 0))
    most = min(SAMPLE, 1 + int(state.is_seated().sum()) // 2) - state.sampled
    size = min(max(most, 0), int(np.ceil(quantile(means[means > 0], 1, 2))))
    sample = fresh[stream.permutation(len(fresh))[:size]] if size else fresh[:0]
    state.objects.is_sample[sample] = True
    is_whole_lot = 0 < len(fresh) <= size
    state.sampled = state.sampled + len(sample) if is_whole_lot else SAMPLE
    return sample


def advance(state: State, due: Flags) -> None:
    """An answer that a wave has overtaken knows what was checked, so it counts as volunteered."""
    objects, (who, what) = state.objects, state.held()
    objects.wave[due] += 1
    is_overtaken = (due & ~objects.is_sample)[what]
    serials, numbers = state.members.serial[who[is_overtaken]], objects.number[what[is_overtaken]]
    for member, number in zip(serials.tolist(), numbers.tolist(), strict=True):
        state.hands[member][number] = int(Kind.VOLUNTEERED)


def give_extra_wave(state: State, rows: Ints) -> Ints:
    """To those that have none left, and have not had too many already. Returns them."""
    objects = state.objects
    rows = rows[(objects.wave >= objects.waves)[rows] | ~objects.is_open[rows]]
    rows = rows[(objects.extra_waves < _MOST_EXTRA_WAVES)[rows] & ~objects.is_retired[rows]]
    objects.waves[rows], objects.wave[rows], objects.is_open[rows] = 1, 0, True
    objects.is_in_batch[rows] = False
    objects.extra_waves[rows] += 1
    return rows


def settle(state: State) -> None:
    """An object stays open while it is in a hand, or while anybody would pay for another probe."""
    objects, members = state.objects, state.members
    is_wanted = _has_waves(state) & _is_budgeted(state)
    payers = np.flatnonzero(members.credit >= 1)
    others = np.flatnonzero(_has_waves(state) & ~is_wanted)
    if len(payers) and len(others):
        is_many = len(others) * len(payers) > _MOST_VALUED_CELLS
        is_wanted[others] = is_many or dealing.is_worth_a_probe(state, others, payers)
    # Followers want a verdict as things stand. With none, an object waits for somebody's budget.
    is_unclaimed = is_untried(state) & ~members.is_following.any()
    objects.is_open &= is_wanted | is_unclaimed | state.is_pending()
    objects.is_disputed &= objects.is_open
    state.wants_deal = bool((is_wanted & is_due(state)).any())


def end_budgets(state: State) -> None:
    """A budget ends with the last wave of its objects."""
    state.members.budget *= allowance.covered(state, _has_waves(state)) > 0


def _has_waves(state: State) -> Flags:
    objects = state.objects
    return objects.is_open & (objects.wave < np.maximum(objects.waves, 1))


def _is_budgeted(state: State) -> Flags:
    members = state.members
    latest = members.budget_round[members.budget > 0].max(initial=-1)
    flags: Flags = state.objects.added_round <= latest
    return flags
