"""Runs one command, and ends all that it started when it exits or the parent pipe closes.

That pipe comes from the process that wants the command. It closes however that process ends, even
by `kill -9`. The reaper then writes the command's exit status and error output to its own standard
error, as JSON. It runs as a script, so it imports nothing of lightbin.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_KEPT_BYTES = 2048
_READ_BYTES = 65_536
_READ_BYTES_PER_S = 1_000_000
_DRAIN_S = 2


def adopt_orphans() -> None:
    """So that a process stays a descendant when its parent dies. Only Linux offers this."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        with suppress(ChildProcessError):
            for _ in descendants:
                os.waitpid(-1, os.WNOHANG)


class _Excerpt:
    """The head and tail of a stream, read slowly so that a flood blocks its writer."""

    def __init__(self) -> None:
        self._head, self._tail, self._length = b"", b"", 0

    def read(self, descriptor: int) -> None:
        while data := os.read(descriptor, _READ_BYTES):
            room = _KEPT_BYTES - len(self._head)
            self._head += data[:room]
            self._tail = (self._tail + data[room:])[-_KEPT_BYTES:]
            self._length += len(data)
            time.sleep(len(data) / _READ_BYTES_PER_S)

    def __str__(self) -> str:
        left_out = self._length - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def _supervise(parent_pipe: int, interactive: bool, command: str) -> None:
    adopt_orphans()
    output, writing_end = os.pipe()
    # In a session of its own, a script's `kill 0` does not reach the reaper.
    child = subprocess.Popen(
        command,
        shell=True,
        stdout=None if interactive else writing_end,
        stderr=writing_end,
        start_new_session=True,
    )
    os.close(writing_end)
    excerpt, is_over, statuses = _Excerpt(), threading.Event(), list[int]()

    def await_exit() -> None:
        with suppress(ChildProcessError):
            while (ended := os.wait())[0] != child.pid:
                pass
            statuses.append(os.waitstatus_to_exitcode(ended[1]))
        is_over.set()

    def await_parent() -> None:
        os.read(parent_pipe, 1)
        is_over.set()

    signal.signal(signal.SIGTERM, lambda *_: is_over.set())
    reader = threading.Thread(target=excerpt.read, args=[output], daemon=True)
    reader.start()
    for job in (await_exit, await_parent):
        threading.Thread(target=job, daemon=True).start()
    is_over.wait()
    status = statuses[0] if statuses else None
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    kill_descendants()
    reader.join(_DRAIN_S)
    with suppress(BrokenPipeError):
        os.write(2, json.dumps([status, str(excerpt)]).encode())


if __name__ == "__main__":
    _supervise(int(sys.argv[1]), sys.argv[2] == "interactive", sys.argv[3])
    os._exit(0)
