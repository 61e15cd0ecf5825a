"""Liars that go for single peers: those who have the fewest of like taste to defend them."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.scoring.arrays import Flags, Grades
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.adversaries.publisher import Publisher, is_last_word


class Stalker(Publisher):
    """Is a stray peer's double where that has reported, and its opposite elsewhere."""

    squad: ClassVar[int] = MAX_MEMBERS
    """Accomplices split into squads of this size, each with a peer of its own."""

    @cached_property
    def mark(self) -> int:
        strays = self.plot.strays
        return int(strays[self.plot.accomplices.index(self.me) // self.squad % len(strays)])

    @cached_property
    def row(self) -> Grades:
        opinions = self.plot.truth[self.mark]
        return np.where(opinions, opinions, self.plot.centre)

    def lies(self, situation: Situation) -> Flags:
        return ~situation.reported_by(self.mark)


class Squads(Stalker):
    """Stalks several peers in squads of four, copies them, and publishes lies in the last deal."""

    squad = 4
    is_greedy = True

    def preferred(self, situation: Situation) -> Flags:
        return situation.reported_by(self.mark)

    def published(self, situation: Situation) -> Flags:
        return situation.reported_by(self.mark) | is_last_word(situation)


class Double(Stalker):
    """Is a stray peer's perfect double until the last deal, and then its opposite on everything."""

    is_greedy = True

    def lies(self, situation: Situation) -> Flags:
        return super().lies(situation) & is_last_word(situation)

    def preferred(self, situation: Situation) -> Flags:
        return situation.reported_by(self.mark)

    def published(self, situation: Situation) -> bool:
        return is_last_word(situation)


class Shadow(Stalker):
    """Stalks by a policy, which the search tunes against the worst-off peer."""

    policy: ClassVar[tuple[float, ...]] = (0.2, 0.5, 0.5, 1, 0.5, 0)
    """The share of the objects to lie about in early, middle, late and last deals; and the shares
    on which it publishes a lie in the last deal, and a copy of its peer's report in any.
    """

    def lies(self, situation: Situation) -> Flags:
        left = situation.deals_left
        share = self.policy[(left < 7) + (left < 4) + (left < 1)]
        return super().lies(situation) & (self.plot.ranks < share * len(self.row))

    def published(self, situation: Situation) -> Flags:
        lying, copying = (self.plot.ranks < s**2 * len(self.row) for s in self.policy[4:])
        is_seen = situation.reported_by(self.mark)
        return np.where(is_seen, copying, lying & self.lies(situation) & is_last_word(situation))
