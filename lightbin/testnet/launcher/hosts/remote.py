"""A host on a worker: both ends of its link, over any socket that joins them.

The host lives as long as that socket. It keeps its copies of the launcher's files in a scratch
folder, each under the launcher's absolute path, so relative paths among them still hold.
"""

import os
import shutil
import socket
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lightbin.errors import InputError, LightbinError
from lightbin.testnet.launcher.fork_server import Channel
from lightbin.testnet.launcher.hosts.host import PeerHost, Received
from lightbin.testnet.launcher.hosts.link import HostLink, Method

_ANSWER_S = 60

type _Tree = dict[Path, tuple[int, bytes | None]]
"""By path from its top: each file's mode and content. A folder has no content."""


@dataclass(frozen=True)
class _WorkerReply:
    value: Any = None
    error: Exception | None = None


class RemoteLink(HostLink):
    def __init__(self, worker: str, end: socket.socket) -> None:
        self.worker, self.is_lost = worker, False
        self._socket = end
        self._channel: Channel = Connection(os.dup(end.fileno()))
        self._received: list[Received] = []
        self._scratch = Path(self._await_answer() or "/")

    def ask[**P, R](
        self, method: Method[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], R | None]:
        self._send((method, args, kwargs, True))
        return self._await_answer

    def tell[**P](self, method: Method[P, None], /, *args: P.args, **kwargs: P.kwargs) -> None:
        self._send((method, args, kwargs, False))

    def receive(self) -> list[Received]:
        while not self.is_lost and self._channel.poll():
            self._read()
        received, self._received = self._received, []
        return received

    def fileno(self) -> int:
        return self._socket.fileno()

    def locate(self, path: Path) -> Path:
        return self._scratch.joinpath(*Path(os.path.abspath(path)).parts[1:])

    def upload(self, paths: Iterable[Path]) -> None:
        self.call(_store, {self.locate(path): _read_tree(path) for path in paths})

    def download(self, folder: Path) -> None:
        if tree := self.call(_fetch, self.locate(folder)):
            shutil.rmtree(folder)
            _write_tree(folder, tree)

    def close(self) -> None:
        """By the socket alone, since Ctrl-C may have come in the middle of a message."""
        with self._socket, self._channel, suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.settimeout(_ANSWER_S)
            while not self.is_lost and self._socket.recv(2**16):
                pass

    def _send(self, request: object) -> None:
        # A host that has gone is noticed when its channel is read.
        with suppress(OSError):
            if not self.is_lost:
                self._channel.send(request)

    def _await_answer(self) -> Any:
        while not self.is_lost:
            if not self._channel.poll(_ANSWER_S):
                self._lose()
            elif answer := self._read():
                if error := answer.error:
                    kind = InputError if isinstance(error, InputError) else LightbinError
                    raise kind(f"on the worker {self.worker}: {error}") from error
                return answer.value
        return None

    def _read(self) -> _WorkerReply | None:
        try:
            message = self._channel.recv()
        except EOFError, OSError:
            self._lose()
            return None
        if isinstance(message, _WorkerReply):
            return message
        self._received += message
        return None

    def _lose(self) -> None:
        """If it is only slow, this has it end its peers, as they are now taken to have ended."""
        self.is_lost = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


def serve(end: socket.socket, ip: str, folder: str) -> None:
    """Be a host, until the launcher has gone."""
    launcher: Channel = Connection(end.detach())
    with (
        suppress(EOFError, OSError),
        launcher,
        TemporaryDirectory(prefix="lightbin-", dir=folder) as scratch,
        closing(PeerHost(ip)) as host,
    ):
        launcher.send(_WorkerReply(scratch))
        while ready := wait([launcher, host.fileno()]):
            if received := host.receive():
                launcher.send(received)
            if launcher in ready:
                method, args, kwargs, wants_answer = launcher.recv()
                if wants_answer:
                    launcher.send(_answer(method, host, *args, **kwargs))
                else:
                    method(host, *args, **kwargs)


def _answer(method: Callable[..., object], /, *args: object, **kwargs: object) -> _WorkerReply:
    try:
        return _WorkerReply(method(*args, **kwargs))
    except (LightbinError, OSError) as error:
        return _WorkerReply(error=error)


def _store(_: PeerHost, trees: dict[Path, _Tree]) -> None:
    for top, tree in trees.items():
        _write_tree(top, tree)


def _fetch(_: PeerHost, top: Path) -> _Tree:
    return _read_tree(top)


def _read_tree(top: Path) -> _Tree:
    return {
        path.relative_to(top): (path.stat().st_mode, path.read_bytes() if path.is_file() else None)
        for path in [top, *top.rglob("*")]
        if path.is_file() or path.is_dir()
    }


def _write_tree(top: Path, tree: _Tree) -> None:
    top.parent.mkdir(parents=True, exist_ok=True)
    for name, (mode, content) in sorted(tree.items()):
        path = top / name
        if content is None:
            path.mkdir(mode & 0o777 | 0o700, exist_ok=True)
        else:
            path.touch(mode & 0o777 | 0o600)
            path.write_bytes(content)
