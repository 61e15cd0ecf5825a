"""What the board has on some objects: how many others have reported, and what this peer has."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import batched
from typing import NamedTuple

import numpy as np

from lightbin.node.scoring.replay import Replay
from lightbin.node.scoring.verdicts import PAGE
from lightbin.protocol.scale import NO_OPINION


class Reported(NamedTuple):
    by_others: int
    own: bool | float | None
    """The opinion that the group has from this peer, which need not be its latest."""


def reported_on(replay: Replay, numbers: Mapping[str, int], me: int | None) -> dict[str, Reported]:
    counts, own, scale = Counter[int](), dict[int, bool | float](), replay.public.group.scale
    for member, number, grade in _standing_reports(replay, np.fromiter(numbers.values(), np.int64)):
        if grade != NO_OPINION and member == me:
            own[number] = scale.rating(grade) if scale else grade > 0
        elif grade != NO_OPINION:
            counts[number] += 1
    return {name: Reported(counts[number], own.get(number)) for name, number in numbers.items()}


def _standing_reports(replay: Replay, numbers: np.ndarray) -> Iterator[tuple[int, int, int]]:
    state = replay.public.glimpse(frozenset()).state
    is_wanted = np.isin(state.objects.number, numbers)[state.reports.object]
    reports = state.reports.where(is_wanted & ~state.reports.is_replaced)
    columns = state.members.serial[reports.member], state.objects.number[reports.object]
    yield from zip(*(each.tolist() for each in (*columns, reports.grade)), strict=True)
    for page in batched(np.setdiff1d(numbers, state.objects.number).tolist(), PAGE, strict=False):
        yield from (entry[:3] for entry in replay.archive.reports_on(page))
