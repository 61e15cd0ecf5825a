"""The peers that are programs of their own: `exec=COMMAND`."""

import signal
from pathlib import Path

from lightbin.testnet.adversaries.base import Conduct
from lightbin.testnet.adversaries.command import Program, how_it_ended
from lightbin.testnet.adversaries.programs import Foreign
from lightbin.testnet.launcher.control import LOG_FILE
from lightbin.testnet.launcher.homes import PeerHome
from lightbin.testnet.results.run import Run


class ExecPeers:
    """Each method does nothing for a player that is not one."""

    def __init__(self, run: Run, sites: list[PeerHome], plot_folder: Path) -> None:
        self._run = run
        self._plot_folder = plot_folder
        self._kinds = {
            player: adversary
            for player, adversary in run.scenario.adversaries.items()
            if isinstance(adversary, Foreign)
        }
        self.players = frozenset(self._kinds)
        self.heard: set[int] = set()
        """Those who have sent a frame to one of lightbin's own peers."""
        self._sites = {site.player: site for site in sites if site.player in self.players}
        self._programs: dict[int, Program] = {}
        self._lasted: set[int] = set()

    @property
    def are_ready(self) -> bool:
        return all(p in self.heard or program.has_exited for p, program in self._programs.items())

    def note_last_round(self) -> None:
        """From here on, a crash spoils no attack. One that was exposed is about to be expelled."""
        self._lasted |= {p for p, program in self._programs.items() if not program.has_exited}

    def start(self, player: int) -> None:
        if kind := self._kinds.get(player):
            site = self._sites[player]
            site.release_port()
            variables = {
                "LIGHTBIN_HOME": str(site.home.path),
                "LIGHTBIN_PLOT": str(self._plot_folder),
            }
            self._programs[player] = Program(kind.command, kind.folder, variables, converses=False)
            self._run.peers[player].pid = self._programs[player].pid

    def send_signal(self, player: int, number: signal.Signals) -> None:
        if program := self._programs.get(player):
            program.send_signal(number)

    def stop(self, player: int) -> None:
        if (program := self._programs.pop(player, None)) and (ending := program.stop()):
            status, output = ending
            crash = None
            if status and player not in self._lasted:
                crash = f"crashed ({how_it_ended(status)})"
            self._conduct(player).add(Conduct(crash, status, output))
            with (self._sites[player].home.path / LOG_FILE).open("a", encoding="utf-8") as log:
                log.write(output)

    def judge(self) -> None:
        for player in self.players - self.heard:
            self._conduct(player).add(Conduct("never linked and sent a frame"))

    def _conduct(self, player: int) -> Conduct:
        conduct = self._run.peers[player].conduct
        assert conduct
        return conduct
