import re
import subprocess
import sys

from checkout import CHECKOUT


def output_of(name):
    example = CHECKOUT / "examples" / f"{name}.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_file_sharing():
    found = re.findall(
        r"(\w+) is right about (\d+) of 90 files, and avoids (.*)", output_of("file_sharing")
    )
    assert [(name, avoided) for name, _, avoided in found[:4]] == [
        (name, "['eve']") for name in ("ann", "bob", "cho", "dev")
    ]
    assert min(int(right) for _, right, _ in found) >= 85


def test_moderation():
    shares = re.findall(
        r"10 moderators .* and (\d+)% of their labels are right", output_of("moderation")
    )
    assert len(shares) == 3
    assert min(map(int, shares)) >= 85


def test_committee():
    rights = re.findall(r"is right about (\d+) of 60; finished", output_of("committee"))
    assert len(rights) == 6
    assert min(map(int, rights)) >= 55
