"""The README's own commands, on three hosts."""

import csv
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import pytest
from checkout import CHECKOUT
from daemons import Daemon, eventually
from namespaces import network_namespaces

GUIDE = CHECKOUT / "README.md"
PEOPLE = ("ann", "bob", "cho")


@pytest.fixture
def hosts():
    with network_namespaces(PEOPLE) as names:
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
