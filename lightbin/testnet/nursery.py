"""Peer processes, forked from one warm parent that has done the imports and seen no data.

The parent lives until its standard input closes, which happens however the launcher ends, even by
`kill -9`. It then kills and reaps its children, so none outlives the run.
"""

import gc
import os
import resource
import signal
import subprocess
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any

from lightbin.testnet.workers import ONE_THREAD

_SPARE_FILES = 256


@contextmanager
def fork_peers(count: int, modules: Sequence[str]) -> Iterator[list["Connection[Any, Any]"]]:
    """Each child runs `main(connection)` of the first module. The others are just imported."""
    _allow_open_files(2 * count + _SPARE_FILES)
    with ExitStack() as stack:
        pipes = [Pipe() for _ in range(count)]
        for pipe in pipes:
            for end in pipe:
                stack.enter_context(end)
        descriptors = [theirs.fileno() for _, theirs in pipes]
        parent = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, ",".join(modules), *map(str, descriptors)],
            stdin=subprocess.PIPE,
            pass_fds=descriptors,
            env={**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C is for the launcher alone.
            start_new_session=True,
        )
        stack.callback(parent.communicate)
        for _, theirs in pipes:
            theirs.close()
        yield [ours for ours, _ in pipes]


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _tend(modules: list[str], descriptors: list[int]) -> None:
    entry, *_ = [import_module(module) for module in modules]
    # The collector would otherwise write to every shared page, in every child.
    gc.freeze()
    children = []
    try:
        while descriptors:
            descriptor = descriptors.pop()
            if child := os.fork():
                children.append(child)
                os.close(descriptor)
                continue
            try:
                for other in descriptors:
                    os.close(other)
                entry.main(Connection(descriptor))
            except (EOFError, BrokenPipeError):
                pass  # The launcher has gone.
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        sys.stdin.read()
    finally:
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


if __name__ == "__main__":
    _tend(sys.argv[1].split(","), [int(argument) for argument in sys.argv[2:]])
    os._exit(0)
