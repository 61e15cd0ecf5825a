"""One machine's share of a testnet: its ports and its processes. It knows nothing of scenarios."""

import os
import selectors
import signal
import socket
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from lightbin.node.net.transports import Address, TransportName, bind, check_installed
from lightbin.testnet.adversaries.command import Program, ProgramExit
from lightbin.testnet.launcher.control import FromPeer, PeerConfig, ToPeer
from lightbin.testnet.launcher.fork_server import Channel, open_fork_server
from lightbin.testnet.launcher.pace import idle_cores
from lightbin.testnet.launcher.peer import process

_LEAST_PEERS_TO_WARM_UP = 24
_MEASURED_AT_ONCE = 8

type Received = tuple[int, FromPeer | None]
"""A peer's pid and its message, or `None` once its channel has closed."""


class PeerExit(NamedTuple):
    status: int
    cpu_s: float
    memory_bytes: int


@dataclass
class _HostedPeer:
    channel: Channel
    memory_bytes: int = 0


class PeerHost:
    """*Peers* are lightbin's own nodes, and *programs* are `exec=` adversaries. Both go by pid."""

    def __init__(self, ip: str) -> None:
        self._ip = ip
        self._stack = ExitStack()
        self._selector = self._stack.enter_context(selectors.DefaultSelector())
        self._ports: dict[Address, socket.socket] = {}
        self._peers: dict[int, _HostedPeer] = {}
        self._programs: dict[int, Program] = {}
        self._to_measure: deque[int] = deque()

    def prepare(self, transport: TransportName, peers: int) -> None:
        check_installed(transport)
        modules = [process.__name__, f"lightbin.node.net.transports.{transport}"]
        if peers >= _LEAST_PEERS_TO_WARM_UP:
            modules.append("lightbin.testnet.launcher.peer.warm_up")
        self._fork_server = self._stack.enter_context(open_fork_server(peers, modules))
        idle_cores()

    def close(self) -> None:
        """Returns when every process has ended."""
        with self._stack:
            for program in self._programs.values():
                program.stop()
            for peer in self._peers.values():
                peer.channel.close()

    def reserve_port(self) -> Address:
        """It stays bound, so that nobody else is given it."""
        port = self._stack.enter_context(bind(Address(self._ip, 0)))
        address = Address(*port.getsockname()[:2])
        self._ports[address] = port
        return address

    def start_peer(self, config: PeerConfig, address: Address | None) -> int:
        # Only Linux lets a node listen on a port that is still reserved.
        if address and sys.platform != "linux":
            self._ports[address].close()
        pid, channel = self._fork_server.fork()
        self._peers[pid] = _HostedPeer(channel)
        self._selector.register(channel, selectors.EVENT_READ, pid)
        self.send(pid, config)
        return pid

    def send(self, pid: int, message: ToPeer) -> None:
        # A peer that has gone is noticed when its channel is read.
        with suppress(OSError):
            self._peers[pid].channel.send(message)

    def fileno(self) -> int:
        """Readable when there is something to `receive`."""
        return self._selector.fileno()

    def receive(self) -> list[Received]:
        received: list[Received] = []
        for key, _ in self._selector.select(0):
            try:
                received.append((key.data, self._peers[key.data].channel.recv()))
            except EOFError, OSError:
                self._ignore(key.data)
                received.append((key.data, None))
        return received

    def set_paused(self, pid: int, is_paused: bool) -> None:
        number = signal.SIGSTOP if is_paused else signal.SIGCONT
        if program := self._programs.get(pid):
            program.send_signal(number)
            return
        os.kill(pid, number)
        # It may stop in the middle of a message, so it is not listened to meanwhile.
        self._ignore(pid)
        if not is_paused:
            self._selector.register(self._peers[pid].channel, selectors.EVENT_READ, pid)

    def reap(self, pid: int) -> PeerExit:
        """Kills the peer if it still runs."""
        self._ignore(pid)
        peer = self._peers.pop(pid)
        with peer.channel:
            return PeerExit(*self._fork_server.reap(pid), peer.memory_bytes)

    def start_program(
        self, command: str, folder: Path, variables: Mapping[str, str], address: Address | None
    ) -> int:
        if address:
            self._ports[address].close()
        program = Program(command, folder, variables, interactive=False)
        self._programs[program.pid] = program
        return program.pid

    def is_running(self, program: int) -> bool:
        return not self._programs[program].has_exited

    def stop_program(self, program: int) -> ProgramExit | None:
        return self._programs.pop(program).stop()

    def make_folder(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)

    def delete_database(self, file: Path) -> None:
        for path in file.parent.glob(f"{file.name}*"):
            path.unlink()

    def measure_memory(self, pid: int) -> None:
        """Where there is a PSS, it shares out the pages that forked peers have in common."""
        with suppress(psutil.Error, KeyError):
            peer, found = self._peers[pid], psutil.Process(pid)
            size = found.memory_full_info().pss if psutil.LINUX else found.memory_info().rss
            peer.memory_bytes = max(peer.memory_bytes, size)

    def sample(self) -> float:
        """Measures the memory of the next few peers. Returns how many cores have been idle."""
        queue = self._to_measure = self._to_measure or deque(self._peers)
        for _ in range(min(_MEASURED_AT_ONCE, len(queue))):
            self.measure_memory(queue.popleft())
        return idle_cores()

    def _ignore(self, pid: int) -> None:
        with suppress(KeyError):
            self._selector.unregister(self._peers[pid].channel)
