"""All that a run is made from. The same scenario gives the same keys, secrets and group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.errors import InputError
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.protocol.paper_constants import PaperConstants
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM, mechanism_named
from lightbin.protocol.scoring.arrays import Grades
from lightbin.testnet.adversaries import ADVERSARIES
from lightbin.testnet.adversaries.base import Adversary, Plot
from lightbin.testnet.table import Table


@dataclass(frozen=True)
class Scenario:
    table: Table
    budgets: Sequence[int]
    """Players take these in turn."""
    seed: int
    byzantine: Sequence[tuple[str, int]] = ()
    """Adversaries' names and counts. Each takes the last players not yet taken."""
    tolerate: int | None = None
    mechanism: str = DEFAULT_MECHANISM
    paper: PaperConstants | None = None

    def __post_init__(self) -> None:
        mechanism_named(self.mechanism)
        for budget in self.budgets:
            if not 1 <= budget <= MAX_OBJECTS:
                raise InputError(f"the budget must be from 1 to {MAX_OBJECTS:,}, not {budget}")
        for name, _ in self.byzantine:
            if name not in ADVERSARIES:
                raise InputError(
                    f"unknown adversary {name!r}; choose from {', '.join(ADVERSARIES)}"
                )
        if (liars := sum(count for _, count in self.byzantine)) >= self.peers:
            raise InputError(f"{liars} Byzantine peers leave none of the {self.peers} honest")
        if self.tolerate is not None and 3 * self.tolerate + 1 > self.peers:
            raise InputError(
                f"tolerating {self.tolerate} takes {3 * self.tolerate + 1} sealers, "
                f"and there are only {self.peers} peers"
            )

    @property
    def peers(self) -> int:
        return len(self.table.players)

    @cached_property
    def roles(self) -> dict[int, str]:
        """The adversary that each Byzantine player is."""
        names = [name for name, count in self.byzantine for _ in range(count)]
        return dict(sorted(zip(reversed(range(self.peers)), names, strict=False)))

    @property
    def honest(self) -> range:
        return range(self.peers - len(self.roles))

    @cached_property
    def plot(self) -> Plot:
        return Plot(self.table.cells, list(self.roles), self.seed)

    @cached_property
    def adversaries(self) -> dict[int, Adversary]:
        return {player: ADVERSARIES[name](player, self.plot) for player, name in self.roles.items()}

    @property
    def seed_choices(self) -> int:
        return max((adversary.seed_choices for adversary in self.adversaries.values()), default=1)

    @cached_property
    def speakers(self) -> list[int]:
        """Those who are expected to reach the end of the run."""
        mute = {player for player, adversary in self.adversaries.items() if not adversary.speaks}
        return [player for player in range(self.peers) if player not in mute]

    @cached_property
    def group(self) -> Group:
        members = [
            Member(name, self.identity(player).public_key)
            for player, name in enumerate(self.table.players)
        ]
        nonce = digest("testnet group", self.seed)
        objects, scale = self.table.objects, self.table.scale
        return Group.found(
            nonce, members, self._sealers(), objects, self._timing(), scale, self.paper
        )

    def budget(self, player: int) -> int:
        return self.budgets[player % len(self.budgets)]

    def row(self, player: int) -> Grades:
        """What the player's probes return."""
        adversary = self.adversaries.get(player)
        row: Grades = adversary.row if adversary else self.table.cells[player]
        return row

    def identity(self, player: int) -> Identity:
        return Identity(digest("testnet key", self.seed, player))

    def secret(self, player: int) -> bytes:
        return digest("testnet secret", self.seed, player)

    def _sealers(self) -> list[int]:
        if self.tolerate is None:
            return list(range(self.peers))
        liars = list(self.roles)
        by_priority = [*liars[: self.tolerate], *self.honest, *liars[self.tolerate :]]
        return sorted(by_priority[: 3 * self.tolerate + 1])

    def _timing(self) -> Timing:
        """All peers share this machine, so each step takes longer the more there are of them."""
        cells = self.table.cells.size
        delay_ms = 250 + 15 * self.peers
        short_round_ms = 1000 + 8 * delay_ms + self.peers * cells // 20_000
        probes = self.peers * min(max(self.budgets), len(self.table.objects))
        return Timing(delay_ms, short_round_ms, 2 * short_round_ms + probes)
