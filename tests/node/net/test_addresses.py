import socket
from types import SimpleNamespace

import psutil
import pytest

from lightbin import InputError
from lightbin.node.net.transports import Address
from lightbin.node.net.transports.sockets import widest


@pytest.mark.parametrize(
    ("multiaddr", "plain"),
    [
        ("/ip4/192.0.2.1/tcp/7400", "192.0.2.1:7400"),
        ("/ip6/2001:db8::1/tcp/7400/p2p/12D3KooWabc", "[2001:db8::1]:7400"),
        (" /dns4/ann.test/tcp/1\n", "ann.test:1"),
    ],
)
def test_a_multiaddr_is_an_address(multiaddr, plain):
    assert Address.parse(multiaddr) == Address.parse(plain)


@pytest.mark.parametrize(
    "text",
    [
        "/ip4/192.0.2.1",
        "/ip6/::1",
        "/ip4/192.0.2.1/tcp/65536",
        "/ip4/192.0.2.1/udp/7400/quic-v1",
        "/ip4/192.0.2.1/tcp/80/ws",
        "/ip4/192.0.2.1/tcp/1/p2p/12D3KooWabc/p2p-circuit/p2p/12D3KooWdef",
    ],
)
def test_a_multiaddr_that_is_not_plain_tcp_is_refused(text):
    with pytest.raises(InputError, match="/ip4/host/tcp/port"):
        Address.parse(text)


def test_a_wildcard_stands_for_the_running_interface_that_reaches_farthest(monkeypatch):
    hosts = {"lo": "127.0.0.1", "down": "10.0.0.1", "stray": "169.254.0.1", "lan": "10.0.0.2"}
    addresses = {n: [SimpleNamespace(family=socket.AF_INET, address=h)] for n, h in hosts.items()}
    states = {n: SimpleNamespace(flags="up" if n == "down" else "up,running") for n in hosts}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
    assert widest([Address("0.0.0.0", 7400)]) == ("10.0.0.2", 7400)
    assert widest([Address("::", 7400)]) is None
