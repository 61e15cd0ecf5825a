"""A real run: a process for each peer, on loopback."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

from lightbin.errors import InputError, LightbinError
from lightbin.node.net.transports import TransportName, check_installed
from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import verify_board
from lightbin.testnet.launcher.controller import RunController
from lightbin.testnet.launcher.fork_server import open_fork_server
from lightbin.testnet.launcher.homes import PeerHome, create_homes
from lightbin.testnet.launcher.peer import process
from lightbin.testnet.launcher.processes import PeerProcesses
from lightbin.testnet.results.folder import BOARD_FILE, PEERS_FOLDER, PLOT_FOLDER
from lightbin.testnet.results.run import Observer, PeerRecord, Run
from lightbin.testnet.scenario.scenario import Scenario

MAX_PROCESSES = 512

_LEAST_PEERS_TO_WARM_UP = 24


def check_launchable(scenario: Scenario, transport: TransportName) -> None:
    check_installed(transport)
    if scenario.peers > MAX_PROCESSES:
        raise InputError(
            f"a testnet has at most {MAX_PROCESSES} peers, not {scenario.peers}: "
            "take fewer with --peers, or use `lightbin sim`"
        )


def launch(
    scenario: Scenario, transport: TransportName, folder: Path, observe: Observer = lambda _: None
) -> Run:
    check_launchable(scenario, transport)
    started, folder = time.monotonic(), folder.absolute()
    run = Run(
        scenario, transport, [PeerRecord() for _ in range(scenario.peers)], scenario.new_recording()
    )
    modules = [process.__name__, f"lightbin.node.net.transports.{transport}"]
    if scenario.peers >= _LEAST_PEERS_TO_WARM_UP:
        modules.append("lightbin.testnet.launcher.peer.warm_up")
    with ExitStack() as stack:
        fork_server = stack.enter_context(open_fork_server(scenario.peers, modules))
        homes = stack.enter_context(create_homes(scenario, transport, folder / PEERS_FOLDER))
        scenario.write_plot(folder / PLOT_FOLDER)
        processes = stack.enter_context(
            closing(PeerProcesses(run, fork_server, homes, folder / PLOT_FOLDER))
        )
        RunController(run, processes, observe, started).run()
        processes.stop()
    _collect_board(run, homes, folder / BOARD_FILE)
    run.seconds = time.monotonic() - started
    return run


def _collect_board(run: Run, homes: list[PeerHome], destination: Path) -> None:
    """From the honest peer that got furthest."""
    honest = (home for home in homes if home.player not in run.scenario.roles)
    source = max(honest, key=lambda home: run.peers[home.player].rounds)
    if run.failure and not run.opened_at_s:
        return
    try:
        with closing(BoardStore(source.files.board_file)) as store:
            store.export(destination)
        verify_board(destination, run.public)
    except LightbinError as error:
        run.board_error = str(error)
