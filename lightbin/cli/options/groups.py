"""Options of the commands that make a home and a group, and change who is in it."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from lightbin.cli.options.tables import add_text_options
from lightbin.cli.options.values import Commands, at_least

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_ROLES = ("sealer", "member", "guest")


def duration(text: str) -> float:
    """In seconds."""
    parts = re.findall(r"([0-9]{1,6}(?:\.[0-9]+)?)(ms|[smhdw])", text)
    if not parts or "".join(map("".join, parts)) != text:
        raise ArgumentTypeError(f"needs a time such as 500ms, 15s, 1h30m or 2d, not {text!r}")
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def add_command(commands: Commands, name: str, function: str, help_text: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(name, help=help_text, description=help_text)
    where = "default: $LIGHTBIN_HOME, or the platform's folder for a user's data"
    parser.add_argument("--home", type=Path, metavar="DIR", help=where)
    parser.set_defaults(command=tuple(f"peer.{function}".rsplit(".", 1)), offline=False)
    return parser


def add_family(commands: Commands, name: str, help_text: str) -> Commands:
    parser: ArgumentParser = commands.add_parser(name, help=help_text, description=help_text)
    return parser.add_subparsers(metavar="COMMAND", required=True)


def add_reading(commands: Commands, name: str, function: str, help_text: str) -> ArgumentParser:
    parser = add_command(commands, name, function, help_text)
    add = parser.add_argument
    add("--json", action="store_true", help="print what the HTTP API would")
    add("--offline", action="store_true", help="with no daemon, do not first catch up")
    return parser


def add_change(commands: Commands, name: str, function: str, help_text: str) -> ArgumentParser:
    parser = add_command(commands, name, function, help_text)
    add = parser.add_argument
    add("--wait", type=duration, default="10s", metavar="TIME", help="for a seal (default: 10s)")
    return parser


def add_object_file(parser: ArgumentParser, option: str) -> None:
    add = parser.add_argument
    add(option, dest="file", type=Path, metavar="FILE", help="a list or table of objects")
    add("--object-column", metavar="COLUMN", help="of a table (default: `object`)")
    add_text_options(parser)


def add_commands(commands: Commands) -> None:
    init = add_command(commands, "init", "homes.init", "make a home, with a new key")
    init.add_argument("--name", help="what the group calls you (default: your login)")
    _add_network_options(init)

    config = add_command(commands, "config", "homes.config", "show or change a home's settings")
    config.add_argument("--name", help="until you join a group")
    _add_network_options(config)
    config.add_argument("--dial-out-only", action="store_true", help="forget address and listen")
    _add_peer_option(config)

    backup = add_command(commands, "backup", "homes.backup", "save the key and all that is private")
    backup.add_argument("file", type=Path, metavar="FILE")
    restore = add_command(commands, "restore", "homes.restore", "make a home from a backup")
    restore.add_argument("file", type=Path, metavar="FILE")

    group = add_family(commands, "group", "found or join a group, and change who is in it")
    _add_founding(group)
    _add_membership(group)


def _add_founding(group: Commands) -> None:
    create = add_command(group, "create", "founding.create", "found a group")
    add_object_file(create, "--objects")
    add = create.add_argument
    add("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="opinions are ratings")
    for option, meaning in (
        ("--work-round", "how long a round with probes waits (default: 10m)"),
        ("--short-round", "how long any other round waits (default: 15s)"),
        ("--gossip-delay", "how long a message may take to reach everyone (default: 1s)"),
    ):
        add(option, type=duration, metavar="TIME", help=meaning)
    add("--deals", type=at_least(1), metavar="N", help="rounds of work, up to 10 (default: 10)")
    add("--patient", action="store_true", help="rounds with probes wait for members offline too")
    for option in ("--sealer", "--member"):
        meaning = "a fellow founder, with the key that `init` showed; repeatable"
        add(option, type=_named_key, action="append", default=[], metavar="NAME=KEY", help=meaning)
    _add_peer_option(create)

    join = add_command(group, "join", "founding.join", "come into a group")
    how = join.add_mutually_exclusive_group().add_argument
    how("invite", nargs="?", metavar="INVITE", help="default: read it from standard input")
    how("--genesis", type=Path, metavar="FILE", help="of a group that you are a founder of")
    _add_peer_option(join)

    recover = add_command(group, "recover", "founding.recover", "go on after a quorum is lost")
    how = recover.add_mutually_exclusive_group(required=True).add_argument
    how("--sealers", nargs="+", metavar="NAME", help="found a successor with these sealers")
    how("--genesis", type=Path, metavar="FILE", help="move to the successor that another founded")
    recover.add_argument("--without", nargs="+", default=[], metavar="NAME", help="leave them out")


def _add_membership(group: Commands) -> None:
    def change(name: str, help_text: str, *arguments: str) -> ArgumentParser:
        parser = add_change(group, name, f"members.{name.replace('-', '_')}", help_text)
        for each in arguments:
            parser.add_argument(each, metavar=each.upper(), type=_key if each == "key" else str)
        return parser

    add = change("invite", "print an invite, which is a secret").add_argument
    add("--role", choices=(*_ROLES, "observer"), default="member", help="default: member")
    add("--uses", type=at_least(1), default=1, metavar="N", help="how many may join (default: 1)")
    add_command(group, "card", "members.card", "print an invite for keys that the group knows")
    add = add_reading(group, "members", "members.members", "list the members").add_argument
    add("--graph", metavar="NAME", help="take reputation from this graph, such as `trust`")
    add_reading(group, "motions", "members.motions", "list the motions that wait for sealers")
    add_reading(group, "invites", "members.invites", "list the invites that are open")
    add = change("approve", "back a motion", "motion").add_argument
    add("--withdraw", action="store_true", help="take the backing back")
    add = change("admit", "move to admit a peer by its public key", "name", "key").add_argument
    add("--role", choices=_ROLES, default="member", help="default: member")
    change("remove", "move to remove a member", "name")
    add = change("appoint", "move to give a member another role", "name").add_argument
    add("role", choices=_ROLES)
    add = change("revoke", "move to close an invite").add_argument
    add("invite", nargs="?", metavar="INVITE", help="or its id (default: standard input)")
    change("mend", "after a fork, as the only sealer: join the two branches")
    change("leave", "leave the group")
    change("change-key", "take up a new key")
    change("replace-key", "move to give a new key to a member that lost its own", "name", "key")


def _add_network_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--address", metavar="HOST:PORT", help="where others reach you; without, you only dial out")
    add("--listen", metavar="HOST:PORT", help="where to listen, if not there, as behind a NAT")
    add("--transport", choices=("libp2p", "tls"), help="default: libp2p if it is installed")


def _add_peer_option(parser: ArgumentParser) -> None:
    add, meaning = parser.add_argument, "where a member listens; repeatable"
    add("--peer", type=_named, action="append", default=[], metavar="NAME=HOST:PORT", help=meaning)


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not (name and value):
        raise ArgumentTypeError(f"needs a name, `=` and a value, not {text!r}")
    return name, value


def _named_key(text: str) -> tuple[str, bytes]:
    name, key = _named(text)
    return name, bytes.fromhex(_key(key))


def _key(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ArgumentTypeError("needs a public key of 64 hex digits, as `lightbin config` shows")
    return text
