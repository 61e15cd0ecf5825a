"""A real run: a process for each peer, on this machine or on the workers of a cluster."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

from lightbin.errors import InputError, LightbinError
from lightbin.node.net.transports import TransportName, check_installed
from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import verify_board
from lightbin.testnet.launcher.controller import RunController
from lightbin.testnet.launcher.homes import PeerHome, create_homes
from lightbin.testnet.launcher.hosts.cluster import Cluster
from lightbin.testnet.launcher.hosts.host import PeerHost
from lightbin.testnet.launcher.hosts.link import HostLink, LocalLink
from lightbin.testnet.launcher.hosts.placement import adversary_files, place_players
from lightbin.testnet.launcher.processes import PeerProcesses
from lightbin.testnet.results.folder import BOARD_FILE, PEERS_FOLDER, PLOT_FOLDER
from lightbin.testnet.results.run import Observer, PeerRecord, Run
from lightbin.testnet.scenario.scenario import Scenario

MAX_PROCESSES = 512
"""On one host."""


def check_launchable(
    scenario: Scenario, transport: TransportName, cluster: Cluster | None = None
) -> None:
    if cluster:
        adversary_files(scenario)
    else:
        check_installed(transport)
    most = max(map(len, place_players(scenario, len(cluster.workers) if cluster else 1)))
    if most > MAX_PROCESSES:
        raise InputError(
            f"a testnet has at most {MAX_PROCESSES} peers on one machine or worker, not {most}: "
            "take fewer with --peers, spread them with --scheduler, or use `lightbin sim`"
        )


def launch(
    scenario: Scenario,
    transport: TransportName,
    folder: Path,
    observe: Observer = lambda _: None,
    cluster: Cluster | None = None,
) -> Run:
    check_launchable(scenario, transport, cluster)
    started, folder = time.monotonic(), folder.absolute()
    run = Run(
        scenario, transport, [PeerRecord() for _ in range(scenario.peers)], scenario.new_recording()
    )
    shares = place_players(scenario, len(cluster.workers) if cluster else 1)
    with ExitStack() as stack:
        links: list[HostLink] = (
            stack.enter_context(cluster.open_links(len(shares)))
            if cluster
            else [stack.enter_context(closing(LocalLink()))]
        )
        hosts: dict[int, HostLink] = {}
        for link, players in zip(links, shares, strict=True):
            link.call(PeerHost.prepare, transport, len(players))
            hosts |= dict.fromkeys(players, link)
        homes = create_homes(scenario, transport, folder / PEERS_FOLDER, hosts)
        scenario.write_plot(folder / PLOT_FOLDER)
        if cluster:
            _upload_adversaries(scenario, links[0], folder / PLOT_FOLDER)
        processes = PeerProcesses(run, links, homes, folder / PLOT_FOLDER)
        RunController(run, processes, observe, started).run()
    _collect_board(run, homes, folder / BOARD_FILE)
    run.seconds = time.monotonic() - started
    return run


def _upload_adversaries(scenario: Scenario, link: HostLink, plot_folder: Path) -> None:
    for part in scenario.parts:
        if part.is_users_own:
            link.call(PeerHost.make_folder, link.locate(Path(part.folder)))
    link.upload(filter(Path.exists, [plot_folder, *adversary_files(scenario)]))


def _collect_board(run: Run, homes: list[PeerHome], destination: Path) -> None:
    """From the honest peer that got furthest, of those that have it from the genesis on."""
    if run.failure and not run.opened_at_s:
        return
    honest = (h for h in homes if h.player not in run.scenario.roles and not h.host.is_lost)
    try:
        for home in sorted(honest, key=lambda home: -run.peers[home.player].rounds):
            with closing(BoardStore(home.files.board_file)) as store:
                if store.history.extent().has_gap:
                    continue
                store.export(destination)
            verify_board(destination, run.public)
            return
        run.board_error = "no honest peer is left with the whole board"
    except LightbinError as error:
        run.board_error = str(error)
