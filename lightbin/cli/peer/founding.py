"""`lightbin group create`, `join` and `recover`."""

import asyncio
from argparse import Namespace

import msgspec

from lightbin.cli.peer.calling import call, saying_if_slow
from lightbin.cli.peer.members import invite_given
from lightbin.cli.peer.objects import objects_in_file
from lightbin.cli.peer.telling import tolerance_of
from lightbin.cli.terminal import EXIT_OK, complain, say, say_rows
from lightbin.errors import InputError
from lightbin.node.home.founding import new_group
from lightbin.node.home.home import Home
from lightbin.node.home.succession import move_to_successor, successor
from lightbin.node.http import group as operations
from lightbin.node.http.messages import Request
from lightbin.protocol.group import Timing
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.names import check_distinct, check_names
from lightbin.wording import listing


def create(options: Namespace) -> int:
    home = Home(options.home)
    network = home.network()
    sealers = [(network.name, home.public_key), *options.sealer]
    founders = [*sealers, *options.member]
    check_names("member", [name for name, _ in founders], MAX_MEMBERS)
    check_distinct("member", (name for name, _ in founders))
    genesis = new_group(
        dict(founders),
        objects_in_file(options),
        sealers=list(dict(sealers)),
        timing=_timing(options),
        scale=options.scale,
    )
    home.join(genesis, dict(options.peer))
    _show(home)
    if len(founders) > 1:
        say(f"Send the other founders {home.genesis_file} for `lightbin group join --genesis`.")
    if not (network.address or options.peer):
        complain("nobody can reach this peer until `lightbin config --address HOST:PORT`")
    return EXIT_OK


def join(options: Namespace) -> int:
    home = Home(options.home)
    network = home.network()
    if options.genesis:
        home.join(options.genesis.read_bytes(), network.addresses | dict(options.peer))
        _show(home)
        return EXIT_OK
    if options.peer:
        raise InputError("--peer goes with --genesis: an invite holds its own addresses")
    invite = invite_given(options)
    with saying_if_slow("waiting to be let in"):
        asyncio.run(home.accept(invite))
    health = call(options, operations.status, Request())
    say(f"joined group {health.group} as {health.name}; now start `lightbin node run`")
    return EXIT_OK


def recover(options: Namespace) -> int:
    home = Home(options.home)
    if options.genesis and options.without:
        raise InputError("--without goes with --sealers")
    if options.genesis:
        move_to_successor(home, options.genesis.read_bytes())
    else:
        move_to_successor(home, successor(home, options.sealers, options.without))
    _show(home)
    if options.sealers:
        say(f"Send the other members {home.genesis_file} for `lightbin group recover --genesis`.")
    return EXIT_OK


def _timing(options: Namespace) -> Timing:
    given = {"patient": options.patient, "deals": options.deals or Timing().deals}
    for name in ("gossip_delay", "short_round", "work_round"):
        if (seconds := getattr(options, name)) is not None:
            given[f"{name}_ms"] = round(1000 * seconds)
    for field in msgspec.structs.fields(Timing):
        try:
            msgspec.convert(given.get(field.name, field.default), field.type)
        except msgspec.ValidationError:
            option = field.name.removesuffix("_ms").replace("_", "-")
            raise InputError(f"--{option} is out of range (see --help)") from None
    return Timing(**given)


def _show(home: Home) -> None:
    group = home.group()
    names = listing([group.name(sealer) for sealer in group.sealers])
    say_rows(
        [
            ("group", group.id.hex()),
            ("members", listing([member.name for member in group.members])),
            ("sealers", f"{tolerance_of(len(group.sealers), group.tolerance)}: {names}"),
            ("objects", f"{len(group.terms.objects) + len(group.terms.inherited):,}"),
        ]
    )
