"""`lightbin init`, `config`, `backup` and `restore`."""

import getpass
from argparse import Namespace

from lightbin.cli.terminal import EXIT_OK, complain, say, say_rows
from lightbin.errors import InputError
from lightbin.node.home import backups
from lightbin.node.home.home import Home
from lightbin.node.http.client import connect
from lightbin.node.net.transports import check_installed, default_transport


def init(options: Namespace) -> int:
    check_installed(options.transport or default_transport())
    home = Home.create(
        options.home,
        name=options.name or getpass.getuser(),
        address=options.address,
        listen=options.listen,
        transport=options.transport,
    )
    _show(home)
    return EXIT_OK


def config(options: Namespace) -> int:
    home = Home(options.home)
    network, given = home.network(), vars(options)
    changes = {key: given[key] for key in ("name", "address", "listen", "transport") if given[key]}
    if options.name and home.has(home.genesis_file):
        raise InputError("a peer keeps its name once it has joined a group")
    if options.transport:
        check_installed(options.transport)
    if options.dial_out_only:
        if options.address or options.listen:
            raise InputError("--dial-out-only goes with neither --address nor --listen")
        changes |= {"address": None, "listen": None}
    if options.peer:
        changes["addresses"] = network.addresses | dict(options.peer)
    if changes:
        home.configure(**changes)
        with connect(home.path) as daemon:
            if daemon:
                complain("restart the daemon for this to take effect")
    _show(home)
    return EXIT_OK


def backup(options: Namespace) -> int:
    backups.back_up(Home(options.home), options.file)
    say(f"saved {options.file}; it holds your key, so keep it private")
    return EXIT_OK


def restore(options: Namespace) -> int:
    _show(backups.restore(options.file, options.home))
    say("The node will fetch the board from its group. The old home stops once it sees that.")
    return EXIT_OK


def _show(home: Home) -> None:
    network = home.network()
    say_rows(
        [
            ("home", str(home.path)),
            ("name", network.name),
            ("key", home.public_key.hex()),
            ("address", network.address or "none: this peer only dials out"),
            *([("listen", network.listen)] if network.listen else []),
            ("transport", network.transport),
            *(("peer", f"{name}={address}") for name, address in network.addresses.items()),
        ]
    )
