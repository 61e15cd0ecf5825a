"""A stranger's command, run through the shell under a warden."""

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
from lightbin.testnet.adversaries import reaper as warden

MAX_LINE_BYTES = 16 * MIB
_CHUNK_BYTES = 65_536
_POLITE_WAIT_S = 2
_WARDEN_WAIT_S = 30


class NoAnswer(Exception):
    """The program will not answer, now or later."""


class Ending(NamedTuple):
    status: int | None
    """Negative for a signal. There is none if the program had to be stopped."""
    error_output: str


def how_it_ended(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}"


class Program:
    """One that `converses` answers lines. Another's output is kept with its error output."""

    def __init__(
        self, command: str, folder: Path, variables: Mapping[str, str], *, converses: bool
    ) -> None:
        theirs, self._lifeline = os.pipe()
        channel = subprocess.PIPE if converses else subprocess.DEVNULL
        mode = "converses" if converses else "runs"
        self._warden = subprocess.Popen(
            [sys.executable, "-P", warden.__file__, str(theirs), mode, command],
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
        self.pid = self._warden.pid
        self._unread = bytearray()
        self._stopping = threading.Lock()
        self._is_stopped = False

    @property
    def has_exited(self) -> bool:
        return self._warden.poll() is not None

    def ask(self, line: bytes, patience_s: float) -> bytes:
        """Writes and reads at once, since a program such as `cat` answers as it goes."""
        stdin, stdout = self._warden.stdin, self._warden.stdout
        assert stdin
        assert stdout
        unsent, deadline = memoryview(line + b"\n"), time.monotonic() + patience_s
        try:
            os.set_blocking(stdin.fileno(), False)
            with selectors.PollSelector() as selector:
                selector.register(stdin, selectors.EVENT_WRITE)
                if b"\n" not in self._unread:
                    selector.register(stdout, selectors.EVENT_READ)
                while selector.get_map():
                    if (left_s := deadline - time.monotonic()) <= 0:
                        raise NoAnswer(f"hung for {patience_s:g} s")
                    for key, _ in selector.select(left_s):
                        if key.fileobj is stdin:
                            unsent = unsent[os.write(stdin.fileno(), unsent) :]
                        if not unsent if key.fileobj is stdin else self._read(stdout.fileno()):
                            selector.unregister(key.fileobj)
        except (OSError, ValueError):
            raise NoAnswer("ended") from None
        answer, _, self._unread = self._unread.partition(b"\n")
        return bytes(answer)

    def send_signal(self, number: signal.Signals) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(self.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)

    def stop(self, *, politely: bool = False) -> Ending | None:
        """Only the first call gets the ending. A polite one first closes the program's input."""
        with self._stopping, self._warden as process:
            if self._is_stopped:
                return None
            self._is_stopped = True
            if politely and process.stdin:
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLITE_WAIT_S)
            os.close(self._lifeline)
            process.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_WARDEN_WAIT_S)
            process.kill()
            assert process.stderr
            last_words = process.stderr.read()
            try:
                return msgspec.json.decode(last_words, type=Ending)
            except msgspec.DecodeError:
                return Ending(process.wait(), last_words.decode(errors="replace"))

    def _read(self, descriptor: int) -> bool:
        """Whether a line is now whole."""
        if not (data := os.read(descriptor, _CHUNK_BYTES)):
            raise NoAnswer("ended")
        self._unread += data
        if len(self._unread) > MAX_LINE_BYTES:
            raise NoAnswer(f"wrote a line of over {MAX_LINE_BYTES // MIB} MiB")
        return b"\n" in data
