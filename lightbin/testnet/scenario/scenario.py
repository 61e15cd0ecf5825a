"""All that a run is made from. The same scenario gives the same keys, secrets and group."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.crypto.stream import RandomStream
from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable, Who
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.limits import MAX_OBJECTS, MAX_RUN_CELLS, MAX_RUN_OBJECTS
from lightbin.protocol.paper_constants import PaperConstants
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM, mechanism_named
from lightbin.protocol.scoring.adaptive.allowance import BURST
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints
from lightbin.protocol.scoring.phases import Phase, fixed_phases
from lightbin.protocol.scoring.rate import Rate
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.catalogue import adversary_named
from lightbin.testnet.adversaries.custom import CommandAdversary, write_plot
from lightbin.testnet.adversaries.knowledge import Plot, clusters_of
from lightbin.testnet.recording import Recording
from lightbin.testnet.scenario.faults import Fault, LateJoin
from lightbin.testnet.scenario.roles import Part, Placement, place_adversaries, seat_sealers
from lightbin.testnet.scenario.settings import Deadlines, Expectations, Topology

_LEAST_PROGRAM_MS = 10_000
_MOST_POLLED = 128
# With less, a budget runs out before the last lots; with more, much of it goes unused.
_REPAID = 0.75


@dataclass(frozen=True)
class Scenario:
    table: OpinionTable
    budgets: Sequence[int]
    """Players take these in turn."""
    seed: int
    byzantine: Sequence[Part | tuple[str, int]] = ()
    """A pair is an adversary's name and a count."""
    tolerate: int | None = None
    mechanism: str = DEFAULT_MECHANISM
    paper: PaperConstants | None = None
    faults: Sequence[Fault] = ()
    topology: Topology = field(default_factory=Topology)
    deadlines: Deadlines = field(default_factory=Deadlines)
    expect: Expectations = field(default_factory=Expectations)
    allow_broken_adversaries: bool = False
    title: str = ""
    arrive: int | None = None
    """Objects arrive this many at a time, and peers follow."""

    def __post_init__(self) -> None:
        """Whatever is wrong with it is found here, before any process starts."""
        mechanism_named(self.mechanism)
        for budget in self.budgets:
            if not 1 <= budget <= MAX_OBJECTS:
                raise InputError(f"the budget must be from 1 to {MAX_OBJECTS:,}, not {budget}")
        if self.arrive and min(self.arrive, len(self.table.objects)) > self.lot_size:
            raise InputError(f"{self.peers:,} peers take at most {self.lot_size:,} objects a lot")
        if self.paper and self.is_stream:
            raise InputError("the paper's strategy scores one batch, so objects cannot arrive")
        for part in self.parts:
            adversary_named(part.name, part.folder)
        # Making the adversaries runs users' classes, so it is part of the check.
        _ = self.adversaries
        self.players_called([*self.topology.dial_only, *self.expect.exposed])
        self.players_called(self.expect.lost_trust)
        rounds = len(self.phases)
        for fault in self.faults:
            fault.players(self.table)
            if fault.round >= rounds and not self.is_stream:
                raise InputError(
                    f"cannot {fault.verb} in round {fault.round}: the last round is {rounds - 1}"
                )
        if self.latecomers >= set(self.honest):
            raise InputError("every honest peer joins late, so nobody could begin")

    @property
    def peers(self) -> int:
        return len(self.table.players)

    @property
    def lot_size(self) -> int:
        objects = len(self.table.objects)
        return min(self.arrive or objects, objects, MAX_RUN_OBJECTS, MAX_RUN_CELLS // self.peers)

    @property
    def is_stream(self) -> bool:
        """So is a table that is too large for one batch."""
        return bool(self.arrive) or self.lot_size < len(self.table.objects)

    @cached_property
    def parts(self) -> list[Part]:
        return [part if isinstance(part, Part) else Part(*part) for part in self.byzantine]

    @cached_property
    def placement(self) -> Placement:
        return place_adversaries(self.table, self.parts)

    @cached_property
    def roles(self) -> dict[int, str]:
        """The adversary that each Byzantine player is."""
        return {player: part.name for player, part in self.placement.parts.items()}

    @cached_property
    def honest(self) -> list[int]:
        return [player for player in range(self.peers) if player not in self.roles]

    @cached_property
    def polled(self) -> set[int]:
        """Those who are asked whom they distrust. Each answer takes a pass over all reports."""
        order = RandomStream("polled", self.seed).permutation(len(self.honest))
        return {self.honest[place] for place in order[:_MOST_POLLED]}

    @cached_property
    def plot(self) -> Plot:
        secrets = {player: self.secret(player) for player in self.roles}
        return Plot(self.table.cells, self.table.objects, secrets, self.seed, self.placement.aim)

    @cached_property
    def adversaries(self) -> dict[int, Adversary]:
        return {
            player: adversary_named(part.name, part.folder)(player, self.plot)
            for player, part in self.placement.parts.items()
        }

    @cached_property
    def clusters(self) -> Ints:
        """A label for each player, by true opinions. A liar goes by those that it pretends to."""
        return clusters_of(np.array([self.row(player) for player in range(self.peers)]))

    @cached_property
    def latecomers(self) -> set[int]:
        joins = (fault for fault in self.faults if isinstance(fault, LateJoin))
        return {player for join in joins for player in join.players(self.table)}

    @cached_property
    def group(self) -> Group:
        members = [
            Member(name, self.identity(player).public_key)
            for player, name in enumerate(self.table.players)
        ]
        nonce = digest("testnet group", self.seed)
        in_need = {player for player, one in self.adversaries.items() if one.needs_seat}
        sealers = seat_sealers(self.placement, self.peers, self.tolerate, first=in_need)
        objects, scale = () if self.is_stream else self.table.objects, self.table.scale
        timing, rings = self._timing(), self.topology.rings
        return Group.found(nonce, members, sealers, objects, timing, scale, self.paper, rings)

    @cached_property
    def phases(self) -> Sequence[Phase]:
        """Of a batch. A stream begins with the same election."""
        return fixed_phases(self.group)

    @property
    def program_timeout_s(self) -> float:
        usual_ms = max(_LEAST_PROGRAM_MS, self.group.timing.short_round_ms)
        return (self.deadlines.program_ms or usual_ms) / 1000

    def new_recording(self) -> Recording:
        return Recording(self.group, len(self.table.objects))

    def write_plot(self, folder: Path) -> None:
        """If any adversary is a program, which would read it there."""
        if any(isinstance(one, CommandAdversary) for one in self.adversaries.values()):
            write_plot(folder, self.plot, self.table)

    def budget(self, player: int) -> int:
        return self.budgets[player % len(self.budgets)]

    def rate(self, player: int) -> Rate | None:
        """In a stream. Peers keep a part of the advance saved up, so not all of it is repaid."""
        budget, objects = self.budget(player), len(self.table.objects)
        advance = min(max(budget // 4, 1), BURST)
        share = 1 if budget >= objects else (budget - _REPAID * advance) / objects
        return Rate(share, total=budget, advance=advance) if self.is_stream else None

    def count_distrust(self, distrusted: Mapping[int, Sequence[int]]) -> tuple[Ints, Ints]:
        """For each player: how many of those polled distrust it, and how many had a say.

        Its cluster mates have, or all of them if it has no honest mate.
        """
        votes, judges = np.zeros((2, self.peers), np.int64)
        for player in self.polled & distrusted.keys():
            members = list(distrusted[player])
            has_say = (self.clusters == self.clusters[player]) | self._is_alone
            has_say[player] = False
            judges += has_say
            votes[members] += has_say[members]
        return votes, judges

    @cached_property
    def _is_alone(self) -> Flags:
        is_honest = np.isin(np.arange(self.peers), self.honest)
        return np.asarray(np.bincount(self.clusters, is_honest)[self.clusters] == is_honest)

    def adder(self, lot: range, running: Iterable[int]) -> int | None:
        """The adversary that adds these objects of a stream, if any does."""
        return next((p for p in running if p in self.roles and self.adversaries[p].adds(lot)), None)

    def row(self, player: int) -> Grades:
        """What the player's probes return."""
        adversary = self.adversaries.get(player)
        row: Grades = adversary.row if adversary else self.table.cells[player]
        return row

    def identity(self, player: int) -> Identity:
        return Identity(digest("testnet key", self.seed, player))

    def secret(self, player: int) -> bytes:
        return digest("testnet secret", self.seed, player)

    def names(self, players: Iterable[int]) -> list[str]:
        return [self.table.players[player] for player in players]

    def players_called(self, names: Iterable[Who]) -> set[int]:
        """An adversary's name stands for all who play it."""
        players: set[int] = set()
        for who in names:
            if any(part.name == who for part in self.parts):
                players.update(player for player, role in self.roles.items() if role == who)
            else:
                players.add(self.table.player(who))
        return players

    def _timing(self) -> Timing:
        """All peers share this machine, so each step takes longer the more there are of them."""
        given, cells = self.deadlines, self.table.cells.size
        delay_ms = given.gossip_delay_ms or 250 + 15 * self.peers
        short_round_ms = given.short_round_ms or 1000 + 8 * delay_ms + self.peers * cells // 20_000
        probes = self.peers * min(max(self.budgets), len(self.table.objects))
        return Timing(delay_ms, short_round_ms, given.work_round_ms or 2 * short_round_ms + probes)
