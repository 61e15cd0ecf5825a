"""How the launcher reaches a host. It does the same to all, whether they are here or elsewhere."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Concatenate, Protocol

from lightbin.testnet.launcher.hosts.host import PeerHost, Received

type Method[**P, R] = Callable[Concatenate[PeerHost, P], R]


class HostLink(Protocol):
    """Requests are carried out in order. A host that is lost ignores them, and answers `None`."""

    worker: str | None
    """Its address in the cluster, if it is in one."""
    is_lost: bool

    def ask[**P, R](
        self, method: Method[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], R | None]:
        """Returns a function that waits for the answer. Call that before asking this host again."""

    def call[**P, R](self, method: Method[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R | None:
        return self.ask(method, *args, **kwargs)()

    def tell[**P](self, method: Method[P, None], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Without waiting."""

    def receive(self) -> list[Received]:
        """What its peers have sent by now."""

    def fileno(self) -> int:
        """Readable when more has come."""

    def locate(self, path: Path) -> Path:
        """Where the host has its copy of one of the launcher's paths."""

    def upload(self, paths: Iterable[Path]) -> None:
        """Files, and folders with all that is in them."""

    def download(self, folder: Path) -> None:
        """The host's copy takes the place of the launcher's."""

    def close(self) -> None:
        """Returns when all its processes have ended."""


class LocalLink(HostLink):
    """To this machine, on loopback. It uses the launcher's own files, so nothing is copied."""

    def __init__(self) -> None:
        self.worker, self.is_lost = None, False
        self._host = PeerHost("127.0.0.1")

    def ask[**P, R](
        self, method: Method[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], R]:
        answer = method(self._host, *args, **kwargs)
        return lambda: answer

    def tell[**P](self, method: Method[P, None], /, *args: P.args, **kwargs: P.kwargs) -> None:
        method(self._host, *args, **kwargs)

    def receive(self) -> list[Received]:
        return self._host.receive()

    def fileno(self) -> int:
        return self._host.fileno()

    def locate(self, path: Path) -> Path:
        return path

    def upload(self, paths: Iterable[Path]) -> None:
        pass

    def download(self, folder: Path) -> None:
        pass

    def close(self) -> None:
        self._host.close()
