"""The group's result, by the names of its objects and members."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import batched

import numpy as np

from lightbin.errors import InputError
from lightbin.node.scoring.replay import Replay
from lightbin.node.scoring.scores import ByObject
from lightbin.node.scoring.verdicts import PAGE
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive.consensus import Electorate, Tally
from lightbin.values import ConsensusOrder, SharedVerdict, Standpoint

# A group is for an object from this share on, and against it from as far on the other side.
_CLEARLY_FOR = 0.6

_MERIT: dict[ConsensusOrder, Callable[[SharedVerdict], tuple[float, ...]]] = {
    "oldest": lambda _: (),
    "best": lambda verdict: (verdict.rating or 0, verdict.share),
    "worst": lambda verdict: (-(verdict.rating or 0), -verdict.share),
    "bridging": lambda verdict: (min(verdict.by_group, default=0), verdict.share),
    "divisive": lambda verdict: (
        max(verdict.by_group, default=0) - min(verdict.by_group, default=0),
        -abs(verdict.share - 0.5),
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(ByObject[SharedVerdict]):
    """A `SharedVerdict` for each object, by name. Every peer with this board has the same."""

    standpoints: tuple[Standpoint, ...] = ()
    """Of the members who have reported."""

    @property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """The members of each opinion group, the largest first."""
        count = max((each.group + 1 for each in self.standpoints), default=0)
        return tuple(
            tuple(each.member for each in self.standpoints if each.group == group)
            for group in range(count)
        )

    def ranked(self, order: ConsensusOrder = "best") -> list[str]:
        if not (merit := _MERIT.get(order)):
            raise InputError(f"the order is one of {', '.join(_MERIT)}, not {order!r:.40}")
        return sorted(self, key=lambda name: merit(self[name]), reverse=True)

    def __repr__(self) -> str:
        return f"<Consensus on {len(self):,} objects, in {len(self.groups)} opinion groups>"


def consensus_of(replay: Replay, live: Mapping[str, int]) -> Consensus:
    scale, outlook = replay.public.group.scale, replay.public.glimpse(frozenset())
    electorate, verdicts = Electorate(outlook), dict[int, SharedVerdict]()
    numbers = np.fromiter(live.values(), np.int64)
    is_in_window = np.isin(numbers, outlook.window.numbers)
    inside = numbers[is_in_window].tolist()
    verdicts |= zip(inside, _verdicts_in(electorate.tally(inside), scale), strict=True)
    for page in batched(numbers[~is_in_window].tolist(), PAGE, strict=False):
        tally = electorate.tally(page, outlook.recall(page, replay.archive.reports_on(page)))
        verdicts |= zip(page, _verdicts_in(tally, scale), strict=True)
    members = electorate.serials, electorate.labels.tolist(), electorate.positions().tolist()
    return Consensus(
        {name: verdicts[number] for name, number in live.items()},
        tuple(
            Standpoint(replay.names[serial], group, *position)
            for serial, group, position in zip(*members, strict=True)
        ),
    )


def _verdicts_in(tally: Tally, scale: Scale | None) -> Iterator[SharedVerdict]:
    by_group = tally.share_by_group
    least, most = by_group.min(axis=0, initial=1), by_group.max(axis=0, initial=0)
    is_judged = (tally.reported > 0) & (len(by_group) > 1)
    bridges = is_judged & (least >= _CLEARLY_FOR)
    divides = is_judged & (most >= _CLEARLY_FOR) & (least <= 1 - _CLEARLY_FOR)
    grades = (tally.grade, tally.grade_low, tally.grade_high) if scale else ()
    return map(
        SharedVerdict,
        *(each.tolist() for each in (tally.share, tally.low, tally.high)),
        map(tuple, by_group.T.tolist()),
        *(each.tolist() for each in (tally.reported, bridges, divides)),
        *(scale.ratings(each).tolist() for each in grades if scale),
        strict=True,
    )
