"""What a shell can do to a command: suspend it, or take its streams away."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from lightbin import Home
from lightbin.node.http import client

LIGHTBIN = [sys.executable, "-m", "lightbin"]
# With no buffer, nothing would be left to fail as Python exits.
BUFFERED = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}


def test_a_daemon_is_called_suspended_while_it_is_and_stops_cleanly_with_no_log(ann):
    command = [*LIGHTBIN, "node", "run", "--home", ann.home]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=BUFFERED) as daemon:
        try:
            assert any("the API is at" in line for line in daemon.stderr)
            daemon.stderr.close()

            daemon.send_signal(signal.SIGSTOP)
            os.waitpid(daemon.pid, os.WUNTRACED)
            advice = f"is suspended: resume it with `fg` or `kill -CONT {daemon.pid}`"
            assert advice in ann("status", status=1).complaint
            daemon.send_signal(signal.SIGCONT)
            assert "running, with its API" in ann("status").output

            daemon.terminate()
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()


def test_silence_is_blamed_on_the_daemon_only_if_the_home_is_in_use(ann, monkeypatch):
    monkeypatch.setattr(client, "_USUAL_PROOF_S", 0.01)
    monkeypatch.setattr(client, "_PROOF_TIMEOUT_S", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (ann.home / "api-url").write_text(f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "not running" in ann("status").output
        with Home(ann.home).locked():
            assert "has not answered" in ann("status", status=1).complaint


@pytest.mark.parametrize("how", ["closed", "broken"])
def test_a_refusal_keeps_its_status_with_no_standard_error(how):
    reading, writing = os.pipe()
    os.close(reading)
    shell = ["sh", "-c", 'exec "$@" 2>&-' if how == "closed" else 'exec "$@"', "sh"]
    done = subprocess.run(
        [*shell, *LIGHTBIN, "nosuch"], stdout=subprocess.PIPE, stderr=writing, env=BUFFERED
    )
    os.close(writing)
    assert (done.returncode, done.stdout) == (2, b"")
