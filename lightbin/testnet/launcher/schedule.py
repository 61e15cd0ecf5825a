"""Which faults are due, and what the earlier ones still do to the links."""

from collections.abc import Sequence

from lightbin.opinion_table import OpinionTable
from lightbin.testnet.launcher.control import LinkFaults
from lightbin.testnet.scenario.faults import Delay, Fault, Heal, Loss, Partition, PeerStart


class FaultSchedule:
    def __init__(self, faults: Sequence[Fault], table: OpinionTable) -> None:
        self.pending = sorted(faults, key=lambda fault: (fault.round, fault.seconds))
        self.barriers = frozenset([0, *(fault.round for fault in faults if not fault.seconds)])
        self._table = table
        self._sides: dict[int, int] = {}
        self._delays_s: dict[int, float] = {}
        self._losses: dict[int, float] = {}

    def take_due(self, opened_at_s: Sequence[float], now_s: float) -> list[Fault]:
        due = [
            fault
            for fault in self.pending
            if fault.round < len(opened_at_s) and opened_at_s[fault.round] + fault.seconds <= now_s
        ]
        self.pending = [fault for fault in self.pending if fault not in due]
        return due

    def barriers_up_to(self, open_round: int) -> set[int]:
        return {barrier for barrier in self.barriers if barrier <= open_round}

    def is_counting_down(self, open_round: int) -> bool:
        return any(fault.round <= open_round for fault in self.pending)

    def returning(self) -> set[int]:
        returns = (fault for fault in self.pending if isinstance(fault, PeerStart))
        return {player for fault in returns for player in fault.players(self._table)}

    def update_links(self, fault: Fault) -> None:
        match fault:
            case Partition():
                self._sides = fault.side_of(self._table)
            case Delay():
                self._delays_s |= dict.fromkeys(fault.players(self._table), fault.ms / 1000)
            case Loss():
                self._losses |= dict.fromkeys(fault.players(self._table), fault.share)
            case Heal():
                self._sides, self._delays_s, self._losses = {}, {}, {}

    def can_reach(self, player: int, other: int) -> bool:
        return self._sides.get(player) == self._sides.get(other)

    @property
    def is_partitioned(self) -> bool:
        return bool(self._sides)

    def link_faults(self, player: int) -> LinkFaults:
        """A link has the worse of what its two ends have."""
        everyone = range(len(self._table.players))

        def on_links(levels: dict[int, float]) -> dict[int, float]:
            own = levels.get(player, 0)
            return {
                other: max(own, levels.get(other, 0)) for other in (everyone if own else levels)
            }

        others = everyone if self._sides else ()
        blocked = frozenset(other for other in others if not self.can_reach(player, other))
        return LinkFaults(blocked, on_links(self._delays_s), on_links(self._losses))
