"""The ideal simulator: the real participants, on one public state and blocks that it makes up."""

import os
import time
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.charter.inputs import Input, Noticed, Published
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.moves import Move
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.participant import Participant
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.turn import Call, Means, Turn
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries import notes
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.election import capture_seeds
from lightbin.testnet.adversaries.knowledge import Situation, epoch_secret
from lightbin.testnet.results.run import (
    SIM,
    AppliedFault,
    Observer,
    Outcome,
    PeerRecord,
    Run,
    State,
)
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


class _Player:
    """What a node does around its participant, with probes that take no time."""

    def __init__(self, run: Run, number: int) -> None:
        scenario, self._record = run.scenario, run.peers[number]
        self._row = scenario.row(number)
        self._opinions: dict[int, int] = {}
        self._view = OwnView(
            run.public, number, self._opinions, mechanism_named(scenario.mechanism)
        )
        self._participant = Participant(self._view, partial(epoch_secret, scenario.secret(number)))
        self._call = Call(scenario.budget(number), after_round=-1)

    def turn(self, posted: Set[int]) -> Turn:
        """All that it does until it needs another block."""
        whole = Turn()
        while True:
            left, is_heard = self._call.budget - self._record.probes, not whole.notices
            means = Means(
                self._call, left, may_post=not whole.move, posted=posted, is_heard=is_heard
            )
            turn = self._participant.turn(0, means)
            whole.move, whole.late = whole.move or turn.move, whole.late or turn.late
            whole.notices += turn.notices
            if not turn.probes:
                return whole
            self._opinions.update(zip(turn.probes, self._row[turn.probes].tolist(), strict=True))
            self._record.probes += len(turn.probes)

    def outcome(self) -> Outcome:
        view, probed = self._view, np.zeros(len(self._row), bool)
        probed[list(self._opinions)] = True
        predictor = view.predictor()
        chances, grades, _ = predictor.verdicts(range(len(probed)))
        if view.paper and view.paper.probabilities is not None:
            chances = view.paper.probabilities
        scores = np.fromiter(predictor.view().values(), float)
        is_graded = view.public.group.scale is not None
        return Outcome(
            chances, probed, scores, predictor.distrusted(), grades if is_graded else None
        )


class _Simulation:
    def __init__(self, scenario: Scenario) -> None:
        self._began_at = time.monotonic()
        self._scenario = scenario
        records = [PeerRecord(os.getpid(), state=State.RUNNING) for _ in range(scenario.peers)]
        self._run = run = Run(scenario, SIM, records, scenario.new_recording())
        self._public = run.public
        for player in scenario.latecomers:
            records[player].state = State.DOWN
        for player, adversary in scenario.adversaries.items():
            records[player].conduct = adversary.conduct
        choices = max((one.seed_choices for one in scenario.adversaries.values()), default=1)
        if choices > 1:
            capture_seeds(run.public, scenario.plot, choices)

        # The honest go first, so that the adversaries can hear them all.
        speakers = [*scenario.honest, *(p for p, one in scenario.adversaries.items() if one.speaks)]
        self._players = {player: _Player(run, player) for player in speakers}
        self._head = NO_HASH

    def play(self, observe: Observer) -> Run:
        run, public = self._run, self._public
        faults = sorted(self._scenario.faults, key=lambda fault: (fault.round, fault.seconds))
        run.left_out = [fault for fault in faults if not isinstance(fault, PeerStop | PeerStart)]
        run.opened_at_s.append(self._elapsed_s())
        while not public.agenda.is_over:
            for fault in faults:
                if fault.round == run.sealed and isinstance(fault, PeerStop | PeerStart):
                    self._apply(fault)
            self._seal(*self._take_turns())
            run.opened_at_s.append(self._elapsed_s())
            observe(run)

        for number in filter(self._is_present, self._players):
            player, record = self._players[number], run.peers[number]
            player.turn(frozenset())
            record.outcome = None if number in self._scenario.roles else player.outcome()
            record.rounds, record.board_hash, record.seed = run.sealed, run.board_hash, run.seed
        run.seconds = self._elapsed_s()
        return run

    def _apply(self, fault: Fault) -> None:
        """There is no time here, so a fault's seconds count for nothing."""
        self._run.applied_faults.append(AppliedFault(fault, self._run.sealed, self._elapsed_s()))
        for player in fault.players(self._scenario.table):
            record = self._run.peers[player]
            match fault, record.state:
                case Kill(), _:
                    record.state = State.DOWN
                case Pause(), State.RUNNING:
                    record.state = State.PAUSED
                case (Restart(), _) | (LateJoin(), State.DOWN) | (Resume(), State.PAUSED):
                    record.state = State.RUNNING

    def _take_turns(self) -> tuple[dict[int, Move], list[Input]]:
        public, phase = self._public, self._public.agenda.phase
        moves: dict[int, Move] = {}
        inputs: list[Input] = []
        situation = Situation(self._scenario.plot, public, lambda: moves)
        for player in filter(self._is_present, self._players):
            # While a seed is drawn, nobody but the leaders has anything to do.
            if phase is Phase.SEED and public.plan and player not in public.plan.awaited:
                continue
            turn = self._players[player].turn(frozenset())
            move, late, notices = turn.move, turn.late, turn.notices
            if liar := self._scenario.adversaries.get(player):
                move = move and liar.rewrite(move, phase, situation)
                late = notes.publication(liar, late, situation)
                notices = [n for o in notices if (n := notes.rewrite_notice(liar, o, situation))]
            if move:
                moves[player] = move
            if late:
                inputs.append(Published(player, list(late.objects), list(late.grades)))
            inputs += (Noticed(player, notice) for notice in notices)
        return moves, inputs

    def _seal(self, moves: dict[int, Move], inputs: Sequence[Input]) -> None:
        public, number = self._public, self._public.agenda.round
        entries = [Entry(0, p, 0, number, NO_HASH, number, encode(moves[p])) for p in sorted(moves)]
        self._head = digest("ideal block", self._head, encode(entries), encode(inputs))
        ends = bool(public.plan and public.plan.is_last)
        public.absorb(SealedBlock(self._head, public.height + 1, entries, inputs, True, ends))

    def _is_present(self, player: int) -> bool:
        return self._run.peers[player].state is State.RUNNING

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began_at
