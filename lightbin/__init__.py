"""Peers share the work of judging objects, and each learns its own opinion of all of them."""

from importlib import import_module
from typing import TYPE_CHECKING

from lightbin.errors import InputError, LightbinError

if TYPE_CHECKING:
    from lightbin import events
    from lightbin.node.driver.admission import Applicant
    from lightbin.node.home.backups import back_up, restore
    from lightbin.node.home.founding import new_group
    from lightbin.node.home.home import Home
    from lightbin.node.home.succession import move_to_successor, successor
    from lightbin.node.net.transports.libp2p import LentHost as LentHost
    from lightbin.node.node import Node
    from lightbin.node.scoring.scores import Explanation, Scores
    from lightbin.protocol.group import Timing
    from lightbin.trust import TrustNetwork, reputation
    from lightbin.values import Reason, Score, Status

__all__ = [
    "Applicant",
    "Explanation",
    "Home",
    "InputError",
    "LightbinError",
    "Node",
    "Reason",
    "Score",
    "Scores",
    "Status",
    "Timing",
    "TrustNetwork",
    "back_up",
    "events",
    "move_to_successor",
    "new_group",
    "reputation",
    "restore",
    "successor",
]

# Imported on first use, so that a command or a part of the protocol loads only what it needs.
_MODULE_OF = {
    "Applicant": "node.driver.admission",
    "Explanation": "node.scoring.scores",
    "Home": "node.home.home",
    "LentHost": "node.net.transports.libp2p",
    "Node": "node.node",
    "Reason": "values",
    "Score": "values",
    "Scores": "node.scoring.scores",
    "Status": "values",
    "Timing": "protocol.group",
    "TrustNetwork": "trust",
    "back_up": "node.home.backups",
    "move_to_successor": "node.home.succession",
    "new_group": "node.home.founding",
    "reputation": "trust",
    "restore": "node.home.backups",
    "successor": "node.home.succession",
}

_SUBMODULES = ("events", "testing")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"lightbin.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lightbin' has no attribute {name!r}")
        return getattr(import_module(f"lightbin.{_MODULE_OF[name]}"), name)
