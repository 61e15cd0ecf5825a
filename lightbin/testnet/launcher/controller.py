"""The course of a real run: start on readiness, strike the faults, and notice a stall."""

import time
from collections.abc import Callable

from lightbin.node.driver.status import Status
from lightbin.protocol.epoch import schedule_of
from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.command import how_it_ended
from lightbin.testnet.launcher import control
from lightbin.testnet.launcher.control import LOG_FILE, News
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.launcher.pace import LoadPacer
from lightbin.testnet.launcher.processes import Exited, PeerProcesses
from lightbin.testnet.launcher.schedule import FaultSchedule
from lightbin.testnet.launcher.stalls import explain_stall
from lightbin.testnet.results.run import AppliedFault, Observer, Run, State
from lightbin.testnet.scenario import faults

_TICK_S = 0.05
_START_S = 60
_GRACE_S = 5
# A run has stalled when no peer moves on for a round's duration and this many gossip delays.
_STALL_DELAYS = 20
_PREDICTION_S_PER_CELL = 2e-4


class _Broken(Exception):
    pass


class RunController:
    def __init__(self, run: Run, fleet: PeerProcesses, observe: Observer, began_at: float) -> None:
        self._run, self._scenario, self._fleet = run, run.scenario, fleet
        self._observe = observe
        self._began_at = began_at
        self._clock = LoadPacer(adapts=run.scenario.deadlines.adapt)
        self._schedule = FaultSchedule(run.scenario.faults, run.scenario.table)
        self._durations_s = [wait.duration_s for wait in schedule_of(run.scenario.group)]
        self._has_started = False
        self._listening: set[PeerHome] = set()
        self._linked: set[PeerHome] = set()
        self._ready: set[PeerHome] = set()
        self._given_up: set[int] = set()
        self._statuses: dict[int, Status] = {}
        self._moved_at = 0.0

    def conduct(self) -> None:
        try:
            self._assemble()
            self._play()
            self._wait(lambda: not self._unfinished(self._orderly_adversaries()), _GRACE_S)
        except _Broken as broken:
            self._run.failure = str(broken)
        self._run.left_out = self._schedule.pending

    def _assemble(self) -> None:
        fleet, start_s = self._fleet, _START_S + self._scenario.peers
        founders = set(range(self._scenario.peers)) - self._scenario.latecomers
        for player in sorted(founders - fleet.foreigners.players):
            fleet.start(player, self._conditions(player))
        if not self._wait(lambda: self._listening.issuperset(fleet.running()), start_s):
            raise _Broken(f"not every peer started within {start_s} s")
        for player in sorted(founders & fleet.foreigners.players):
            fleet.start(player, self._conditions(player))
        gone = set(self._scenario.names(self._given_up))
        fleet.tell_all(lambda site: control.Addresses(site.addresses, site.awaited - gone))
        if not self._wait(lambda: self._linked.issuperset(fleet.running()), start_s):
            raise _Broken(f"the peers did not link up within {start_s} s")
        self._has_started = True
        fleet.tell_all(lambda _: control.Start())
        self._wait(self._all_are_ready, self._scenario.program_patience_s)
        self._run.opened_at_s = [self._elapsed_s()]

    def _all_are_ready(self) -> bool:
        running = (site for site in self._fleet.running() if site.player not in self._given_up)
        return self._ready.issuperset(running) and self._fleet.foreigners.are_ready

    def _play(self) -> None:
        run, schedule = self._run, self._schedule
        while self._unfinished(self._scenario.honest):
            due = schedule.take_due(run.opened_at_s, self._elapsed_s())
            if due or schedule.gates_up_to(run.sealed):
                self._strike(due)
            elif schedule.is_counting_down(run.sealed):
                self._moved_at = self._clock.now()
            elif self._clock.now() > self._moved_at + (patience_s := self._patience_s()):
                raise _Broken(self._explain_stall(patience_s))
            self._turn()

    def _strike(self, due: list[faults.Fault]) -> None:
        run, schedule = self._run, self._schedule
        for fault in due:
            run.strikes.append(AppliedFault(fault, run.sealed, self._elapsed_s()))
            schedule.disturb(fault)
            for player in fault.players(self._scenario.table):
                self._befall(player, fault)
        self._announce()
        if reached := schedule.gates_up_to(run.sealed):
            # Rounds can be over in less time than a return takes, so the rest wait for it.
            if any(fault.mends for fault in due):
                self._wait(lambda: self._all_are_at(max(reached)), self._patience_s())
            schedule.gates -= reached
            self._announce()
        self._moved_at = self._clock.now()

    def _befall(self, player: int, fault: faults.Fault) -> None:
        fleet, record = self._fleet, self._run.peers[player]
        if isinstance(fault, faults.Pause | faults.Resume):
            fleet.set_paused(player, isinstance(fault, faults.Pause))
        if isinstance(fault, faults.Kill | faults.Restart):
            fleet.kill(player)
        if isinstance(fault, faults.Restart) and not fault.store:
            for site in fleet.sites_of(player):
                site.lose_store()
        if isinstance(fault, faults.Restart | faults.Join) and record.state is State.DOWN:
            record.rounds, record.outcome = 0, None
            fleet.start(player, self._conditions(player))

    def _all_are_at(self, round_number: int) -> bool:
        records = self._run.peers
        honest = [p for p in self._scenario.honest if records[p].state is State.RUNNING]
        arrived = [player for player in honest if records[player].rounds >= round_number]
        return self._fleet.foreigners.are_ready and not any(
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
            and (records[player].state is State.RUNNING or player in returning)
        ]

    def _orderly_adversaries(self) -> list[int]:
        return [
            player
            for player, adversary in self._scenario.adversaries.items()
            if adversary.is_orderly() and player not in self._given_up
        ]

    def _patience_s(self) -> float:
        """What follows the last round is a prediction, which no deadline governs."""
        scenario, durations_s = self._scenario, self._durations_s
        delay_s = scenario.group.timing.gossip_delay_ms / 1000
        patience_s = durations_s[min(self._run.sealed, len(durations_s) - 1)]
        if self._run.sealed >= len(durations_s) - 1:
            cells = scenario.peers * scenario.table.cells.size
            patience_s += _GRACE_S + cells * _PREDICTION_S_PER_CELL
        return max(patience_s + _STALL_DELAYS * delay_s, _GRACE_S)

    def _explain_stall(self, patience_s: float) -> str:
        behind = self._unfinished(self._scenario.honest)
        self._fleet.tell_all(lambda _: control.AskStatus())
        running = {site.player for site in self._fleet.running()}.intersection(behind)
        self._wait(lambda: self._statuses.keys() >= running, _GRACE_S)
        statuses = {player: self._statuses.get(player) for player in behind}
        explanation, self._run.was_impossible = explain_stall(
            self._run, patience_s, statuses, is_partitioned=self._schedule.is_partitioned
        )
        return explanation

    def _wait(self, condition: Callable[[], bool], patience_s: float) -> bool:
        deadline = self._clock.now() + patience_s
        while not condition():
            if self._clock.now() > deadline:
                return False
            self._turn()
        return True

    def _turn(self) -> None:
        run = self._run
        for site, news in self._fleet.listen(_TICK_S):
            self._note(site, news)
        if self._clock.sample():
            self._fleet.weigh_some()
            if self._clock.pace != run.pace:
                run.pace = self._clock.pace
                run.slowest_pace = min(run.slowest_pace, run.pace)
                self._announce()
        self._observe(run)

    def _note(self, site: PeerHome, news: News | Exited) -> None:
        player, record = site.player, self._run.peers[site.player]
        match news:
            case control.Listening():
                self._listening.add(site)
                if self._has_started:
                    self._fleet.tell(site, control.Addresses(site.addresses, frozenset()))
                    self._fleet.tell(site, control.Start())
            case control.Linked():
                self._linked.add(site)
            case control.Heard():
                self._fleet.foreigners.heard.add(news.foreigner)
            case control.Progress():
                record.rounds = news.rounds
                self._ready.add(site)
                if player not in self._scenario.roles:
                    self._note_progress(player, news)
            case control.Finished():
                record.outcome, record.seed = news.outcome, news.seed
                record.board_hash = news.board_hash
                self._fleet.weigh(site)
            case Status():
                self._statuses[player] = news
            case control.Failed(is_bad_input=True) if not record.conduct:
                self._run.was_impossible = True
                raise _Broken(news.reason)
            case control.Failed():
                self._give_up(site, f"failed: {news.reason}", status=None)
            case Exited():
                record.state = State.DOWN
                self._give_up(site, f"exited early with {how_it_ended(news.status)}", news.status)

    def _note_progress(self, player: int, progress: control.Progress) -> None:
        run, self._moved_at = self._run, self._clock.now()
        if progress.closing_block:
            run.claimed_blocks.setdefault((progress.rounds - 1, progress.closing_block), player)
        if run.sealed < len(self._durations_s) - 1 <= progress.rounds:
            self._fleet.foreigners.note_last_round()
        run.opened_at_s += [self._elapsed_s()] * (progress.rounds + 1 - len(run.opened_at_s))

    def _give_up(self, site: PeerHome, what: str, status: int | None) -> None:
        if not (conduct := self._run.peers[site.player].conduct):
            name = self._scenario.group.name(site.player)
            raise _Broken(f"{name} {what} (see {site.home.path / LOG_FILE})")
        conduct.add(Conduct(what, status))
        self._given_up.add(site.player)

    def _announce(self) -> None:
        self._fleet.tell_all(lambda site: self._conditions(site.player))

    def _conditions(self, player: int) -> control.Conditions:
        schedule = self._schedule
        return control.Conditions(schedule.weather(player), self._run.pace, schedule.gates)

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began_at
