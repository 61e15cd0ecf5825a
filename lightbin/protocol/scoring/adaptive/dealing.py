"""Who probes what (sections 6.3 and 6.6 of the paper), under a hard budget.

A budget goes to the sample that everyone shares, to work, and to private probes. Work comes in
shrinking deals, so that each can mend what the last left in doubt, and a liar cannot know which of
its reports will be checked. A peer is dealt objects while its cluster's vote needs them, and
chooses the rest of its work itself.
"""

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.protocol.scoring.arrays import Flags, Floats, Ints

MIN_SAMPLE = 16
MAX_SAMPLE = 32
_RENEWAL_SHARE = 12
# A choice's worth is scaled by a random factor of up to e to this power.
_JITTER = 1.7

# In typical votes. An object is dealt no more when its vote is this certain, or this well attended.
ENOUGH_CERTAINTY = 3
ENOUGH_TURNOUT = 4

_OBJECT_BITS = MAX_OBJECTS.bit_length()
_LOT_BITS = 16


def draw_sample(stream: RandomStream, objects: int, budget: int, inherited: int) -> Ints:
    """A group that has a sample from earlier runs only tops it up, and renews a little of it."""
    wanted = max(MIN_SAMPLE, budget // 6)
    size = min(max(wanted - inherited, -(-budget // _RENEWAL_SHARE)), MAX_SAMPLE, (budget + 2) // 3)
    return np.sort(stream.permutation(objects)[:size])


def certainty(margins: Ints, turnouts: Ints) -> Ints:
    """Low where the weighted vote is thin, and also where it is heavy but split."""
    certainties: Ints = margins * margins // np.maximum(turnouts, 1)
    return certainties


def least_certain(stream: RandomStream, certainties: Ints, available: Flags, count: int) -> Ints:
    """The `count` available objects of lowest certainty, with ties drawn by lot."""
    objects = np.flatnonzero(available)
    if count >= len(objects):
        return objects
    lots = stream.words(len(objects)) % (1 << _LOT_BITS)
    # No two keys are equal, so every selection algorithm picks the same set.
    keys = (certainties[objects] << _LOT_BITS | lots) << _OBJECT_BITS | objects
    return np.sort(objects[np.argpartition(keys, count)[:count]])


def most_worthwhile(choices: RandomStream, worth: Floats, available: Flags, count: int) -> Ints:
    """Roughly. Peers of one taste have the same doubts, and should not all probe the same."""
    objects = np.flatnonzero(available)
    if not 0 < count < len(objects):
        return objects[:count]
    jitter = _JITTER * choices.words(len(objects)) / 2**32
    return objects[np.argpartition(-worth[objects] * np.exp(jitter), count)[:count]]
