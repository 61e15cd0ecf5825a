"""Peers share the work of judging objects, and each learns its own opinion of all of them."""

from importlib import import_module
from typing import TYPE_CHECKING

from lightbin.errors import InputError, LightbinError

if TYPE_CHECKING:
    from lightbin.node.board import Status
    from lightbin.node.home import Home, new_group
    from lightbin.node.node import Node
    from lightbin.node.scores import Score, Scores
    from lightbin.protocol.group import Timing
    from lightbin.trust import TrustNetwork, reputation

__all__ = [
    "Home",
    "InputError",
    "LightbinError",
    "Node",
    "Score",
    "Scores",
    "Status",
    "Timing",
    "TrustNetwork",
    "new_group",
    "reputation",
]

# Imported on first use, so that a command or a part of the protocol loads only what it needs.
_MODULE_OF = {
    "Home": "node.home",
    "Node": "node.node",
    "Score": "node.scores",
    "Scores": "node.scores",
    "Status": "node.board",
    "Timing": "protocol.group",
    "TrustNetwork": "trust",
    "new_group": "node.home",
    "reputation": "trust",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lightbin' has no attribute {name!r}")
        return getattr(import_module(f"lightbin.{_MODULE_OF[name]}"), name)
