"""Where each process lives: its home, its port, and whom it can dial."""

import re
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lightbin.node.home.home import Home
from lightbin.node.net.transports import Address, TransportName, bind
from lightbin.protocol.board.overlay import Overlay
from lightbin.testnet.adversaries.programs import Foreign
from lightbin.testnet.scenario.scenario import Scenario

_ANY_PORT = Address("127.0.0.1", 0)


@dataclass(eq=False)
class PeerHome:
    player: int
    home: Home
    port: socket.socket | None
    """Bound, so that nobody else is given it. A peer that can only dial has none."""
    addresses: dict[str, str] = field(default_factory=dict)
    awaited: frozenset[str] = frozenset()
    """Those whom it must hear before the run starts."""

    def release_port(self) -> None:
        if self.port:
            self.port.close()

    def lose_store(self) -> None:
        board_file = self.home.board_file
        for path in board_file.parent.glob(f"{board_file.name}*"):
            path.unlink()


@contextmanager
def lay_out(scenario: Scenario, transport: TransportName, folder: Path) -> Iterator[list[PeerHome]]:
    dial_only = scenario.players_called(scenario.topology.dial_only)
    overlay = Overlay(scenario.group, 0)
    with ExitStack() as ports:
        sites: dict[int, list[PeerHome]] = {player: [] for player in range(scenario.peers)}
        for player, copies in sites.items():
            adversary = scenario.adversaries.get(player)
            for copy in range(adversary.processes if adversary else 1):
                port = None if player in dial_only else ports.enter_context(bind(_ANY_PORT))
                copies.append(PeerHome(player, _new_home(scenario, folder, player, copy), port))
        _introduce(scenario, overlay, sites)
        orderly = (player for player, one in scenario.adversaries.items() if one.is_orderly())
        punctual = {*scenario.honest, *orderly} - scenario.latecomers
        for player, copies in sites.items():
            unreachable = dial_only if player in dial_only else set()
            awaited = overlay.neighbours(player) & punctual - unreachable
            for copy, site in enumerate(copies):
                site.awaited = frozenset(scenario.names(awaited if player in punctual else ()))
                _furnish(scenario, transport, site, copy)
        yield [site for copies in sites.values() for site in copies]


def _new_home(scenario: Scenario, folder: Path, player: int, copy: int) -> Home:
    label = re.sub(r"[^A-Za-z0-9_-]", "_", scenario.group.name(player))[:32]
    path = folder / f"{player + 1:03d}-{label}{f'.{copy + 1}' if copy else ''}"
    return Home.create(
        path, address=None, private_key=scenario.identity(player).private_bytes, key_is_new=True
    )


def _introduce(scenario: Scenario, overlay: Overlay, sites: dict[int, list[PeerHome]]) -> None:
    """Fill the address books. Twins deal the other players out between them, neighbours first."""
    faces = {}
    for player, copies in sites.items():
        others = sorted(sites, key=lambda other: other not in overlay.neighbours(player))
        faces[player] = {other: copies[i % len(copies)] for i, other in enumerate(others)}
    for player, copies in sites.items():
        name = scenario.group.name(player)
        for site in copies:
            if site.port:
                address = str(Address(*site.port.getsockname()))
                site.addresses[name] = address
                for other, face in faces[player].items():
                    if face is site and other != player:
                        faces[other][player].addresses[name] = address


def _furnish(scenario: Scenario, transport: TransportName, site: PeerHome, copy: int) -> None:
    """A node is told the others' addresses once they all listen. A program reads them here."""
    group, name = scenario.group, scenario.group.name(site.player)
    if isinstance(scenario.adversaries.get(site.player), Foreign):
        site.home.join(group.genesis, site.addresses, transport)
        return
    site.home.join(group.genesis, transport=transport)
    site.home.configure(listen=site.addresses.get(name))
    secret = scenario.secret(site.player) + bytes(copy)
    with closing(site.home.open_journal()) as journal:
        journal.begin(group.epoch, secret, scenario.budget(site.player))
    # Only Linux lets a node listen on a port that is still reserved.
    if sys.platform != "linux":
        site.release_port()
