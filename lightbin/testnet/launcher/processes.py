"""The processes of a run, on whichever hosts: starting, pausing and ending them, and their cost."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path

from msgspec.structs import replace

from lightbin.testnet.launcher.control import (
    PROBES_FILE,
    AdversaryConfig,
    Conditions,
    Counters,
    FromPeer,
    PeerConfig,
    ToPeer,
)
from lightbin.testnet.launcher.exec_peers import ExecPeers
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.launcher.hosts.host import PeerHost
from lightbin.testnet.launcher.hosts.link import HostLink
from lightbin.testnet.results.run import PeerState, Run

_STOP_TIMEOUT_S = 10


@dataclass(eq=False)
class _Process:
    home: PeerHome
    pid: int
    counters: Counters = field(default_factory=lambda: Counters(0, Counter(), None))


@dataclass(frozen=True)
class Exited:
    status: int


class PeerProcesses:
    def __init__(
        self, run: Run, hosts: list[HostLink], homes: list[PeerHome], plot_folder: Path
    ) -> None:
        self.exec_peers = ExecPeers(run, homes, plot_folder)
        self._run = run
        self._hosts = hosts
        self._plot_folder = plot_folder
        self._all_homes = homes
        self._homes = [home for home in homes if home.player not in self.exec_peers.players]
        self._processes: dict[PeerHome, _Process] = {}
        self._by_pid: dict[tuple[HostLink, int], _Process] = {}
        for home in homes:
            run.peers[home.player].worker = home.host.worker

    def running(self) -> list[PeerHome]:
        return [h for h in self._processes if self._run.peers[h.player].state is PeerState.RUNNING]

    def start(self, player: int, conditions: Conditions) -> None:
        self._run.peers[player].state = PeerState.RUNNING
        self.exec_peers.start(player)
        for home in self.homes_of(player):
            if pid := home.host.call(
                PeerHost.start_peer, self._config(home, conditions), home.address
            ):
                self._processes[home] = self._by_pid[home.host, pid] = _Process(home, pid)
                self._run.peers[player].pid = pid

    def kill(self, player: int) -> None:
        self._run.peers[player].state = PeerState.DOWN
        self.exec_peers.stop(player)
        for home in self.homes_of(player):
            if home in self._processes:
                self.measure_memory(home)
                self._reap(self._processes[home])

    def set_paused(self, player: int, is_paused: bool) -> None:
        record = self._run.peers[player]
        if record.state is not PeerState.DOWN:
            record.state = PeerState.PAUSED if is_paused else PeerState.RUNNING
            self.exec_peers.set_paused(player, is_paused)
            for home in self._processes.keys() & self.homes_of(player):
                home.host.call(PeerHost.set_paused, self._processes[home].pid, is_paused)

    def homes_of(self, player: int) -> list[PeerHome]:
        return [home for home in self._homes if home.player == player]

    def send(self, home: PeerHome, message: ToPeer) -> None:
        if process := self._processes.get(home):
            home.host.tell(PeerHost.send, process.pid, message)

    def send_all(self, message_for: Callable[[PeerHome], ToPeer]) -> None:
        for home in self.running():
            self.send(home, message_for(home))

    def receive(self, timeout_s: float) -> Iterator[tuple[PeerHome, FromPeer | Exited]]:
        if not (received := self._received()):
            wait([host.fileno() for host in self._hosts if not host.is_lost], timeout_s)
            received = self._received()
        for key, message in received:
            # What was on its way from a process that has been killed is dropped.
            if not (process := self._by_pid.get(key)):
                continue
            if isinstance(message, Counters):
                process.counters = message
            if message is not None:
                yield process.home, message
            elif (status := self._reap(process)) is not None:
                yield process.home, Exited(status)

    def take_lost(self) -> list[int]:
        """The players that have gone down with their worker, or were started after it had."""
        if not any(host.is_lost for host in self._hosts):
            return []
        stranded = {home.player for home in self._all_homes if home.host.is_lost}
        lost = sorted(p for p in stranded if self._run.peers[p].state is not PeerState.DOWN)
        for player in lost:
            self.kill(player)
        return lost

    def measure_memory(self, home: PeerHome) -> None:
        if process := self._processes.get(home):
            home.host.tell(PeerHost.measure_memory, process.pid)

    def sample(self) -> float:
        """Measures some peers' memory. Returns how many cores are idle on the busiest host."""
        answers = [host.ask(PeerHost.sample) for host in self._hosts]
        return min((idle for answer in answers if (idle := answer()) is not None), default=0)

    def stop(self) -> None:
        """And bring every home back to the launcher."""
        self.exec_peers.stop_all()
        stopping = set(self.running())
        self.send_all(lambda _: None)
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while stopping and (left_s := deadline - time.monotonic()) > 0:
            stopping -= {home for home, what in self.receive(left_s) if isinstance(what, Exited)}
            stopping = {home for home in stopping if not home.host.is_lost}
        for process in list(self._processes.values()):
            self._reap(process)
        for home in self._all_homes:
            home.host.download(home.files.path)
        self.exec_peers.write_logs()
        for home in self._homes:
            with suppress(FileNotFoundError):
                record = self._run.peers[home.player]
                record.probes = max(record.probes, (home.files.path / PROBES_FILE).stat().st_size)

    def _received(self) -> list[tuple[tuple[HostLink, int], FromPeer | None]]:
        return [((host, pid), message) for host in self._hosts for pid, message in host.receive()]

    def _reap(self, process: _Process) -> int | None:
        """Returns its exit status, unless its host is lost."""
        home, counters = process.home, process.counters
        del self._processes[home], self._by_pid[home.host, process.pid]
        record = self._run.peers[home.player]
        record.bytes_sent += counters.bytes_sent
        record.refusals += counters.refusals
        if counters.conduct:
            record.conduct.add(counters.conduct)
        if not (ended := home.host.call(PeerHost.reap, process.pid)):
            return None
        record.cpu_s += ended.cpu_s
        record.memory_bytes = max(record.memory_bytes, ended.memory_bytes)
        return ended.status

    def _config(self, home: PeerHome, conditions: Conditions) -> PeerConfig:
        scenario, player, locate = self._run.scenario, home.player, home.host.locate
        adversary = None
        if part := scenario.placement.parts.get(player):
            part = replace(part, folder=str(locate(Path(part.folder))))
            plot_folder, timeout_s = locate(self._plot_folder), scenario.program_timeout_s
            adversary = AdversaryConfig(part, scenario.plot, plot_folder, timeout_s)
        return PeerConfig(
            player,
            locate(home.files.path),
            scenario.row(player),
            scenario.table.objects,
            scenario.budget(player),
            scenario.rate(player),
            scenario.mechanism,
            scenario.seed,
            # The two nodes of a twin make different choices.
            scenario.secret(player) + bytes(self.homes_of(player).index(home)),
            adversary,
            self.exec_peers.players,
            conditions,
        )
