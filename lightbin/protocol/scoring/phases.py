"""What a round can be for."""

from enum import StrEnum

from lightbin.protocol.election.election import stage_count
from lightbin.protocol.group import Group
from lightbin.protocol.scoring.paper.bulletin import Bulletin
from lightbin.protocol.scoring.paper.preferences import round_count


class Phase(StrEnum):
    JOIN = "join"
    ELECTION = "election"
    SEED = "seed"
    SAMPLE = "sample"
    WORK = "work"
    TRUST = "trust"
    IDLE = "idle"

    @property
    def has_probes(self) -> bool:
        return self in (Phase.SAMPLE, Phase.WORK)


def fixed_phases(group: Group) -> tuple[Phase, ...]:
    """The rounds of a group's first batch, of the paper's strategy, and of any run of version 1."""
    opening = (Phase.JOIN, *[Phase.ELECTION] * stage_count(group.electorate), Phase.SEED)
    if group.paper:
        return (*opening, *[Phase.SAMPLE] * (round_count(Bulletin.of(group)) - 1), Phase.WORK)
    return (*opening, Phase.SAMPLE, *[Phase.SEED, Phase.WORK] * group.timing.deals, Phase.TRUST)
