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
from typing import Any, NoReturn

from lightbin.errors import LightbinError
from lightbin.testnet.adversaries.reaper import adopt_orphans, kill_descendants
from lightbin.threads import ONE_THREAD

# glibc would give each thread a heap, and keep the largest arrays' worth of memory in each.
_SMALL_HEAP = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**18),
    "MALLOC_TRIM_THRESHOLD_": str(2**20),
}

type Channel = "Connection[Any, Any]"

_FILES_PER_PEER = 4
_SPARE_FILES = 256


class ForkServer:
    """A child stays a zombie until it is reaped, so till then its pid is safe to signal."""

    def __init__(self, parent: Channel) -> None:
        self._parent = parent

    def fork(self) -> tuple[int, Channel]:
        ours, theirs = Pipe()
        with theirs, _server_errors():
            self._parent.send(None)
            send_handle(self._parent, theirs.fileno(), os.getpid())
            return self._parent.recv(), ours

    def reap(self, pid: int) -> tuple[int, float]:
        """Kills the child if it runs. Gives its status (negative for a signal) and CPU time."""
        with _server_errors():
            self._parent.send(pid)
            status, cpu_s = self._parent.recv()
            return status, cpu_s


@contextmanager
def open_fork_server(
    peers: int, modules: Sequence[str], *, small_heap: bool = True
) -> Iterator[ForkServer]:
    """Each child runs `main(connection)` of the first module. The others are just imported,
    and their `warm_up` is called if they have one. `small_heap` saves memory at some cost in CPU.
    """
    _allow_open_files(_FILES_PER_PEER * peers + _SPARE_FILES)
    ours, theirs = Pipe()
    # Not by PYTHONPATH, which adversaries' programs would inherit.
    script = (
        f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; "
        f"serve({list(modules)!r}, {theirs.fileno()})"
    )
    with theirs:
        parent = subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env={**os.environ, **ONE_THREAD, **(_SMALL_HEAP if small_heap else {})},
            # Ctrl-C is for the launcher alone.
            start_new_session=True,
        )
    try:
        with ours:
            yield ForkServer(ours)
    finally:
        parent.wait()


@contextmanager
def fork_peers(count: int, modules: Sequence[str]) -> Iterator[list[Channel]]:
    """For benchmarks. A small heap would be unfair to whatever reads a TLS socket most often."""
    with ExitStack() as stack, open_fork_server(count, modules, small_heap=False) as fork_server:
        yield [stack.enter_context(fork_server.fork()[1]) for _ in range(count)]


def serve(modules: list[str], descriptor: int) -> NoReturn:
    entry, *others = [import_module(module) for module in modules]
    for module in others:
        if hasattr(module, "warm_up"):
            module.warm_up()
    adopt_orphans()
    # The collector would otherwise write to every shared page, in every child.
    gc.freeze()
    launcher: Channel = Connection(descriptor)
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                pid = launcher.recv()
                launcher.send(_reap(pid) if pid else _fork(launcher, entry.main))
    finally:
        kill_descendants()
    os._exit(0)


def _fork(launcher: Channel, main: Callable[[Channel], None]) -> int:
    with Connection(recv_handle(launcher)) as channel:
        if pid := os.fork():
            return pid
        status = 1
        try:
            launcher.close()
            main(channel)
            status = 0
        except EOFError, ConnectionError:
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
def _server_errors() -> Iterator[None]:
    try:
        yield
    except EOFError, ConnectionError:
        raise LightbinError("the process that forks the peers has died") from None


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
