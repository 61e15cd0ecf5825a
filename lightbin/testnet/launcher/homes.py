"""Each process's home folder, its port, and whom it can dial."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lightbin.node.home.home import Home
from lightbin.node.net.transports import Address, TransportName
from lightbin.protocol.board.overlay import Overlay
from lightbin.testnet.adversaries.custom import ExecAdversary
from lightbin.testnet.launcher.hosts.host import PeerHost
from lightbin.testnet.launcher.hosts.link import HostLink
from lightbin.testnet.scenario.scenario import Scenario


@dataclass(eq=False)
class PeerHome:
    player: int
    files: Home
    """The launcher's copy. Its host has the one in use."""
    host: HostLink
    address: Address | None
    """A peer that can only dial has none."""
    addresses: dict[str, str] = field(default_factory=dict)
    awaited: frozenset[str] = frozenset()
    """Those whom it must hear before the run starts."""

    def lose_store(self) -> None:
        self.host.call(PeerHost.delete_database, self.host.locate(self.files.board_file))


def create_homes(
    scenario: Scenario, transport: TransportName, folder: Path, hosts: Mapping[int, HostLink]
) -> list[PeerHome]:
    dial_only = scenario.players_called(scenario.topology.dial_only)
    overlay = Overlay(scenario.group, 0)
    homes: dict[int, list[PeerHome]] = {player: [] for player in range(scenario.peers)}
    for player, copies in homes.items():
        adversary, host = scenario.adversaries.get(player), hosts[player]
        for copy in range(adversary.processes if adversary else 1):
            files = _new_home(scenario, folder, player, copy)
            address = None if player in dial_only else host.call(PeerHost.reserve_port)
            copies.append(PeerHome(player, files, host, address))
    _fill_address_books(scenario, overlay, homes)
    reliable = (player for player, one in scenario.adversaries.items() if one.is_reliable())
    punctual = {*scenario.honest, *reliable} - scenario.latecomers
    for player, copies in homes.items():
        unreachable = dial_only if player in dial_only else set()
        awaited = overlay.neighbours(player) & punctual - unreachable
        for home in copies:
            home.awaited = frozenset(scenario.names(awaited if player in punctual else ()))
            _configure(scenario, transport, home)
            home.host.upload([home.files.path])
    return [home for copies in homes.values() for home in copies]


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
            if home.address:
                home.addresses[name] = address = str(home.address)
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
