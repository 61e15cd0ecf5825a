"""Each process's home folder, its port, and whom it can dial."""

import re
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lightbin.node.home.home import Home
from lightbin.node.net.transports import Address, TransportName, bind
from lightbin.protocol.board.overlay import Overlay
from lightbin.testnet.adversaries.custom import ExecAdversary
from lightbin.testnet.scenario.scenario import Scenario

_ANY_PORT = Address("127.0.0.1", 0)


@dataclass(eq=False)
class PeerHome:
    player: int
    files: Home
    port: socket.socket | None
    """Bound, so that nobody else is given it. A peer that can only dial has none."""
    addresses: dict[str, str] = field(default_factory=dict)
    awaited: frozenset[str] = frozenset()
    """Those whom it must hear before the run starts."""

    def release_port(self) -> None:
        if self.port:
            self.port.close()

    def lose_store(self) -> None:
        board_file = self.files.board_file
        for path in board_file.parent.glob(f"{board_file.name}*"):
            path.unlink()


@contextmanager
def create_homes(
    scenario: Scenario, transport: TransportName, folder: Path
) -> Iterator[list[PeerHome]]:
    dial_only = scenario.players_called(scenario.topology.dial_only)
    overlay = Overlay(scenario.group, 0)
    with ExitStack() as ports:
        homes: dict[int, list[PeerHome]] = {player: [] for player in range(scenario.peers)}
        for player, copies in homes.items():
            adversary = scenario.adversaries.get(player)
            for copy in range(adversary.processes if adversary else 1):
                port = None if player in dial_only else ports.enter_context(bind(_ANY_PORT))
                copies.append(PeerHome(player, _new_home(scenario, folder, player, copy), port))
        _fill_address_books(scenario, overlay, homes)
        reliable = (player for player, one in scenario.adversaries.items() if one.is_reliable())
        punctual = {*scenario.honest, *reliable} - scenario.latecomers
        for player, copies in homes.items():
            unreachable = dial_only if player in dial_only else set()
            awaited = overlay.neighbours(player) & punctual - unreachable
            for home in copies:
                home.awaited = frozenset(scenario.names(awaited if player in punctual else ()))
                _configure(scenario, transport, home)
        yield [home for copies in homes.values() for home in copies]


def _new_home(scenario: Scenario, folder: Path, player: int, copy: int) -> Home:
    label = re.sub(r"[^A-Za-z0-9_-]", "_", scenario.group.name(player))[:32]
    path = folder / f"{player + 1:03d}-{label}{f'.{copy + 1}' if copy else ''}"
    return Home.create(
        path, address=None, private_key=scenario.identity(player).private_bytes, key_is_new=True
    )


def _fill_address_books(
    scenario: Scenario, overlay: Overlay, homes: dict[int, list[PeerHome]]
) -> None:
    """Twins divide the other players between them, neighbours first."""
    copy_shown = {}
    for player, copies in homes.items():
        others = sorted(homes, key=lambda other: other not in overlay.neighbours(player))
        copy_shown[player] = {other: copies[i % len(copies)] for i, other in enumerate(others)}
    for player, copies in homes.items():
        name = scenario.group.name(player)
        for home in copies:
            if home.port:
                address = str(Address(*home.port.getsockname()))
                home.addresses[name] = address
                for other, shown in copy_shown[player].items():
                    if shown is home and other != player:
                        copy_shown[other][player].addresses[name] = address


def _configure(scenario: Scenario, transport: TransportName, home: PeerHome) -> None:
    """A node is told the others' addresses once they all listen. A program reads them here."""
    group, name = scenario.group, scenario.group.name(home.player)
    if isinstance(scenario.adversaries.get(home.player), ExecAdversary):
        home.files.join(group.genesis, home.addresses, transport)
        return
    home.files.join(group.genesis, transport=transport)
    home.files.configure(listen=home.addresses.get(name))
    # Only Linux lets a node listen on a port that is still reserved.
    if sys.platform != "linux":
        home.release_port()
