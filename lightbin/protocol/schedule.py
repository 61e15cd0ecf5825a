"""What each round of an epoch is for. It follows from the group alone, so no post can shift it."""

from enum import StrEnum

from lightbin.protocol.election.election import stage_count
from lightbin.protocol.group import Group
from lightbin.protocol.scoring.dealing import WORK_DEALS


class Phase(StrEnum):
    JOIN = "join"
    ELECTION = "election"
    SEED = "seed"
    SAMPLE = "sample"
    WORK = "work"
    TRUST = "trust"


class Schedule:
    def __init__(self, group: Group) -> None:
        self.phases = (
            Phase.JOIN,
            *[Phase.ELECTION] * stage_count(len(group.members)),
            # A seed has a round to itself: it must stay unknown until earlier reports are final.
            *[Phase.SEED, Phase.SAMPLE],
            *[Phase.SEED, Phase.WORK] * WORK_DEALS,
            Phase.TRUST,
        )
        probing = [i for i, phase in enumerate(self.phases) if phase in (Phase.SAMPLE, Phase.WORK)]
        self.deal_of_round = {number: deal for deal, number in enumerate(probing, start=1)}
        work_ms, short_ms = group.timing.work_round_ms, group.timing.short_round_ms
        self.durations_s = [
            (work_ms if i in probing else short_ms) / 1000 for i in range(len(self))
        ]

    def __len__(self) -> int:
        return len(self.phases)
