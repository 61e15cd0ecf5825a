"""Hosts on one machine."""

import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest


@contextmanager
def network_namespaces(hosts):
    """One each, from 192.0.2.1 up, joined by a bridge in the first and with no way out."""
    names = {host: f"lightbin-{secrets.token_hex(4)}-{host}" for host in hosts}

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
        hub = names[hosts[0]]
        ip(f"-n {hub} link add eth0 type bridge")
        for number, (host, name) in enumerate(names.items(), 1):
            if name != hub:
                ip(f"-n {hub} link add {host} type veth peer name eth0 netns {name}")
                ip(f"-n {hub} link set {host} master eth0 up")
            ip(f"-n {name} address add 192.0.2.{number}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
            ip(f"-n {name} link set lo up")
        yield names
