"""A real run: start a process for each peer, watch them, and stop them."""

import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from lightbin.errors import InputError, LightbinError
from lightbin.node.home import Home
from lightbin.node.network import LOOPBACK
from lightbin.node.status import Status
from lightbin.node.store import BoardStore
from lightbin.node.transports import TransportName, check_installed
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.epoch import PublicState, phases_of
from lightbin.testnet import peer
from lightbin.testnet.control import (
    Addresses,
    Brief,
    Failed,
    Finished,
    Listening,
    News,
    Order,
    Progress,
    Start,
)
from lightbin.testnet.folder import BOARD_FILE, PEERS_FOLDER
from lightbin.testnet.nursery import fork_peers
from lightbin.testnet.run import PeerRecord, Run
from lightbin.testnet.scenario import Scenario
from lightbin.testnet.verify import verify_board
from lightbin.testnet.wording import listing

MAX_PROCESSES = 512
_START_TIMEOUT_S = 60
_STOP_TIMEOUT_S = 10
# A run has stalled when nothing is sealed for a round's duration and this many gossip delays.
_STALL_DELAYS = 20
_PREDICTION_S_PER_CELL = 2e-4


class _Broken(Exception):
    pass


def check_launchable(scenario: Scenario, transport: TransportName) -> None:
    check_installed(transport)
    if scenario.seed_choices > 1:
        raise InputError("no real peer can choose the seeds; try this adversary in `lightbin sim`")
    if scenario.peers > MAX_PROCESSES:
        raise InputError(
            f"a testnet has at most {MAX_PROCESSES} peers, not {scenario.peers}: "
            "take fewer with --peers, or use `lightbin sim`"
        )


def launch(
    scenario: Scenario,
    transport: TransportName,
    folder: Path,
    on_round: Callable[[int], None] = lambda _: None,
) -> Run:
    check_launchable(scenario, transport)
    started = time.monotonic()
    run = Run(scenario, transport, [PeerRecord() for _ in range(scenario.peers)])
    modules = [peer.__name__, f"lightbin.node.transports.{transport}"]
    with fork_peers(scenario.peers, modules) as connections:
        briefs = [_prepare(scenario, transport, folder, player) for player in range(scenario.peers)]
        watch = _Watch(run, connections, briefs, on_round)
        try:
            watch.conduct()
        except _Broken as broken:
            run.failure = str(broken)
        watch.stop()
    _collect_board(run, Home(briefs[0].home), folder / BOARD_FILE)
    run.seconds = time.monotonic() - started
    return run


def _prepare(scenario: Scenario, transport: TransportName, folder: Path, player: int) -> Brief:
    label = re.sub(r"[^A-Za-z0-9_-]", "_", scenario.group.name(player))[:32]
    path = folder / PEERS_FOLDER / f"{player + 1:03d}-{label}"
    budget = scenario.budget(player)
    home = Home.create(
        path, address=None, listen=LOOPBACK, private_key=scenario.identity(player).private_bytes
    )
    home.join(scenario.group.genesis, transport=transport)
    with closing(home.open_journal()) as journal:
        journal.begin(0, scenario.secret(player), budget)
    row, adversary = scenario.row(player), scenario.adversaries.get(player)
    return Brief(path, path / "peer.log", row, budget, scenario.mechanism, adversary)


def _collect_board(run: Run, honest_home: Home, destination: Path) -> None:
    try:
        with closing(BoardStore(honest_home.board_file)) as store:
            store.export(destination)
        verified = verify_board(destination)
        run.public, run.board_hash = verified.public, verified.board_hash
    except LightbinError as error:
        run.board_fault = str(error)


class _Watch:
    def __init__(
        self,
        run: Run,
        connections: list["Connection[Order, News]"],
        briefs: list[Brief],
        on_round: Callable[[int], None],
    ) -> None:
        self._run = run
        self._scenario = run.scenario
        self._group = run.scenario.group
        self._players = {connection: player for player, connection in enumerate(connections)}
        self._briefs = briefs
        self._on_round = on_round
        self._addresses: dict[str, str] = {}
        self._statuses: dict[int, Status] = {}
        self._round = 0
        self._round_count = len(phases_of(self._group))

    def conduct(self) -> None:
        scenario, records = self._scenario, self._run.peers
        start_s = _START_TIMEOUT_S + scenario.peers
        for connection, brief in zip(self._players, self._briefs, strict=True):
            _tell(connection, brief)
        if not self._watch_until(lambda: len(self._statuses) == scenario.peers, start_s):
            raise _Broken(f"not every peer started within {start_s} s")
        self._tell_all(Addresses(self._addresses))
        if not self._watch_until(self._links_are_up(), start_s):
            raise _Broken(f"the peers did not link up within {start_s} s")
        self._tell_all(Start())

        durations_s, delay_s = (
            PublicState(self._group).durations_s,
            self._group.timing.gossip_delay_ms / 1000,
        )
        while (open_round := self._round) < len(durations_s):
            patience_s = durations_s[open_round] + _STALL_DELAYS * delay_s
            if not self._watch_until(lambda: self._round > open_round, patience_s):
                raise _Broken(self._explain_stall(patience_s))
        finish_s = start_s + scenario.peers * scenario.table.cells.size * _PREDICTION_S_PER_CELL
        if not self._watch_until(
            lambda: all(records[p].outcome for p in scenario.speakers), finish_s
        ):
            late = [self._group.name(p) for p in scenario.speakers if not records[p].outcome]
            raise _Broken(f"{listing(late)} did not finish")

    def stop(self) -> None:
        self._tell_all(None)
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        running = list(self._players)
        while running and (left_s := deadline - time.monotonic()) > 0:
            ready = wait(running, left_s)
            running = [c for c in running if c not in ready or _hear(c) is not None]

    def _links_are_up(self) -> Callable[[], bool]:
        group, speakers = self._group, set(self._scenario.speakers)
        overlay = Overlay(group, 0)
        needed = {p: set(map(group.name, overlay.neighbours(p) & speakers)) for p in speakers}
        return lambda: all(names <= set(self._statuses[p].linked) for p, names in needed.items())

    def _watch_until(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not condition():
            if (left_s := deadline - time.monotonic()) <= 0:
                return False
            for connection in wait(list(self._players), left_s):
                assert isinstance(connection, Connection)
                self._note(self._players[connection], _hear(connection))
        return True

    def _note(self, player: int, news: News | None) -> None:
        record, name = self._run.peers[player], self._group.name(player)
        match news:
            case Listening():
                record.pid, self._addresses[name] = news.pid, news.address
            case Progress():
                self._statuses[player], record.probes = news.status, news.probes
                sealed = self._round_count if news.status.epoch else news.status.round
                if player in self._scenario.honest and sealed > self._round:
                    self._round = sealed
                    self._on_round(self._round)
            case Finished():
                record.outcome, record.probes = news.outcome, news.probes
                record.board_hash, record.seed = news.board_hash, news.seed
            case Failed(is_bad_input=True):
                self._run.was_impossible = True
                raise _Broken(news.reason)
            case Failed() | None:
                what = f"failed: {news.reason}" if news else "exited early"
                raise _Broken(f"{name} {what} (see {self._briefs[player].log_file})")

    def _explain_stall(self, patience_s: float) -> str:
        group, roles = self._group, self._scenario.roles
        message = f"the run stalled: round {self._round} was not sealed in {patience_s:.0f} s"
        byzantine = [group.name(sealer) for sealer in group.sealers if sealer in roles]
        if len(byzantine) > group.tolerance:
            self._run.was_impossible = True
            return (
                f"{message}. Of {len(group.sealers)} sealers, at most {group.tolerance} may be "
                f"Byzantine, and here they are {listing(byzantine)}"
            )
        status = self._statuses[0]
        return f"{message}; waiting for {listing(status.unheard_sealers or status.waiting_for)}"

    def _tell_all(self, order: Order) -> None:
        for connection in self._players:
            _tell(connection, order)


def _tell(connection: "Connection[Order, News]", order: Order) -> None:
    # A peer that has gone is noticed when its connection is read.
    with suppress(OSError):
        connection.send(order)


def _hear(connection: "Connection[Order, News]") -> News | None:
    try:
        return connection.recv()
    except (EOFError, OSError):
        return None
