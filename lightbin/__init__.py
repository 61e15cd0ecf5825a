"""Peers share the work of judging objects, and each learns its own opinion of all of them."""

from typing import TYPE_CHECKING

from lightbin.errors import InputError, LightbinError

# Lazily, so that a command or a part of the protocol loads only what it needs.
lazy from lightbin import events
lazy from lightbin import testing as testing
lazy from lightbin.node.blocking import BlockingNode
lazy from lightbin.node.driver.admission import Applicant
lazy from lightbin.node.home.backups import back_up, restore
lazy from lightbin.node.home.founding import new_group
lazy from lightbin.node.home.home import Home
lazy from lightbin.node.home.succession import move_to_successor, successor
lazy from lightbin.node.node import Node
lazy from lightbin.node.scoring.consensus import Consensus
lazy from lightbin.node.scoring.scores import Explanation, Scores
lazy from lightbin.protocol.group import Timing
lazy from lightbin.trust import TrustNetwork, reputation
lazy from lightbin.values import Reason, Score, SharedVerdict, Status

__all__ = [
    "Applicant",
    "BlockingNode",
    "Consensus",
    "Explanation",
    "Home",
    "InputError",
    "LightbinError",
    "Node",
    "Reason",
    "Score",
    "Scores",
    "SharedVerdict",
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

if TYPE_CHECKING:
    from lightbin.node.net.transports.libp2p import LentHost as LentHost
else:
    # Were it a lazy name too, `help(lightbin)` would fail where py-libp2p is not installed.
    def __getattr__(name: str) -> object:
        if name != "LentHost":
            raise AttributeError(f"module 'lightbin' has no attribute {name!r}")
        from lightbin.node.net.transports.libp2p import LentHost

        return LentHost
