"""Peer processes, forked on demand from one warm parent that has done the imports and seen no data.

The parent lives until its connection closes, which happens however the launcher ends, even by
`kill -9`. It then kills all its descendants, so none outlives the run.
"""

import gc
import os
import resource
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, NamedTuple, NoReturn, TypeAlias

from lightbin.errors import LightbinError
from lightbin.testnet.adversaries.reaper import adopt_orphans, kill_descendants
from lightbin.testnet.workers import ONE_THREAD

# glibc would give each thread a heap, and keep the largest arrays' worth of memory in each.
_THRIFTY_HEAP = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**18),
    "MALLOC_TRIM_THRESHOLD_": str(2**20),
}

Line: TypeAlias = "Connection[Any, Any]"

_FILES_PER_PEER = 4
_SPARE_FILES = 256


class Exit(NamedTuple):
    status: int
    """Negative for a signal."""
    cpu_s: float


class ForkServer:
    """A child stays a zombie until it is reaped, so till then its pid is safe to signal."""

    def __init__(self, parent: Line) -> None:
        self._parent = parent

    def fork(self) -> tuple[int, Line]:
        ours, theirs = Pipe()
        with theirs, _explaining():
            self._parent.send(None)
            send_handle(self._parent, theirs.fileno(), os.getpid())
            return self._parent.recv(), ours

    def reap(self, pid: int) -> Exit:
        """Kills the child, unless it has already ended."""
        with _explaining():
            self._parent.send(pid)
            return Exit(*self._parent.recv())


@contextmanager
def open_fork_server(
    peers: int, modules: Sequence[str], *, thrifty: bool = True
) -> Iterator[ForkServer]:
    """Each child runs `main(connection)` of the first module. The others are just imported,
    and their `warm_up` is called if they have one. `thrifty` saves memory at some cost in CPU.
    """
    _allow_open_files(_FILES_PER_PEER * peers + _SPARE_FILES)
    ours, theirs = Pipe()
    # Not by PYTHONPATH, which adversaries' programs would inherit.
    script = (
        f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import tend; "
        f"tend({list(modules)!r}, {theirs.fileno()})"
    )
    with theirs:
        parent = subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env={**os.environ, **ONE_THREAD, **(_THRIFTY_HEAP if thrifty else {})},
            # Ctrl-C is for the launcher alone.
            start_new_session=True,
        )
    try:
        with ours:
            yield ForkServer(ours)
    finally:
        parent.wait()


@contextmanager
def fork_peers(count: int, modules: Sequence[str]) -> Iterator[list[Line]]:
    """For benchmarks. A thrifty heap would be unfair to whatever reads a TLS socket most often."""
    with ExitStack() as stack, open_fork_server(count, modules, thrifty=False) as nursery:
        yield [stack.enter_context(nursery.fork()[1]) for _ in range(count)]


def tend(modules: list[str], descriptor: int) -> NoReturn:
    entry, *others = [import_module(module) for module in modules]
    for module in others:
        if hasattr(module, "warm_up"):
            module.warm_up()
    adopt_orphans()
    # The collector would otherwise write to every shared page, in every child.
    gc.freeze()
    launcher: Line = Connection(descriptor)
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                pid = launcher.recv()
                launcher.send(_reap(pid) if pid else _fork(launcher, entry.main))
    finally:
        kill_descendants()
    os._exit(0)


def _fork(launcher: Line, main: Callable[[Line], None]) -> int:
    with Connection(recv_handle(launcher)) as line:
        if pid := os.fork():
            return pid
        status = 1
        try:
            launcher.close()
            main(line)
            status = 0
        except (EOFError, ConnectionError):
            pass  # The launcher has gone.
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)


def _reap(pid: int) -> tuple[int, float]:
    os.kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise LightbinError("the process that forks the peers has died") from None


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
