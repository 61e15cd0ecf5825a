"""The README's own commands, on three hosts."""

import csv
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from checkout import CHECKOUT
from daemons import Daemon, eventually

GUIDE = CHECKOUT / "README.md"
PEOPLE = ("ann", "bob", "cho")


@pytest.fixture
def hosts():
    """A network namespace each, joined by a bridge in Ann's and with no way out."""
    names = {person: f"lightbin-{secrets.token_hex(4)}-{person}" for person in PEOPLE}

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True, capture_output=True, timeout=30)

    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    with ExitStack() as stack:
        for name in names.values():
            try:
                ip(f"netns add {name}")
            except subprocess.CalledProcessError:
                pytest.skip("making network namespaces takes a privilege that this user lacks")
            stack.callback(ip, f"netns delete {name}")
        hub = names["ann"]
        ip(f"-n {hub} link add eth0 type bridge")
        for number, (person, name) in enumerate(names.items(), 1):
            if name != hub:
                ip(f"-n {hub} link add {person} type veth peer name eth0 netns {name}")
                ip(f"-n {hub} link set {person} master eth0 up")
            ip(f"-n {name} address add 192.0.2.{number}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
            ip(f"-n {name} link set lo up")
        yield names


def test_three_people_form_a_group_from_the_guide(hosts, tmp_path):
    program = tmp_path / "lightbin"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m lightbin "$@"\n')
    program.chmod(0o755)
    inherited = {k: v for k, v in os.environ.items() if k not in ("LIGHTBIN_HOME", "XDG_DATA_HOME")}
    daemons, outputs = {}, {}

    def as_(person, line):
        own = {"HOME": str(tmp_path / person), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        command = ["ip", "netns", "exec", hosts[person], "sh", "-c", f"exec {line}"]
        return command, {"cwd": tmp_path, "env": inherited | own}

    def run(person, line, typed=""):
        command, options = as_(person, line)
        done = subprocess.run(
            command, input=typed, capture_output=True, text=True, timeout=90, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def all_answer(line):
        busy = [person for person in PEOPLE if not daemons[person].has_said("scores are ready")]
        for person in busy:
            run(person, line, "yes\n" * 6)
        return not busy

    with ExitStack() as stack:
        for person, line in re.findall(r"^(\w+)\$ (.*)$", GUIDE.read_text(), re.MULTILINE):
            if person == "each":
                eventually(lambda line=line: all_answer(line), 120)
            elif line.endswith("&"):
                command, options = as_(person, line.removesuffix("&"))
                daemons[person] = Daemon(command, tmp_path / f"{person}.log", **options)
                stack.callback(daemons[person].stop)
                daemons[person].until_it_says("the API is at")
            else:
                outputs[line.removeprefix("lightbin ")] = run(person, line)
        assert [daemon.stop() for daemon in daemons.values()] == [0, 0, 0]

    def rows(command):
        return list(csv.DictReader(outputs[command].splitlines()))

    assert (tmp_path / "cho/.local/share/lightbin/key.pem").exists()
    assert [row["name"] for row in rows("group members")] == list(PEOPLE)
    scores = rows("scores")
    assert {row["object"] for row in scores} == {f"paper-{n}" for n in range(1, 13)}
    assert {(row["value"], row["scored"]) for row in scores} == {("1", "1")}
    assert 1 <= sum(row["own"] == "1" for row in scores) <= 6
    assert re.search(r"only dials out\nlinked to +ann", outputs["status"])
