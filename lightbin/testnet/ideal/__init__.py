"""The ideal simulator: the real participants, on one public state and blocks that it makes up."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.charter.inputs import Added, Input, Noticed, Published
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.moves import Move
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.election import capture_seeds
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.adversaries.notes import NoteRewriter
from lightbin.testnet.ideal.player import SimulatedPlayer
from lightbin.testnet.results.run import (
    SIM,
    AppliedFault,
    Observer,
    PeerRecord,
    PeerState,
    Run,
    RunInterrupted,
)
from lightbin.testnet.results.stream import Moment, Stream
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
    def __init__(self, scenario: Scenario) -> None:
        self._began_at = time.monotonic()
        self._scenario = scenario
        records = [PeerRecord(os.getpid(), state=PeerState.RUNNING) for _ in range(scenario.peers)]
        self._run = run = Run(scenario, SIM, records, scenario.new_recording())
        self._public = run.public
        for player in scenario.latecomers:
            records[player].state = PeerState.DOWN
        for player, adversary in scenario.adversaries.items():
            records[player].conduct = adversary.conduct
        self._capture_seeds()

        # The honest go first, so that the adversaries can hear them all.
        speakers = [*scenario.honest, *(p for p, one in scenario.adversaries.items() if one.speaks)]
        self._players = {player: SimulatedPlayer(run, player) for player in speakers}
        self._notes = {player: NoteRewriter(one) for player, one in scenario.adversaries.items()}
        self._now, self._wake_at = 0.0, math.inf
        """Time passes only while nothing else can happen."""
        self._head = NO_HASH

    def play(self, observe: Observer) -> Run:
        try:
            self._play_rounds(observe)
            self._predict(observe)
        except RunInterrupted as interruption:
            self._run.failure = str(interruption)
        self._run.seconds = self._elapsed_s()
        return self._run

    def _play_rounds(self, observe: Observer) -> None:
        run, public = self._run, self._public
        run.left_out = sorted(self._scenario.faults, key=lambda fault: (fault.round, fault.seconds))
        run.opened_at_s.append(self._elapsed_s())
        while run.stream or not public.agenda.is_over:
            for fault in [fault for fault in run.left_out if fault.round == run.sealed]:
                if isinstance(fault, PeerStop | PeerStart):
                    self._apply(fault)
            if not (run.stream or any(map(self._is_present, self._players))):
                run.failure = (
                    f"the run stalled: faults had stopped every peer by round {run.sealed}"
                )
                break
            moves, inputs = self._take_turns()
            inputs += self._arrivals(run.stream) if run.stream else ()
            if moves or inputs or not run.stream or (public.agenda.round and public.plan):
                self._seal(moves, inputs)
                observe(run)
            elif self._now < self._wake_at < math.inf:
                self._now = self._wake_at
            else:
                break

    def _predict(self, observe: Observer) -> None:
        run = self._run
        for number in filter(self._is_present, self._players):
            observe(run)
            player, record = self._players[number], run.peers[number]
            player.turn(self._now)
            if not (
                number in self._scenario.roles or (run.stream and run.stream.lacks_verdicts(number))
            ):
                record.outcome = player.outcome()
            record.rounds, record.board_hash, record.seed = run.sealed, run.board_hash, run.seed

    def _arrivals(self, stream: Stream) -> list[Input]:
        """The first lot comes once peers follow, and the next once the honest have verdicts."""
        honest = list(filter(self._is_present, self._scenario.honest))
        if any(map(stream.lacks_verdicts, honest)) or not honest:
            return []
        if not (stream.lots or self._public.offers.shares):
            return []
        if stream.lots and (last := stream.lots[-1]).is_polled and not last.distrusted:
            for player in self._scenario.polled.intersection(honest):
                last.distrusted[player] = self._players[player].view.predictor().distrusted()
        if not (lot := stream.add_lot(self._moment())):
            return []
        liar = self._scenario.adder(lot.objects, filter(self._is_present, self._players))
        return [Added(honest[0] if liar is None else liar, len(lot.objects))]

    def _apply(self, fault: Fault) -> None:
        """There is no time here, so a fault's seconds count for nothing."""
        self._run.left_out.remove(fault)
        self._run.applied_faults.append(AppliedFault(fault, self._run.sealed, self._elapsed_s()))
        for player in fault.players(self._scenario.table):
            record = self._run.peers[player]
            match fault, record.state:
                case Kill(), _:
                    record.state = PeerState.DOWN
                case Pause(), PeerState.RUNNING:
                    record.state = PeerState.PAUSED
                case (Restart(), _) | (LateJoin(), PeerState.DOWN) | (Resume(), PeerState.PAUSED):
                    record.state = PeerState.RUNNING

    def _take_turns(self) -> tuple[dict[int, Move], list[Input]]:
        public, phase = self._public, self._public.agenda.phase
        moves: dict[int, Move] = {}
        inputs: list[Input] = []
        self._wake_at = math.inf
        situation = Situation(self._scenario.plot, public, lambda: moves)
        for player in filter(self._is_present, self._players):
            # While a seed is drawn, nobody but the leaders has anything to do.
            is_idle = phase is Phase.SEED and public.plan and player not in public.plan.awaited
            if is_idle and player not in self._notes:
                continue
            turn = self._players[player].turn(self._now)
            self._wake_at = min(self._wake_at, turn.wake_at)
            move, late, notices = turn.move, turn.late, turn.notices
            if liar := self._scenario.adversaries.get(player):
                move = move and liar.rewrite(move, phase, situation)
                late = self._notes[player].publication(late, situation)
                notices = [n for o in notices if (n := self._notes[player].notice(o, situation))]
            elif stream := self._run.stream:
                first = [number for number in turn.decided if not stream.is_decided[player, number]]
                for verdicts in self._players[player].verdicts(first) if first else ():
                    stream.note(player, verdicts, self._moment())
            if move:
                moves[player] = move
            if late:
                inputs.append(Published(player, list(late.objects), list(late.grades)))
            inputs += (Noticed(player, notice) for notice in notices)
        return moves, inputs

    def _seal(self, moves: dict[int, Move], inputs: Sequence[Input]) -> None:
        """A round closes with what is posted at once. Only a stream's first waits to begin."""
        run, public, number = self._run, self._public, self._public.agenda.round
        entries = [Entry(0, p, 0, number, NO_HASH, number, encode(moves[p])) for p in sorted(moves)]
        self._head = digest("ideal block", self._head, encode(entries), encode(inputs))
        closes = bool(public.plan and (number or moves or not run.stream))
        ends = bool(closes and public.plan and public.plan.is_last)
        block = SealedBlock(self._head, public.height + 1, entries, inputs, closes, ends)
        if changes := public.absorb(block):
            for player in self._players.values():
                player.note_changes(changes.objects)
        if closes:
            run.opened_at_s.append(self._elapsed_s())
        if ends and run.stream:
            group = public.group
            public.begin_epoch(group.in_epoch(group.epoch + 1, self._head, group.members))
            self._capture_seeds()

    def _capture_seeds(self) -> None:
        scenario = self._scenario
        choices = max((one.seed_choices for one in scenario.adversaries.values()), default=1)
        if choices > 1:
            capture_seeds(self._public, scenario.plot, choices)

    def _moment(self) -> Moment:
        return Moment(self._run.sealed, self._elapsed_s())

    def _is_present(self, player: int) -> bool:
        return self._run.peers[player].state is PeerState.RUNNING

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began_at
