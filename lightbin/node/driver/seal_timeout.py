"""A limit on how long changes wait to be sealed.

A plain time-out cannot tell its caller whether the change was queued before it struck.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class SealTimeout:
    seconds: float
    ran_out: bool = False
    """Whether a change returned unsealed. It is on disk, and is sealed once a quorum has it."""


_current: ContextVar[SealTimeout | None] = ContextVar("seal_timeout", default=None)


@contextmanager
def seal_timeout(seconds: float) -> Iterator[SealTimeout]:
    """Within the block, a change that has been queued for so long returns without its seal."""
    token = _current.set(limit := SealTimeout(seconds))
    try:
        yield limit
    finally:
        _current.reset(token)


def current_seal_timeout() -> SealTimeout:
    return _current.get() or SealTimeout(math.inf)
