"""Asking how far the board goes, before signing anything.

No peer can tell from its own store that it was put back from a snapshot. So each start is treated
as if it were. A claim to be ahead proves nothing, so the wait lasts only while it makes progress.
"""

import math
from collections.abc import Mapping, Set

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.link.table import LinkState

# Long enough for every peer that is online to have redialled.
_REDIAL_DELAYS = 5
_STRAGGLER_DELAYS = 2


class StartupCheck:
    def __init__(self) -> None:
        self.is_done = False
        self.level: set[bytes] = set()
        """Those who have answered that they are no further."""
        self._since = math.inf
        self._position = (-1, -1)

    def run(
        self,
        clock: Clock,
        position: tuple[int, int],
        links: Mapping[bytes, LinkState],
        awaited: Set[bytes] | None,
        *,
        can_fork: bool,
    ) -> None:
        """`awaited` are those who should answer, or `None` if there is no telling.

        `can_fork` says that no other sealer's store stands between this one and a fork.
        """
        is_behind = False
        for key, link in links.items():
            if link.reach and (link.reach.epoch, link.reach.height) <= position:
                self.level.add(key)
            else:
                is_behind |= link.reach is not None
        is_thorough = can_fork or not self.level
        if position != self._position and (is_thorough or self._since == math.inf):
            self._position, self._since = position, clock.now
        wait_s = clock.base_delay_s * (_REDIAL_DELAYS if is_thorough else _STRAGGLER_DELAYS)
        all_agree = awaited is not None and awaited <= self.level and not is_behind
        self.is_done = all_agree or clock.reached(self._since + wait_s)
