"""The table of commands: help, completion and lazy loading."""

import subprocess
import sys

import pytest

from lightbin.cli.commands import TASKS

COMMANDS = [words for commands in TASKS.values() for words, _, _ in commands]


def test_help_lists_commands_under_their_tasks(lightbin):
    shown = lightbin("--help").output
    words = ["Set up a peer", " init ", "Score objects", " scores ", "Test and measure", " sim "]
    places = [shown.index(word) for word in words]
    assert places == sorted(places)


def test_every_command_has_help(lightbin):
    for command in COMMANDS:
        result = lightbin(*command.split(), "--help")
        assert (result.status, result.complaint) == (0, "")
        assert result.output.startswith(f"Usage: lightbin {command}")


def test_no_command_but_an_experiment_loads_anything_heavy_before_it_runs():
    program = """
import sys
from lightbin.cli.commands import TASKS
from lightbin.cli.main import main

assert (main(["--help"]), main(["statsu"])) == (0, 2)
assert not {"lightbin.cli.peer", "lightbin.cli.testnet"} & sys.modules.keys()
for commands in TASKS.values():
    for words, function, _ in commands:
        if function and not words.startswith("experiment"):
            __import__(f"lightbin.cli.{function.partition(':')[0]}")
assert not {"aiohttp", "lightbin.testnet", "numpy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("", "a command is needed (see `lightbin --help`)"),
        ("group", "a command is needed (see `lightbin group --help`)"),
        ("group jion", "did you mean 'join'?"),
        ("verify", "DIR"),
    ],
)
def test_an_unfinished_command_is_bad_input(lightbin, command, why):
    result = lightbin(*command.split())
    assert (result.status, result.output) == (2, "")
    (line,) = result.complaint.splitlines()
    assert line.startswith("lightbin: ")
    assert why in line


def test_bash_completes_commands_and_options(lightbin, tmp_path):
    (tmp_path / "script").write_text(lightbin("completion", "bash").output)
    program = """
        source ./script
        for line in 'lightbin group cr' 'lightbin sim --byz'; do
            COMP_LINE=$line COMP_POINT=${#line} COMP_WORDS=($line) COMP_CWORD=2
            _lightbin
            echo "${COMPREPLY[@]}"
        done
    """
    shown = subprocess.check_output(["bash", "-c", program], text=True, timeout=60)
    assert shown.split() == ["create", "--byzantine"]
