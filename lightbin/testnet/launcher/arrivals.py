"""A real stream: each lot is added once the honest peers have verdicts on the last."""

from lightbin.testnet.launcher import control
from lightbin.testnet.launcher.processes import PeerProcesses
from lightbin.testnet.launcher.schedule import FaultSchedule
from lightbin.testnet.results.run import PeerState, Run
from lightbin.testnet.results.stream import Lot, Moment, Stream


class Arrivals:
    def __init__(
        self, run: Run, stream: Stream, processes: PeerProcesses, schedule: FaultSchedule
    ) -> None:
        self.is_over = False
        self._run, self._stream = run, stream
        self._processes, self._schedule = processes, schedule
        self._sent: dict[tuple[int | None, type], control.ToPeer] = {}
        """By process and kind: the latest request."""
        self._standings: dict[int, control.PeerStanding] = {}

    def note(self, player: int, standing: control.PeerStanding) -> None:
        self._standings[player] = standing

    def advance(self, now: Moment) -> None:
        """As far as it can without waiting."""
        stream = self._stream
        if not (served := self._served()):
            return
        if any(map(stream.lacks_verdicts, served)):
            names = self._run.scenario.table.objects
            lot = [names[number] for number in stream.lots[-1].objects]
            liar = self._run.scenario.adder(stream.lots[-1].objects, self._running())
            request = control.AddObjects(lot, is_first=len(stream.lots) == 1)
            self._send(served[0] if liar is None else liar, request)
        elif len(stream.lots) == stream.total:
            self._processes.exec_peers.note_last_round()
            self._finish()
        elif not stream.lots or self._poll(stream.lots[-1], served):
            stream.add_lot(now)
            self.advance(now)

    def _running(self) -> list[int]:
        return [p for p, record in enumerate(self._run.peers) if record.state is PeerState.RUNNING]

    def _served(self) -> list[int]:
        """The honest peers that can get verdicts. The rest catch up when their fault is over."""
        scenario, running = self._run.scenario, self._running()
        sealers = list(filter(scenario.group.is_sealer, running))
        return [
            player
            for player in running
            if player not in scenario.roles
            and sum(self._schedule.can_reach(player, s) for s in sealers) >= scenario.group.quorum
        ]

    def _poll(self, lot: Lot, players: list[int]) -> bool:
        """Returns whether all have answered."""
        asked = [p for p in players if lot.is_polled and p in self._run.scenario.polled]
        if (standings := self._ask(asked, rounds=None)) is None:
            return False
        lot.distrusted = {player: standing.distrusted for player, standing in standings.items()}
        return True

    def _finish(self) -> None:
        """When the board rests, so that all speak of the same block."""
        run, stream = self._run, self._stream
        honest = [player for player in self._running() if player not in run.scenario.roles]
        is_behind = any(
            stream.lacks_verdicts(p) or run.peers[p].rounds < run.sealed for p in honest
        )
        if is_behind or self._schedule.is_counting_down(run.sealed):
            return
        standings = self._ask(honest, run.sealed)
        if standings is None or any(each.rounds != run.sealed for each in standings.values()):
            return
        for player, standing in standings.items():
            record = run.peers[player]
            record.outcome = run.outcome_in_stream(player, standing.view, standing.distrusted)
            record.board_hash, record.seed = standing.board_hash, standing.seed
            stream.lots[-1].distrusted[player] = standing.distrusted
            for home in self._processes.homes_of(player):
                self._processes.measure_memory(home)
        self.is_over = True

    def _ask(
        self, players: list[int], rounds: int | None
    ) -> dict[int, control.PeerStanding] | None:
        request = control.SendStanding(len(self._stream.lots), rounds)
        for player in players:
            self._send(player, request)
        answers = {p: s for p, s in self._standings.items() if s.request == request}
        return {p: answers[p] for p in players} if answers.keys() >= set(players) else None

    def _send(self, player: int, request: control.ToPeer) -> None:
        """Once to each process, so again to a peer that was restarted."""
        if self._sent.get(key := (self._run.peers[player].pid, type(request))) != request:
            self._sent[key] = request
            self._processes.send(self._processes.homes_of(player)[0], request)
