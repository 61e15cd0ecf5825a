"""Each example runs as its own program, and is right about nearly everything."""

import re
import subprocess
import sys

import pytest
from checkout import CHECKOUT


def output_of(name):
    example = CHECKOUT / "examples" / f"{name}.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def numbers(pattern, name):
    return list(map(int, re.findall(pattern, output_of(name))))


def test_file_sharing():
    found = re.findall(
        r"(\w+) is right about (\d+) of 90 files, and avoids (.*)", output_of("file_sharing")
    )
    assert [(name, avoided) for name, _, avoided in found[:4]] == [
        (name, "['eve']") for name in ("ann", "bob", "cho", "dev")
    ]
    assert min(int(right) for _, right, _ in found) >= 85


def test_moderation():
    output = output_of("moderation")
    days = re.findall(r"8 moderators read (\d+)% .* and (\d+)% of their labels are right", output)
    assert len(days) == 2
    assert sum(int(read) for read, _ in days) / 2 <= 44  # A third, and 8 probes in advance.
    assert min(int(right) for _, right in days) >= 85
    assert re.search(r"pub-3 flags .*\n(.*\n)*  pub-. hides it", output)


def test_committee():
    rights = numbers(r"is right about (\d+) of 60; finished", "committee")
    assert len(rights) == 6
    assert min(rights) >= 55


def test_pubsub():
    pytest.importorskip("libp2p", reason="py-libp2p is not installed")
    rights = numbers(r"of 60 files, and is right about (\d+)", "pubsub")
    assert len(rights) == 4
    assert min(rights) >= 55


def test_script():
    assert not re.search("async|await", (CHECKOUT / "examples" / "script.py").read_text())
    rights = numbers(r"is right about (\d+) of 60", "script")
    assert len(rights) == 3
    assert min(rights) >= 55
