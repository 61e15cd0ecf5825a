"""Changes of membership for a plan. None takes the faulty sealers past the tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from lightbin.protocol.group import Role


@dataclass(frozen=True)
class MemberChange:
    at_s: float
    kind: Literal["admit", "remove", "leave", "appoint", "rekey", "no-show"]
    """A no-show is admitted as a sealer, and never comes online."""
    host: int
    role: Role = Role.MEMBER


def draw_changes(
    random: Random, members: int, sealers: Sequence[int], faulty: set[int], until_s: float
) -> tuple[MemberChange, ...]:
    """Newcomers are the hosts from `members` on. Each host is the subject of one change at most."""
    if faulty.isdisjoint(sealers) and random.random() < (0.6 if len(sealers) < 3 else 0.2):
        return (MemberChange(random.uniform(0, until_s), "no-show", members, Role.SEALER),)
    changes: list[MemberChange] = []
    newcomer, seats = members, len(sealers)
    # The changes may pass in any order, so only the seats given up count against the tolerance.
    needed = 3 * len(faulty.intersection(sealers)) + 1
    for host in random.sample(range(members), random.randint(1, 3)):
        at_s, kind = random.uniform(0, until_s), random.choice(["admit", "admit", "part", "other"])
        if kind == "admit":
            role = random.choice([Role.SEALER, Role.SEALER, Role.MEMBER, Role.GUEST])
            changes.append(MemberChange(at_s, "admit", newcomer, role))
            newcomer += 1
        elif host in faulty:
            if seats > 1 or host not in sealers:
                changes.append(MemberChange(at_s, "remove", host))
                seats -= host in sealers
        elif kind == "part" and (host not in sealers or seats > needed):
            changes.append(MemberChange(at_s, random.choice(["remove", "leave"]), host))
            seats -= host in sealers
        elif host in sealers:
            changes.append(MemberChange(at_s, "rekey", host))
        else:
            changes.append(MemberChange(at_s, "appoint", host, Role.SEALER))
    return tuple(changes)
