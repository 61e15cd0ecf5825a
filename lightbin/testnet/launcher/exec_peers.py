"""The peers that are programs of their own."""

from collections import defaultdict
from pathlib import Path

from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.command import describe_exit
from lightbin.testnet.adversaries.custom import ExecAdversary
from lightbin.testnet.launcher.control import LOG_FILE
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.launcher.hosts.host import PeerHost
from lightbin.testnet.results.run import Run


class ExecPeers:
    """Each method does nothing for any other player."""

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
        self._pids: dict[int, int] = {}
        self._outputs: dict[int, str] = defaultdict(str)
        self._survivors: set[int] = set()
        """Those who were still running when the last round opened."""

    @property
    def are_ready(self) -> bool:
        return not any(map(self._is_running, self._pids.keys() - self.heard))

    def note_last_round(self) -> None:
        """From here on, a crash spoils no attack. One that was exposed is about to be expelled."""
        self._survivors.update(filter(self._is_running, self._pids.keys() - self._survivors))

    def start(self, player: int) -> None:
        if adversary := self._adversaries.get(player):
            home = self._homes[player]
            host, folder = home.host, home.host.locate(adversary.folder)
            variables = {
                "LIGHTBIN_HOME": str(host.locate(home.files.path)),
                "LIGHTBIN_PLOT": str(host.locate(self._plot_folder)),
            }
            pid = host.call(
                PeerHost.start_program, adversary.command, folder, variables, home.address
            )
            if pid:
                self._pids[player] = self._run.peers[player].pid = pid

    def set_paused(self, player: int, is_paused: bool) -> None:
        if pid := self._pids.get(player):
            self._homes[player].host.call(PeerHost.set_paused, pid, is_paused)

    def stop(self, player: int) -> None:
        pid = self._pids.pop(player, None)
        if pid and (ended := self._homes[player].host.call(PeerHost.stop_program, pid)):
            status, output = ended
            crash = None
            if status and player not in self._survivors:
                crash = f"crashed ({describe_exit(status)})"
            self._run.peers[player].conduct.add(Conduct(crash, status, output))
            self._outputs[player] += output

    def stop_all(self) -> None:
        for player in self.players:
            self.stop(player)
            if player not in self.heard:
                self._run.peers[player].conduct.add(Conduct("never linked and sent a frame"))

    def write_logs(self) -> None:
        for player, output in self._outputs.items():
            with (self._homes[player].files.path / LOG_FILE).open("a", encoding="utf-8") as log:
                log.write(output)

    def _is_running(self, player: int) -> bool:
        return bool(self._homes[player].host.call(PeerHost.is_running, self._pids[player]))
