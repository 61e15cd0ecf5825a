"""All that differs between versions of the log's rules.

A sealed block must mean for ever what it meant then, so each says which version it is read by.
Sealers propose and notarize only the latest, and a group's first such block is its upgrade.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, Literal

from lightbin.protocol import limits
from lightbin.protocol.names import canonical

Version = Literal[1, 2]
VERSION: Final = 2

_NO_LIMIT = sys.maxsize


@dataclass(frozen=True)
class Rules:
    name_key: Callable[[str], str] = canonical
    """Names are the same if their keys are."""
    needs_whole_records: bool = True
    revokes_at_once: bool = True
    """Whether a key stops counting as soon as it is replaced, or only as the epoch ends."""
    confirms_seats: bool = True
    """Whether new sealers must show that they are there before they take over."""
    limits_idle_ends: bool = False
    """Whether a member's early ends of an epoch count even when no object waits for a run."""
    max_members: int = limits.MAX_MEMBERS
    max_early_ends: int = limits.MAX_EARLY_ENDS_PER_MEMBER
    max_notes_per_epoch: int = limits.MAX_NOTES_PER_EPOCH
    max_object_name_bytes: int = limits.MAX_OBJECT_NAME_BYTES
    max_run_objects: int = limits.MAX_RUN_OBJECTS
    max_run_cells: int = limits.MAX_RUN_CELLS
    max_graphs: int = limits.MAX_GRAPHS_PER_MEMBER


RULES = {
    1: Rules(
        name_key=str,
        needs_whole_records=False,
        revokes_at_once=False,
        confirms_seats=False,
        limits_idle_ends=True,
        max_members=4096,
        max_early_ends=1,
        max_notes_per_epoch=_NO_LIMIT,
        max_object_name_bytes=_NO_LIMIT,
        max_run_objects=_NO_LIMIT,
        max_run_cells=_NO_LIMIT,
        max_graphs=_NO_LIMIT,
    ),
    2: Rules(),
}
LATEST_RULES = RULES[VERSION]
