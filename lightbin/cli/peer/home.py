"""`lightbin init`, `config`, `backup` and `restore`."""

import getpass
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import lightbin
from lightbin.cli.output import echo, echo_fields, warn
from lightbin.cli.parameters import Name, each_parsed_by, option, option_group
from lightbin.cli.peer.client import HomePath, has_daemon
from lightbin.errors import InputError
from lightbin.node.net.transports import TransportName, check_installed, default_transport


def named_value(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not (name and value):
        raise ValueError(f"needs a name, `=` and a value, not {text!r}")
    return name, value


_Address = Annotated[str | None, Parameter(metavar="HOST:PORT")]
PeerAddresses = Annotated[
    Sequence[tuple[str, str]],
    each_parsed_by(named_value, "NAME=HOST:PORT"),
    option("where a member listens; repeatable"),
]


@option_group
class NetworkOptions:
    name: Annotated[Name | None, option("what the group calls you (at first, your login)")] = None
    address: Annotated[_Address, option("where others reach you; without, you dial out")] = None
    listen: Annotated[_Address, option("where to listen, if not there, as behind a NAT")] = None
    transport: Annotated[TransportName | None, option("default: libp2p if installed")] = None


def init(*, home: HomePath = None, network: NetworkOptions = NetworkOptions()) -> None:
    check_installed(network.transport or default_transport())
    settings: dict[str, Any] = vars(network) | {"name": network.name or getpass.getuser()}
    _echo_home(lightbin.Home.create(home, **settings))


def config(
    *,
    home: HomePath = None,
    network: NetworkOptions = NetworkOptions(),
    dial_out_only: Annotated[bool, option("forget --address and --listen")] = False,
    peer: PeerAddresses = (),
) -> None:
    own = lightbin.Home(home)
    addresses = own.network().addresses
    changes = {key: value for key, value in vars(network).items() if value}
    if network.name and own.has(own.genesis_file):
        raise InputError("a peer keeps its name once it has joined a group")
    if network.transport:
        check_installed(network.transport)
    if dial_out_only:
        if network.address or network.listen:
            raise InputError("--dial-out-only goes with neither --address nor --listen")
        changes |= {"address": None, "listen": None}
    if peer:
        changes["addresses"] = addresses | dict(peer)
    if changes:
        own.configure(**changes)
        if has_daemon(home):
            warn("restart the daemon for this to take effect")
    _echo_home(own)


def backup(file: Path, /, *, home: HomePath = None) -> None:
    lightbin.back_up(lightbin.Home(home), file)
    echo(f"saved {file}; it holds your key, so keep it private")


def restore(file: Path, /, *, home: HomePath = None) -> None:
    _echo_home(lightbin.restore(file, home))
    echo("The node will fetch the board from its group. The old home stops once it sees that.")


def _echo_home(home: lightbin.Home) -> None:
    network = home.network()
    echo_fields(
        ("home", str(home.path)),
        ("name", network.name),
        ("key", home.public_key.hex()),
        ("address", network.address or "none: this peer only dials out"),
        ("listen", network.listen),
        ("transport", network.transport),
        *(("peer", f"{name}={address}") for name, address in network.addresses.items()),
    )
