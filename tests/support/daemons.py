"""Daemons as real processes, and commands run against their homes."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

QUICK = ("--gossip-delay", "100ms", "--short-round", "30s", "--work-round", "1m", "--deals", "1")
HOSTILE = [
    "<img src=x onerror=document.title='run'>",
    "=cmd|' /C calc'!A0",
    "\x1b]0;run\x07\x1b[2J",
    "$(touch run); `touch run`",
    "--version",
]


def eventually(condition, within_s=60):
    deadline = time.monotonic() + within_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return found


@dataclass
class Outcome:
    status: int
    output: str
    complaint: str

    @property
    def json(self):
        return json.loads(self.output)


class Daemon:
    def __init__(self, command, log: Path, **options):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, **options)

    @classmethod
    def on(cls, home: Path, *options):
        command = [sys.executable, "-m", "lightbin", "node", "run", "--home", home, *options]
        return cls([str(word) for word in command], home.with_suffix(".log"), cwd=home.parent)

    def has_said(self, text):
        assert self.process.poll() is None, self.log.read_text()
        return text in self.log.read_text()

    def until_it_says(self, text):
        eventually(lambda: self.has_said(text))
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
