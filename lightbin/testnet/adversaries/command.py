"""A user's command, run through the shell by `reaper.py`, so that it leaves no process behind."""

import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil

from lightbin.protocol.limits import MIB
from lightbin.testnet.adversaries import reaper

MAX_LINE_BYTES = 16 * MIB
_CHUNK_BYTES = 65_536
_GRACEFUL_WAIT_S = 2
_REAPER_WAIT_S = 30


class NoAnswer(Exception):
    """The program will not answer, now or later."""


class ProgramExit(NamedTuple):
    status: int | None
    """Negative for a signal. There is none if the program had to be stopped."""
    error_output: str


def describe_exit(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}"


class Program:
    """An `interactive` one answers lines. Another's output is kept with its error output."""

    def __init__(
        self, command: str, folder: Path, variables: Mapping[str, str], *, interactive: bool
    ) -> None:
        theirs, self._parent_pipe = os.pipe()
        channel = subprocess.PIPE if interactive else subprocess.DEVNULL
        mode = "interactive" if interactive else "batch"
        self._reaper = subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, str(theirs), mode, command],
            bufsize=0,
            stdin=channel,
            stdout=channel,
            stderr=subprocess.PIPE,
            pass_fds=[theirs],
            cwd=folder,
            env={**os.environ, **variables},
            start_new_session=True,
        )
        os.close(theirs)
        self.pid = self._reaper.pid
        self._unread = bytearray()
        self._stopping = threading.Lock()
        self._is_stopped = False

    @property
    def has_exited(self) -> bool:
        return self._reaper.poll() is not None

    def ask(self, line: bytes, timeout_s: float) -> bytes:
        """Writes and reads at once, since a program such as `cat` answers as it goes."""
        stdin, stdout = self._reaper.stdin, self._reaper.stdout
        assert stdin
        assert stdout
        unsent, deadline = memoryview(line + b"\n"), time.monotonic() + timeout_s
        try:
            os.set_blocking(stdin.fileno(), False)
            with selectors.PollSelector() as selector:
                selector.register(stdin, selectors.EVENT_WRITE)
                if b"\n" not in self._unread:
                    selector.register(stdout, selectors.EVENT_READ)
                while selector.get_map():
                    if (left_s := deadline - time.monotonic()) <= 0:
                        raise NoAnswer(f"hung for {timeout_s:g} s")
                    for key, _ in selector.select(left_s):
                        if key.fileobj is stdin:
                            unsent = unsent[os.write(stdin.fileno(), unsent) :]
                        if not unsent if key.fileobj is stdin else self._read(stdout.fileno()):
                            selector.unregister(key.fileobj)
        except OSError, ValueError:
            raise NoAnswer("ended") from None
        answer, _, self._unread = self._unread.partition(b"\n")
        return bytes(answer)

    def send_signal(self, number: signal.Signals) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(self.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)

    def stop(self, *, gracefully: bool = False) -> ProgramExit | None:
        """Only the first call gets the exit. A graceful one first closes the program's input."""
        with self._stopping, self._reaper as process:
            if self._is_stopped:
                return None
            self._is_stopped = True
            if gracefully and process.stdin:
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACEFUL_WAIT_S)
            os.close(self._parent_pipe)
            process.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_REAPER_WAIT_S)
            process.kill()
            assert process.stderr
            final_output = process.stderr.read()
            try:
                return msgspec.json.decode(final_output, type=ProgramExit)
            except msgspec.DecodeError:
                return ProgramExit(process.wait(), final_output.decode(errors="replace"))

    def _read(self, descriptor: int) -> bool:
        """Whether a line is now whole."""
        if not (data := os.read(descriptor, _CHUNK_BYTES)):
            raise NoAnswer("ended")
        self._unread += data
        if len(self._unread) > MAX_LINE_BYTES:
            raise NoAnswer(f"wrote a line of over {MAX_LINE_BYTES // MIB} MiB")
        return b"\n" in data
