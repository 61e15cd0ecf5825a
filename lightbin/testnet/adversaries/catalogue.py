"""From a name to an adversary: a built-in one, a program, or a user's class."""

from pathlib import Path

from lightbin.errors import InputError
from lightbin.testnet.adversaries import ADVERSARIES, ambushes, stalkers, streams, wreckers
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.board import BOARD_ADVERSARIES
from lightbin.testnet.adversaries.custom import ExecAdversary, PipeAdversary, load_class
from lightbin.testnet.adversaries.election import Deserter, Spoiler
from lightbin.wording import suggestion

FAMILIES: dict[str, dict[str, type[Adversary]]] = {
    "scoring": ADVERSARIES,
    "chosen objects": {
        "ambush": ambushes.Ambush,
        "ambush-4": ambushes.NarrowAmbush,
        "early-ambush": ambushes.EarlyAmbush,
        "mimic-ambush": ambushes.MimicAmbush,
        "retractor": ambushes.Retractor,
        "crammer": ambushes.Crammer,
        "whitewash": ambushes.Whitewash,
        "average": ambushes.Average,
        "nudge": ambushes.Nudge,
        "opportunist": ambushes.Opportunist,
    },
    "chosen peers": {
        "stalker": stalkers.Stalker,
        "squads": stalkers.Squads,
        "double": stalkers.Double,
        "shadow": stalkers.Shadow,
    },
    "tastes and records": {
        "shatter": wreckers.Shatter,
        "blender": wreckers.Blender,
        "passer": wreckers.Passer,
        "framer": wreckers.Framer,
    },
    "streams": {
        "turncoat": streams.Turncoat,
        "investor": streams.Investor,
        "padder": streams.Padder,
        "spender": streams.Spender,
        "deluge": streams.Deluge,
        "revisionist": streams.Revisionist,
        "shirker": streams.Shirker,
    },
    "election": {"spoiler": Spoiler, "deserter": Deserter},
    "board": BOARD_ADVERSARIES,
}
_PROGRAMS = {"pipe": PipeAdversary, "exec": ExecAdversary}


def adversary_named(name: str, folder: str) -> type[Adversary]:
    kind, equals, argument = name.partition("=")
    if not equals:
        built_in = {name: one for family in FAMILIES.values() for name, one in family.items()}
        if name not in built_in:
            raise InputError(
                f"unknown adversary {name!r}; {suggestion(name, built_in)} "
                "(see `lightbin adversaries`)"
            )
        return built_in[name]
    if kind not in (kinds := [*_PROGRAMS, "python"]):
        raise InputError(f"unknown kind of adversary {kind!r}; {suggestion(kind, kinds)}")
    if not argument.strip() or "\0" in argument:
        raise InputError(f"{kind}= needs a {'file' if kind == 'python' else 'command'}")
    if not Path(folder).is_dir():
        raise InputError(f"{folder}, where {name} is to run, is not a folder")
    if kind == "python":
        return load_class(argument, Path(folder))
    return type(kind, (_PROGRAMS[kind],), {"command": argument, "folder": Path(folder)})
