"""The ideal simulator: the real scripts, on a board that is a list in memory."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.epoch import PublicState, take_part
from lightbin.protocol.moves import Move
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scoring.strategy import Outcome, Phase
from lightbin.protocol.script import Probe, Publish, Script, resume
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.election import capture_seeds
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.results.run import SIM, AppliedFault, Observer, PeerRecord, Run, State
from lightbin.testnet.scenario.faults import (
    Fault,
    Kill,
    LateJoin,
    Pause,
    PeerStart,
    PeerStop,
    Restart,
    Resume,
)
from lightbin.testnet.scenario.scenario import Scenario


def check_simulable(scenario: Scenario) -> None:
    for player, adversary in scenario.adversaries.items():
        if adversary.needs_network:
            raise InputError(
                f"{scenario.roles[player]} needs real links and a real board: "
                "use `lightbin testnet run`"
            )


def simulate(scenario: Scenario, observe: Observer = lambda _: None) -> Run:
    check_simulable(scenario)
    with _running_adversaries(scenario):
        return _Simulation(scenario).play(observe)


@contextmanager
def _running_adversaries(scenario: Scenario) -> Iterator[None]:
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        scenario.write_plot(plot_folder := Path(scratch))
        for adversary in scenario.adversaries.values():
            adversary.conduct = Conduct()
            adversary.start(plot_folder, scenario.program_timeout_s)
            stack.callback(adversary.stop)
        yield


class _Simulation:
    """An absent peer's script keeps up, as a node's catches up: it skips the work that it was
    dealt, and its posts wait until it is back.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._began_at = time.monotonic()
        self._scenario = scenario
        self._public = public = PublicState(scenario.group)
        self._rounds: list[SealedRound] = []
        records = [PeerRecord(os.getpid(), state=State.RUNNING) for _ in range(scenario.peers)]
        self._run = Run(scenario, SIM, records, public, self._rounds)
        for player in scenario.latecomers:
            records[player].state = State.DOWN
        for player, adversary in scenario.adversaries.items():
            records[player].conduct = adversary.conduct
        choices = max((one.seed_choices for one in scenario.adversaries.values()), default=1)
        if choices > 1:
            capture_seeds(public, scenario.plot, choices)

        # The honest go first, so that the adversaries can hear them all.
        speakers = [*scenario.honest, *(p for p, one in scenario.adversaries.items() if one.speaks)]
        mechanism = mechanism_named(scenario.mechanism)
        self._scripts: dict[int, Script[Outcome]] = {
            p: take_part(public, p, scenario.secret(p), scenario.budget(p), mechanism)
            for p in speakers
        }
        self._unposted: dict[int, list[Entry]] = {player: [] for player in speakers}

    def play(self, observe: Observer) -> Run:
        run, public = self._run, self._public
        faults = sorted(self._scenario.faults, key=lambda fault: (fault.round, fault.seconds))
        run.left_out = [fault for fault in faults if not isinstance(fault, PeerStop | PeerStart)]
        run.opened_at_s.append(self._elapsed_s())
        board_hash = NO_HASH
        while not public.finished:
            for fault in faults:
                if fault.round == public.round and isinstance(fault, PeerStop | PeerStart):
                    self._apply(fault)
            entries = self._gather_posts()
            board_hash = digest("ideal round", board_hash, encode(entries))
            self._rounds.append(SealedRound(public.round, entries, block_hash=board_hash))
            public.absorb(self._rounds[-1])
            run.opened_at_s.append(self._elapsed_s())
            observe(run)

        run.board_hash = board_hash.hex()
        for player in filter(self._is_present, self._scripts):
            outcome, record = self._advance(player), run.peers[player]
            assert isinstance(outcome, Outcome)
            record.outcome, record.rounds = outcome, public.round
            record.board_hash, record.seed = run.board_hash, public.beacon.seeds[0].hex()
        run.seconds = self._elapsed_s()
        return run

    def _apply(self, fault: Fault) -> None:
        """There is no time here, so a fault's seconds count for nothing."""
        self._run.applied_faults.append(AppliedFault(fault, self._public.round, self._elapsed_s()))
        for player in fault.players(self._scenario.table):
            record = self._run.peers[player]
            match fault, record.state:
                case Kill(), _:
                    record.state = State.DOWN
                case Pause(), State.RUNNING:
                    record.state = State.PAUSED
                case (Restart(), _) | (LateJoin(), State.DOWN) | (Resume(), State.PAUSED):
                    record.state = State.RUNNING

    def _gather_posts(self) -> tuple[Entry, ...]:
        scenario, public, number = self._scenario, self._public, self._public.round
        posted: dict[int, Move] = {}
        situation = Situation(scenario.plot, public, self._rounds, lambda: posted)
        for player, unposted in self._unposted.items():
            step, adversary = self._advance(player), scenario.adversaries.get(player)
            assert isinstance(step, Publish)
            move = adversary.rewrite(step.move, public.phase, situation) if adversary else step.move
            if move:
                unposted.append(Entry(0, player, 0, number, NO_HASH, number, encode(move)))
                if self._is_present(player):
                    posted[player] = move
        entries: list[Entry] = []
        for player in filter(self._is_present, sorted(self._unposted)):
            entries += self._unposted[player]
            self._unposted[player] = []
        return tuple(entries)

    def _advance(self, player: int) -> Publish | Outcome:
        script, public = self._scripts[player], self._public
        skips = (
            not (self._is_present(player) or self._scenario.paper) and public.phase is Phase.WORK
        )
        step = resume(script, None)
        while isinstance(step, Probe):
            objects = [] if skips else step.objects
            self._run.peers[player].probes += len(objects)
            step = resume(script, self._scenario.row(player)[objects].tolist())
        return step

    def _is_present(self, player: int) -> bool:
        return self._run.peers[player].state is State.RUNNING

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began_at
