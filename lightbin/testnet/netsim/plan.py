"""A schedule of faults. A storm comes first; after it, the network is timely and nobody crashes.

Times are in gossip delays, which the simulated group sets to one second.
"""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal

from lightbin.testnet.netsim.byzantine import BEHAVIOURS
from lightbin.testnet.netsim.churn import MemberChange, draw_changes

ROUND_S = 24.0
TWIN = "twin"
# Long enough for the storm's last frames to land, and for every link to exchange a status.
SETTLING_S = 40.0

_BEHAVIOURS = list(BEHAVIOURS)
_STORMY_LOSSES: list[Literal["restore", "revival", "rollback"]] = ["restore", "revival", "rollback"]
# Small groups are quick, and there one fault is all that the quorum has to spare.
_SIZES = [4] * 14 + [5] * 4 + [6] * 5 + [7] * 8 + [8, 9, 10, 10, 11, 12, 13, 14, 15, 16]


@dataclass(frozen=True)
class Cut:
    start_s: float
    end_s: float
    side: frozenset[int]
    """Hosts whose frames do not reach the rest. A twin's second host is its member plus `hosts`."""
    one_way: bool = False


@dataclass(frozen=True)
class Crash:
    at_s: float
    member: int
    down_s: float


@dataclass(frozen=True)
class StoreLoss:
    """A member's store goes back in time."""

    at_s: float
    member: int
    kind: Literal["restore", "revival", "rollback", "quiet rollback"]
    """A restore starts from an empty store, and in a revival the old home then runs on as well.

    A rollback puts back a copy. A quiet one waits for the calm, and for a moment at which every
    honest peer has the whole board. It is survived even where no fault can be tolerated.
    """
    copied_at_s: float = 0.0


@dataclass(frozen=True)
class Plan:
    seed: int
    members: int
    sealers: tuple[int, ...]
    byzantine: dict[int, str] = field(default_factory=dict)
    storm_s: float = 0.0
    loss: float = 0.0
    longest_delay_s: float = 0.0
    crash_chance_per_write: float = 0.0
    clock_drift: float = 0.0
    partitions: tuple[Cut, ...] = ()
    crashes: tuple[Crash, ...] = ()
    losses: tuple[StoreLoss, ...] = ()
    outage: Literal["idle", "waiting"] | None = None
    """Whether a quorum is taken away at the end, and if a change is then made."""
    late_joiner: tuple[int, int] | None = None
    """A member that starts after the storm, and the one peer that it can ever reach."""
    changes: tuple[MemberChange, ...] = ()
    rounds_per_epoch: int = 1000

    @property
    def hosts(self) -> int:
        """The founding members, and those that will be admitted."""
        return self.members + sum(change.kind in ("admit", "no-show") for change in self.changes)


def draw_plan(seed: int, members: int | None = None) -> Plan:
    """A third of the plans have short epochs, and changes of membership."""
    plan, random = _draw_faults(seed, members), Random(f"churn {seed}")
    if plan.late_joiner:
        return plan
    if random.random() > 1 / 3:
        return replace(plan, outage=random.choice([None, None, None, "idle", "waiting"]))
    faulty = {*plan.byzantine, *(loss.member for loss in plan.losses)}
    changes = draw_changes(random, plan.members, plan.sealers, faulty, plan.storm_s + 5)
    plan = replace(plan, changes=changes, rounds_per_epoch=random.choice([2, 3, 5]))
    shift = plan.hosts - plan.members
    partitions = (
        replace(cut, side=frozenset(host + shift * (host >= plan.members) for host in cut.side))
        for cut in plan.partitions
    )
    return replace(plan, partitions=tuple(partitions)) if changes else _draw_faults(seed, members)


def _draw_faults(seed: int, members: int | None) -> Plan:
    random = Random(f"plan {seed}")
    members = members or random.choice(_SIZES)
    seats = random.choices([members, random.randint(1, members), 1], [7, 2, 1])[0]
    sealers = tuple(sorted(random.sample(range(members), seats)))
    tolerance = (seats - 1) // 3

    # Late joiners and lost stores do no harm on purpose, but they use up the tolerance too.
    others = [member for member in range(members) if member not in sealers]
    faulty = random.sample(
        sealers, random.choice([tolerance, tolerance, random.randint(0, tolerance)])
    )
    faulty += random.sample(others, random.randint(0, len(others)))
    random.shuffle(faulty)
    sound = [member for member in range(members) if member not in faulty]
    storm_s = random.choice([0, 5, 15, 30, 45]) * 1.0
    late_joiner = (faulty.pop(), random.choice(sound)) if faulty and random.random() < 0.1 else None
    crashes, losses = [], []
    if faulty and storm_s and random.random() < 0.35:
        at_s, kind = random.uniform(0, storm_s), random.choice(_STORMY_LOSSES)
        losses.append(StoreLoss(at_s, faulty.pop(), kind, random.uniform(0, at_s)))
    elif not (tolerance or late_joiner) and random.random() < 0.7:
        at_s = storm_s + SETTLING_S * bool(storm_s) + random.uniform(1, 4)
        losses.append(
            StoreLoss(at_s, random.choice(sealers), "quiet rollback", random.uniform(0, at_s))
        )
    # The first goes by turns, so that any stretch of seeds has each behaviour in a sealer's seat.
    repertoire = [_BEHAVIOURS[seed % len(_BEHAVIOURS)], *random.sample(_BEHAVIOURS, 2)]
    del repertoire[random.choice([1, 3]) :]
    faulty.sort(key=lambda member: member not in sealers)
    byzantine = {member: repertoire[i % len(repertoire)] for i, member in enumerate(faulty)}
    plan = Plan(seed, members, sealers, byzantine, losses=tuple(losses), late_joiner=late_joiner)
    if not storm_s:
        return plan

    for _ in range(random.choice([0, 0, 1, 3])):
        at_s = random.uniform(0, storm_s)
        victims = random.sample(range(members), random.choice([1, 1, members // 2, members]))
        crashes += [Crash(at_s, member, random.uniform(0, 8)) for member in victims]
    return replace(
        plan,
        storm_s=storm_s,
        loss=random.choice([0, 0, 0.02, 0.2]),
        longest_delay_s=random.choice([0.1, 1, 4, 10]),
        crash_chance_per_write=random.choice([0, 0.02, 0.15]),
        clock_drift=random.choice([0, 0.05, 0.2]),
        partitions=tuple(_partition(random, members, storm_s) for _ in range(random.randint(0, 3))),
        crashes=tuple(crashes),
    )


def _partition(random: Random, members: int, storm_s: float) -> Cut:
    start_s = random.uniform(0, storm_s) * random.random()
    end_s = random.choice([storm_s, random.uniform(start_s, storm_s)])
    side = set(random.sample(range(members), random.choice([1, members // 3, members // 2])))
    side |= {member + members for member in range(members) if member not in side}
    return Cut(start_s, end_s, frozenset(side), one_way=random.random() < 0.3)
