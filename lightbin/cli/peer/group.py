"""`lightbin group`: founding or joining a group, and changing who is in it."""

import asyncio
import re
import sys
from collections.abc import Sequence
from getpass import getpass
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter

import lightbin
from lightbin.cli.layouts import ObjectsLayout
from lightbin.cli.output import echo, echo_fields, warn
from lightbin.cli.parameters import (
    Count,
    File,
    Name,
    Seconds,
    each_parsed_by,
    option,
    option_group,
    parsed_by,
    several,
)
from lightbin.cli.peer.client import (
    ChangeOptions,
    HomePath,
    ReadOptions,
    call,
    echo_receipt,
    has_daemon,
    warn_if_slow,
)
from lightbin.cli.peer.home import PeerAddresses, named_value
from lightbin.cli.peer.objects import ObjectsFile, objects_in
from lightbin.cli.peer.status import describe_sealers
from lightbin.errors import InputError
from lightbin.node.http import group as api
from lightbin.node.http import messages as m
from lightbin.node.http.scoring import add_objects
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.names import check_distinct, check_names
from lightbin.wording import listing


def _public_key(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ValueError("needs a public key of 64 hex digits, as `lightbin config` shows")
    return text


def _founder(text: str) -> tuple[str, bytes]:
    name, key = named_value(text)
    return name, bytes.fromhex(_public_key(key))


_Key = Annotated[str, parsed_by(_public_key, "KEY")]
_Founders = Annotated[
    Sequence[tuple[str, bytes]],
    each_parsed_by(_founder, "NAME=KEY"),
    option("a fellow founder, with the key that `init` showed; repeatable"),
]
_Invite = Annotated[str | None, option("default: read it from standard input")]
_Role = Literal["sealer", "member", "guest"]


@option_group
class TimingOptions:
    work_round: Annotated[Seconds | None, option("a round with probes (default: 10m)")] = None
    short_round: Annotated[Seconds | None, option("any other round (default: 15s)")] = None
    gossip_delay: Annotated[Seconds | None, option("to reach everyone (default: 1s)")] = None
    deals: Annotated[Count | None, option("rounds of work, up to 10 (default: 10)")] = None
    patient: Annotated[bool, option("rounds with probes wait for members offline too")] = False

    def checked(self) -> lightbin.Timing:
        given: dict[str, Any] = {}
        for field in msgspec.structs.fields(lightbin.Timing):
            name = field.name.removesuffix("_ms")
            if (value := vars(self).get(name)) is not None:
                value = value if name == field.name else round(1000 * value)
                try:
                    given[field.name] = msgspec.convert(value, field.type)
                except msgspec.ValidationError:
                    flag = name.replace("_", "-")
                    raise InputError(f"--{flag} is out of range (see --help)") from None
        return lightbin.Timing(**given)


def create(
    *,
    home: HomePath = None,
    objects: ObjectsFile = None,
    scale: Annotated[tuple[float, float] | None, option("opinions are ratings", "LOW HIGH")] = None,
    sealer: _Founders = (),
    member: _Founders = (),
    peer: PeerAddresses = (),
    timing: Annotated[TimingOptions, Parameter(group="How long rounds wait")] = TimingOptions(),
    layout: ObjectsLayout = ObjectsLayout(),
) -> None:
    own = lightbin.Home(home)
    network = own.network()
    sealers = [(network.name, own.public_key), *sealer]
    founders = [*sealers, *member]
    check_names("member", [name for name, _ in founders], MAX_MEMBERS)
    check_distinct("member", (name for name, _ in founders))
    names, details = objects_in(objects, layout)
    genesis = lightbin.new_group(
        dict(founders),
        names,
        sealers=list(dict(sealers)),
        timing=timing.checked(),
        scale=scale,
    )
    own.join(genesis, dict(peer))
    if details:  # A genesis has room for names only.
        call(home, add_objects, m.Addition([], details=details, wait_s=0), offline=True)
    _echo_group(own)
    if len(founders) > 1:
        echo(f"Send the other founders {own.genesis_file} for `lightbin group join --genesis`.")
    if not (network.address or peer):
        warn("nobody can reach this peer until `lightbin config --address HOST:PORT`")


def join(
    invite: _Invite = None,
    /,
    *,
    home: HomePath = None,
    genesis: Annotated[File | None, option("of a group that you are a founder of")] = None,
    peer: PeerAddresses = (),
) -> None:
    if genesis and invite is not None:
        raise InputError("give an invite or --genesis, not both")
    own = lightbin.Home(home)
    addresses = own.network().addresses
    if genesis:
        own.join(genesis.read_bytes(), addresses | dict(peer))
        _echo_group(own)
        return
    if peer:
        raise InputError("--peer goes with --genesis: an invite holds its own addresses")
    invite = _read_invite(invite)
    with warn_if_slow("waiting to be let in"):
        asyncio.run(own.accept(invite))
    health = call(home, api.status, m.Request())
    echo(f"joined group {health.group} as {health.name}; now start `lightbin node run`")


def recover(
    *,
    home: HomePath = None,
    sealers: Annotated[Sequence[str], several("found a successor with these sealers", "NAME")] = (),
    without: Annotated[Sequence[str], several("leave these members out of it", "NAME")] = (),
    genesis: Annotated[File | None, option("move to the successor that another founded")] = None,
) -> None:
    if bool(sealers) == bool(genesis):
        raise InputError("give either --sealers or --genesis")
    if genesis and without:
        raise InputError("--without goes with --sealers")
    own = lightbin.Home(home)
    successor = genesis.read_bytes() if genesis else lightbin.successor(own, sealers, without)
    lightbin.move_to_successor(own, successor)
    _echo_group(own)
    if sealers:
        echo(f"Send the other members {own.genesis_file} for `lightbin group recover --genesis`.")


def invite(
    *,
    role: m.RoleName = "member",
    uses: Annotated[Count, option("how many may join")] = 1,
    change: ChangeOptions = ChangeOptions(),
) -> None:
    receipt = call(change.home, api.invite, m.Invitation(role, uses, wait_s=change.wait))
    echo(receipt.invite or "")
    if not has_daemon(change.home):
        warn("a member must be online when the invite is used: see `lightbin node run`")
    echo_receipt(receipt)


def card(*, home: HomePath = None) -> None:
    echo(call(home, api.card, m.Request()).card)


def members(
    *,
    graph: Annotated[Name | None, option("take reputation from it, such as `trust`")] = None,
    read: ReadOptions = ReadOptions(),
) -> None:
    reply = read.fetch(api.peers, m.PeersQuery(graph))
    read.echo_records(reply, reply.peers, *m.PeerRow.__struct_fields__)


def motions(*, read: ReadOptions = ReadOptions()) -> None:
    reply = read.fetch(api.motions, m.Request())
    rows = ((each.id, each.needed, ", ".join(each.backers), each.text) for each in reply.motions)
    read.echo_rows(reply, ("id", "needed", "backers", "motion"), rows)


def invites(*, read: ReadOptions = ReadOptions()) -> None:
    reply = read.fetch(api.motions, m.Request())
    read.echo_records(reply, reply.invites, *m.InviteRow.__struct_fields__)


def observers(*, read: ReadOptions = ReadOptions()) -> None:
    reply = read.fetch(api.observers, m.Request())
    read.echo_records(reply, reply.observers, "name", "invite", "key")


def keep_history(
    epochs: Annotated[Count | Literal["all"], option("how many to keep, or `all`")],
    /,
    *,
    change: ChangeOptions = ChangeOptions(),
) -> None:
    change.submit(api.keep_history, None if epochs == "all" else epochs)


def approve(
    motion: str,
    /,
    *,
    withdraw: Annotated[bool, option("take the backing back")] = False,
    change: ChangeOptions = ChangeOptions(),
) -> None:
    change.submit(api.approve, motion, not withdraw)


def admit(
    name: str, key: _Key, /, *, role: _Role = "member", change: ChangeOptions = ChangeOptions()
) -> None:
    change.submit(api.admit, name, key, role)


def remove(name: str, /, *, change: ChangeOptions = ChangeOptions()) -> None:
    change.submit(api.remove, name)


def appoint(name: str, role: _Role, /, *, change: ChangeOptions = ChangeOptions()) -> None:
    change.submit(api.appoint, name, role)


def revoke(
    invite: Annotated[str | None, option("or its id (default: standard input)")] = None,
    /,
    *,
    change: ChangeOptions = ChangeOptions(),
) -> None:
    change.submit(api.revoke, _read_invite(invite))


def replace_key(name: str, key: _Key, /, *, change: ChangeOptions = ChangeOptions()) -> None:
    change.submit(api.replace_key, name, key)


def change_key(*, change: ChangeOptions = ChangeOptions()) -> None:
    change.submit(api.change_key, done="the new key holds from the next epoch; make a new backup")


def mend(*, change: ChangeOptions = ChangeOptions()) -> None:
    done = "mended: the group goes on from the other branch, with this one's changes"
    change.submit(api.mend, done=done)


def leave(*, change: ChangeOptions = ChangeOptions()) -> None:
    change.submit(api.leave, done="this peer leaves as the epoch ends")


def _read_invite(argument: str | None) -> str:
    """Standard input keeps it out of the shell's history and the list of processes."""
    if argument is not None and argument != "-":
        return argument
    if sys.stdin.isatty():
        return getpass("Paste the invite (it will not show): ").strip()
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()


def _echo_group(home: lightbin.Home) -> None:
    group = home.group()
    names = listing([group.name(sealer) for sealer in group.sealers])
    echo_fields(
        ("group", group.id.hex()),
        ("members", listing([member.name for member in group.members])),
        ("sealers", f"{describe_sealers(len(group.sealers), group.tolerance)}: {names}"),
        ("objects", f"{len(group.terms.objects) + len(group.terms.inherited):,}"),
    )
