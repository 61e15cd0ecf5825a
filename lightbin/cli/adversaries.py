"""`lightbin adversaries`."""

from argparse import Namespace

from lightbin.cli.terminal import EXIT_OK, say
from lightbin.testnet.adversaries.catalogue import FAMILIES

_YOUR_OWN = {
    "pipe=COMMAND": "Rewrites each post of an ordinary node, as a line of JSON.",
    "exec=COMMAND": "Is the whole peer, and speaks the wire protocol (`testnet run` only).",
    "python=FILE.py": "Is a subclass of lightbin.testnet.adversaries.Adversary.",
}


def adversaries(_: Namespace) -> int:
    for family, members in FAMILIES.items():
        is_real_only = all(kind.needs_network for kind in members.values())
        _list(
            f"{family.capitalize()}{' (`testnet run` only)' if is_real_only else ''}",
            {name: (kind.__doc__ or "").partition("\n")[0] for name, kind in members.items()},
        )
        say()
    _list("Your own", _YOUR_OWN)
    return EXIT_OK


def _list(heading: str, behaviours: dict[str, str]) -> None:
    say(heading)
    for name, behaviour in behaviours.items():
        say(f"  {name:<16}{behaviour}")
