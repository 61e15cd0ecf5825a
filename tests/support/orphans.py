"""Processes that an adversary leaves behind."""

import sys
import time

import psutil
from groups import PATIENCE_S

_DAEMON = (
    "import os, time; "
    "os.fork() and os._exit(0); os.setsid(); "
    "print(os.getpid(), file=open('orphans', 'a'), flush=True); os.close(1); time.sleep(999)"
)
SPAWNER = f'echo "$({sys.executable} -c "{_DAEMON}")" >&2;'
"""Starts an orphan in a session of its own, and notes its pid in the working folder."""


def orphans_in(folder):
    return set(map(int, (folder / "orphans").read_text().split()))


def is_running(process):
    try:
        pid = process if isinstance(process, int) else process.pid
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def await_that(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def await_end_of(processes):
    await_that(lambda: not any(map(is_running, processes)))
