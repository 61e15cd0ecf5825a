"""Peers share the work of judging objects, and each learns its own opinion of all of them."""

from importlib import import_module
from typing import TYPE_CHECKING

from lightbin.errors import InputError, LightbinError

if TYPE_CHECKING:
    from lightbin import events
    from lightbin.node.admission import Applicant
    from lightbin.node.backups import back_up, restore
    from lightbin.node.founding import new_group
    from lightbin.node.home import Home
    from lightbin.node.node import Node
    from lightbin.node.scores import Explanation, Reason, Score, Scores
    from lightbin.node.status import Status
    from lightbin.node.succession import move_to_successor, successor
    from lightbin.node.transports.libp2p import LentHost as LentHost
    from lightbin.protocol.group import Timing
    from lightbin.trust import TrustNetwork, reputation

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
    "Applicant": "node.admission",
    "Explanation": "node.scores",
    "Home": "node.home",
    "LentHost": "node.transports.libp2p",
    "Node": "node.node",
    "Reason": "node.scores",
    "Score": "node.scores",
    "Scores": "node.scores",
    "Status": "node.status",
    "Timing": "protocol.group",
    "TrustNetwork": "trust",
    "back_up": "node.backups",
    "move_to_successor": "node.succession",
    "new_group": "node.founding",
    "reputation": "trust",
    "restore": "node.backups",
    "successor": "node.succession",
}

_SUBMODULES = ("events", "testing")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"lightbin.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lightbin' has no attribute {name!r}")
        return getattr(import_module(f"lightbin.{_MODULE_OF[name]}"), name)
