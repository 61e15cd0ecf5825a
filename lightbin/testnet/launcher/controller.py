"""The course of a real run: start when all are ready, apply the faults, and explain a stall."""

import time
from collections.abc import Callable

from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.command import describe_exit
from lightbin.testnet.launcher import control
from lightbin.testnet.launcher.arrivals import Arrivals
from lightbin.testnet.launcher.control import LOG_FILE, FromPeer
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.launcher.pace import LoadAwareClock
from lightbin.testnet.launcher.processes import Exited, PeerProcesses
from lightbin.testnet.launcher.schedule import FaultSchedule
from lightbin.testnet.launcher.stall import explain_stall
from lightbin.testnet.results.run import AppliedFault, Observer, PeerState, Run, RunInterrupted
from lightbin.testnet.results.stream import FirstVerdicts, Moment
from lightbin.testnet.scenario import faults
from lightbin.values import Status
from lightbin.wording import listing

_TICK_S = 0.05
_START_S = 60
_GRACE_S = 5
# A run has stalled when no peer moves on for a round's duration and this many gossip delays.
_STALL_DELAYS = 20
_PREDICTION_S_PER_CELL = 2e-4


class _RunFailed(Exception):
    pass


class RunController:
    def __init__(
        self, run: Run, processes: PeerProcesses, observe: Observer, began_at: float
    ) -> None:
        self._run, self._scenario, self._processes = run, run.scenario, processes
        self._observe = observe
        self._began_at = began_at
        self._clock = LoadAwareClock(processes.sample, adapts=run.scenario.deadlines.adapt)
        self._schedule = FaultSchedule(run.scenario.faults, run.scenario.table)
        self._arrivals = run.stream and Arrivals(run, run.stream, processes, self._schedule)
        self._has_started = False
        self._listening: set[PeerHome] = set()
        self._linked: set[PeerHome] = set()
        self._ready: set[PeerHome] = set()
        self._given_up: set[int] = set()
        self._statuses: dict[int, Status] = {}
        self._progressed_at = 0.0

    def run(self) -> None:
        try:
            self._start_peers()
            self._run_rounds()
            if not self._arrivals:
                self._wait(lambda: not self._unfinished(self._reliable_adversaries()), _GRACE_S)
        except (_RunFailed, RunInterrupted) as failure:
            self._run.failure = str(failure)
        self._run.left_out = self._schedule.pending
        self._processes.stop()
        try:
            self._note_lost_workers()
        except _RunFailed as failure:
            self._run.failure = self._run.failure or str(failure)

    def _start_peers(self) -> None:
        processes, start_s = self._processes, _START_S + self._scenario.peers
        on_time = set(range(self._scenario.peers)) - self._scenario.latecomers
        for player in sorted(on_time - processes.exec_peers.players):
            processes.start(player, self._conditions(player))
        if not self._wait(lambda: self._listening.issuperset(processes.running()), start_s):
            raise _RunFailed(f"not every peer started within {start_s} s")
        for player in sorted(on_time & processes.exec_peers.players):
            processes.start(player, self._conditions(player))
        gone = set(self._scenario.names(self._given_up))
        processes.send_all(lambda home: control.Connect(home.addresses, home.awaited - gone))
        if not self._wait(lambda: self._linked.issuperset(processes.running()), start_s):
            raise _RunFailed(f"the peers did not link up within {start_s} s")
        self._has_started = True
        processes.send_all(lambda _: control.Instruction.START)
        self._wait(self._all_are_ready, self._scenario.program_timeout_s)
        self._run.opened_at_s = [self._elapsed_s()]

    def _all_are_ready(self) -> bool:
        running = (home for home in self._processes.running() if home.player not in self._given_up)
        return self._ready.issuperset(running) and self._processes.exec_peers.are_ready

    def _run_rounds(self) -> None:
        run, schedule, arrivals = self._run, self._schedule, self._arrivals
        while self._unfinished(self._scenario.honest) and not (arrivals and arrivals.is_over):
            due = schedule.take_due(run.opened_at_s, self._elapsed_s())
            if due or schedule.barriers_up_to(run.sealed):
                self._apply_faults(due)
            elif schedule.is_counting_down(run.sealed):
                self._progressed_at = self._clock.now()
            elif self._clock.now() > self._progressed_at + self._stall_timeout_s():
                raise _RunFailed(self._explain_stall())
            if arrivals:
                arrivals.advance(self._moment())
            self._poll()

    def _apply_faults(self, due: list[faults.Fault]) -> None:
        run, schedule = self._run, self._schedule
        for fault in due:
            run.applied_faults.append(AppliedFault(fault, run.sealed, self._elapsed_s()))
            schedule.update_links(fault)
            for player in fault.players(self._scenario.table):
                self._apply_to_peer(player, fault)
        self._send_conditions()
        if reached := schedule.barriers_up_to(run.sealed):
            # Rounds can be over in less time than a return takes, so the rest wait for it.
            if any(fault.is_recovery for fault in due):
                self._wait(lambda: self._all_are_at(max(reached)), self._stall_timeout_s())
            schedule.barriers -= reached
            self._send_conditions()
        self._progressed_at = self._clock.now()

    def _apply_to_peer(self, player: int, fault: faults.Fault) -> None:
        processes, record = self._processes, self._run.peers[player]
        if isinstance(fault, faults.Pause | faults.Resume):
            processes.set_paused(player, isinstance(fault, faults.Pause))
        if isinstance(fault, faults.Kill | faults.Restart):
            processes.kill(player)
        if isinstance(fault, faults.Restart) and not fault.store:
            for home in processes.homes_of(player):
                home.lose_store()
        if isinstance(fault, faults.Restart | faults.LateJoin) and record.state is PeerState.DOWN:
            record.rounds, record.outcome = 0, None
            processes.start(player, self._conditions(player))

    def _all_are_at(self, round_number: int) -> bool:
        records = self._run.peers
        honest = [p for p in self._scenario.honest if records[p].state is PeerState.RUNNING]
        arrived = [player for player in honest if records[player].rounds >= round_number]
        return self._processes.exec_peers.are_ready and not any(
            self._schedule.can_reach(player, other)
            for player in set(honest).difference(arrived)
            for other in arrived
        )

    def _unfinished(self, players: list[int]) -> list[int]:
        records, returning = self._run.peers, self._schedule.returning()
        return [
            player
            for player in players
            if not records[player].outcome
            and (records[player].state is PeerState.RUNNING or player in returning)
        ]

    def _reliable_adversaries(self) -> list[int]:
        return [
            player
            for player, adversary in self._scenario.adversaries.items()
            if adversary.is_reliable() and player not in self._given_up
        ]

    def _stall_timeout_s(self) -> float:
        """What follows the last round is a prediction, which no deadline governs."""
        scenario, timing = self._scenario, self._scenario.group.timing
        delay_s, last = timing.gossip_delay_ms / 1000, len(scenario.phases) - 1
        has_probes = scenario.is_stream or scenario.phases[min(self._run.sealed, last)].has_probes
        timeout_s = (timing.work_round_ms if has_probes else timing.short_round_ms) / 1000
        if scenario.is_stream or self._run.sealed >= last:
            cells = scenario.peers**2 * scenario.lot_size
            timeout_s += _GRACE_S + cells * _PREDICTION_S_PER_CELL
        return max(timeout_s + _STALL_DELAYS * delay_s, _GRACE_S)

    def _ask_statuses(self, players: list[int]) -> dict[int, Status]:
        self._processes.send_all(lambda _: control.Instruction.SEND_STATUS)
        running = {home.player for home in self._processes.running()}.intersection(players)
        self._wait(lambda: self._statuses.keys() >= running, _GRACE_S)
        return {player: self._statuses[player] for player in players if player in self._statuses}

    def _explain_stall(self) -> str:
        waited_s = self._elapsed_s() - self._run.opened_at_s[-1]
        statuses = self._ask_statuses(behind := self._unfinished(self._scenario.honest))
        is_partitioned = self._schedule.is_partitioned
        return explain_stall(self._run, behind, statuses, waited_s, is_partitioned=is_partitioned)

    def _wait(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        deadline = self._clock.now() + timeout_s
        while not condition():
            if self._clock.now() > deadline:
                return False
            self._poll()
        return True

    def _poll(self) -> None:
        run = self._run
        for home, message in self._processes.receive(_TICK_S):
            self._handle(home, message)
        if self._clock.sample() and self._clock.pace != run.pace:
            run.pace = self._clock.pace
            run.slowest_pace = min(run.slowest_pace, run.pace)
            self._send_conditions()
        self._note_lost_workers()
        self._observe(run)

    def _handle(self, home: PeerHome, message: FromPeer | Exited) -> None:
        player, record = home.player, self._run.peers[home.player]
        match message:
            case control.Milestone.LISTENING:
                self._listening.add(home)
                if self._has_started:
                    self._processes.send(home, control.Connect(home.addresses, frozenset()))
                    self._processes.send(home, control.Instruction.START)
            case control.Milestone.LINKED:
                self._linked.add(home)
            case control.Milestone.OLDER_EPOCH_FETCHED if player not in self._scenario.roles:
                self._progressed_at = self._clock.now()
            case control.ExecPeerHeard():
                self._processes.exec_peers.heard.add(message.exec_peer)
            case control.RoundsSealed():
                record.rounds = message.rounds
                self._ready.add(home)
                if player not in self._scenario.roles:
                    self._note_progress(player, message)
            case control.Finished():
                record.outcome, record.seed = message.outcome, message.seed
                record.board_hash = message.board_hash
                self._processes.measure_memory(home)
            case FirstVerdicts() if self._run.stream:
                self._run.stream.note(player, message, self._moment())
                self._progressed_at = self._clock.now()
            case control.PeerStanding() if self._arrivals:
                self._arrivals.note(player, message)
            case Status():
                self._statuses[player] = message
            case control.Failed(is_bad_input=True) if player not in self._scenario.roles:
                self._run.was_impossible = True
                raise _RunFailed(message.reason)
            case control.Failed():
                self._give_up(home, f"failed: {message.reason}", status=None)
            case Exited(status):
                record.state = PeerState.DOWN
                self._give_up(home, f"exited early with {describe_exit(status)}", status)

    def _note_progress(self, player: int, progress: control.RoundsSealed) -> None:
        run, self._progressed_at = self._run, self._clock.now()
        if progress.closing_block:
            run.claimed_blocks.setdefault((progress.rounds - 1, progress.closing_block), player)
        if not run.stream and run.sealed < len(self._scenario.phases) - 1 <= progress.rounds:
            self._processes.exec_peers.note_last_round()
        run.opened_at_s += [self._elapsed_s()] * (progress.rounds + 1 - len(run.opened_at_s))

    def _give_up(self, home: PeerHome, what: str, status: int | None) -> None:
        if home.player not in self._scenario.roles:
            name = self._scenario.group.name(home.player)
            raise _RunFailed(f"{name} {what} (see {home.files.path / LOG_FILE})")
        self._run.peers[home.player].conduct.add(Conduct(what, status))
        self._given_up.add(home.player)

    def _note_lost_workers(self) -> None:
        scenario, records = self._scenario, self._run.peers
        lost = self._processes.take_lost()
        for player in scenario.roles.keys() & lost:
            crash = f"crashed with the loss of the worker {records[player].worker}"
            records[player].conduct.add(Conduct(crash))
            self._given_up.add(player)
        if set(lost).difference(scenario.roles):
            workers = sorted({str(records[player].worker) for player in lost})
            raise _RunFailed(
                f"{listing(scenario.names(lost))} crashed with the loss of "
                f"the worker{'s' * (len(workers) > 1)} {listing(workers)}"
            )

    def _send_conditions(self) -> None:
        self._processes.send_all(lambda home: self._conditions(home.player))

    def _conditions(self, player: int) -> control.Conditions:
        schedule = self._schedule
        return control.Conditions(schedule.link_faults(player), self._run.pace, schedule.barriers)

    def _moment(self) -> Moment:
        return Moment(self._run.sealed, self._elapsed_s())

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began_at
