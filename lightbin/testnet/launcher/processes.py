"""The processes of a run: starting, pausing and ending them, and what they cost."""

import os
import selectors
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

import psutil

from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.command import Program, describe_exit
from lightbin.testnet.adversaries.custom import ExecAdversary
from lightbin.testnet.launcher.control import (
    LOG_FILE,
    PROBES_FILE,
    AdversaryConfig,
    Conditions,
    Counters,
    FromPeer,
    PeerConfig,
    ToPeer,
)
from lightbin.testnet.launcher.fork_server import Channel, ForkServer
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.results.run import Run, State

_STOP_TIMEOUT_S = 10
_MEASURED_AT_ONCE = 8


class ExecPeers:
    """The peers that are programs of their own. Each method does nothing for any other player."""

    def __init__(self, run: Run, homes: list[PeerHome], plot_folder: Path) -> None:
        self._run = run
        self._plot_folder = plot_folder
        self._adversaries = {
            player: adversary
            for player, adversary in run.scenario.adversaries.items()
            if isinstance(adversary, ExecAdversary)
        }
        self.players = frozenset(self._adversaries)
        self.heard: set[int] = set()
        """Those who have sent a frame to one of lightbin's own peers."""
        self._homes = {home.player: home for home in homes if home.player in self.players}
        self._programs: dict[int, Program] = {}
        self._survivors: set[int] = set()
        """Those who were still running when the last round opened."""

    @property
    def are_ready(self) -> bool:
        return all(p in self.heard or program.has_exited for p, program in self._programs.items())

    def note_last_round(self) -> None:
        """From here on, a crash spoils no attack. One that was exposed is about to be expelled."""
        self._survivors |= {p for p, program in self._programs.items() if not program.has_exited}

    def start(self, player: int) -> None:
        if adversary := self._adversaries.get(player):
            home = self._homes[player]
            home.release_port()
            variables = {
                "LIGHTBIN_HOME": str(home.files.path),
                "LIGHTBIN_PLOT": str(self._plot_folder),
            }
            program = Program(adversary.command, adversary.folder, variables, interactive=False)
            self._programs[player], self._run.peers[player].pid = program, program.pid

    def send_signal(self, player: int, number: signal.Signals) -> None:
        if program := self._programs.get(player):
            program.send_signal(number)

    def stop(self, player: int) -> None:
        if (program := self._programs.pop(player, None)) and (ended := program.stop()):
            status, output = ended
            crash = None
            if status and player not in self._survivors:
                crash = f"crashed ({describe_exit(status)})"
            self._run.peers[player].conduct.add(Conduct(crash, status, output))
            with (self._homes[player].files.path / LOG_FILE).open("a", encoding="utf-8") as log:
                log.write(output)

    def note_unheard(self) -> None:
        for player in self.players - self.heard:
            self._run.peers[player].conduct.add(Conduct("never linked and sent a frame"))


@dataclass(eq=False)
class _Process:
    home: PeerHome
    pid: int
    channel: Channel
    counters: Counters = field(default_factory=lambda: Counters(0, Counter(), None))


@dataclass(frozen=True)
class Exited:
    status: int


class PeerProcesses:
    def __init__(
        self, run: Run, fork_server: ForkServer, homes: list[PeerHome], plot_folder: Path
    ) -> None:
        self.exec_peers = ExecPeers(run, homes, plot_folder)
        self._run = run
        self._fork_server = fork_server
        self._plot_folder = plot_folder
        self._homes = [home for home in homes if home.player not in self.exec_peers.players]
        self._processes: dict[PeerHome, _Process] = {}
        self._selector = selectors.DefaultSelector()
        self._to_measure = cycle(self._homes)

    def running(self) -> list[PeerHome]:
        return [h for h in self._processes if self._run.peers[h.player].state is State.RUNNING]

    def start(self, player: int, conditions: Conditions) -> None:
        self._run.peers[player].state = State.RUNNING
        self.exec_peers.start(player)
        for home in self.homes_of(player):
            process = self._processes[home] = _Process(home, *self._fork_server.fork())
            self._selector.register(process.channel, selectors.EVENT_READ, process)
            self._run.peers[player].pid = process.pid
            self.send(home, self._config(home, conditions))

    def kill(self, player: int) -> None:
        self._run.peers[player].state = State.DOWN
        self.exec_peers.stop(player)
        for home in self.homes_of(player):
            if home in self._processes:
                self.measure_memory(home)
                self._reap(self._processes[home])

    def set_paused(self, player: int, is_paused: bool) -> None:
        record, number = self._run.peers[player], signal.SIGSTOP if is_paused else signal.SIGCONT
        if record.state is not State.DOWN:
            record.state = State.PAUSED if is_paused else State.RUNNING
            self.exec_peers.send_signal(player, number)
            for home in self._processes.keys() & self.homes_of(player):
                process = self._processes[home]
                os.kill(process.pid, number)
                # It may stop in the middle of a message, so it is not listened to meanwhile.
                self._ignore(process)
                if not is_paused:
                    self._selector.register(process.channel, selectors.EVENT_READ, process)

    def homes_of(self, player: int) -> list[PeerHome]:
        return [home for home in self._homes if home.player == player]

    def send(self, home: PeerHome, message: ToPeer) -> None:
        # A peer that has gone is noticed when its channel is read.
        with suppress(OSError):
            self._processes[home].channel.send(message)

    def send_all(self, message_for: Callable[[PeerHome], ToPeer]) -> None:
        for home in self.running():
            self.send(home, message_for(home))

    def receive(self, timeout_s: float) -> Iterator[tuple[PeerHome, FromPeer | Exited]]:
        for key, _ in self._selector.select(timeout_s):
            process: _Process = key.data
            try:
                message: FromPeer = process.channel.recv()
            except EOFError, OSError:
                yield process.home, Exited(self._reap(process))
                continue
            if isinstance(message, Counters):
                process.counters = message
            yield process.home, message

    def measure_memory(self, home: PeerHome) -> None:
        """Where there is a PSS, it shares out the pages that forked peers have in common."""
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(self._processes[home].pid)
            size = process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
            record = self._run.peers[home.player]
            record.memory_bytes = max(record.memory_bytes, size)

    def sample_memory(self) -> None:
        for home in islice(self._to_measure, min(_MEASURED_AT_ONCE, len(self._homes))):
            self.measure_memory(home)

    def stop(self) -> None:
        for player in self.exec_peers.players:
            self.exec_peers.stop(player)
        self.exec_peers.note_unheard()
        stopping = set(self.running())
        self.send_all(lambda _: None)
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while stopping and (left_s := deadline - time.monotonic()) > 0:
            stopping -= {home for home, what in self.receive(left_s) if isinstance(what, Exited)}
        for process in list(self._processes.values()):
            self._reap(process)
        for home in self._homes:
            with suppress(FileNotFoundError):
                record = self._run.peers[home.player]
                record.probes = max(record.probes, (home.files.path / PROBES_FILE).stat().st_size)

    def close(self) -> None:
        for player in self.exec_peers.players:
            self.exec_peers.stop(player)
        self._selector.close()
        for process in self._processes.values():
            process.channel.close()

    def _reap(self, process: _Process) -> int:
        del self._processes[process.home]
        status, cpu_s = self._fork_server.reap(process.pid)
        self._ignore(process)
        process.channel.close()
        record, counters = self._run.peers[process.home.player], process.counters
        record.cpu_s += cpu_s
        record.bytes_sent += counters.bytes_sent
        record.refusals += counters.refusals
        if counters.conduct:
            record.conduct.add(counters.conduct)
        return status

    def _ignore(self, process: _Process) -> None:
        with suppress(KeyError):
            self._selector.unregister(process.channel)

    def _config(self, home: PeerHome, conditions: Conditions) -> PeerConfig:
        scenario, player = self._run.scenario, home.player
        part, timeout_s = scenario.placement.parts.get(player), scenario.program_timeout_s
        return PeerConfig(
            player,
            home.files.path,
            scenario.row(player),
            scenario.table.objects,
            scenario.budget(player),
            scenario.rate(player),
            scenario.mechanism,
            scenario.seed,
            # The two nodes of a twin make different choices.
            scenario.secret(player) + bytes(self.homes_of(player).index(home)),
            AdversaryConfig(part, scenario.plot, self._plot_folder, timeout_s) if part else None,
            self.exec_peers.players,
            conditions,
        )
