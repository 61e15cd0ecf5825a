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
from lightbin.testnet.launcher.control import (
    PROBES_FILE,
    Accounts,
    Conditions,
    News,
    Order,
    PeerConfig,
    Role,
)
from lightbin.testnet.launcher.exec_peers import ExecPeers
from lightbin.testnet.launcher.fork_server import ForkServer, Line
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.results.run import Run, State

_STOP_TIMEOUT_S = 10
_WEIGHED_AT_ONCE = 8


@dataclass(eq=False)
class _Process:
    site: PeerHome
    pid: int
    line: Line
    accounts: Accounts = field(default_factory=lambda: Accounts(0, Counter(), None))


@dataclass(frozen=True)
class Exited:
    status: int


class PeerProcesses:
    def __init__(
        self, run: Run, nursery: ForkServer, sites: list[PeerHome], plot_folder: Path
    ) -> None:
        self.foreigners = ExecPeers(run, sites, plot_folder)
        self._run = run
        self._nursery = nursery
        self._plot_folder = plot_folder
        self._sites = [site for site in sites if site.player not in self.foreigners.players]
        self._processes: dict[PeerHome, _Process] = {}
        self._selector = selectors.DefaultSelector()
        self._to_weigh = cycle(self._sites)
        for player in run.scenario.roles:
            run.peers[player].conduct = Conduct()

    def running(self) -> list[PeerHome]:
        return [s for s in self._processes if self._run.peers[s.player].state is State.RUNNING]

    def start(self, player: int, conditions: Conditions) -> None:
        self._run.peers[player].state = State.RUNNING
        self.foreigners.start(player)
        for site in self.sites_of(player):
            process = self._processes[site] = _Process(site, *self._nursery.fork())
            self._selector.register(process.line, selectors.EVENT_READ, process)
            self._run.peers[player].pid = process.pid
            self.tell(site, self._brief(site, conditions))

    def kill(self, player: int) -> None:
        self._run.peers[player].state = State.DOWN
        self.foreigners.stop(player)
        for site in self.sites_of(player):
            if site in self._processes:
                self.weigh(site)
                self._reap(self._processes[site])

    def set_paused(self, player: int, is_paused: bool) -> None:
        record, number = self._run.peers[player], signal.SIGSTOP if is_paused else signal.SIGCONT
        if record.state is not State.DOWN:
            record.state = State.PAUSED if is_paused else State.RUNNING
            self.foreigners.send_signal(player, number)
            for site in self._processes.keys() & self.sites_of(player):
                process = self._processes[site]
                os.kill(process.pid, number)
                # It may stop in the middle of a message, so it is not listened to meanwhile.
                self._ignore(process)
                if not is_paused:
                    self._selector.register(process.line, selectors.EVENT_READ, process)

    def sites_of(self, player: int) -> list[PeerHome]:
        return [site for site in self._sites if site.player == player]

    def tell(self, site: PeerHome, order: Order) -> None:
        # A peer that has gone is noticed when its line is read.
        with suppress(OSError):
            self._processes[site].line.send(order)

    def tell_all(self, order_for: Callable[[PeerHome], Order]) -> None:
        for site in self.running():
            self.tell(site, order_for(site))

    def listen(self, timeout_s: float) -> Iterator[tuple[PeerHome, News | Exited]]:
        for key, _ in self._selector.select(timeout_s):
            process: _Process = key.data
            try:
                news: News = process.line.recv()
            except (EOFError, OSError):
                yield process.site, Exited(self._reap(process))
                continue
            if isinstance(news, Accounts):
                process.accounts = news
            yield process.site, news

    def weigh(self, site: PeerHome) -> None:
        """Where there is a PSS, it shares out the pages that forked peers have in common."""
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(self._processes[site].pid)
            size = process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
            record = self._run.peers[site.player]
            record.memory_bytes = max(record.memory_bytes, size)

    def weigh_some(self) -> None:
        for site in islice(self._to_weigh, min(_WEIGHED_AT_ONCE, len(self._sites))):
            self.weigh(site)

    def stop(self) -> None:
        for player in self.foreigners.players:
            self.foreigners.stop(player)
        self.foreigners.judge()
        stopping = set(self.running())
        self.tell_all(lambda _: None)
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while stopping and (left_s := deadline - time.monotonic()) > 0:
            stopping -= {site for site, news in self.listen(left_s) if isinstance(news, Exited)}
        for process in list(self._processes.values()):
            self._reap(process)
        for site in self._sites:
            with suppress(FileNotFoundError):
                record = self._run.peers[site.player]
                record.probes = max(record.probes, (site.home.path / PROBES_FILE).stat().st_size)

    def close(self) -> None:
        for player in self.foreigners.players:
            self.foreigners.stop(player)
        self._selector.close()
        for process in self._processes.values():
            process.line.close()

    def _reap(self, process: _Process) -> int:
        del self._processes[process.site]
        status, cpu_s = self._nursery.reap(process.pid)
        self._ignore(process)
        process.line.close()
        record, accounts = self._run.peers[process.site.player], process.accounts
        record.cpu_s += cpu_s
        record.bytes_sent += accounts.bytes_sent
        record.refusals += accounts.refusals
        if record.conduct and accounts.conduct:
            record.conduct.add(accounts.conduct)
        return status

    def _ignore(self, process: _Process) -> None:
        with suppress(KeyError):
            self._selector.unregister(process.line)

    def _brief(self, site: PeerHome, conditions: Conditions) -> PeerConfig:
        scenario, player = self._run.scenario, site.player
        role = None
        if part := scenario.cast.parts.get(player):
            role = Role(part, scenario.plot, self._plot_folder, scenario.program_patience_s)
        return PeerConfig(
            player,
            site.home.path,
            scenario.row(player),
            scenario.budget(player),
            scenario.mechanism,
            scenario.seed,
            role,
            self.foreigners.players,
            conditions,
        )
